//! The way from the graph's inputs to the trees.
//!
//! The trees read one matrix, or named columns that a `Concat` puts side by side.

use std::collections::HashMap;

use super::graph::{EXPORT, Graph, element};
use super::steps::{Term, casts_to, is_column_axis};
use crate::import::builder::{self, Width};
use crate::import::error::{Result, damaged, quoted, unsupported};
use crate::limits::{self, at_most, counted};
use crate::output::Output;
use crate::schema::{Precision, Schema};

pub(super) struct Inputs {
    /// The schema's feature for each column that the trees read.
    pub(super) features: Vec<usize>,
    pub(super) width: Width,
    pub(super) schema: Schema,
}

impl Inputs {
    pub(super) fn trace<'a>(graph: &Graph<'a>, terms: &[Term<'a>], output: Output) -> Result<Self> {
        let mut columns = HashMap::new();
        let mut count = 0_usize;
        for input in &graph.inputs {
            let numeric = [element::FLOAT, element::DOUBLE, element::INT32, element::INT64];
            let Some(width) = input.columns.filter(|_| numeric.contains(&input.element)) else {
                let name = quoted(input.name);
                let what =
                    format!("the ONNX input {name} is not a known number of numeric columns");
                return Err(unsupported(
                    what,
                    "export with a float input of shape [None, features]",
                ));
            };
            let end = count.saturating_add(width);
            columns.insert(input.name, (count..end, input.element == element::DOUBLE));
            count = end;
        }
        counted(count, limits::FEATURES, "features")?;

        let trace = |term: &Term<'a>| uncast(graph, term.ensemble.operator.input(0)?, false);
        let (matrix, rounded) = trace(&terms[0])?;
        for term in &terms[1..] {
            term.ensemble.operator.require(trace(term)? == (matrix, rounded))?;
        }
        let parts = match graph.producer(matrix)? {
            Some(join) if join.kind == "Concat" => {
                join.require(join.integer("axis")?.is_some_and(is_column_axis))?;
                join.inputs
            }
            _ => vec![matrix],
        };
        let (mut features, mut width) = (Vec::new(), None);
        for part in parts {
            let (part, rounded) = uncast(graph, part, rounded)?;
            if let Some(step) = graph.producer(part)? {
                return Err(step.refusal());
            }
            let (range, double) =
                columns.get(part).ok_or_else(|| damaged("an input is missing"))?;
            features.extend(range.clone());
            at_most(features.len(), limits::FEATURES, "features")?;
            let its = if *double && !rounded { Width::Double } else { Width::Single };
            if *width.get_or_insert(its) != its {
                return Err(unsupported("this ONNX model mixes float32 and float64", EXPORT));
            }
        }

        let named = count > 1 && count == graph.inputs.len();
        let names = graph.inputs.iter().filter(|_| named).map(|input| input.name.to_owned());
        let mut schema = builder::schema(count, names.collect(), output)?;
        let width = width.unwrap_or(Width::Single);
        if width == Width::Double {
            schema.precision = Precision::Float64;
        }
        Ok(Self { features, width, schema })
    }
}

/// A value before any casts between floats, and whether it is rounded to float32 on its way.
fn uncast<'a>(graph: &Graph<'a>, mut value: &'a str, mut rounded: bool) -> Result<(&'a str, bool)> {
    loop {
        value = graph.source(value)?;
        let Some(cast) = graph.producer(value)?.filter(|step| step.kind == "Cast") else {
            return Ok((value, rounded));
        };
        cast.require(casts_to(&cast, &[element::FLOAT, element::DOUBLE])?)?;
        rounded |= casts_to(&cast, &[element::FLOAT])?;
        value = cast.input(0)?;
    }
}
