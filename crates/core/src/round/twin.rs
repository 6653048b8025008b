//! A whole query on clear slots, with the same layouts and maps as the encrypted one.
//!
//! It is fast enough to test exactness on many forests, and the client's view on many queries.

use rand::CryptoRng;

use super::label::{LabelLayout, Veil};
use super::{Slots, parts};
use crate::key::Key;
use crate::linear::{LinearMap, MODULUS};
use crate::plan::{Comparison, LeafOrder, Plan};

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
        let layout = plan.manifest().layout();
        Self {
            plan,
            select: (0..layout.shards).map(|shard| plan.select(shard)).collect(),
            route: (0..layout.shards).map(|shard| plan.route(shard)).collect(),
            bit_layout: layout.paths.bit_layout(),
        }
    }

    /// Runs one query.
    pub fn query(&self, rows: &[Vec<Key>], rng: &mut impl CryptoRng) -> View {
        let (plan, layout) = (self.plan, self.plan.manifest().layout());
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
            let (map, shares) = plan.blind_paths(part, &flips, rng);
            (map.apply(&[slots]).remove(0), shares)
        };
        let (paths, shares): (Slots, _) = parts.iter().zip(routed).map(blind).unzip();

        let marks = layout.marks(rows.len(), &paths);
        let orders = LeafOrder::gather(rows.len(), &parts, shares);
        let veils = plan.veils(rows.len(), rng);
        let scores = |(row, order)| self.scores(row, (order, veils.get(row)), &marks, rng);
        let scores: Vec<_> = orders.iter().enumerate().map(scores).collect();
        let moduli: Vec<_> = plan.manifest().parameters().limb_moduli().collect();
        let margin = |limbs: &[u64]| layout.leaves.score(limbs.iter().copied().zip(moduli.clone()));
        let margins = scores.iter().map(|row| row.chunks(moduli.len()).map(margin).collect());
        let label = layout.label.map(|label| LabelView::of(&label, &scores, &moduli, &veils, rng));
        View { compare, paths, margins: margins.collect(), label }
    }

    fn sum_equalities(&self, slots: &[u32]) -> Vec<u32> {
        let compare = &self.plan.manifest().layout().compare;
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

    /// A row's residues, by margin and then by limb.
    fn scores(
        &self,
        row: usize,
        secrets: (&LeafOrder, Option<&Veil>),
        marks: &[Vec<u64>],
        rng: &mut impl CryptoRng,
    ) -> Vec<u64> {
        let manifest = self.plan.manifest();
        let (leaves, moduli) = (manifest.layout().leaves, manifest.parameters().limb_moduli());
        let limb = |limb @ (_, modulus): (usize, u64)| {
            let mut residues = Vec::new();
            for margins in leaves.replies() {
                let values: Vec<_> =
                    margins.map(|k| self.plan.leaf_values(secrets, k, limb, rng)).collect();
                let weights = leaves.weights(row, &values, modulus);
                residues.extend((0..values.len()).map(|k| {
                    let products =
                        weights.iter().map(|(n, weights)| coefficient(&marks[*n], weights, k));
                    products.sum::<i128>().rem_euclid(modulus.into()) as u64
                }));
            }
            residues
        };
        let limbs: Vec<_> = moduli.enumerate().map(limb).collect();
        (0..leaves.margins).flat_map(|k| limbs.iter().map(move |limb| limb[k])).collect()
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
        let duels = answer(label.bits(&shares), LabelLayout::duel_map);
        let outcomes = label.outcomes(&shares, &duels);
        if !label.has_verdict() {
            return Self { duels, verdicts: Vec::new(), classes: outcomes };
        }
        let verdicts = answer(label.evidence(&outcomes), LabelLayout::verdict_map);
        let classes = (0..scores.len()).map(|row| label.class(row, &verdicts)).collect();
        Self { duels, verdicts, classes }
    }
}

/// Coefficient `k` of a product modulo `X^n + 1`.
fn coefficient(a: &[u64], b: &[u64], k: usize) -> i128 {
    let term = |(i, &a): (usize, &u64)| {
        let product = i128::from(a) * i128::from(b[(b.len() + k - i) % b.len()]);
        if i > k { -product } else { product }
    };
    a.iter().enumerate().map(term).sum()
}
