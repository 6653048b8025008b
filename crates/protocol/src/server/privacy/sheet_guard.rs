//! The guard of a sheet. `tests/guard.rs` tries far more rows, and tickets, in clear text.

use silentwood_bfv::instruments::{deviation, noise, with_fraction, with_noise};
use silentwood_bfv::{Hidden, Kernel, SlotwiseKey, SlotwiseRing, rng};
use silentwood_core::layout::{
    Exchange, FUSE_SUMS, FUSES, Round, SHEET_ROWS, SheetLayout, SheetLock, SheetRow, fuse_deviation,
};

use super::guard::demo;
use super::pair::{Pair, sharded_pairs_with};
use super::sheets::{assert_ordinary_views, converse};
use super::statistics::{assert_uniform, assert_uniform_values, zeros};
use crate::client::sheet::Occupant;
use crate::server::ServerSheet;
use crate::streaming::Streaming;

/// A row that may send a 2 in place of the first input of the compare round, or of the last shard.
struct Cheat(SheetRow, Option<usize>);

impl Occupant for Cheat {
    fn begin(&mut self, sheet: &SheetLayout, round: Round) {
        self.0.begin(sheet, round);
    }

    fn give(&mut self, exchange: &Exchange, first: usize, inputs: &mut [u64]) {
        self.0.give(first, inputs);
        let round = match (exchange.round, exchange.number) {
            (Round::Compare, _) => 0,
            (Round::Paths, 1) => 1,
            _ => return,
        };
        if self.1 == Some(round) && first == exchange.inputs.start {
            inputs[0] = 2;
        }
    }

    fn take_lock(&mut self, lock: &SheetLock, first: usize, outputs: &[u64]) {
        self.0.take_lock(lock, first, outputs);
    }

    fn take(
        &mut self,
        sheet: &SheetLayout,
        exchange: &Exchange,
        first: usize,
        outputs: &mut [u64],
    ) {
        self.0.take(sheet, exchange, first, outputs);
    }
}

#[test]
fn a_malformed_row_reads_noise_and_its_neighbours_have_the_ordinary_view() {
    let [pair, _] = sharded_pairs_with(true);
    let sheet = pair.sheet_client().sheet;
    let rows = pair.sheet_rows(SHEET_ROWS).into_iter().enumerate();
    let mut client =
        pair.watched_sheet(rows.map(|(n, row)| Cheat(row, (n % 8 < 2).then_some(n % 8))).collect());
    converse(&mut client, pair.session.sheets().unwrap().score(SHEET_ROWS));
    let (honest, cheats): (Vec<_>, Vec<_>) =
        client.into_occupants().into_iter().partition(|row| row.occupant.1.is_none());

    for row in &cheats {
        let view = &row.view[row.occupant.1.unwrap()];
        assert!(zeros(&view[view.len() / 2..]).len() < 5, "it has read coins or marks");
    }
    assert_ordinary_views(&sheet, &honest.iter().map(|row| &row.view[..]).collect::<Vec<_>>());
    for output in (0..honest[0].locks.len()).step_by(7) {
        assert_uniform_values(
            "a lock's output",
            &Vec::from_iter(honest.iter().map(|row| row.locks[output])),
        );
    }
    assert_uniform_values(
        "rows' locks",
        &Vec::from_iter(honest[..4].iter().flat_map(|row| row.locks.clone())),
    );
    let clear = pair.model.predict(&pair.row).margins[0];
    for row in honest {
        let margins = row.occupant.0.outcome(&sheet).predict(pair.model.manifest()).margins;
        assert!((margins[0] - clear).abs() < 1e-6);
    }
}

/// The first exchange of a book of the demo model, with a client that chooses its ciphertexts.
struct Book {
    pair: Pair,
    exchange: Exchange,
    ring: SlotwiseRing,
    key: SlotwiseKey,
    public: Vec<u8>,
    zero: Vec<u8>,
}

impl Book {
    fn new() -> Self {
        let pair = demo();
        let exchange = pair.sheet_client().sheet.rounds[0][0].clone();
        let ring = SlotwiseRing::new(Kernel::chosen().unwrap(), exchange.parameters).unwrap();
        let (key, public) = ring.generate_key().unwrap();
        Self { zero: ring.encrypt(&key, |slots| slots.fill(0)), pair, exchange, ring, key, public }
    }

