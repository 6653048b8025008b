//! The label rounds: from masked scores to the class, with neither side seeing a score.
//!
//! The leaf round gives the client each score plus a uniform mask, in an order that only the
//! server knows. A score's rank in that order is its *seat*. Both sides turn what they hold into
//! a *phase*, its fraction of the modulus, so the phases of a score and its mask differ by little.
//!
//! A *duel* finds the sign of such a difference. With `x` from the client and `y` from the server,
//! each of 64 bits, `x - y` is positive exactly if `x`'s low 63 bits exceed `y`'s, negated once for
//! each top bit that is set. The low bits meet in a packed DGK comparison, which the server negates
//! for its top bit and for a flip; the client negates what it sees for its own.
//!
//! One margin takes one duel and no flip, which gives the class. Several take a duel for each ordered
//! pair of seats, and a *verdict*: for each seat and class, the number of duels that speak against
//! "this seat has the largest margin and that class is the first one tied with it". One is zero.
//!
//! What the client puts in a group, for three seats, where `a:b` is its coin of that duel:
//!
//! ```text
//! level               0        1        2   3   4     5     ...   62      63
//! a duel              bit 62   bit 61   ...                       bit 0   0
//! verdict of seat 1   1:0      0:1      0   0   1:2   2:1   0     ...
//! ```

use silentwood_bfv::modular::fractions;

use super::parts::Slots;
use crate::linear::{Groups, Lanes};
use crate::output::TIE;

/// The widest score whose half steps are wider than what 64-bit phases round off.
pub const WIDEST_SCORE: u32 = 60;
/// The bits of a share that are compared: all but the top one.
pub(crate) const LOW_BITS: usize = 63;
/// Rows share a query while their duels fit in this many ciphertexts.
const MOST_CIPHERTEXTS: usize = 16;

/// The public layout of the duels and verdicts. Each row's groups follow those of the row before.
#[derive(Clone, Copy, Debug)]
pub struct LabelLayout {
    /// The margins of one row.
    pub seats: usize,
    /// A group for each duel, and a level for each bit.
    pub duels: Groups,
    /// A group for each seat. A level holds a duel of that seat on the way in, and a class on the
    /// way out.
    pub verdicts: Groups,
    /// [`TIE`] in fixed point.
    pub(crate) tie: u128,
}

/// One side's 64 bits of the difference that a duel decides. Secret.
#[derive(Clone, Copy)]
pub struct Share(u64);

impl LabelLayout {
    pub(crate) fn new(seats: usize, fraction_bits: i32, degree: usize) -> Self {
        let lanes = Lanes { degree, count: 1 };
        let duels = Groups { lanes, height: LOW_BITS + 1 };
        // With equal heights, both rounds take the same rotation keys.
        let verdicts = Groups { lanes, height: (2 * seats).next_power_of_two().max(duels.height) };
        Self { seats, duels, verdicts, tie: (TIE * 2f64.powi(fraction_bits)) as u128 }
    }

    /// Whether a verdict follows the duels.
    pub fn has_verdict(&self) -> bool {
        self.seats > 1
    }

    /// The duels of one row.
    pub fn duels_per_row(&self) -> usize {
        (self.seats * (self.seats - 1)).max(1)
    }

    /// The rows that a query may have.
    pub(super) fn most_rows(&self) -> usize {
        (MOST_CIPHERTEXTS * self.duels.per_ciphertext() / self.duels_per_row()).max(1)
    }

    /// The ciphertexts in each direction for the duels of `rows` rows.
    pub fn duel_ciphertexts(&self, rows: usize) -> usize {
        (rows * self.duels_per_row()).div_ceil(self.duels.per_ciphertext())
    }

    /// The same for their verdicts.
    pub fn verdict_ciphertexts(&self, rows: usize) -> usize {
        let groups = if self.has_verdict() { rows * self.seats } else { 0 };
        groups.div_ceil(self.verdicts.per_ciphertext())
    }

