//! CatBoost's default file.
//!
//! ```text
//! | "CBM1" | size: u32 | the model | number of tables: u32 | size: u32 | a table | size | ...
//!                                  '------- only if the model names STATISTICS --------------'
//! ```
//!
//! The model and each table are FlatBuffers.

use std::collections::HashMap;

use super::flatbuffer::{Allowance, Table as Fields};
use super::info::Info;
use super::saved::{
    self, Combination, Feature, FloatFeature, Kind, Node, Saved, Statistic, Table, Test, Tree,
};
use super::tables::NO_ENTRY;
use crate::import::error::{Result, damaged, entry, index, quoted, unsupported};
use crate::import::json::cut_short;
use crate::limits::{self, at_most, require};

pub(in crate::import) const MAGIC: &[u8] = b"CBM1";
/// Spelled as CatBoost spells it.
const VERSION: &[u8] = b"FlabuffersModel_v1";
const STATISTICS: &[u8] = b"static_provider_v1";

/// The numbers of the fields, by table, from CatBoost's `.fbs` schemas.
mod field {
    pub mod model {
        pub const VERSION: usize = 0;
        pub const TREES: usize = 1;
        pub const INFO: usize = 2;
        pub const PARTS: usize = 3;
    }
    pub mod info {
        pub const KEY: usize = 0;
        pub const VALUE: usize = 1;
    }
    pub mod trees {
        pub const MARGINS: usize = 0;
        pub const TESTS: usize = 1;
        pub const SIZES: usize = 2;
        pub const STARTS: usize = 3;
        pub const CATEGORICALS: usize = 4;
        pub const FLOATS: usize = 5;
        pub const ONE_HOTS: usize = 6;
        pub const STATISTICS: usize = 7;
        pub const AMOUNTS: usize = 8;
        pub const WEIGHTS: usize = 9;
        pub const STEPS: usize = 10;
        pub const NODE_LEAVES: usize = 11;
        pub const TEXTS: usize = 12;
        pub const SCALE: usize = 14;
        pub const BIAS: usize = 15;
        pub const BIASES: usize = 16;
        pub const EMBEDDINGS: usize = 18;
    }
    pub mod float {
        pub const HAS_NANS: usize = 0;
        pub const INDEX: usize = 1;
        pub const POSITION: usize = 2;
        pub const BORDERS: usize = 3;
        pub const NAME: usize = 4;
        pub const NAN_TREATMENT: usize = 5;
    }
    pub mod categorical {
        pub const INDEX: usize = 0;
        pub const POSITION: usize = 1;
        pub const NAME: usize = 2;
    }
    pub mod one_hot {
        pub const INDEX: usize = 0;
        pub const HASHES: usize = 1;
    }
    pub mod bordered_statistic {
        pub const STATISTIC: usize = 0;
        pub const BORDERS: usize = 1;
    }
    pub mod statistic {
        pub const SUBJECT: usize = 0;
        pub const CLASS: usize = 1;
        pub const PRIOR_NUMERATOR: usize = 2;
        pub const PRIOR_DENOMINATOR: usize = 3;
        pub const SHIFT: usize = 4;
        pub const SCALE: usize = 5;
    }
    pub mod subject {
        pub const COMBINATION: usize = 0;
        pub const KIND: usize = 1;
        pub const TARGET: usize = 2;
    }
    pub mod combination {
        pub const CATEGORICALS: usize = 0;
        pub const FLOATS: usize = 1;
        pub const ONE_HOTS: usize = 2;
    }
    pub mod table {
        pub const SUBJECT: usize = 0;
        pub const BUCKETS: usize = 1;
        pub const COUNTS: usize = 2;
        pub const DENOMINATOR: usize = 3;
        pub const CLASSES: usize = 4;
    }
}

/// What a table counts. A statistic finds its table by it.
#[derive(PartialEq, Eq, Hash)]
struct Subject<'a> {
    categoricals: &'a [[u8; 4]],
    floats: &'a [[u8; 8]],
    one_hots: &'a [[u8; 8]],
    kind: u8,
    target: i32,
}

