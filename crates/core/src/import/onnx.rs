//! ONNX tree ensembles, and the graph in which skl2onnx spells out AdaBoost.

mod ensemble;
mod graph;
mod inputs;
mod steps;
mod wire;

use std::collections::BTreeSet;

use self::ensemble::{Leaf, Sink, base_values, class_names};
use self::graph::{EXPORT, Graph};
use self::inputs::Inputs;
use self::steps::{Label, Scores, Term, Vote};
use self::wire::Fuel;
use super::builder::Builder;
use super::choices::{ImportOptions, Imported};
use super::error::{Result, quoted, unsupported};
use crate::forest::Forest;
use crate::limits::{self, counted};
use crate::output::{LabelRule, Link, Output, TIE};

pub(super) fn import(bytes: &[u8], options: &ImportOptions) -> Result<Imported> {
    let fuel = Fuel::for_file(bytes);
    let graph = Graph::parse(bytes, &fuel)?;
    let (scores, label) = trace_outputs(&graph)?;
    let output = output(&scores, label)?;
    let margins = output.margins;
    let base = base(&scores, margins)?;
    let Inputs { schema, features, width } = Inputs::trace(&graph, &scores.terms, output)?;

    let leaves = scores.terms.iter().map(|term| term.ensemble.leaves()).sum::<Result<_>>()?;
    counted(leaves, limits::LEAVES, "leaves")?;
    let builder = Builder::new(schema, base)?;
    let coded = BTreeSet::new();
    let mut sink = Sink { builder, width, features: &features, coded, nodes: 0, weights: 0 };
    for term in &scores.terms {
        let trees = term.ensemble.add_to(&mut sink, |leaf| term.leaf(leaf, margins))?;
        if term.vote.is_some() && trees != 1 {
            let what = "this ONNX model boosts whole forests";
            return Err(unsupported(what, "use a single decision tree as AdaBoost's estimator"));
        }
    }
    let mut forest = sink.builder.finish();
    // Positive scores that can pass 1 are not shares after all.
    if forest.schema.output.link == Some(Link::Shares) && !stays_within_one(&forest) {
        (forest.schema.output.link, forest.schema.output.reports_margins) = (None, true);
    }
    Ok(Imported::with_codes(forest, sink.coded, options))
}

/// The graph's scores, and its label if that follows from them.
fn trace_outputs<'a>(graph: &Graph<'a>) -> Result<(Scores<'a>, Option<Label<'a>>)> {
    let (mut labels, mut values) = (Vec::new(), Vec::new());
    for &output in &graph.outputs {
        if graph.is_constant(output)? {
            continue;
        }
        match graph.label(output)? {
            Some(label) => labels.push(label),
            None => values.push(output),
        }
        if labels.len() > 1 {
            break;
        }
    }
    let first = values.first().or(labels.first().map(|label| &label.scores));
    let no_trees = || unsupported("this ONNX model has no tree ensemble", EXPORT);
    let scores = graph.scores(first.ok_or_else(no_trees)?)?;
    let label = labels.pop();
    let follows =
        |label: &Label| graph.source(label.scores).is_ok_and(|v| scores.stages.contains(&v));
    if values.len() > 1 || !labels.is_empty() || !label.as_ref().is_none_or(follows) {
        let what = "this ONNX model has outputs beyond one set of scores and its label";
        return Err(unsupported(what, EXPORT));
    }
    if scores.terms.is_empty() { Err(no_trees()) } else { Ok((scores, label)) }
}

