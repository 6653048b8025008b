//! Sheets: queries with one row in each slot.
//!
//! An ordinary query lays a row across the slots, and pays for rotations. A sheet has a ciphertext
//! for each position, so its maps are sums of products, and nothing moves:
//!
//! ```text
//!                   slot 0     slot 1     slot 2
//! ciphertext 0   |  row 0   |  row 1   |  row 2   | ..     position 0 of every row
//! ciphertext 1   |  row 0   |  row 1   |  row 2   | ..     position 1
//! ```
//!
//! The rounds, places and blocks are those of the [`Layout`]. Level `l` of group `g` is position
//! `g * height + l`, and the client sends each coin once. A cell is sent as bits, so that a digit's
//! relation to a threshold's is a sum of three of them:
//!
//! ```text
//! | present | digit 0 >= 1 .. digit 0 >= 15 | digit 1 >= 1 .. digit 1 >= 15 | ..
//! ```
//!
//! Scores need a wider modulus and so a ring of twice the slots, whose halves hold two marks. The
//! halves of a reply add up to the score.

use std::ops::Range;
use std::sync::Arc;

use silentwood_bfv::{Modulus, SlotwiseParameters};

use super::caps::Comparison;
use super::compare::cell_bits;
use super::fuses::{FUSE_SUMS, FUSES};
use super::manifest::{Manifest, layout_of};
use super::noise;
use super::parameters::{PRIME_BITS, WIDEST_LIMB};
use super::query::{Layout, Round};
use super::sheet_lock::{LOCK_TERMS, SheetLock};
use super::sizing::hides;

/// The rows that a sheet has slots for.
pub const SHEET_ROWS: usize = 4096;
/// A map's work grows with the square of its height. Up to 256, a form's value fits 32 bits.
const HEIGHTS: Range<usize> = 2..257;
/// Duels go in exchanges of this many positions, which bounds what a server holds.
const DUEL_POSITIONS: usize = 1024;
/// The random generators of one row.
const STREAM_BYTES: usize = 1600;
/// A model has no sheets if they would take more than this: in a server, and in a client.
const MOST_BYTES: [usize; 2] = [3 << 30, 1 << 30];

/// Where everything lies in a sheet. Public.
#[derive(Clone, Debug)]
pub struct SheetLayout {
    /// That of ordinary queries.
    pub layout: Layout,
    /// The leaf round's plaintext moduli. Unlike an ordinary query's, they have slots.
    pub limbs: Arc<[u64]>,
    /// The exchanges of each round.
    pub rounds: Vec<Vec<Exchange>>,
}

/// A part of a round whose outputs depend on its inputs alone. It has a secret key of its own.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// Its round.
    pub round: Round,
    /// Its number in the round: a shard's, a limb's, or that of a run of groups.
    pub number: usize,
    /// The positions that the client sends, among those of the round.
    pub inputs: Range<usize>,
    /// Those that it gets back.
    pub outputs: Range<usize>,
    /// The levels of a group.
    pub height: usize,
    /// Its ring.
    pub parameters: SlotwiseParameters,
    /// If the model is guarded, in every round but that of the leaves.
    pub lock: Option<SheetLock>,
}

