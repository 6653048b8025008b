//! The guard of a sheet. `tests/guard.rs` tries far more rows, and tickets, in clear text.

use silentwood_bfv::instruments::{deviation, noise, with_noise};
use silentwood_bfv::{Kernel, SlotwiseRing, rng};
use silentwood_core::layout::noise::slotwise;
use silentwood_core::layout::{
    Combining, Exchange, FUSE_INPUTS, Round, SHEET_ROWS, SheetLayout, SheetLock, SheetRow,
};

use super::guard::demo;
use super::pair::sharded_pairs_with;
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
    assert_uniform_values("one row's locks", &honest[0].locks);
    let clear = pair.model.predict(&pair.row).margins[0];
    for row in honest {
        let margins = row.occupant.0.outcome(&sheet).predict(pair.model.manifest()).margins;
        assert!((margins[0] - clear).abs() < 1e-6);
    }
}

/// With `--nocapture`, it prints the figures of docs/guard.md.
#[test]
fn oversized_noise_blows_a_books_fuse_before_it_outgrows_the_flood() {
    let pair = demo();
    let exchange = pair.sheet_client().sheet.rounds[0][0].clone();
    let ring = SlotwiseRing::new(Kernel::chosen().unwrap(), exchange.parameters).unwrap();
    let (key, public) = ring.generate_key().unwrap();
    let (t, zero) = (exchange.modulus(), ring.encrypt(&key, |slots| slots.fill(0)));
    let flood = 2f64.powi(exchange.parameters.reply_format().flood_bits as i32);

    // Whether the first pin unwraps to a flooded ciphertext, with the noise in a single input.
    let opens = |bits| {
        let mut server: ServerSheet = pair.session.sheets().unwrap().make_tickets().0;
        let mut inputs = vec![zero.clone(); exchange.uploads()];
        inputs[1] = with_noise(ring.ring(), &zero, bits);
        let mut fuses = server.step(std::slice::from_ref(&public)).unwrap();
        while fuses.is_empty() {
            let count = server.wanted().unwrap().count;
            fuses = server.step(&inputs.drain(..count).collect::<Vec<_>>()).unwrap();
        }
        let mut combining = Combining::default();
        fuses.iter().for_each(|fuse| combining.add(&ring.decrypt(&key, fuse).unwrap()));
        let (mut own, mut servers) = ([0; 32], [vec![0; 32]]);
        combining.finish().wrap(0, &mut own);
        server.wrap(&mut servers);
        own[..] == servers[0]
    };
    let bits = Vec::from_iter(40..72);
    let most = bits[bits.partition_point(|&bits| opens(bits)) - 1];

    // A relation weighs a digit's bit by up to 2.
    let noisy = ring.read(&with_noise(ring.ring(), &zero, most)).unwrap();
    let (mut sum, level) = (ring.empty_sum(), ring.operand(ring.combine(&[(&noisy, 2)])));
    ring.accumulate(&mut sum, &[&level], |_, slots| t.fill_uniform(slots, &mut rng()));
    let noise_of = |sum| noise(ring.ring(), key.secret(), &ring.ring().export(sum), t.0);
    let shown = deviation(&noise_of(&sum)) * 3f64.sqrt() / flood;
    println!("a sheet opens up to 2^{most}, which leaves 2^{:.1} floods", shown.log2());
    assert!(most > 40 && shown < 1.0);
}

#[test]
fn fuses_and_locks_are_flooded() {
    let pair = demo();
    let exchange = pair.sheet_client().sheet.rounds[1][0].clone();
    let ring = SlotwiseRing::new(Kernel::chosen().unwrap(), exchange.parameters).unwrap();
    let (key, t) = (ring.generate_key().unwrap().0, exchange.modulus().0);
    let mut fuse = ring.empty_sum();
    for _ in 0..FUSE_INPUTS {
        let input = ring.read(&ring.encrypt(&key, |slots| slots.fill(1))).unwrap();
        ring.ring().add_to(&mut fuse, &ring.ring().noise_alone(&input, 1, &mut rng()));
    }
    let found = deviation(&noise(ring.ring(), key.secret(), &ring.ring().export(&fuse), t));
    let flood = 2f64.powi(exchange.parameters.reply_format().flood_bits as i32);
    assert!((0.8..1.2).contains(&(found / slotwise(SHEET_ROWS, t, 2 * FUSE_INPUTS))));
    assert!(found * SHEET_ROWS as f64 / (2.0 * flood) <= 2f64.powi(-40));

    let exchange = pair.sheet_client().sheet.rounds[0][0].clone();
    let ring = SlotwiseRing::new(Kernel::chosen().unwrap(), exchange.parameters).unwrap();
    let (key, public) = ring.generate_key().unwrap();
    let (mut server, zero) =
        (pair.session.sheets().unwrap().score(1), ring.encrypt(&key, |x| x.fill(0)));
    let mut hidden = server.compute(&[public]).unwrap();
    while hidden.len() < exchange.fuses() + exchange.lock_outputs() {
        hidden.extend(server.compute(&vec![zero.clone(); server.wanted().unwrap().count]).unwrap());
    }
    for reply in hidden.iter().step_by(3) {
        let noise = noise(ring.ring(), key.secret(), &reply.export(), t);
        assert_uniform(
            "flooded noise",
            64,
            noise.iter().map(|x| ((x / flood + 1.0) * 32.0) as usize),
        );
    }
}
