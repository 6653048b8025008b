//! What would make a costly model cheaper.
//!
//! Each alternative is planned in full and priced by the planner's cost model. Nothing is timed,
//! and a lossy option is tried without the validation rows that decide its real effect.

use std::fmt;

use serde::Serialize;

use crate::cluster::cluster;
use crate::forest::{Forest, Tree};
use crate::layout::{Comparison, Manifest, cost, layout_of, parameters_of};
use crate::metric::Judge;
use crate::options::Validation;
use crate::output::Reveal;
use crate::plan::{MinimumCaps, Plan};
use crate::quantize::quantize;
use crate::schema::Precision;
use crate::simplify::simplify;

/// The work from which a row is costly: about a tenth of a second on two cores.
const COSTLY: f64 = 2e8;
/// A change that leaves more than this share of the work, and of the bytes, is not worth telling.
const WORTHWHILE: f64 = 0.85;
const INTENSITY: f64 = 0.05;

/// A way to make a row cheaper, with the planner's estimate of its effect.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// What to change, such as `--quantize 8`.
    pub change: String,
    /// What the change gives up, or what the estimate assumes.
    pub caveat: &'static str,
    /// The share of a row's computation that would remain.
    pub work_share: f64,
    /// The share of a row's bytes that would remain.
    pub bytes_share: f64,
}

/// One line, such as `--quantize 8: about 40% of the time and 70% of the bytes; lossy, …`.
impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { change, caveat, .. } = self;
        let [work, bytes] = [self.work_share, self.bytes_share].map(|x| (100.0 * x).ceil());
        write!(f, "{change}: about {work}% of the time and {bytes}% of the bytes; {caveat}")
    }
}

/// The advice for a forest that is served under `manifest`, whose caps the planner may not have
/// chosen freely. Later entries include the changes that lose nothing.
pub(crate) fn advise(forest: &Forest, manifest: &Manifest, caps_were_given: bool) -> Vec<Advice> {
    let now = Price::of(manifest);
    if now.work < COSTLY {
        return Vec::new();
    }
    let mut minimum = MinimumCaps::default();
    if forest.schema.output.reveal() == Reveal::Label {
        minimum.score_range = manifest.caps().score_range();
    }
    let comparison = manifest.caps().comparison();
    let mut trial = Trial { now, best: now, comparison, minimum, kept: Vec::new(), advice: vec![] };

    if caps_were_given {
        trial.keep(forest, "no raised caps", "a retrained model may show clients other caps");
    }
    if comparison == Comparison::RangeCover {
        trial.comparison = Comparison::Blind;
        trial.keep(forest, "--comparison blind", "exact, with one more round trip");
    }
    if !matches!(forest.schema.precision, Precision::Quantized(_)) {
        for bits in [16, 8] {
            let caveat = "lossy, and needs --validation rows, taken here to span the thresholds";
            trial.offer(quantized(forest, bits), &format!("--quantize {bits}"), caveat);
        }
    }
    let caveat = "lossy, and at best: only merges that hold on the --validation rows are kept";
    trial.offer(clustered(forest), &format!("--cluster {INTENSITY}"), caveat);
    trial.offer(halved(forest), "half as many trees", "needs training again");
    trial.advice
}

/// What one row costs.
#[derive(Clone, Copy)]
struct Price {
    work: f64,
    bytes: f64,
}

impl Price {
    fn of(manifest: &Manifest) -> Self {
        let parameters = parameters_of(manifest);
        let row = cost::one_row(layout_of(manifest), parameters);
        let work = row.passes(parameters) as f64 * parameters.degree as f64;
        Self { work, bytes: row.bytes as f64 }
    }
}

struct Trial {
    now: Price,
    /// The price with the changes that were kept.
    best: Price,
    kept: Vec<&'static str>,
    comparison: Comparison,
    minimum: MinimumCaps,
    advice: Vec<Advice>,
}

impl Trial {
    /// Tries a change that loses nothing, and that later ones therefore build on.
    fn keep(&mut self, forest: &Forest, change: &'static str, caveat: &'static str) {
        if let Some(price) = self.note(forest, change, caveat) {
            self.best = price;
            self.kept.push(change);
        }
    }

    /// Tries another forest, if there is one.
    fn offer(&mut self, forest: Option<Forest>, change: &str, caveat: &'static str) {
        if let Some(mut forest) = forest {
            simplify(&mut forest);
            self.note(&forest, change, caveat);
        }
    }

    /// Adds the advice and returns its price, if the change is worthwhile.
    fn note(&mut self, forest: &Forest, change: &str, caveat: &'static str) -> Option<Price> {
        let price = Price::of(Plan::new(forest, self.comparison, &self.minimum).ok()?.manifest());
        let Price { work, bytes } = self.best;
        let saves = price.work < WORTHWHILE * work
            || price.work <= work && price.bytes < WORTHWHILE * bytes;
        saves.then(|| {
            self.advice.push(Advice {
                change: [&self.kept[..], &[change]].concat().join(", "),
                caveat,
                work_share: price.work / self.now.work,
                bytes_share: price.bytes / self.now.bytes,
            });
            price
        })
    }
}

/// The forest on a grid from each feature's lowest threshold to its highest.
fn quantized(forest: &Forest, bits: u32) -> Option<Forest> {
    let mut lowest = vec![f64::NAN; forest.schema.features.len()];
    let mut highest = lowest.clone();
    for (feature, cut) in forest.trees.iter().flat_map(Tree::cuts) {
        let value = forest.schema.precision.value(cut);
        if value.is_finite() {
            lowest[feature] = value.min(lowest[feature]);
            highest[feature] = value.max(highest[feature]);
        }
    }
    let mut forest = forest.clone();
    quantize(&mut forest, bits, &[lowest, highest]).ok()?;
    Some(forest)
}

/// The forest with every merge kept, as no row speaks against any.
fn clustered(forest: &Forest) -> Option<Forest> {
    let no_rows = Validation::new(Vec::new(), Vec::new());
    let judge = Judge::new(&forest.schema.output, &no_rows).ok()?;
    let mut forest = forest.clone();
    cluster(&mut forest, &judge, INTENSITY, 0.0, |_| {});
    Some(forest)
}

fn halved(forest: &Forest) -> Option<Forest> {
    let Forest { schema, base, trees } = forest;
    (trees.len() > 1).then(|| Forest {
        schema: schema.clone(),
        base: base.clone(),
        trees: trees.iter().step_by(2).cloned().collect(),
    })
}