impl SheetLayout {
    /// `None` for the range cover, which multiplies ciphertexts, and for models that are too large.
    pub fn of(manifest: &Manifest) -> Option<Self> {
        let layout @ Layout { shards, compare, paths, leaves, .. } = *layout_of(manifest);
        if compare.comparison != Comparison::Blind || !HEIGHTS.contains(&paths.groups.height) {
            return None;
        }
        let limb_count = leaves.score_bits.div_ceil(WIDEST_LIMB);
        let limb_bits = leaves.score_bits.div_ceil(limb_count);
        let limbs = SlotwiseParameters::moduli(2 * SHEET_ROWS, limb_bits).take(limb_count as usize);
        let limbs: Vec<_> = limbs.collect();

        let digits = compare.groups.height;
        let sent = |bits| if layout.is_guarded { SheetLock::paired_len(bits) } else { bits };
        let exchanges = |round| {
            // Each is the inputs and outputs of one exchange, and those of the round.
            let (height, each, all) = match round {
                Round::Compare => {
                    let inputs = manifest.schema().features.len() * cell_bits(digits);
                    let sizes = [inputs, shards * compare.places * digits];
                    (digits, sizes, sizes)
                }
                Round::Paths => {
                    let each = [sent(compare.places), leaves.marks / shards];
                    (paths.groups.height, each, each.map(|size| size * shards))
                }
                Round::Leaves => {
                    let each = [leaves.marks, leaves.margins];
                    (paths.groups.height, each, each.map(|size| size * limbs.len()))
                }
                Round::Duels(label) => {
                    let all = label.duels_per_row() * label.duels.height;
                    (label.duels.height, [sent(DUEL_POSITIONS), DUEL_POSITIONS], [sent(all), all])
                }
                Round::Verdicts(label) => {
                    let height = label.verdicts.height;
                    let sizes = [sent(label.duels_per_row()), label.seats * height];
                    (height, sizes, sizes)
                }
                Round::RangeCover => return None,
            };
            let exchange = |number: usize| {
                let [inputs, outputs] = [0, 1]
                    .map(|side| number * each[side]..all[side].min((number + 1) * each[side]));
                let (degree, modulus, terms) = match round {
                    Round::Leaves => (2 * SHEET_ROWS, limbs[number], leaves.marks / 2),
                    Round::Compare => (SHEET_ROWS, Modulus::SLOTS, noise::digit_terms(digits)),
                    _ => (SHEET_ROWS, Modulus::SLOTS, height),
                };
                let digits = matches!(round, Round::Compare).then_some(digits);
                let lock = layout.lock(round, 1).map(|_| SheetLock::new(inputs.len(), digits));
                let terms = lock.map_or(terms, |_| terms.max(LOCK_TERMS));
                let parameters = smallest_ring(degree, modulus, terms)?;
                Some(Exchange { round, number, inputs, outputs, height, parameters, lock })
            };
            (0..all[1].div_ceil(each[1])).map(exchange).collect()
        };
        let rounds = layout.rounds().map(exchanges).collect::<Option<_>>()?;
        let sheet = Self { layout, limbs: limbs.iter().map(|limb| limb.0).collect(), rounds };
        (sheet.server_bytes() <= MOST_BYTES[0] && sheet.client_bytes() <= MOST_BYTES[1])
            .then_some(sheet)
    }

