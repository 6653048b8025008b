//! A sheet shows each row what an ordinary query would, and shows the server's pace nothing.

use std::collections::{HashSet, VecDeque};

use silentwood_bfv::instruments::{Counts, Meter, Operations, deviation, noise};
use silentwood_bfv::{Kernel, SlotwiseRing, rng};
use silentwood_core::layout::noise::{digit_terms, slotwise};
use silentwood_core::layout::{Exchange, Round, SHEET_ROWS, SheetLayout, SheetLock, SheetRow};

use super::pair::{Pair, sharded_pairs};
use super::statistics::{assert_uniform, assert_uniform_values, zeros};
use crate::client::SheetClient;
use crate::client::sheet::{ClientSheet, Occupant};
use crate::server::ServerSheet;
use crate::streaming::Streaming;

/// An occupant, and all that is decrypted for it in each round.
pub struct Watched<T> {
    pub occupant: T,
    pub view: Vec<Vec<u32>>,
    pub locks: Vec<u32>,
}

/// What a client can tell of one of the server's steps, and the work in it.
#[derive(Debug, PartialEq)]
pub struct Pace {
    taken: usize,
    given: usize,
    work: Option<(Counts, Operations)>,
}

impl<T: Occupant> Occupant for Watched<T> {
    fn begin(&mut self, sheet: &SheetLayout, round: Round) {
        self.view.push(Vec::new());
        self.occupant.begin(sheet, round);
    }

    fn give(&mut self, exchange: &Exchange, first: usize, inputs: &mut [u64]) {
        self.occupant.give(exchange, first, inputs);
    }

    fn take_lock(&mut self, lock: &SheetLock, first: usize, outputs: &[u64]) {
        self.locks.extend(outputs.iter().map(|&value| value as u32));
        self.occupant.take_lock(lock, first, outputs);
    }

    fn take(
        &mut self,
        sheet: &SheetLayout,
        exchange: &Exchange,
        first: usize,
        outputs: &mut [u64],
    ) {
        // A row unwraps them in place.
        self.occupant.take(sheet, exchange, first, outputs);
        self.view.last_mut().unwrap().extend(outputs.iter().map(|&value| value as u32));
    }
}

impl Pair {
    pub fn sheet_client(&self) -> SheetClient {
        SheetClient::of(&self.client.0).unwrap()
    }

    pub fn watched_sheet<T: Occupant>(&self, occupants: Vec<T>) -> ClientSheet<Watched<T>> {
        let watched = occupants.into_iter().map(|occupant| Watched {
            occupant,
            view: Vec::new(),
            locks: Vec::new(),
        });
        ClientSheet::new(self.sheet_client().sheet, Kernel::chosen().unwrap(), watched.collect())
    }

    /// Its row, in each of so many slots.
    pub fn sheet_rows(&self, count: usize) -> Vec<SheetRow> {
        let (sheet, keys) = (self.sheet_client().sheet, self.model.schema().keys(&self.row));
        (0..count).map(|_| SheetRow::new(&sheet, &keys)).collect()
    }
}

/// Runs both roles of a sheet.
pub fn converse(client: &mut impl Streaming, mut server: ServerSheet) -> Vec<Pace> {
    let (mut uploads, mut replies, mut pace) = (VecDeque::new(), VecDeque::new(), Vec::new());
    while let Some(wanted) = client.wanted() {
        if replies.len() >= wanted.count {
            uploads
                .extend(client.step(&replies.drain(..wanted.count).collect::<Vec<_>>()).unwrap());
            continue;
        }
        let (ring, taken) = (server.ring(), server.wanted().unwrap().count);
        let meter = ring.as_ref().map(|ring| Meter::new(ring.ring()));
        let given = server.step(&uploads.drain(..taken).collect::<Vec<_>>()).unwrap();
        pace.push(Pace {
            taken,
            given: given.len(),
            work: meter.map(|meter| (meter.counts(), meter.operations())),
        });
        replies.extend(given);
    }
    assert!(server.wanted().is_none() && uploads.is_empty() && replies.is_empty());
    pace
}