    /// The two seats of each duel. A single margin has no such pair: it is compared with zero.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let seats = 0..self.seats;
        let all = seats.clone().flat_map(move |a| seats.clone().map(move |b| (a, b)));
        all.filter(|(a, b)| a != b)
    }

    /// The number of the duel of seat `a` against seat `b`, among the [`pairs`](Self::pairs).
    fn duel(&self, a: usize, b: usize) -> usize {
        a * (self.seats - 1) + b - usize::from(b > a)
    }

    /// The duel whose coin lies at a level of a seat's group, if any.
    pub(crate) fn duel_at(&self, seat: usize, level: usize) -> Option<usize> {
        let other = level / 2;
        let (a, b) = if level.is_multiple_of(2) { (seat, other) } else { (other, seat) };
        (other != seat && other < self.seats).then(|| self.duel(a, b))
    }

    /// The phase of each duel's difference, from residues by seat and then by limb.
    pub(crate) fn differences(&self, residues: &[u64], moduli: &[u64]) -> Vec<u128> {
        let fractions = fractions(moduli);
        let phase = |limbs: &[u64]| {
            let terms = limbs.iter().zip(&fractions).map(|(&limb, f)| f.wrapping_mul(limb.into()));
            terms.fold(0, u128::wrapping_add)
        };
        let phases: Vec<_> = residues.chunks(moduli.len()).map(phase).collect();
        match self.has_verdict() {
            true => self.pairs().map(|(a, b)| phases[a].wrapping_sub(phases[b])).collect(),
            false => phases,
        }
    }
}

/// The client's steps. They neither branch on nor divide what was decrypted.
impl LabelLayout {
    /// Its share of each duel, from one row's masked scores by seat and then by limb.
    pub fn shares(&self, residues: &[u64], moduli: &[u64]) -> Vec<Share> {
        self.differences(residues, moduli).into_iter().map(Share::of).collect()
    }

    /// Its message for the duels of all rows.
    pub fn bits(&self, shares: &[Share]) -> Slots {
        lay_out(self.duels, shares.len(), |duel, level| u32::from(shares[duel].bit(level)))
    }

    /// Each duel's coin: its result, negated where the server's flip says so.
    pub fn coins(&self, shares: &[Share], reply: &[Vec<u32>]) -> Vec<u32> {
        let coin = |(duel, share): (usize, &Share)| {
            zeros(self.duels, duel, reply).fold(u32::from(share.top()), |bit, zero| bit ^ zero)
        };
        shares.iter().enumerate().map(coin).collect()
    }

    /// Its message for the verdicts: each seat's duels against every other, in both directions.
    pub fn evidence(&self, coins: &[u32]) -> Slots {
        let rows: Vec<_> = coins.chunks(self.duels_per_row()).collect();
        lay_out(self.verdicts, rows.len() * self.seats, |group, level| {
            let duel = self.duel_at(group % self.seats, level);
            duel.map_or(0, |duel| rows[group / self.seats][duel])
        })
    }

    /// The level of a row's one zero, which is its class if the server is honest.
    pub fn class(&self, row: usize, reply: &[Vec<u32>]) -> u32 {
        let groups = row * self.seats..(row + 1) * self.seats;
        let levels = groups.flat_map(|group| zeros(self.verdicts, group, reply).zip(0..));
        levels.fold(0, |class, (zero, level)| class | (zero * level))
    }
}

impl Share {
    pub(crate) fn of(phase: u128) -> Self {
        Self((phase >> 64) as u64)
    }

    pub(crate) fn top(self) -> bool {
        self.0 >> LOW_BITS == 1
    }

    /// The low bits, highest first, and then a zero.
    pub(crate) fn bit(self, level: usize) -> bool {
        (self.0 << 1 << level) >> LOW_BITS == 1
    }
}

/// The ciphertexts whose first `count` groups have these levels. The others repeat them, which
/// makes a lock smaller.
fn lay_out(groups: Groups, count: usize, value: impl Fn(usize, usize) -> u32) -> Slots {
    let mut slots = vec![0; count.div_ceil(groups.per_ciphertext()) * groups.lanes.degree];
    for group in 0..slots.len() / groups.height {
        for level in 0..groups.height {
            slots[groups.position(group, level)] = value(group % count, level);
        }
    }
    groups.lanes.interleave(&[slots])
}

/// For each level of a group, 1 if it is zero.
fn zeros(groups: Groups, group: usize, reply: &[Vec<u32>]) -> impl Iterator<Item = u32> {
    let (slots, group) = (&reply[group / groups.per_ciphertext()], group % groups.per_ciphertext());
    (0..groups.height).map(move |level| u32::from(slots[groups.position(group, level)] == 0))
}