pub(super) fn read(bytes: &[u8]) -> Result<Saved> {
    use field::trees as at;
    let allowance = Allowance::for_file(bytes);
    let mut rest = bytes.strip_prefix(MAGIC).ok_or_else(cut_short)?;
    let model = Fields::root(take_buffer(&mut rest)?, &allowance)?;
    let version = model.bytes(field::model::VERSION)?;
    if version != VERSION {
        let what = format!("this CatBoost file has the format {}", quoted(&text(version)));
        return Err(unsupported(what, "save the model with format=\"json\""));
    }
    let trees = model.table(field::model::TREES)?;
    let has = |field| trees.list::<4>(field).map(|features| !features.is_empty());
    saved::refuse_other_features(has(at::TEXTS)?, has(at::EMBEDDINGS)?)?;

    let (mut tables, mut table_of) = (Vec::new(), HashMap::new());
    if model.strings(field::model::PARTS)?.contains(&STATISTICS) {
        for number in 0..take_size(&mut rest)? {
            let fields = Fields::root(take_buffer(&mut rest)?, &allowance)?;
            let subject = Subject::read(fields.table(field::table::SUBJECT)?)?;
            tables.push(table(fields, &subject)?);
            table_of.insert(subject, number);
        }
    }

    let margins = index(trees.integer(at::MARGINS, 0)?)?;
    let mut bias = trees.list_of(at::BIASES, f64::from_le_bytes)?;
    if bias.is_empty() {
        bias.extend(trees.number(at::BIAS)?.map(f64::from_le_bytes));
    }
    let tests = tests(trees)?;
    let nodes = nested_nodes(trees, &tests)?;
    Ok(Saved {
        floats: each(trees, at::FLOATS, float)?,
        categoricals: each(trees, at::CATEGORICALS, categorical)?,
        statistics: each(trees, at::STATISTICS, |fields| statistic(fields, &table_of))?,
        tables,
        trees: match nodes.is_empty() {
            true => symmetric_trees(trees, &tests, margins)?,
            false => nested_trees(trees)?,
        },
        nodes,
        amounts: trees.list_of(at::AMOUNTS, f64::from_le_bytes)?,
        margins,
        scale: trees.number(at::SCALE)?.map_or(1.0, f64::from_le_bytes),
        bias,
        info: Info::from_pairs(each(model, field::model::INFO, |pair| {
            Ok((pair.bytes(field::info::KEY)?, pair.bytes(field::info::VALUE)?))
        })?)?,
    })
}

/// The weight of each leaf, in the order of the amounts. There may be none.
pub(super) fn weights(bytes: &[u8]) -> Result<Vec<f64>> {
    let allowance = Allowance::for_file(bytes);
    let mut rest = bytes.strip_prefix(MAGIC).ok_or_else(cut_short)?;
    let model = Fields::root(take_buffer(&mut rest)?, &allowance)?;
    model.table(field::model::TREES)?.list_of(field::trees::WEIGHTS, f64::from_le_bytes)
}

fn take_size(rest: &mut &[u8]) -> Result<usize> {
    let size;
    (size, *rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    Ok(u32::from_le_bytes(*size) as usize)
}

fn take_buffer<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8]> {
    let size = take_size(rest)?;
    rest.split_off(..size).ok_or_else(cut_short)
}