/// Expects of the views of many equal rows: a fair coin at each place, uniformly placed zeros in each
/// block, uniform values elsewhere, and nothing in common between neighbours.
pub fn assert_ordinary_views(sheet: &SheetLayout, views: &[&[Vec<u32>]]) {
    let layout = &sheet.layout;
    for round in 0..2 {
        let distinct: HashSet<_> = views.iter().map(|view| &view[round][..8]).collect();
        assert_eq!(distinct.len(), views.len(), "two rows share their maps");
    }
    for (round, height) in
        [layout.compare.groups.height, layout.paths.groups.height].into_iter().enumerate()
    {
        for group in 0..views[0][round].len() / height {
            let groups: Vec<_> =
                views.iter().map(|view| &view[round][group * height..][..height]).collect();
            let found: Vec<_> = groups.iter().map(|group| zeros(group)).collect();
            if round == 0 {
                assert!(found.iter().all(|zeros| zeros.len() <= 1));
                let coins = found.chunks_exact(2).map(|two| 2 * two[0].len() + two[1].len());
                assert_uniform("two rows' coins", 4, coins);
            } else {
                assert!(found.iter().all(|zeros| zeros.len() == layout.paths.block_trees));
                let gaps = found
                    .iter()
                    .zip(0..)
                    .map(|(at, n)| (at[1 - n % 2] + height - at[n % 2]) % height - 1);
                let either_way =
                    gaps.map(|gap| gap.min(height - 2 - gap)).filter(|&gap| gap < height / 2 - 1);
                assert_uniform("the gap between two zeros", height / 2 - 1, either_way);
            }
            assert_uniform("a zero's level", height, found.concat());
            let pairs = found.chunks_exact(2).filter_map(|two| Some((two[0].first()?, &two[1])));
            let apart = pairs.flat_map(|(first, others)| {
                others.iter().map(move |other| (first + height - other) % height)
            });
            assert_uniform("two rows' zeros", height, apart);

            let by_level =
                (0..height).flat_map(|level| groups.iter().map(move |group| group[level]));
            assert_uniform_values(
                "neighbouring rows",
                &by_level.filter(|&x| x != 0).collect::<Vec<_>>(),
            );
            assert_uniform_values(
                "one row",
                &groups.concat().into_iter().filter(|&x| x != 0).collect::<Vec<_>>(),
            );
        }
    }
}

#[test]
fn each_row_has_the_ordinary_view_whatever_the_forest_and_the_other_rows() {
    const USED: usize = 3000;
    for pair in sharded_pairs() {
        let (sheet, session) = (pair.sheet_client().sheet, pair.session.sheets().unwrap());
        assert_eq!(sheet.rounds[1].len(), 2, "an exchange for each shard");
        let mut client = pair.watched_sheet(pair.sheet_rows(SHEET_ROWS));
        converse(&mut client, session.score(USED));
        let mut rows = client.into_occupants();

        let unpaid = rows.split_off(USED);
        for round in 0..3 {
            let values: Vec<_> =
                unpaid.iter().flat_map(|row| row.view[round].iter().take(50)).collect();
            assert_uniform(
                "a slot that is not in use",
                64,
                values.iter().map(|&&x| x as usize % 64),
            );
        }
        assert_ordinary_views(&sheet, &rows.iter().map(|row| &row.view[..]).collect::<Vec<_>>());
        let clear = pair.model.predict(&pair.row).margins[0];
        for row in rows {
            let margins = row.occupant.outcome(&sheet).predict(pair.model.manifest()).margins;
            assert!((margins[0] - clear).abs() < 1e-6);
        }
    }
}

