//! A whole query on clear slots, with the same layouts and maps as the encrypted one.
//!
//! It is fast enough to test exactness on many forests, and the client's view on many queries.

use rand::CryptoRng;

use super::blinding::LeafOrder;
use super::fitted::Plan;
use super::label::{Veil, duel_map, verdict_map};
use super::lock::lock_maps;
use crate::key::Key;
use crate::layout::{
    Comparison, LabelLayout, Round, ScorePart, Slots, Weights, parts, score_parts,
};
use crate::linear::{LinearMap, MODULUS};

/// All that the client would decrypt.
pub struct View {
    /// The first reply of the blind comparison.
    pub compare: Slots,
    /// The shuffled path costs.
    pub paths: Slots,
    /// The margins of each row, which are masked if only the label is revealed.
    pub margins: Vec<Vec<f64>>,
    /// The rest of the view in that case.
    pub label: Option<LabelView>,
}

/// All that the client would decrypt after the masked scores.
pub struct LabelView {
    /// The reply to the duels.
    pub duels: Slots,
    /// The reply to the verdicts, if there are any.
    pub verdicts: Slots,
    /// The class of each row.
    pub classes: Vec<u32>,
}

/// A plan with its fixed maps.
pub struct Twin<'a> {
    plan: &'a Plan,
    select: Vec<LinearMap>,
    route: Vec<LinearMap>,
    bit_layout: Vec<Option<u32>>,
}

impl<'a> Twin<'a> {
    /// Builds the fixed maps.
    pub fn new(plan: &'a Plan) -> Self {
        let layout = plan.layout();
        Self {
            plan,
            select: (0..layout.shards).map(|shard| plan.select(shard)).collect(),
            route: (0..layout.shards).map(|shard| plan.route(shard)).collect(),
            bit_layout: layout.paths.bit_layout(),
        }
    }

    /// Runs one query.
    pub fn query(&self, rows: &[Vec<Key>], rng: &mut impl CryptoRng) -> View {
        let (plan, layout) = (self.plan, self.plan.layout());
        let flips = plan.flips(rows.len(), rng);

        let query = layout.query(rows);
        let bundles = query.chunks(layout.compare.select.inputs);
        let selected =
            bundles.flat_map(|bundle| self.select.iter().flat_map(|map| map.apply(bundle)));
        let (compare, bits) = match layout.compare.comparison {
            Comparison::Blind => {
                let blind =
                    |(part, slots)| plan.blind_comparisons(part, &flips, rng).apply(&[slots]);
                let parts = parts(&layout.compare.select, layout.shards, rows.len());
                let reply: Slots = parts.iter().zip(selected).flat_map(blind).collect();
                let coins = layout.coins(rows.len(), &self.bit_layout, &reply);
                (reply, coins)
            }
            Comparison::RangeCover => {
                (Vec::new(), selected.map(|slots| self.sum_equalities(&slots)).collect())
            }
        };

        let shards = bits.chunks(layout.paths.route.inputs).zip(self.route.iter().cycle());
        let routed = shards.flat_map(|(bits, map)| map.apply(bits));
        let parts = parts(&layout.paths.route, layout.shards, rows.len());
        let blind = |(part, slots)| {
            let (map, stretches) = plan.blind_paths(part, &flips, rng);
            (map.apply(&[slots]).remove(0), stretches)
        };
        let (paths, stretches): (Slots, _) = parts.iter().zip(routed).map(blind).unzip();

        let marks = layout.marks(rows.len(), &paths);
        let orders = LeafOrder::gather(rows.len(), &parts, stretches);
        let veils = plan.veils(rows.len(), rng);
        let parameters = plan.parameters();
        let score = |part: ScorePart| {
            let (margins, modulus) = (part.margins.len(), part.limb.modulus);
            let weights = plan.leaf_weights(part, &orders, &veils, rng);
            (0..margins).map(|k| sum_of_products(&marks, &weights, k, modulus)).collect()
        };
        let reply = score_parts(&layout.leaves, parameters, rows.len()).into_iter().map(score);
        let scores = layout.scores(parameters, rows.len(), &reply.collect::<Vec<_>>());

        let moduli: Vec<_> = parameters.limb_moduli().collect();
        let margins = scores.iter().map(|row| layout.leaves.margins(row, parameters.limb_moduli()));
        let label = layout.label.map(|label| LabelView::of(&label, &scores, &moduli, &veils, rng));
        View { compare, paths, margins: margins.collect(), label }
    }

