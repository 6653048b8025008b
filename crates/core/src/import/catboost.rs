//! CatBoost's binary and JSON files.
//!
//! Both are read into one [`Saved`] model. A row goes right if its float32 is above a border, if
//! its category is a given one, or if a statistic of its categories is above a border. The margin
//! is `scale * sum + bias`.

mod cbm;
mod columns;
mod condition;
mod effort;
mod flatbuffer;
mod info;
mod json;
mod saved;
mod statistics;
mod tables;
mod trained;
mod unfold;
mod weights;

use self::columns::Columns;
use self::effort::Effort;
use self::saved::Saved;
use self::statistics::Conditions;
use self::unfold::Unfolder;
use super::builder::{self, Builder};
use super::error::{ImportError, Result, unsupported};
use super::json::Document;
use crate::covered::Covered;
use crate::forest::{Forest, Node};
use crate::limits::{Invalid, require};
use crate::schema::Schema;

pub(super) use self::cbm::MAGIC;

pub(super) fn import_binary(bytes: &[u8]) -> Result<Forest> {
    import(cbm::read(bytes)?)
}

pub(super) fn import_json(document: Document) -> Result<Forest> {
    import(json::read(document.parse()?)?)
}

pub(super) fn covered_binary(bytes: &[u8]) -> Result<Option<Covered>> {
    covered(cbm::read(bytes)?, cbm::weights(bytes)?)
}

pub(super) fn covered_json(document: Document) -> Result<Option<Covered>> {
    covered(json::read(document.peek()?)?, weights::read(document.parse()?).unwrap_or_default())
}

fn import(saved: Saved) -> Result<Forest> {
    let (columns, schema, bias) = outline(&saved)?;
    forest(&saved, &columns, schema, bias).map_err(|error| with_advice(error, &saved))
}

fn covered(saved: Saved, weights: Vec<f64>) -> Result<Option<Covered>> {
    let (columns, schema, bias) = outline(&saved)?;
    trained::covered(&saved, &columns, &weights, Builder::new(schema, bias)?)
}

/// All but the trees: the columns, the schema and the bias.
fn outline(saved: &Saved) -> Result<(Columns, Schema, Vec<f64>)> {
    let margins = builder::margins(saved.margins)?;
    let bias = match saved.bias.iter().all(|&bias| bias == 0.0) {
        true => vec![0.0; margins],
        false => saved.bias.clone(),
    };
    require(bias.len() == margins, "its bias does not match its leaves")?;
    let columns = Columns::new(saved)?;
    let schema = columns.schema(saved.info.output(margins)?)?;
    Ok((columns, schema, bias))
}

fn forest(saved: &Saved, columns: &Columns, schema: Schema, bias: Vec<f64>) -> Result<Forest> {
    let mut builder = Builder::new(schema.clone(), bias)?;
    let mut effort = Effort::default();
    let conditions = Conditions::new(saved, columns, &mut effort)?;
    let mut unfolder = Unfolder::new(saved, &conditions, schema, effort)?;
    for tree in &saved.trees {
        for mut nodes in unfolder.unfold(tree)? {
            let count = nodes.len();
            builder
                .tree(0, count, |at| Ok(std::mem::replace(&mut nodes[at], Node::Leaf(vec![]))))?;
        }
    }
    Ok(builder.finish())
}

/// Names the training setting that brings a model with statistics back within a limit.
fn with_advice(error: ImportError, saved: &Saved) -> ImportError {
    let ImportError::Invalid(Invalid::TooLarge { what, limit, .. }) = &error else { return error };
    let remedy = if saved.tables.iter().any(|table| table.combination.len() > 1) {
        "train with max_ctr_complexity=1, so that no statistic combines columns"
    } else if !saved.tables.is_empty() {
        "train with one_hot_max_size=255, and merge rare categories until no column has more"
    } else {
        return error;
    };
    let what = format!(
        "with its statistics of categories spelled out as splits, this CatBoost model has more \
         than {limit} {what}, which is the limit"
    );
    unsupported(what, remedy)
}