fn each<'a, T>(
    parent: Fields<'a>,
    field: usize,
    read: impl FnMut(Fields<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    parent.tables(field)?.into_iter().map(read).collect()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The two fields of a struct of eight bytes.
fn halves([a, b, c, d, e, f, g, h]: [u8; 8]) -> ([u8; 4], [u8; 4]) {
    ([a, b, c, d], [e, f, g, h])
}

fn float(fields: Fields) -> Result<FloatFeature> {
    use field::float as at;
    const AS_TRUE: u8 = 2;
    let feature = Feature {
        name: text(fields.bytes(at::NAME)?),
        index: fields.integer(at::INDEX, -1)?,
        position: fields.integer(at::POSITION, -1)?,
    };
    let missing_is_above =
        fields.byte(at::HAS_NANS)? != 0 && fields.byte(at::NAN_TREATMENT)? == AS_TRUE;
    Ok(FloatFeature { feature, missing_is_above })
}

fn categorical(fields: Fields) -> Result<Feature> {
    use field::categorical as at;
    Ok(Feature {
        name: text(fields.bytes(at::NAME)?),
        index: fields.integer(at::INDEX, -1)?,
        position: fields.integer(at::POSITION, -1)?,
    })
}

fn statistic<'a>(
    bordered: Fields<'a>,
    table_of: &HashMap<Subject<'a>, usize>,
) -> Result<Statistic> {
    use field::statistic as at;
    let fields = bordered.table(field::bordered_statistic::STATISTIC)?;
    let table = table_of.get(&Subject::read(fields.table(at::SUBJECT)?)?);
    Ok(Statistic {
        table: *table.ok_or_else(|| damaged("a statistic has no table"))?,
        class: fields.integer(at::CLASS, 0)?,
        prior_numerator: fields.float(at::PRIOR_NUMERATOR, 0.0)?,
        prior_denominator: fields.float(at::PRIOR_DENOMINATOR, 1.0)?,
        shift: fields.float(at::SHIFT, 0.0)?,
        scale: fields.float(at::SCALE, 1.0)?,
    })
}

fn tests(trees: Fields) -> Result<Vec<Test>> {
    let floats = each(trees, field::trees::FLOATS, |float| {
        let borders = float.list_of(field::float::BORDERS, f32::from_le_bytes)?;
        Ok((float.integer(field::float::INDEX, -1)?, borders))
    })?;
    let one_hots = each(trees, field::trees::ONE_HOTS, |one_hot| {
        let hashes = one_hot.list_of(field::one_hot::HASHES, i32::from_le_bytes)?;
        Ok((one_hot.integer(field::one_hot::INDEX, -1)?, hashes))
    })?;
    let statistics = each(trees, field::trees::STATISTICS, |statistic| {
        statistic.list_of(field::bordered_statistic::BORDERS, f32::from_le_bytes)
    })?;
    Ok(saved::numbered_tests(floats, one_hots, statistics))
}

fn test(tests: &[Test], number: [u8; 4]) -> Result<Test> {
    entry(tests, index(i32::from_le_bytes(number))?, "the list of splits")
}

/// The trees' tests follow each other in one list, as do their leaves.
fn symmetric_trees(trees: Fields, tests: &[Test], margins: usize) -> Result<Vec<Tree>> {
    let mut numbers = trees.list(field::trees::TESTS)?;
    let sizes = trees.list(field::trees::SIZES)?;
    at_most(sizes.len(), limits::TREES, "trees")?;
    let mut amounts = 0_usize;
    let tree = |&size: &[u8; 4]| {
        let tiers = u32::from_le_bytes(size);
        let own = numbers.split_off(..tiers as usize);
        let own = own.ok_or_else(|| damaged("a tree's splits are missing"))?;
        let tests = own.iter().map(|&number| test(tests, number)).collect::<Result<_>>()?;
        let first_amount = amounts;
        amounts = amounts.saturating_add(2_usize.saturating_pow(tiers).saturating_mul(margins));
        Ok(Tree::Symmetric { tests, first_amount })
    };
    sizes.iter().map(tree).collect()
}

fn nested_trees(trees: Fields) -> Result<Vec<Tree>> {
    let root = |start| Tree::Nested { root: u32::from_le_bytes(start) as usize };
    at_most(trees.list::<4>(field::trees::STARTS)?.len(), limits::TREES, "trees")?;
    trees.list_of(field::trees::STARTS, root)
}

