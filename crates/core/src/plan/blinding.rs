//! The server's randomness for one query, and the fresh maps that it makes.

use rand::distr::{Distribution, Uniform};
use rand::{CryptoRng, RngExt};

use super::fitted::Plan;
use super::label::Veil;
use super::{compare, paths};
use crate::layout::{Limb, Part, ScorePart, Weights};
use crate::linear::LinearMap;

/// The server's flip for each row, shard and place. Secret, and for one query.
pub struct Flips(Vec<Vec<Vec<bool>>>);

/// Where one row's leaves went: a level for each, shard by shard and block by block. Secret.
#[derive(Default)]
pub struct LeafOrder(Vec<u16>);

impl Plan {
    /// Draws every flip for a query of `rows` rows.
    pub fn flips(&self, rows: usize, rng: &mut impl CryptoRng) -> Flips {
        let layout = &self.layout().compare;
        let row = |_| self.shards.iter().map(|_| compare::flips(layout, rng)).collect();
        Flips((0..rows).map(row).collect())
    }

    /// The map from `select`'s output to the coins that the client sees.
    pub fn blind_comparisons(
        &self,
        part: &Part,
        flips: &Flips,
        rng: &mut impl CryptoRng,
    ) -> LinearMap {
        let places = &self.shards[part.shard].places;
        compare::blind_map(&self.layout().compare, places, part.output, &flips.of(part), rng)
    }

    /// The map from `route`'s output to the zeros that the client sees, and for each lane the
    /// stretch of its row's order that lies in this part.
    pub fn blind_paths(
        &self,
        part: &Part,
        flips: &Flips,
        rng: &mut impl CryptoRng,
    ) -> (LinearMap, Vec<LeafOrder>) {
        let layout = &self.layout().paths;
        let count = layout.groups.per_ciphertext();
        let blocks = &self.shards[part.shard].blocks[part.output * count..][..count];
        let (map, levels) = paths::blind_map(layout, blocks, &flips.of(part), rng);
        (map, levels.into_iter().map(LeafOrder).collect())
    }

    /// A veil for each row, if only the label is revealed.
    pub fn veils(&self, rows: usize, rng: &mut impl CryptoRng) -> Vec<Veil> {
        let moduli: Vec<_> = self.parameters().limb_moduli().collect();
        let label = self.layout().label;
        (0..rows).filter_map(|_| Some(Veil::draw(&label?, &moduli, rng))).collect()
    }

    /// What to multiply the marks by for one ciphertext of the scores, given each row's order and
    /// the [`veils`](Self::veils).
    pub fn leaf_weights(
        &self,
        ScorePart { limb, row, margins }: ScorePart,
        orders: &[LeafOrder],
        veils: &[Veil],
        rng: &mut impl CryptoRng,
    ) -> Vec<Weights> {
        let values =
            margins.map(|seat| self.leaf_values(&orders[row], veils.get(row), seat, limb, rng));
        self.layout().leaves.weights(row, &values.collect::<Vec<_>>(), limb.modulus)
    }

    /// What each of a row's marks adds to one limb of a score: that of margin `seat`, or the masked
    /// one that a veil puts there.
    ///
    /// Every tree gets a uniform offset, and the offsets sum to the base score. So the marks of all
    /// trees give the margin, and any fewer give a uniform value.
    fn leaf_values(
        &self,
        order: &LeafOrder,
        veil: Option<&Veil>,
        seat: usize,
        Limb { number: limb, modulus }: Limb,
        rng: &mut impl CryptoRng,
    ) -> Vec<u64> {
        let layout = self.layout();
        assert_eq!(veil.is_some(), layout.label.is_some(), "scores behind a label are masked");
        let (margin, mask) = veil.map_or((seat, 0), |veil| veil.seat(seat, limb));
        let (groups, block_trees) = (layout.paths.groups, layout.paths.block_trees);
        let uniform = Uniform::new(0, modulus).expect("a modulus is positive");

        let mut offsets: Vec<u64> =
            (0..self.manifest().caps().trees()).map(|_| rng.sample(uniform)).collect();
        let others = offsets[1..].iter().map(|&offset| u128::from(offset)).sum::<u128>()
            % u128::from(modulus);
        let total = layout.leaves.residue(self.base[margin], modulus) + mask;
        offsets[0] = (total + modulus - others as u64) % modulus;

        let mut values = vec![0; layout.leaves.marks];
        let blocks = self.shards.iter().flat_map(|shard| &shard.blocks);
        for (number, (block, levels)) in blocks.zip(order.0.chunks(groups.height)).enumerate() {
            let (first, step) = (groups.position(number, 0), groups.spacing());
            for (leaf, &level) in block.leaves.iter().zip(levels) {
                values[first + usize::from(level) * step] = match leaf {
                    None => uniform.sample(rng),
                    Some(leaf) => {
                        let amounts = leaf.amounts.iter().filter(|(other, _)| *other == margin);
                        let amount = amounts.map(|(_, amount)| amount).sum();
                        (layout.leaves.residue(amount, modulus)
                            + offsets[number * block_trees + leaf.tree])
                            % modulus
                    }
                };
            }
        }
        values
    }
}

impl Flips {
    fn of(&self, part: &Part) -> Vec<&[bool]> {
        self.0[part.rows.clone()].iter().map(|row| &row[part.shard][..]).collect()
    }
}

impl LeafOrder {
    /// Each row's order, from the stretches that [`Plan::blind_paths`] gave for all parts in turn.
    pub fn gather(rows: usize, parts: &[Part], stretches: Vec<Vec<Self>>) -> Vec<Self> {
        let mut orders: Vec<Self> = (0..rows).map(|_| Self::default()).collect();
        for (part, stretches) in parts.iter().zip(stretches) {
            orders[part.rows.clone()]
                .iter_mut()
                .zip(stretches)
                .for_each(|(order, stretch)| order.0.extend(stretch.0));
        }
        orders
    }
}