    /// Whether a message of a guarded plan opens its lock, which is drawn afresh.
    pub fn opens(
        &self,
        round: Round,
        rows: usize,
        message: &[Vec<u32>],
        rng: &mut impl CryptoRng,
    ) -> bool {
        let layout = self.plan.layout();
        let lock = layout.lock(round, rows).expect("the round has a lock");
        assert_eq!(message.len(), lock.inputs);
        let copies = lock.copies(layout, &self.bit_layout);
        let sections = message.chunks(lock.section).map(|_| lock_maps(layout, &lock, &copies, rng));
        let maps: Vec<_> = sections.flatten().collect();
        let inputs = message.chunks(1).flat_map(|input| lock.shapes().map(move |_| input));
        let outputs: Slots = maps.iter().zip(inputs).flat_map(|(map, x)| map.apply(x)).collect();
        let constants: Vec<_> = maps.iter().map(|map| map.constants(0)).collect();

        let mut reply = [0; 32];
        lock.combination(&copies, &constants).wrap(0, &mut reply);
        lock.combination(&copies, &outputs).wrap(0, &mut reply);
        reply == [0; 32]
    }

    fn sum_equalities(&self, slots: &[u32]) -> Vec<u32> {
        let compare = &self.plan.layout().compare;
        let falling = |ones: u32| {
            (0..compare.code.weight as u64).fold(1, |product, n| {
                product * u64::from(ones).saturating_sub(n) % u64::from(MODULUS)
            })
        };
        let mut sums = vec![0; slots.len()];
        for group in 0..compare.groups.per_ciphertext() {
            let levels =
                (0..compare.groups.height).map(|level| compare.groups.position(group, level));
            let sum: u64 = levels.clone().map(|slot| falling(slots[slot])).sum();
            levels.for_each(|slot| sums[slot] = sum as u32);
        }
        sums
    }
}

impl LabelView {
    /// Runs the label rounds on each row's masked scores.
    pub(super) fn of<R: CryptoRng>(
        label: &LabelLayout,
        scores: &[Vec<u64>],
        moduli: &[u64],
        veils: &[Veil],
        rng: &mut R,
    ) -> Self {
        let mut answer =
            |message: Slots, map: fn(&LabelLayout, &[Veil], usize, &mut R) -> LinearMap| {
                let reply = |(number, slots)| map(label, veils, number, rng).apply(&[slots]);
                message.into_iter().enumerate().flat_map(reply).collect::<Slots>()
            };
        let shares: Vec<_> = scores.iter().flat_map(|row| label.shares(row, moduli)).collect();
        let duels = answer(label.bits(&shares), duel_map);
        let coins = label.coins(&shares, &duels);
        if !label.has_verdict() {
            return Self { duels, verdicts: Vec::new(), classes: coins };
        }
        let verdicts = answer(label.evidence(&coins), verdict_map);
        let classes = (0..scores.len()).map(|row| label.class(row, &verdicts)).collect();
        Self { duels, verdicts, classes }
    }
}

/// Coefficient `k` of the sum of each polynomial of marks times its weights.
fn sum_of_products(marks: &[Vec<u64>], weights: &[Weights], k: usize, modulus: u64) -> u64 {
    let products = weights.iter().map(|w| coefficient(&marks[w.ciphertext], &w.coefficients, k));
    products.sum::<i128>().rem_euclid(modulus.into()) as u64
}

/// Coefficient `k` of a product modulo `X^n + 1`.
fn coefficient(a: &[u64], b: &[u64], k: usize) -> i128 {
    let term = |(i, &a): (usize, &u64)| {
        let product = i128::from(a) * i128::from(b[(b.len() + k - i) % b.len()]);
        if i > k { -product } else { product }
    };
    a.iter().enumerate().map(term).sum()
}
