//! Malformed messages do not open their locks, in the clear twin of each kind of query.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use silentwood::{Model, Reveal};
use silentwood_bfv::linear::{Lanes, MODULUS};
use silentwood_core::layout::{Exchange, Round, Slots, lay_out_rows, layout_of};
use silentwood_core::model::plan_of;
use silentwood_core::plan::sheet::Purpose;
use silentwood_core::plan::twin::Twin;

use crate::forests::Recipe;
use crate::sheets::{tampering, three_shards};

type Change<'a> = &'a dyn Fn(&mut [u64]);

const MINUS_ONE: u32 = MODULUS - 1;

/// Three classes behind a label, in three shards, with four lanes of cells and sixteen of coins.
fn guarded() -> (Model, Vec<Vec<f64>>) {
    let mut options = three_shards(4);
    (options.guard, options.reveal) = (true, Some(Reveal::Label));
    let mut forest = Recipe { features: 10, margins: 3, trees: 6, ..Recipe::SMALL }.grow();
    (forest.model(&options), forest.rows(5))
}

/// A message with one lane of some ciphertexts changed.
fn changed(message: &Slots, lanes: Lanes, lane: usize, change: impl FnOnce(&mut [u32])) -> Slots {
    let mut all = Vec::from_iter((0..lanes.count).map(|lane| lanes.extract(message, lane)));
    change(&mut all[lane]);
    lanes.interleave(&all)
}

#[test]
fn malformed_words_open_nothing_in_any_lane() {
    let (model, mut rows) = guarded();
    let (twin, layout) = (Twin::new(plan_of(&model)), layout_of(model.manifest()));
    let lock = layout.lock(Round::Compare, 1).unwrap();
    let (copies, lanes) = (lock.copies(layout, &[]), lock.window.lanes);
    let mut rng = StdRng::seed_from_u64(1);
    let mut opens = |message: &Slots| twin.opens(Round::Compare, 4, message, &mut rng);
    rows.truncate(4);
    rows[1].fill(f64::NAN);
    assert!(opens(&lay_out_rows(model.manifest(), &rows)), "wholly missing cells are well formed");
    rows.iter_mut().for_each(|row| row.fill(1.0));
    let honest = lay_out_rows(model.manifest(), &rows);

    // Every copy of a word gets these entries, and zeros after them.
    let word = |first: usize, entries: &'static [u32]| {
        let copies = &copies;
        move |values: &mut [u32]| {
            for (value, copy) in values.iter_mut().zip(copies) {
                if let entry @ 0..16 = copy.original.wrapping_sub(first) {
                    *value = entries.get(entry).copied().unwrap_or(0);
                }
            }
        }
    };
    let last_original = copies.iter().map(|copy| copy.original / 16 * 16).max().unwrap();
    for (lane, first) in (0..lanes.count).flat_map(|lane| [(lane, 0), (lane, last_original)]) {
        let mut opens = |entries| opens(&changed(&honest, lanes, lane, word(first, entries)));
        assert!(opens(&[0, 0, 1]), "another digit is well formed");
        for (what, entries) in [
            ("two-hot", &[1, 1][..]),
            ("scaled", &[0, 2]),
            ("negated", &[MINUS_ONE]),
            ("summing to 1", &[2, MINUS_ONE]),
            ("halved", &[32769, 32769]),
            ("partly missing", &[]),
        ] {
            assert!(!opens(entries), "{what} in lane {lane}");
        }
    }

    let later = copies.iter().rposition(|copy| copy.number > 0).unwrap() / 16 * 16;
    for lane in 0..lanes.count {
        let another_digit = |values: &mut [u32]| values[later..later + 16].rotate_left(1);
        assert!(!opens(&changed(&honest, lanes, lane, another_digit)), "unequal copies");
    }
}