    /// The server after so many replies, and those. One of the inputs is `odd`.
    fn replies(&self, odd: &[u8], count: usize) -> (ServerSheet, Vec<Hidden>) {
        let mut server = self.pair.session.sheets().unwrap().make_tickets().0;
        let mut inputs = vec![self.zero.clone(); self.exchange.uploads()];
        inputs[1] = odd.to_vec();
        let mut replies = server.compute(std::slice::from_ref(&self.public)).unwrap();
        while replies.len() < count {
            let taken = Vec::from_iter(inputs.drain(..server.wanted().unwrap().count));
            replies.extend(server.compute(&taken).unwrap());
        }
        (server, replies)
    }

    /// The share of the fuses that give a wrong bit.
    fn blown(&self, odd: &[u8]) -> f64 {
        let (server, fuses) = self.replies(odd, FUSES);
        let decryptor = self.ring.fuse_decryptor(&self.key).unwrap();
        let bits = fuses
            .iter()
            .map(|fuse| decryptor.decrypt(&fuse.to_bytes(self.ring.ring())).unwrap()[0]);
        bits.zip(server.fuse_bits()).filter(|&(found, &bit)| found != u64::from(bit)).count() as f64
            / FUSES as f64
    }

    fn noise(&self, exported: &[u64], modulus: u64) -> Vec<f64> {
        noise(self.ring.ring(), self.key.secret(), exported, modulus)
    }
}

/// With `--nocapture`, it prints the figures of docs/guard.md.
#[test]
fn oversized_noise_blows_a_books_fuses_while_the_flood_still_hides_it() {
    let book = Book::new();
    let (ring, t) = (&book.ring, book.exchange.modulus());
    let noisy = |bits| with_noise(ring.ring(), &book.zero, bits);
    // A few wrong bits could be guessed. With a tenth there are over 2^200 ways.
    let bits = Vec::from_iter(12..28);
    let most = bits[bits.partition_point(|&bits| book.blown(&noisy(bits)) < 0.1) - 1];

    // A relation weighs a digit's bit by up to 2.
    let level = ring.operand(ring.combine(&[(&ring.read(&noisy(most)).unwrap(), 2)]));
    let mut sum = ring.empty_sum();
    ring.accumulate(&mut sum, &[&level], |_, slots| t.fill_uniform(slots, &mut rng()));
    let flood = 2f64.powi(book.exchange.parameters.reply_format().flood_bits as i32);
    let noise = book.noise(&ring.ring().export(&sum), t.0);
    let distance = (deviation(&noise) * noise.len() as f64 / (2.0 * flood)).log2();
    println!("a sheet opens up to 2^{most}, at a distance of 2^{distance:.1}");
    assert!(distance < -22.0);
}

#[test]
fn noise_with_a_pattern_blows_them_too() {
    let book = Book::new();
    assert_eq!(book.blown(&book.zero), 0.0);
    // Modulo 2, every multiple of all ones is itself or zero.
    let (ones, one) = ([1; SHEET_ROWS], [1]);
    for (pattern, divisor) in [(&ones[..], 2), (&ones, 3), (&one, 4), (&one, 65537 * 65537)] {
        let blown = book.blown(&with_fraction(book.ring.ring(), &book.zero, pattern, divisor));
        assert!(blown > 0.13, "{blown} of them at Q / {divisor}");
    }
}

#[test]
fn fuses_and_locks_are_flooded() {
    let book = Book::new();
    let (exchange, ring) = (&book.exchange, &book.ring);
    let [fuse_flood, flood] =
        [exchange.parameters.fuse_format(), exchange.parameters.reply_format()]
            .map(|format| 2f64.powi(format.flood_bits as i32));
    let mut sum = ring.empty_sum();
    for _ in 0..exchange.uploads() {
        let input = ring.read(&ring.encrypt(&book.key, |slots| slots.fill(1))).unwrap();
        ring.ring().add_to(&mut sum, &ring.combine(&[(&input, FUSE_SUMS as i8)]));
    }
    let (bound, format) = (fuse_deviation(exchange.uploads()), exchange.parameters.fuse_format());
    let loud = ring.ring().loud_zero(&sum, bound, format, &mut rng());
    let share = deviation(&book.noise(&ring.ring().export(&loud), 2)) / fuse_flood;
    assert!(
        (-9.2..-7.9).contains(&share.log2()),
        "the noisiest honest fuse has {share} of its flood"
    );

    let replies = book.replies(&book.zero, FUSES + exchange.lock_outputs()).1;
    for (number, reply) in replies.iter().enumerate().step_by(13) {
        let (modulus, flood) =
            if number < FUSES { (2, fuse_flood) } else { (exchange.modulus().0, flood) };
        let mut noise = book.noise(&reply.export(), modulus);
        noise.retain(|x| x.abs() < flood);
        assert_uniform(
            "flooded noise",
            64,
            noise.iter().map(|x| ((x / flood + 1.0) * 32.0) as usize),
        );
    }
}
