//! A forest as the paper sees it: one threshold per node, fixed-point leaves and a slot per path.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use anyhow::{Result, bail};
use silentwood_bfv::linear::MODULUS;
use silentwood_core::forest::{Forest, Node, Tree};
use silentwood_core::key::Key;

/// A feature, and the highest of its keys that goes left.
pub type Threshold = (usize, Key);

/// Pairs of a margin and what is added to it, in fixed point.
pub type Amounts = Vec<(usize, i64)>;

/// The paths of a forest.
pub struct Paths {
    /// The distinct thresholds.
    pub thresholds: Vec<Threshold>,
    /// The root of each tree.
    pub trees: Vec<Step>,
    /// Numbered as a depth-first walk first meets them.
    pub slots: Vec<Slot>,
}

/// A node of a tree.
pub struct Step {
    /// The slots that a path through this node is the first to use.
    pub new_slots: Range<usize>,
    /// The most tests from here to a leaf.
    pub height: usize,
    pub kind: Kind,
}

pub enum Kind {
    /// Goes to the second child if the key is above the threshold with this index.
    Test(usize, Box<[Step; 2]>),
    Leaf(Amounts),
}

/// The place of one path, or of several with the same conditions.
pub struct Slot {
    /// The number of paths.
    pub sharers: usize,
    /// How often the first of them goes right.
    pub right_turns: u32,
    /// The leaves of all of them.
    pub amounts: Amounts,
}

impl Paths {
    /// With `cluster`, paths with the same conditions share a slot across trees (section 4.2.2).
    ///
    /// The paper knows no missing cells, so tests for them are left out and they go left.
    pub fn new(forest: &Forest, cluster: bool) -> Result<Self> {
        let mut builder = Builder {
            paths: Self { thresholds: Vec::new(), trees: Vec::new(), slots: Vec::new() },
            top: Key::MAX >> (Key::BITS - forest.schema.precision.bits()),
            indices: HashMap::new(),
            slots: cluster.then(HashMap::new),
            conditions: Vec::new(),
        };
        for tree in &forest.trees {
            let root = builder.step(tree, 0)?;
            builder.paths.trees.push(root);
        }
        Ok(builder.paths)
    }
}

/// Scales the leaves up as far as lets no sum wrap, and rounds them. Returns the scale.
pub fn to_fixed_point(forest: &mut Forest) -> f64 {
    let mut spans = vec![0.0; forest.base.len()];
    for tree in &forest.trees {
        let mut largest = vec![0.0f64; spans.len()];
        tree.amounts().for_each(|&(k, amount)| largest[k] = largest[k].max(amount.abs()));
        spans.iter_mut().zip(largest).for_each(|(span, largest)| *span += largest);
    }
    // Rounding adds at most a half for each tree.
    let room = (f64::from(MODULUS) - forest.trees.len() as f64) / 2.0 - 1.0;
    let scale = room / spans.into_iter().fold(f64::MIN_POSITIVE.sqrt(), f64::max);
    for node in forest.trees.iter_mut().flat_map(|tree| &mut tree.nodes) {
        if let Node::Leaf(amounts) = node {
            amounts.iter_mut().for_each(|(_, amount)| *amount = (*amount * scale).round());
        }
    }
    // The paper has no base score.
    forest.base.fill(0.0);
    scale
}

struct Builder {
    paths: Paths,
    top: Key,
    indices: HashMap<Threshold, usize>,
    /// The slot of each set of conditions, if paths are clustered.
    slots: Option<HashMap<BTreeSet<(usize, bool)>, usize>>,
    /// The thresholds above the current node, and whether the path went right at each.
    conditions: Vec<(usize, bool)>,
}

impl Builder {
    fn step(&mut self, tree: &Tree, node: usize) -> Result<Step> {
        let split = match &tree.nodes[node] {
            Node::Leaf(amounts) => return Ok(self.leaf(amounts)),
            Node::Split(split) => split,
        };
        let last_left = match split.goes_right.clone().with_missing(false).cuts() {
            [] => self.top,
            [cut] => cut - 1,
            _ => bail!("the published protocol has one threshold per split; use a numeric model"),
        };
        let threshold =
            *self.indices.entry((split.feature, last_left)).or_insert_with_key(|&new| {
                self.paths.thresholds.push(new);
                self.paths.thresholds.len() - 1
            });
        let mut child = |right, node| {
            self.conditions.push((threshold, right));
            let step = self.step(tree, node);
            self.conditions.pop();
            step
        };
        let children = [child(false, split.left)?, child(true, split.right)?];
        Ok(Step {
            new_slots: children[0].new_slots.start..children[1].new_slots.end,
            height: 1 + children[0].height.max(children[1].height),
            kind: Kind::Test(threshold, Box::new(children)),
        })
    }

    fn leaf(&mut self, amounts: &[(usize, f64)]) -> Step {
        let slots = &mut self.paths.slots;
        let amounts: Amounts = amounts.iter().map(|&(k, amount)| (k, amount as i64)).collect();
        let free = slots.len();
        let slot = self.slots.as_mut().map_or(free, |slots| {
            *slots.entry(self.conditions.iter().copied().collect()).or_insert(free)
        });
        if slot == free {
            let right_turns = self.conditions.iter().map(|&(_, right)| u32::from(right)).sum();
            slots.push(Slot { sharers: 0, right_turns, amounts: Vec::new() });
        }
        slots[slot].sharers += 1;
        slots[slot].amounts.extend(&amounts);
        Step { new_slots: free..slots.len(), height: 0, kind: Kind::Leaf(amounts) }
    }
}