#[test]
fn the_servers_pace_shows_neither_the_forest_nor_the_features_that_it_reads() {
    let [large, stump] = sharded_pairs().map(|pair| {
        let mut client = pair.watched_sheet(pair.sheet_rows(1));
        (converse(&mut client, pair.session.sheets().unwrap().score(1)), pair.sheet_client().sheet)
    });
    assert_eq!(large.0, stump.0);

    // It takes all of an exchange's ciphertexts, the key included, before it gives any.
    let (pace, sheet) = large;
    let turns = pace.chunk_by(|a, b| (a.given > 0) == (b.given > 0));
    let moved = turns.map(|steps| steps.iter().map(|step| step.taken + step.given).sum::<usize>());
    assert!(moved.eq(sheet.exchanges().flat_map(|one| [1 + one.uploads(), one.outputs.len()])));
    let computes = |step: &&Pace| step.work.as_ref().is_some_and(|work| work.0.transforms > 0);
    assert!(pace.iter().filter(computes).count() > 10);
}

#[test]
fn a_sheets_replies_are_flooded() {
    let [pair, _] = sharded_pairs();
    let exchange = pair.sheet_client().sheet.rounds[0][0].clone();
    let ring = SlotwiseRing::new(Kernel::chosen().unwrap(), exchange.parameters).unwrap();
    let (key, public) = ring.generate_key().unwrap();
    let (mut server, zero) = (
        pair.session.sheets().unwrap().score(SHEET_ROWS),
        ring.encrypt(&key, |slots| slots.fill(0)),
    );
    let mut hidden = server.compute(&[public]).unwrap();
    while hidden.is_empty() {
        hidden = server.compute(&vec![zero.clone(); server.wanted().unwrap().count]).unwrap();
    }
    let flood = 2f64.powi(exchange.parameters.reply_format().flood_bits as i32);
    for reply in hidden {
        let noise = noise(ring.ring(), key.secret(), &reply.export(), exchange.modulus().0);
        assert_uniform(
            "flooded noise",
            64,
            noise.iter().map(|x| ((x / flood + 1.0) * 32.0) as usize),
        );
    }
}

#[test]
fn the_noisiest_sums_of_a_sheet_stay_within_their_bounds() {
    let [pair, _] = sharded_pairs();
    for exchange in pair.sheet_client().sheet.exchanges() {
        let (parameters, modulus) = (exchange.parameters, exchange.modulus());
        let ring = SlotwiseRing::new(Kernel::chosen().unwrap(), parameters).unwrap();
        let key = ring.generate_key().unwrap().0;
        let uniform = |slots: &mut [u64]| modulus.fill_uniform(slots, &mut rng());
        let fresh = || ring.read(&ring.encrypt(&key, uniform)).unwrap();
        let present = fresh();
        let relation = |_| ring.combine(&[(&present, -2), (&fresh(), -1), (&fresh(), 2)]);
        let (inputs, terms): (Vec<_>, _) = match exchange.round {
            Round::Compare => {
                ((0..exchange.height).map(relation).collect(), digit_terms(exchange.height))
            }
            Round::Leaves => {
                ((0..exchange.uploads()).map(|_| fresh()).collect(), exchange.uploads())
            }
            _ => ((0..exchange.height).map(|_| fresh()).collect(), exchange.height),
        };
        let inputs: Vec<_> = inputs.into_iter().map(|input| ring.operand(input)).collect();
        // The same weights throughout, so that what the relations share adds up in full.
        let (mut sum, mut weights) = (ring.empty_sum(), vec![0; parameters.degree]);
        uniform(&mut weights);
        ring.accumulate(&mut sum, &inputs.iter().collect::<Vec<_>>(), |_, slots| {
            slots.copy_from_slice(&weights)
        });

        let found =
            deviation(&noise(ring.ring(), key.secret(), &ring.ring().export(&sum), modulus.0));
        let bound = slotwise(parameters.degree, modulus.0, terms);
        assert!(found < bound && found > bound / 3.0, "{found} against {bound}");
        let flood = 2f64.powi(parameters.reply_format().flood_bits as i32);
        assert!(bound * parameters.degree as f64 / (2.0 * flood) <= 2f64.powi(-40));
    }
}
