//! The trees of `TreeEnsembleRegressor`, `TreeEnsembleClassifier` and `TreeEnsemble`.

use std::collections::BTreeSet;
use std::mem;

use super::graph::{EXPORT, Operator};
use super::wire::collect;
use crate::forest::{Node, Split};
use crate::import::builder::{self, Builder, Width};
use crate::import::error::{Result, damaged, entry, quoted, unsupported};
use crate::key::KeySet;
use crate::limits::{self, at_most, require};

/// Pairs of a column of the operator's output and the amount added to it.
pub(super) type Leaf = Vec<(usize, f64)>;

/// The tests, in the order in which `TreeEnsemble` numbers them.
const MODES: [&str; 8] = [
    "BRANCH_LEQ",
    "BRANCH_LT",
    "BRANCH_GTE",
    "BRANCH_GT",
    "BRANCH_EQ",
    "BRANCH_NEQ",
    "BRANCH_MEMBER",
    "LEAF",
];
const EQUAL: u8 = 4;
const MEMBER: u8 = 6;
const LEAF: u8 = 7;

/// Each test in a chain of equalities has two cuts, and no leaf of its own.
const MOST_NODES: usize = limits::LEAVES + limits::CUTS / 2;

/// What an operator says of itself, apart from its trees.
pub(super) struct Ensemble<'a> {
    pub(super) operator: Operator<'a>,
    /// The columns of its output.
    pub(super) columns: usize,
    /// Two classes share one column, which is the score of the second.
    pub(super) binary: bool,
    /// No weight is negative and there are no base values, as in a forest of class shares.
    pub(super) positive: bool,
    /// A classifier's number of classes, and otherwise 0.
    pub(super) classes: usize,
}

/// Where an ensemble's trees go.
pub(super) struct Sink<'a> {
    pub(super) builder: Builder,
    pub(super) width: Width,
    /// The schema's feature for each column of the operator's input.
    pub(super) features: &'a [usize],
    /// The features that are tested for equality, as only category codes are.
    pub(super) coded: BTreeSet<usize>,
    /// The nodes and weights read so far, used or not.
    pub(super) nodes: usize,
    pub(super) weights: usize,
}

impl<'a> Ensemble<'a> {
    pub(super) fn new(operator: Operator<'a>) -> Result<Self> {
        operator.require(operator.inputs.len() == 1 && operator.outputs.len() <= 2)?;
        let (classes, base) = (class_names(&operator)?.len(), base_values(&operator)?.len());
        let (mut binary, mut positive) = (false, base == 0);
        let (columns, weights) = if operator.kind == "TreeEnsembleClassifier" {
            operator.require(classes >= 2)?;
            let uses = |class| {
                operator
                    .integers("class_ids")
                    .find(|id| id.as_ref().map_or(true, |&id| id == class))
                    .transpose()
            };
            binary = classes == 2 && uses(1)?.is_none();
            // Runtimes disagree on the other ways to write two classes in one column.
            operator.require(classes > 2 || uses(0)?.is_some() && (!binary || base < 2))?;
            (if binary { 1 } else { classes }, "class_weights")
        } else {
            let targets = index(operator.integer("n_targets")?.unwrap_or(1))?;
            (builder::margins(targets as usize)?, "leaf_weights")
        };
        for weight in operator.numbers(weights)?.chain(operator.numbers("target_weights")?) {
            positive &= weight? >= 0.0;
        }
        if base != 0 && base != columns {
            let what = format!("this ONNX model has {base} base values for {columns} scores");
            return Err(unsupported(what, EXPORT));
        }
        Ok(Self { operator, columns, binary, positive, classes })
    }

    /// The leaves of its trees.
    pub(super) fn leaves(&self) -> Result<usize> {
        let mut leaves = 0;
        for mode in self.operator.strings("nodes_modes") {
            leaves += usize::from(mode? == "LEAF");
        }
        for weight in self.operator.numbers("leaf_weights")? {
            leaves += weight.map(|_| 1)?;
        }
        Ok(leaves)
    }

