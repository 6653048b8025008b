//! The server's side of the label rounds, which [`LabelLayout`] describes.

use rand::seq::SliceRandom;
use rand::{CryptoRng, RngExt};

use crate::conversion::{Form, GroupInLane, Shuffle};
use crate::layout::{LOW_BITS, LabelLayout, Share};
use crate::linear::{Groups, LinearMap};

/// What hides one row's scores from the client. Secret, and for one query.
pub struct Veil {
    /// The class in each seat.
    classes: Vec<usize>,
    /// What is added to each seat's score, limb by limb.
    masks: Vec<u64>,
    shares: Vec<Share>,
    /// Whether each duel's result reaches the client negated.
    flips: Vec<bool>,
}

impl Veil {
    /// Draws a row's seats, masks and flips.
    pub fn draw(layout: &LabelLayout, moduli: &[u64], rng: &mut impl CryptoRng) -> Self {
        let mut classes: Vec<_> = (0..layout.seats).collect();
        classes.shuffle(rng);
        let limbs = moduli.iter().cycle().take(layout.seats * moduli.len());
        let masks: Vec<_> = limbs.map(|&modulus| rng.random_range(0..modulus)).collect();

        // A later class wins a duel by being ahead, and an earlier one by being at least tied.
        // Each line lies half a step between two scores, so rounding a phase crosses none.
        let half_step = (1 << 127) / moduli.iter().copied().map(u128::from).product::<u128>();
        let (ahead, tied) = (half_step, (half_step * (2 * layout.tie + 1)).wrapping_neg());
        let lines = layout.pairs().map(|(a, b)| if classes[a] < classes[b] { tied } else { ahead });
        let phases = layout.differences(&masks, moduli).into_iter().zip(lines.chain([ahead]));
        let shares: Vec<_> =
            phases.map(|(mask, line)| Share::of(mask.wrapping_add(line))).collect();
        let flips = shares.iter().map(|_| layout.has_verdict() && rng.random()).collect();
        Self { classes, masks, shares, flips }
    }

    /// The margin in a seat, and what is added to one of its limbs.
    pub fn seat(&self, seat: usize, limb: usize) -> (usize, u64) {
        (self.classes[seat], self.masks[seat * self.masks.len() / self.classes.len() + limb])
    }

    /// Makes the [`duel_forms`] those of one duel, and returns which of its levels are negated.
    pub(super) fn ask(&self, duel: usize, forms: &mut [Form]) -> impl Fn(usize) -> bool + use<> {
        let share = self.shares[duel];
        // The client's share is the greater if the server's has 0 there, else the lesser.
        let asks_if_less = share.top() ^ self.flips[duel];
        for (level, form) in forms[..LOW_BITS].iter_mut().enumerate() {
            form.constant = 1 + i32::from(share.bit(level) != asks_if_less);
        }
        move |level| share.bit(level)
    }

    /// A seat's objections to each class, and which levels of its group are negated.
    pub(super) fn verdict(
        &self,
        layout: &LabelLayout,
        seat: usize,
    ) -> (Vec<Form>, impl Fn(usize) -> bool) {
        let forms = (0..layout.verdicts.height).map(|class| self.objections(seat, class));
        (forms.collect(), move |l| layout.duel_at(seat, l).is_some_and(|duel| self.flips[duel]))
    }

    /// Counts the duels that speak against `seat` having the first of the largest margins, or
    /// against `label` being the first class that is tied with it.
    fn objections(&self, seat: usize, label: usize) -> Form {
        let leader = self.classes[seat];
        if label > leader {
            return Form::NON_ZERO;
        }
        let mut form = Form { constant: 0, terms: Vec::new() };
        let mut require = |level: usize, result: bool| {
            form.constant += i32::from(result);
            form.terms.push((level as u16, if result { -1 } else { 1 }));
        };
        for (other, &class) in self.classes.iter().enumerate().filter(|&(other, _)| other != seat) {
            if class < leader {
                require(2 * other, true);
            }
            if class > leader || class <= label {
                require(2 * other + 1, class == label);
            }
        }
        form
    }
}

/// For each bit, a form that is zero where two shares first differ: no higher bit does, and this
/// one does.
pub(super) fn duel_forms() -> Vec<Form> {
    let first_difference = |level: u16| Form {
        constant: 1,
        terms: (0..level).map(|higher| (higher, 1)).chain([(level, -1)]).collect(),
    };
    (0..LOW_BITS as u16).map(first_difference).chain([Form::NON_ZERO]).collect()
}

/// The map for one ciphertext of [`LabelLayout::bits`]: a zero in each group or none.
pub fn duel_map(
    layout: &LabelLayout,
    veils: &[Veil],
    ciphertext: usize,
    rng: &mut impl CryptoRng,
) -> LinearMap {
    let (mut forms, mut shuffle) = (duel_forms(), Shuffle::new(layout.duels, true));
    for (group, owner) in owners(layout.duels, layout.duels_per_row(), veils, ciphertext) {
        let Some(Owner { veil, number: duel }) = owner else {
            shuffle.write_random(group, rng);
            continue;
        };
        let flipped = veil.ask(duel, &mut forms);
        shuffle.write(group, &forms, flipped, rng);
    }
    shuffle.finish()
}

/// The map for one ciphertext of [`LabelLayout::evidence`]: one zero in each row.
///
/// Its level is the class. Its group is the seat of the largest margin, which is uniform.
pub fn verdict_map(
    layout: &LabelLayout,
    veils: &[Veil],
    ciphertext: usize,
    rng: &mut impl CryptoRng,
) -> LinearMap {
    let mut shuffle = Shuffle::new(layout.verdicts, true);
    for (group, owner) in owners(layout.verdicts, layout.seats, veils, ciphertext) {
        let Some(Owner { veil, number: seat }) = owner else {
            shuffle.write_random(group, rng);
            continue;
        };
        let (forms, flipped) = veil.verdict(layout, seat);
        shuffle.write_in_order(group, &forms, flipped, rng);
    }
    shuffle.finish()
}

/// The row that a group belongs to.
struct Owner<'a> {
    veil: &'a Veil,
    /// The group's number among those of the row.
    number: usize,
}

/// The groups of a ciphertext, where each row has `per_row`. Those past the last row have no owner.
fn owners(
    groups: Groups,
    per_row: usize,
    veils: &[Veil],
    ciphertext: usize,
) -> impl Iterator<Item = (GroupInLane, Option<Owner<'_>>)> {
    (0..groups.per_ciphertext()).map(move |group| {
        let overall = ciphertext * groups.per_ciphertext() + group;
        let veil = veils.get(overall / per_row);
        (GroupInLane { group, lane: 0 }, veil.map(|veil| Owner { veil, number: overall % per_row }))
    })
}

#[cfg(test)]
mod tests;