fn output(scores: &Scores, label: Option<Label>) -> Result<Output> {
    let Term { ensemble: first, vote, factor } = &scores.terms[0];
    let alone = scores.terms.len() == 1 && scores.offsets.is_empty() && *factor == 1.0;
    for Term { ensemble, vote: its_vote, .. } in &scores.terms {
        let alike = ensemble.columns == first.columns && ensemble.classes == first.classes;
        // A transform or a classifier's columns do not carry over into a sum.
        let adds = its_vote.is_some() || ensemble.classes == 0 && ensemble.transform()? == "NONE";
        ensemble
            .operator
            .require(alike && its_vote.is_some() == vote.is_some() && (alone || adds))?;
    }
    let link = match (first.transform()?, scores.link) {
        ("NONE", link) => link,
        // ONNX Runtime skips these for a single target, and swaps them in `TreeEnsemble`.
        (name @ ("LOGISTIC" | "SOFTMAX"), _)
            if first.operator.kind == "TreeEnsemble" || first.columns == 1 && !first.binary =>
        {
            let what = format!("ONNX Runtime and the standard disagree on this {name} transform");
            return Err(unsupported(what, "put a Sigmoid or Softmax operator after the trees"));
        }
        ("LOGISTIC", None) => Some(Link::Sigmoid),
        ("SOFTMAX", None) => Some(Link::Softmax),
        (other, _) => {
            let what = format!("this ONNX model transforms its scores by {}", quoted(other));
            return Err(unsupported(what, "use one logistic or softmax transform, or none"));
        }
    };

    // Two classes' votes have one margin, their difference, as in scikit-learn.
    let two_votes = vote.is_some() && first.classes == 2;
    let margins = if two_votes { 1 } else { first.columns };
    if label.is_none() && first.classes == 0 && link != Some(Link::Softmax) {
        let output = Output::regression(margins, link.unwrap_or(Link::Identity));
        return Ok(Output { reports_margins: false, scale: scores.scale, ..output });
    }

    let shares = alone && vote.is_none() && first.positive && link.is_none();
    let link = match link {
        _ if two_votes && link == Some(Link::Softmax) => Some(Link::Logistic),
        _ if shares => Some(Link::Shares),
        Some(Link::Sigmoid) if !two_votes => Some(Link::Logistic),
        Some(Link::Softmax) if margins > 1 => link,
        None => None,
        Some(_) => return Err(first.operator.refusal()),
    };
    first.operator.require(margins > 1 || first.binary || two_votes)?;
    let mut output = Output { scale: scores.scale, ..Output::classifier(margins, link) };
    output.reports_margins = !shares;
    if shares && first.binary {
        output.label = Some(LabelRule::Above(0.5 + TIE));
    }
    match label.and_then(|label| label.classes) {
        Some(classes) => output.classes = classes,
        None if first.classes > 0 => output.classes = class_names(&first.operator)?,
        None => {}
    }
    Ok(output)
}

fn base(scores: &Scores, margins: usize) -> Result<Vec<f64>> {
    let mut base = vec![0.0; margins];
    let mut add = |amounts: &[f64], factor: f64| {
        base.iter_mut().zip(amounts.iter().cycle()).for_each(|(sum, a)| *sum += a * factor);
    };
    for Term { ensemble, factor, vote } in &scores.terms {
        match vote {
            None => add(&base_values(&ensemble.operator)?, *factor),
            // What every class gets cancels in a difference.
            Some(_) if margins == 1 => ensemble.operator.require(scores.offsets.is_empty())?,
            Some(vote) => add(&[vote.loser], *factor),
        }
    }
    for offset in &scores.offsets {
        if ![1, margins].contains(&offset.len()) {
            let what = "this ONNX model has a constant of another length than its scores";
            return Err(unsupported(what, EXPORT));
        }
        add(offset, 1.0);
    }
    Ok(base)
}

impl Term<'_> {
    /// What one of the ensemble's leaves adds to the forest's margins.
    fn leaf(&self, mut leaf: Leaf, margins: usize) -> Leaf {
        let Some(Vote { winner, loser }) = self.vote else {
            leaf.iter_mut().for_each(|(_, amount)| *amount *= self.factor);
            return leaf;
        };
        let class = if self.ensemble.binary {
            usize::from(leaf.iter().map(|share| share.1).sum::<f64>() > 0.5)
        } else {
            // Of equal shares the first class wins, and a class without an entry has none.
            leaf.sort_by_key(|share| share.0);
            let total = |run: &[(usize, f64)]| (run[0].0, run.iter().map(|share| share.1).sum());
            let shares = leaf.chunk_by(|a, b| a.0 == b.0).map(total);
            shares.fold((0, 0.0), |best, share| if share.1 > best.1 { share } else { best }).0
        };
        let lead = (winner - loser) * self.factor;
        match (margins, class) {
            (1, 0) => vec![(0, -lead)],
            (1, _) => vec![(0, lead)],
            _ => vec![(class, lead)],
        }
    }
}

/// Whether no margin of a forest with positive leaves can pass 1, rounding aside.
fn stays_within_one(forest: &Forest) -> bool {
    let mut reach = vec![0.0; forest.base.len()];
    let mut largest = reach.clone();
    for tree in &forest.trees {
        tree.amounts().for_each(|&(margin, amount)| largest[margin] = amount.max(largest[margin]));
        tree.amounts()
            .for_each(|&(margin, _)| reach[margin] += std::mem::take(&mut largest[margin]));
    }
    reach.iter().all(|&reach| reach <= 1.0 + 1e-5)
}
