//! The operators around the trees, traced back from the graph's outputs.
//!
//! Understood are a label, a link, and below them a weighted sum of ensembles or of their votes.
//! Any other operator on the way to an output is refused by name.

use super::ensemble::Ensemble;
use super::graph::{Graph, Operator, element};
use crate::import::error::Result;
use crate::limits::{self, at_most};
use crate::output::Link;

/// An output that names a class.
pub(super) struct Label<'a> {
    /// The value whose largest column is the class.
    pub(super) scores: &'a str,
    /// The names of the classes, unless they are 0, 1 and so on.
    pub(super) classes: Option<Vec<String>>,
}

/// `link(scale * sum)`.
pub(super) struct Scores<'a> {
    pub(super) link: Option<Link>,
    pub(super) scale: f64,
    /// The values from the output down to the sum, whose columns all have the same order.
    pub(super) stages: Vec<&'a str>,
    pub(super) terms: Vec<Term<'a>>,
    /// Constants in the sum, each with one number or one for each column.
    pub(super) offsets: Vec<Vec<f64>>,
}

pub(super) struct Term<'a> {
    pub(super) ensemble: Ensemble<'a>,
    pub(super) factor: f64,
    pub(super) vote: Option<Vote>,
}

/// SAMME: the class that a tree prefers gets `winner`, and every other class `loser`.
#[derive(Clone, Copy)]
pub(super) struct Vote {
    pub(super) winner: f64,
    pub(super) loser: f64,
}