    /// The name of the function that the operator applies to its sums.
    pub(super) fn transform(&self) -> Result<&'a str> {
        self.choice("post_transform", &["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"], 0)
    }

    /// An attribute that is a name in the older operators and a number in `TreeEnsemble`.
    fn choice(&self, attribute: &str, names: &[&'a str], default: usize) -> Result<&'a str> {
        match (self.operator.string(attribute)?, self.operator.integer(attribute)?) {
            ("", None) => Ok(names[default]),
            ("", Some(number)) => entry(names, index(number)? as usize, attribute),
            (name, _) => Ok(name),
        }
    }

    /// Adds the trees, with each leaf passed through `convert`, and returns their number.
    pub(super) fn add_to(&self, sink: &mut Sink, convert: impl Fn(Leaf) -> Leaf) -> Result<usize> {
        let average =
            match self.choice("aggregate_function", &["AVERAGE", "SUM", "MIN", "MAX"], 1)? {
                "SUM" => false,
                "AVERAGE" => true,
                other => {
                    let what = format!("this ONNX model combines its trees by {}", quoted(other));
                    return Err(unsupported(what, "use a model that sums or averages them"));
                }
            };
        let leaf = |mut leaf: Leaf, trees: usize| {
            let known = leaf.iter().all(|&(column, _)| column < self.columns);
            require(known, "a leaf adds to an unknown output")?;
            builder::require_finite(leaf.iter().map(|amount| amount.1), "a leaf")?;
            if average {
                leaf.iter_mut().for_each(|(_, amount)| *amount /= trees as f64);
            }
            leaf.shrink_to_fit();
            Ok(Node::Leaf(convert(leaf)))
        };
        let tests = Tests::read(&self.operator, sink)?;
        match self.operator.kind {
            "TreeEnsemble" => add_by_position(&self.operator, &tests, sink, leaf),
            "TreeEnsembleClassifier" => add_by_id(&self.operator, "class", &tests, sink, leaf),
            _ => add_by_id(&self.operator, "target", &tests, sink, leaf),
        }
    }
}

pub(super) fn class_names(operator: &Operator) -> Result<Vec<String>> {
    operator.names("classlabels_strings", "classlabels_int64s")
}

pub(super) fn base_values(operator: &Operator) -> Result<Vec<f64>> {
    collect(operator.numbers("base_values")?, limits::CLASSES, "classes")
}

/// The `nodes_*` lists that all three operators have.
struct Tests {
    modes: Vec<u8>,
    features: Vec<u32>,
    thresholds: Vec<f64>,
    missing_is_true: Vec<u32>,
    if_true: Vec<u32>,
    if_false: Vec<u32>,
    /// The set of each membership test, by node.
    sets: Vec<(usize, KeySet)>,
    width: Width,
}

impl Tests {
    fn read(operator: &Operator, sink: &mut Sink) -> Result<Self> {
        let unknown = || damaged("a split is of an unknown type");
        let named = operator.strings("nodes_modes").map(|name| {
            let name = name?;
            Ok(MODES.iter().position(|&mode| mode == name).ok_or_else(unknown)? as u8)
        });
        let numbered = operator
            .numbers("nodes_modes")?
            .map(|number| Some(number? as u8).filter(|&mode| mode <= MEMBER).ok_or_else(unknown));
        let modes: Vec<_> = named.chain(numbered).take(MOST_NODES + 1).collect::<Result<_>>()?;
        let count = modes.len();
        sink.nodes += count;
        at_most(sink.nodes, MOST_NODES, "nodes")?;

        let members =
            collect(operator.numbers("membership_values")?, limits::CUTS / 2, "set members")?;
        let mut members = members.split(|member| member.is_nan());
        let sets = (0..count).filter(|&node| modes[node] == MEMBER).map(|node| {
            let members = members.next().ok_or_else(|| damaged("a split has no set"))?;
            Ok((node, sink.width.among(members)?))
        });
        let thresholds =
            if operator.kind == "TreeEnsemble" { "nodes_splits" } else { "nodes_values" };
        let tracks = "nodes_missing_value_tracks_true";
        let sets = sets.collect::<Result<_>>()?;
        let features = references(operator, "nodes_featureids", count)?;
        let equalities = modes.iter().zip(&features).filter(|(m, _)| (EQUAL..=MEMBER).contains(m));
        sink.coded.extend(equalities.filter_map(|(_, &column)| sink.features.get(column as usize)));
        Ok(Self {
            sets,
            features,
            thresholds: exactly(operator.numbers(thresholds)?, count, thresholds)?,
            missing_is_true: match operator.integers(tracks).next() {
                Some(_) => indices(operator, tracks, count)?,
                None => vec![0; count],
            },
            if_true: references(operator, "nodes_truenodeids", count)?,
            if_false: references(operator, "nodes_falsenodeids", count)?,
            modes,
            width: sink.width,
        })
    }

    /// Whether `next`, on the false side of `node`, tests one more category of the same set.
    ///
    /// ```text
    /// x == 2 ? --no--> x == 5 ? --no--> x == 7 ? --no--> B
    ///    |yes             |yes             |yes
    ///    +----------------+----------------+-----------> A
    /// ```
    fn continues(&self, node: usize, next: usize) -> bool {
        [self.modes[node], self.modes[next]] == [EQUAL; 2]
            && self.features[node] == self.features[next]
            && self.if_true[node] == self.if_true[next]
    }

    /// The split for one test, or for a chain of them in which each [`continues`](Self::continues).
    fn split(&self, chain: &[usize], features: &[usize], yes: usize, no: usize) -> Result<Node> {
        let node = chain[0];
        let (width, threshold) = (self.width, self.thresholds[node]);
        let mode = MODES[usize::from(self.modes[node])];
        let (keys, right_is_true) = match mode {
            "BRANCH_LEQ" => (width.above(threshold)?, false),
            "BRANCH_LT" => (width.at_least(threshold)?, false),
            "BRANCH_GTE" => (width.at_least(threshold)?, true),
            "BRANCH_GT" => (width.above(threshold)?, true),
            "BRANCH_EQ" => {
                let values: Vec<_> = chain.iter().map(|&test| self.thresholds[test]).collect();
                (width.among(&values)?, true)
            }
            "BRANCH_NEQ" => (width.among(&[threshold])?, false),
            _ => (self.sets[self.sets.partition_point(|set| set.0 < node)].1.clone(), true),
        };
        // ONNX Runtime makes the comparison anyway, and NaN differs from everything.
        let missing_is_true =
            chain.iter().any(|&test| self.missing_is_true[test] != 0) || mode == "BRANCH_NEQ";
        let goes_right = keys.with_missing(missing_is_true == right_is_true);
        let (left, right) = if right_is_true { (no, yes) } else { (yes, no) };
        let feature = features.get(self.features[node] as usize);
        let feature = *feature.ok_or_else(|| damaged("a split tests an unknown feature"))?;
        Ok(Node::Split(Split { feature, goes_right, left, right }))
    }
}

/// The older operators name each node by the id of its tree and its own.
fn add_by_id(
    operator: &Operator,
    prefix: &str,
    tests: &Tests,
    sink: &mut Sink,
    leaf: impl Fn(Leaf, usize) -> Result<Node>,
) -> Result<usize> {
    let count = tests.modes.len();
    let tree_ids = indices(operator, "nodes_treeids", count)?;
    let node_ids = indices(operator, "nodes_nodeids", count)?;
    let mut sorted: Vec<_> = tree_ids.iter().copied().zip(node_ids).zip(0_u32..).collect();
    sorted.sort_unstable();
    require(sorted.windows(2).all(|pair| pair[0].0 != pair[1].0), "two nodes share an id")?;
    let find = |tree: u32, node: u32| {
        let found = sorted.binary_search_by_key(&(tree, node), |entry| entry.0);
        found.map(|at| sorted[at].1 as usize).map_err(|_| damaged("a node is not in its tree"))
    };

    let mut leaves = vec![Leaf::new(); count];
    let mut ids =
        ["treeids", "nodeids", "ids"].map(|list| operator.integers(&format!("{prefix}_{list}")));
    let uneven = || damaged("its lists of leaves differ in length");
    for weight in operator.numbers(&format!("{prefix}_weights"))? {
        let [tree, node, column] = ids.each_mut().map(|ids| index(ids.next().ok_or_else(uneven)??));
        let (weight, tree, node, column) = (weight?, tree?, node?, column?);
        if weight != 0.0 {
            sink.weights += 1;
            at_most(sink.weights, limits::LEAF_VALUES, "leaf values")?;
            let leaf = &mut leaves[find(tree, node)?];
            at_most(leaf.len() + 1, limits::CLASSES, "values in a leaf")?;
            // Most leaves hold one amount, and `push` alone would make room for four.
            leaf.reserve_exact(1);
            leaf.push((column as usize, weight));
        }
    }
    require(
        ids.iter_mut().all(|ids| ids.next().is_none()),
        "its lists of leaves differ in length",
    )?;

    let trees = sorted.chunk_by(|a, b| a.0.0 == b.0.0);
    let tree_count = trees.clone().count();
    // A test joins one chain at most, which also ends a cycle.
    let mut chained = vec![false; count];
    // A tree's root is the first of its nodes in the file.
    for root in trees.filter_map(|nodes| nodes.iter().map(|node| node.1 as usize).min()) {
        sink.builder.tree(root, count, |node| {
            if tests.modes[node] == LEAF {
                return leaf(mem::take(&mut leaves[node]), tree_count);
            }
            let child = |ids: &[u32], of: usize| find(tree_ids[node], ids[of]);
            let (mut chain, mut no) = (vec![node], child(&tests.if_false, node)?);
            while tests.continues(node, no) && !mem::replace(&mut chained[no], true) {
                chain.push(no);
                no = child(&tests.if_false, no)?;
            }
            tests.split(&chain, sink.features, child(&tests.if_true, node)?, no)
        })?;
    }
    Ok(tree_count)
}

/// `TreeEnsemble` lists tests and leaves apart, and points into either list.
fn add_by_position(
    operator: &Operator,
    tests: &Tests,
    sink: &mut Sink,
    leaf: impl Fn(Leaf, usize) -> Result<Node>,
) -> Result<usize> {
    let count = tests.modes.len();
    require(!tests.modes.contains(&LEAF), "a split is of an unknown type")?;
    let roots =
        collect(operator.integers("tree_roots").map(|r| index(r?)), limits::TREES, "trees")?;
    let weights = collect(operator.numbers("leaf_weights")?, limits::LEAVES, "leaves")?;
    let columns = indices(operator, "leaf_targetids", weights.len())?;
    let branches = [
        (&tests.if_true, indices(operator, "nodes_trueleafs", count)?),
        (&tests.if_false, indices(operator, "nodes_falseleafs", count)?),
    ];

    // Leaves may be shared, so each is numbered by the branch that leads to it, after the tests.
    let child =
        |node: usize, branch: usize| match (branches[branch].0[node], branches[branch].1[node]) {
            (test, 0) if (test as usize) < count => Ok(test as usize),
            (_, 0) => Err(damaged("a node is not in its tree")),
            _ => Ok(count + 2 * node + branch),
        };
    for &root in &roots {
        require((root as usize) < count, "a node is not in its tree")?;
        let mut root = root as usize;
        // A tree of one leaf is written as a test with that leaf on both sides.
        let ends_at_once = branches.iter().all(|branch| branch.1[root] != 0);
        if ends_at_once && tests.if_true[root] == tests.if_false[root] {
            root = child(root, 0)?;
        }
        sink.builder.tree(root, 3 * count, |node| match node.checked_sub(count) {
            None => tests.split(&[node], sink.features, child(node, 0)?, child(node, 1)?),
            Some(branch) => {
                let position = branches[branch % 2].0[branch / 2] as usize;
                let weight = entry(&weights, position, "leaf_weights")?;
                leaf(vec![(columns[position] as usize, weight)], roots.len())
            }
        })?;
    }
    Ok(roots.len())
}

fn indices(operator: &Operator, name: &str, count: usize) -> Result<Vec<u32>> {
    exactly(operator.integers(name).map(|number| index(number?)), count, name)
}

/// Indices that only a test uses. A leaf may have any number there, and -1 refers to nothing.
fn references(operator: &Operator, name: &str, count: usize) -> Result<Vec<u32>> {
    let numbers = operator.integers(name);
    exactly(numbers.map(|number| Ok(number?.try_into().unwrap_or(u32::MAX))), count, name)
}

fn index(number: i64) -> Result<u32> {
    number.try_into().map_err(|_| damaged("an index is out of range"))
}

fn exactly<T>(items: impl Iterator<Item = Result<T>>, count: usize, name: &str) -> Result<Vec<T>> {
    let items = items.take(count + 1).collect::<Result<Vec<_>>>()?;
    if items.len() == count {
        Ok(items)
    } else {
        Err(damaged(format!("{name} has a false length")))
    }
}