/// A file's node holds the steps forward to its two children. A step of 0 leads to the node's own
/// leaf instead, which for node `n` of `count` becomes node `count + n`.
fn nested_nodes(trees: Fields, tests: &[Test]) -> Result<Vec<Node>> {
    let steps = trees.list::<4>(field::trees::STEPS)?;
    if steps.is_empty() {
        return Ok(Vec::new());
    }
    at_most(steps.len() / 2, limits::LEAVES, "leaves")?;
    let numbers = trees.list(field::trees::TESTS)?;
    let leaves = trees.list_of(field::trees::NODE_LEAVES, |first| Node::Leaf {
        first_amount: u32::from_le_bytes(first) as usize,
    })?;
    let count = steps.len();
    require(numbers.len() == count && leaves.len() == count, "its nodes do not match its splits")?;
    let node = |(at, &[a, b, c, d]): (usize, &[u8; 4])| {
        let steps = [[a, b], [c, d]].map(|step| usize::from(u16::from_le_bytes(step)));
        if steps == [0, 0] {
            return Ok(leaves[at]);
        }
        require(steps.iter().all(|step| at + step < count), "a node is not in its tree")?;
        let children = steps.map(|step| at + if step == 0 { count } else { step });
        Ok(Node::Split { test: test(tests, numbers[at])?, children })
    };
    steps.iter().enumerate().map(node).chain(leaves.iter().copied().map(Ok)).collect()
}

impl<'a> Subject<'a> {
    fn read(fields: Fields<'a>) -> Result<Self> {
        let combination = fields.table(field::subject::COMBINATION)?;
        Ok(Self {
            categoricals: combination.list(field::combination::CATEGORICALS)?,
            floats: combination.list(field::combination::FLOATS)?,
            one_hots: combination.list(field::combination::ONE_HOTS)?,
            kind: fields.byte(field::subject::KIND)?,
            target: fields.integer(field::subject::TARGET, 0)?,
        })
    }

    fn combination(&self) -> Combination {
        let floats = self.floats.iter().copied().map(halves).map(|(float, border)| Test::Above {
            float: i32::from_le_bytes(float),
            border: f32::from_le_bytes(border),
        });
        let one_hots = self.one_hots.iter().copied().map(halves).map(|(index, hash)| {
            Test::OneHot { categorical: i32::from_le_bytes(index), hash: i32::from_le_bytes(hash) }
        });
        let categoricals = self.categoricals.iter().copied().map(i32::from_le_bytes).collect();
        Combination { categoricals, tests: floats.chain(one_hots).collect() }
    }
}

/// A table is a hash map: each bucket has an entry's hash and the place of its counts.
fn table(fields: Fields, subject: &Subject) -> Result<Table> {
    use field::table as at;
    let classes = index(fields.integer(at::CLASSES, 0)?)?;
    let (kind, width) = match subject.kind {
        0 => (Kind::AboveClass, classes),
        1 => (Kind::InClass, classes),
        2 | 3 => (Kind::Mean, 2),
        4 | 5 => (Kind::Frequency, 1),
        _ => return Err(damaged("a statistic is of an unknown type")),
    };
    let stored = fields.bytes(at::COUNTS)?.as_chunks::<4>().0;
    let (mut hashes, mut counts) = (Vec::new(), Vec::new());
    for &[hash @ .., a, b, c, d] in fields.bytes(at::BUCKETS)?.as_chunks::<12>().0 {
        let hash = u64::from_le_bytes(hash);
        if hash == NO_ENTRY {
            continue;
        }
        let first = (u32::from_le_bytes([a, b, c, d]) as usize).saturating_mul(width);
        let own = stored.get(first..first.saturating_add(width));
        let own = own.filter(|_| counts.len() + width <= stored.len());
        let own = own.ok_or_else(|| damaged("a table's counts do not match its entries"))?;
        hashes.push(hash);
        counts.extend(own.iter().enumerate().map(|(place, &bytes)| match (kind, place) {
            (Kind::Mean, 0) => f64::from(f32::from_le_bytes(bytes)),
            _ => f64::from(i32::from_le_bytes(bytes)),
        }));
    }
    let denominator = fields.integer(at::DENOMINATOR, 0)?;
    Ok(Table { combination: subject.combination(), kind, hashes, counts, width, denominator })
}