impl<'a> Graph<'a> {
    /// Traces an output as a label. `None` if it is not one.
    pub(super) fn label(&self, mut value: &'a str) -> Result<Option<Label<'a>>> {
        let mut classes = None;
        loop {
            value = self.source(value)?;
            let operator = self.operator(value)?;
            value = match operator.kind {
                "Reshape" | "Squeeze" | "Flatten" => operator.input(0)?,
                "Cast"
                    if casts_to(&operator, &[element::INT32, element::INT64, element::STRING])? =>
                {
                    operator.input(0)?
                }
                "ArrayFeatureExtractor" | "Gather" | "GatherND" if classes.is_none() => {
                    let Some(names) = self.tensor(operator.input(0)?)? else { return Ok(None) };
                    classes = Some(names.names()?);
                    operator.input(1)?
                }
                "LabelEncoder" if classes.is_none() => {
                    let names = operator.names("values_strings", "values_int64s")?;
                    let keys = (0..names.len() as i64).map(Ok);
                    operator.require(operator.integers("keys_int64s").eq(keys))?;
                    classes = Some(names);
                    operator.input(0)?
                }
                "ArgMax" => return Ok(Some(Label { scores: largest_of(&operator)?, classes })),
                "TreeEnsembleClassifier" if operator.outputs.first() == Some(&value) => {
                    operator.require(classes.is_none() && operator.outputs.len() == 2)?;
                    return Ok(Some(Label { scores: operator.outputs[1], classes }));
                }
                _ => return Ok(None),
            };
        }
    }

    /// Whether an output only lists the classes.
    pub(super) fn is_constant(&self, value: &str) -> Result<bool> {
        let value = match self.producer(self.source(value)?)? {
            Some(operator) if operator.kind == "LabelEncoder" => operator.input(0)?,
            _ => value,
        };
        Ok(self.tensor(value)?.is_some())
    }

    pub(super) fn scores(&self, mut value: &'a str) -> Result<Scores<'a>> {
        let (mut link, mut scale, mut stages) = (None, None, Vec::new());
        let mut factors = None;
        loop {
            value = self.source(value)?;
            stages.push(value);
            at_most(stages.len(), limits::NESTING, "steps after its trees")?;
            let operator = self.operator(value)?;
            let input = operator.input(0)?;
            (link, value) = match (operator.kind, link) {
                ("ZipMap" | "Reshape" | "Squeeze" | "Flatten", None) => (link, input),
                ("Cast", _) if casts_to_float(&operator)? => (link, input),
                ("Sigmoid", None) => (Some(Link::Sigmoid), input),
                ("Exp", None) => (Some(Link::Exp), input),
                ("Softmax", None) => {
                    operator.require(is_column_axis(operator.integer("axis")?.unwrap_or(1)))?;
                    (Some(Link::Softmax), input)
                }
                ("Div", None) if self.constant(operator.input(1)?)?.is_none() => {
                    (Some(Link::Softmax), self.spelled_out_softmax(&operator)?)
                }
                ("Mul", None) if factors.is_none() => match self.weighted(&operator)? {
                    // onnxmltools multiplies by 1 only to name an output.
                    Some((input, by)) if by == [1.0] => (link, input),
                    Some((input, by))
                        if self.operator(input)?.kind == "Exp" && by.iter().all(|&f| f > 0.0) =>
                    {
                        factors = Some(by);
                        (link, input)
                    }
                    _ => break,
                },
                // The library's margin is the one before this factor.
                ("Mul", Some(_)) if scale.is_none() => match self.scaled(&operator)? {
                    (input, factor) if factor > 0.0 => {
                        scale = Some(factor);
                        (link, input)
                    }
                    _ => break,
                },
                _ => break,
            };
        }
        let (terms, mut offsets) = self.sum(value)?;
        let scale = scale.unwrap_or(1.0);
        // factor * exp(scale * sum) = exp(scale * (sum + ln(factor) / scale))
        offsets.extend(factors.map(|by| by.iter().map(|factor| factor.ln() / scale).collect()));
        Ok(Scores { link, scale, stages, terms, offsets })
    }

    /// The `x` of `exp(x) / total`, where `total` is the row's sum, or 1 in place of 0.
    fn spelled_out_softmax(&self, division: &Operator<'a>) -> Result<&'a str> {
        let exp = self.expect(division.input(0)?, "Exp")?;
        let guarded = self.expect(division.input(1)?, "Add")?;
        let total = self.expect(guarded.input(0)?, "Reshape")?;
        let sum = self.expect(total.input(0)?, "ReduceSum")?;
        let axes = match sum.inputs.get(1) {
            Some(axes) => self.scalar(axes)?.map(|axis| axis as i64),
            None => sum.integers("axes").next().transpose()?,
        };
        sum.require(axes.is_some_and(is_column_axis) && sum.input(0)? == division.input(0)?)?;
        let is_zero = self.expect(self.expect(guarded.input(1)?, "Cast")?.input(0)?, "Equal")?;
        let compared = self.expect(is_zero.input(0)?, "Cast")?.input(0)?;
        is_zero.require(
            compared == guarded.input(0)? && self.scalar(is_zero.input(1)?)? == Some(0.0),
        )?;
        exp.input(0)
    }

    fn sum(&self, value: &'a str) -> Result<(Vec<Term<'a>>, Vec<Vec<f64>>)> {
        let (mut terms, mut offsets) = (Vec::new(), Vec::new());
        let mut pending = vec![(value, 1.0)];
        while let Some((value, factor)) = pending.pop() {
            at_most(terms.len() + pending.len(), limits::OPERATORS / 5, "ensembles in a sum")?;
            if let Some(numbers) = self.constant(value)? {
                offsets.push(numbers.iter().map(|number| number * factor).collect());
                at_most(offsets.len(), limits::NESTING, "steps after its trees")?;
                continue;
            }
            let operator = self.operator(value)?;
            match operator.kind {
                "Sum" | "Add" => pending.extend(operator.inputs.iter().rev().map(|&v| (v, factor))),
                "Mul" | "Div" => {
                    let (input, by) = self.scaled(&operator)?;
                    pending.push((input, factor * by));
                }
                "Cast" if casts_to_float(&operator)? => pending.push((operator.input(0)?, factor)),
                "Where" => terms.push(self.vote(&operator, factor)?),
                _ => terms.push(Term { ensemble: self.ensemble(value)?, factor, vote: None }),
            }
        }
        Ok((terms, offsets))
    }

    /// The other input of a `Mul` by a constant, and that constant's numbers.
    fn weighted(&self, product: &Operator<'a>) -> Result<Option<(&'a str, Vec<f64>)>> {
        let (first, second) = (product.input(0)?, product.input(1)?);
        Ok(match self.constant(second)? {
            Some(by) => Some((first, by)),
            None => self.constant(first)?.map(|by| (second, by)),
        })
    }

    /// The other input of a `Mul` or `Div` by a number, and the factor that it amounts to.
    fn scaled(&self, operator: &Operator<'a>) -> Result<(&'a str, f64)> {
        let (first, second) = (operator.input(0)?, operator.input(1)?);
        match (operator.kind, self.scalar(second)?) {
            ("Div", Some(divisor)) => Ok((first, 1.0 / divisor)),
            ("Mul", Some(factor)) => Ok((first, factor)),
            ("Mul", None) => Ok((second, self.scalar(first)?.ok_or_else(|| operator.refusal())?)),
            _ => Err(operator.refusal()),
        }
    }

    /// `Where(Equal(ArgMax(tree), [0, 1, ...]), winner, loser)`.
    fn vote(&self, choice: &Operator<'a>, factor: f64) -> Result<Term<'a>> {
        let equal = self.expect(choice.input(0)?, "Equal")?;
        let argmax = self.expect(equal.input(0)?, "ArgMax")?;
        let ensemble = self.ensemble(largest_of(&argmax)?)?;
        let classes = (0..ensemble.classes).map(|class| class as f64).collect();
        equal.require(self.constant(equal.input(1)?)? == Some(classes))?;
        let plain = ensemble.positive && ensemble.classes > 0;
        argmax.require(plain && ensemble.transform()? == "NONE")?;
        let amounts = self.scalar(choice.input(1)?)?.zip(self.scalar(choice.input(2)?)?);
        let (winner, loser) = amounts.ok_or_else(|| choice.refusal())?;
        Ok(Term { ensemble, factor, vote: Some(Vote { winner, loser }) })
    }

    /// The ensemble whose scores are `value`.
    fn ensemble(&self, value: &str) -> Result<Ensemble<'a>> {
        let operator = self.operator(value)?;
        let kinds = ["TreeEnsemble", "TreeEnsembleRegressor", "TreeEnsembleClassifier"];
        operator.require(kinds.contains(&operator.kind))?;
        operator.require(operator.outputs.last() == Some(&self.source(value)?))?;
        Ensemble::new(operator)
    }
}

/// The input of an `ArgMax` that picks the first largest column of each row.
fn largest_of<'a>(argmax: &Operator<'a>) -> Result<&'a str> {
    let picks_first = argmax.integer("select_last_index")?.unwrap_or(0) == 0;
    argmax.require(picks_first && argmax.integer("axis")?.is_some_and(is_column_axis))?;
    argmax.input(0)
}

pub(super) fn is_column_axis(axis: i64) -> bool {
    axis == 1 || axis == -1
}

fn casts_to_float(cast: &Operator) -> Result<bool> {
    casts_to(cast, &[element::FLOAT, element::DOUBLE])
}

pub(super) fn casts_to(cast: &Operator, elements: &[i64]) -> Result<bool> {
    Ok(cast.integer("to")?.is_some_and(|element| elements.contains(&element)))
}