#[test]
fn coins_and_label_bits_must_be_bits_with_equal_copies_in_every_lane_and_shard() {
    let (model, _) = guarded();
    let (twin, layout) = (Twin::new(plan_of(&model)), layout_of(model.manifest()));
    let (bit_layout, mut rng) = (layout.paths.bit_layout(), StdRng::seed_from_u64(2));
    let rounds = layout.rounds().filter(|round| !matches!(round, Round::Compare | Round::Leaves));
    for (round, rows) in rounds.flat_map(|round| [(round, 1), (round, 16)]) {
        let lock = layout.lock(round, rows).unwrap();
        let (copies, lanes) = (lock.copies(layout, &bit_layout), lock.window.lanes);
        let bits = Vec::from_iter(copies.iter().map(|_| rng.random_range(0..2)));
        let section = Vec::from_iter(copies.iter().map(|copy| bits[copy.original]));
        let honest =
            lanes.interleave(&vec![section.repeat(lock.inputs / lock.section); lanes.count]);
        assert!(twin.opens(round, rows, &honest, &mut rng));

        let copied = Vec::from_iter((0..copies.len()).filter(|&at| copies[at].number > 0));
        let sections = lock.inputs / lock.section;
        for turn in 0..lanes.count.max(sections) {
            let (lane, first) = (turn % lanes.count, turn % sections * copies.len());
            let at = copied[rng.random_range(0..copied.len())];
            let unequal = changed(&honest, lanes, lane, |values| values[first + at] ^= 1);
            let other = [2, MINUS_ONE, 32769][turn % 3];
            let no_bit = changed(&honest, lanes, lane, |values| {
                let same =
                    (first..).zip(&copies).filter(|(_, copy)| copy.original == copies[at].original);
                same.for_each(|(at, _)| values[at] = other);
            });
            for message in [unequal, no_bit] {
                assert!(!twin.opens(round, rows, &message, &mut rng), "{round:?} in lane {lane}");
            }
        }
    }
}

#[test]
fn every_bit_is_checked_in_every_trial() {
    let (model, _) = guarded();
    let layout = layout_of(model.manifest());
    for round in layout.rounds().filter(|round| !matches!(round, Round::Compare | Round::Leaves)) {
        for lock in (1..=16).map(|rows| layout.lock(round, rows).unwrap()) {
            let copies = lock.copies(layout, &layout.paths.bit_layout());
            let mut trials = vec![0u8; copies.len()];
            for (&copy, pin_map) in
                copies.iter().flat_map(|c| (0..lock.pin_maps).map(move |n| (c, n)))
            {
                trials[copy.original] |= 1 << lock.trial(pin_map, copy);
            }
            // A spare position has no copy, and nothing reads it.
            let read = copies.iter().filter(|copy| copy.number > 0 || lock.pin_maps == 8);
            assert!(
                read.map(|copy| trials[copy.original]).all(|seen| seen == u8::MAX),
                "{round:?}"
            );
        }
    }
}

#[test]
fn a_malformed_row_of_a_sheet_or_under_a_ticket_reads_only_noise() {
    let (model, _) = guarded();
    let rows = [vec![1.0; model.schema().features.len()]];
    let locked = silentwood_core::layout::SheetLayout::of(model.manifest()).unwrap();
    let locked =
        Vec::from_iter(locked.exchanges().filter(|exchange| exchange.lock.is_some()).cloned());
    assert_eq!(locked.len(), 1 + 3 + 1 + 1);
    for (target, purpose) in
        locked.iter().flat_map(|one| [(one, Purpose::Rows), (one, Purpose::Tickets)])
    {
        let is_target = |exchange: &Exchange| {
            let same =
                std::mem::discriminant(&exchange.round) == std::mem::discriminant(&target.round);
            same && exchange.number == target.number
        };
        let read = |change: Change| {
            let mut view = Vec::new();
            let change = |exchange: &Exchange, inputs: &mut [u64]| {
                is_target(exchange).then(|| change(inputs));
            };
            tampering(&model, &rows, purpose, change, |exchange, outputs| {
                view.extend(outputs.iter().copied().filter(|_| is_target(exchange)));
            });
            view
        };
        // The seed is fixed, so a reply that opens differs from this one in few outputs.
        let honest = read(&|_| {});
        let opens =
            |change: Change| read(change).iter().zip(&honest).filter(|(a, b)| a == b).count() > 2;
        let changes: [Change; 4] = match target.round {
            // A cell's first input says that it is present, and the top digit of 1.0 is 11.
            Round::Compare => {
                [&|x| x[0] = 0, &|x| x[3] = 0, &|x| x[14] = 1, &|x| *x.last_mut().unwrap() = 2]
            }
            _ => [&|x| x[0] = 2, &|x| x[2] ^= 1, &|x| x[1] = MINUS_ONE.into(), &|x| {
                *x.last_mut().unwrap() = 2
            }],
        };
        assert!(!changes.into_iter().any(opens), "{:?} for {purpose:?}", target.round);
        let well_formed: Change = match target.round {
            Round::Compare => &|x| x[12] = 1,
            _ => &|x| (x[0], x[2]) = (x[0] ^ 1, (x[0] ^ 1) & x[1]),
        };
        assert!(opens(well_formed));
    }
}