    /// Those of all rounds, in order.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.rounds.iter().flatten()
    }

    /// The size of all ciphertexts and keys in both directions, however few the rows.
    pub fn bytes(&self) -> usize {
        let bytes = |exchange: &Exchange| {
            (1 + exchange.uploads()) * exchange.parameters.upload_bytes()
                + exchange.fuses() * exchange.fuse_bytes()
                + exchange.returned() * exchange.parameters.reply_bytes()
        };
        self.exchanges().map(bytes).sum()
    }

    /// The memory that a server holds: an exchange's ciphertexts, and each row's flips and order.
    pub fn server_bytes(&self) -> usize {
        let held = |exchange: &Exchange| {
            let (ciphertexts, weights_per_row) = match exchange.round {
                // Marks are used up as they arrive, a block at a time.
                Round::Leaves => {
                    (exchange.outputs.len(), 8 * exchange.height * exchange.outputs.len())
                }
                Round::Compare | Round::Paths => (exchange.uploads(), 0),
                _ => (exchange.uploads(), 2 * exchange.height.pow(2)),
            };
            let sums = exchange.lock.map_or(0, |lock| FUSE_SUMS + lock.outputs() - lock.pins());
            let held = (ciphertexts + sums).saturating_mul(exchange.parameters.memory_bytes());
            held.saturating_add(SHEET_ROWS.saturating_mul(weights_per_row))
        };
        let duels = self.layout.label.map_or(0, |label| label.duels_per_row());
        let row = STREAM_BYTES + self.places() + self.layout.leaves.marks + 9 * duels;
        self.exchanges()
            .map(held)
            .fold(0, usize::max)
            .saturating_add(SHEET_ROWS.saturating_mul(row))
    }

    /// The memory that a client holds: a byte for each bit of a round.
    fn client_bytes(&self) -> usize {
        let inputs =
            self.rounds.iter().filter_map(|round| round.last()).map(|last| last.inputs.end);
        SHEET_ROWS.saturating_mul(2 * inputs.fold(0, usize::max))
    }

    /// Whether a client has room for a book, which holds a share of every reply.
    pub fn has_tickets(&self) -> bool {
        SHEET_ROWS.saturating_mul(self.ticket_bytes()) <= MOST_BYTES[1]
    }

    /// The memory of one ticket.
    pub fn ticket_bytes(&self) -> usize {
        let bits = |exchange: &Exchange| match exchange.round {
            Round::Leaves => 64 * exchange.outputs.len(),
            _ => 17 * exchange.returned(),
        };
        self.exchanges().map(bits).sum::<usize>() / 8
    }

    /// The numbers that a server draws or reads for one ticket.
    pub fn ticket_work(&self) -> usize {
        let numbers = |exchange: &Exchange| match exchange.round {
            Round::Leaves => exchange.inputs.len() * (1 + exchange.outputs.len()),
            Round::Compare | Round::Paths => exchange.inputs.len() + exchange.outputs.len(),
            // A row's own forms, whose weights are small.
            _ => exchange.outputs.len() * (2 + exchange.height / 8),
        };
        // A lock's weights take far less time and memory than other numbers.
        let locks = self.exchanges().filter_map(|exchange| exchange.lock);
        let locks = locks.map(|lock| lock.terms() / 16 + lock.outputs());
        self.exchanges().map(numbers).chain(locks).sum()
    }

    /// The places of all shards.
    pub fn places(&self) -> usize {
        self.layout.shards * self.layout.compare.places
    }
}

impl Exchange {
    /// The positions in a ciphertext from the client, and the shares of an output in a reply.
    pub fn halves(&self) -> usize {
        self.parameters.degree / SHEET_ROWS
    }

    /// The client's ciphertexts.
    pub fn uploads(&self) -> usize {
        self.inputs.len() / self.halves()
    }

    /// The pins and rests that each row gets before its outputs.
    pub fn lock_outputs(&self) -> usize {
        self.lock.map_or(0, |lock| lock.outputs())
    }

    /// All that each row gets back.
    pub fn returned(&self) -> usize {
        self.lock_outputs() + self.outputs.len()
    }

    /// The fuses that come before those, and belong to no row.
    pub fn fuses(&self) -> usize {
        self.lock.map_or(0, |_| FUSES)
    }

    /// The size of each.
    pub fn fuse_bytes(&self) -> usize {
        self.parameters.fuse_format().len(self.parameters.degree)
    }

    /// The server's ciphertexts.
    pub fn replies(&self) -> usize {
        self.fuses() + self.returned()
    }

    /// Its plaintext modulus.
    pub fn modulus(&self) -> Modulus {
        self.parameters.modulus
    }
}

/// The fewest primes, then the narrowest, that can flood a sum of so many products.
fn smallest_ring(degree: usize, modulus: Modulus, terms: usize) -> Option<SlotwiseParameters> {
    let of_size = |primes| {
        // A prime as wide as the modulus might be that very number.
        let widths = (30..=*PRIME_BITS.end()).filter(|&bits| bits != modulus.bits());
        widths.map(move |prime_bits| SlotwiseParameters { degree, primes, prime_bits, modulus })
    };
    let deviation = noise::slotwise(degree, modulus.0, terms);
    (2..=5)
        .flat_map(of_size)
        .filter(|ring| ring.is_secure())
        .find(|ring| hides(ring.reply_format().flood_bits, degree, deviation))
}
