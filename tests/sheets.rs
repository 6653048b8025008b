//! Sheets and tickets give what a plain tree walk does, whatever the forest's shape. Their maps are
//! applied in clear text here, and under encryption in the tests of the service.

use proptest::prelude::*;
use silentwood::{Caps, Comparison, Model, Options, Output, Prediction, Reveal};
use silentwood_bfv::modular::multiply;
use silentwood_bfv::{Kernel, Modulus};
use silentwood_core::layout::{Exchange, Round, SheetLayout, SheetLock, SheetRow, TRIALS};
use silentwood_core::model::plan_of;
use silentwood_core::plan::sheet::{Purpose, RowRun, SheetMaps, TicketMaps};

use crate::exactness::{recipes, seeded};
use crate::forests::Recipe;
use crate::{assert_margins, options};

const SEED: [u8; 32] = [7; 32];

/// The lock's outputs that a server computes for the one slot of `run`, a word at a time.
fn lock_in_slot(maps: &SheetMaps, run: &mut RowRun, lock: &SheetLock, inputs: &[u64]) -> Vec<u64> {
    let (mut outputs, mut slot) = (vec![0; lock.outputs()], [0]);
    for word in 0..lock.words {
        run.draw_words(maps, lock, word..word + 1);
        for (trial, pin) in (TRIALS * word..TRIALS * (word + 1)).enumerate() {
            run.constants(pin, &mut outputs[pin..=pin]);
            for (number, input) in lock.inputs(word).enumerate() {
                for (output, is_rest) in [(pin, false), (lock.rests_of(word) + trial, true)] {
                    run.lock_weights(lock, (pin, number), is_rest, &mut slot);
                    outputs[output] += slot[0] * inputs[input];
                }
            }
        }
    }
    run.draw_rests(lock, lock.pins()..lock.outputs());
    for (rest, output) in outputs.iter_mut().enumerate().skip(lock.pins()) {
        run.constants(rest, &mut slot);
        *output += slot[0];
    }
    outputs.into_iter().map(|sum| sum % Modulus::SLOTS.0).collect()
}

/// All that it returns there.
fn exchange_in_slot(
    maps: &SheetMaps,
    run: &mut RowRun,
    exchange: &Exchange,
    inputs: &[u64],
) -> Vec<u64> {
    let of_lock = exchange.lock.map(|lock| lock_in_slot(maps, run, &lock, inputs));
    let (modulus, height, mut slot) = (exchange.modulus(), exchange.height, [0]);
    let mut outputs = vec![0; exchange.outputs.len()];
    if let Round::Leaves = exchange.round {
        for (block, marks) in inputs.chunks(height).enumerate() {
            run.draw_leaves(maps, exchange, block);
            for (seat, sum) in outputs.iter_mut().enumerate() {
                for (level, &mark) in marks.iter().enumerate() {
                    run.leaf_weights(exchange, (seat, level), &mut slot);
                    *sum = modulus.add(*sum, multiply(slot[0], mark, modulus.0));
                }
            }
        }
        run.draw_scores(exchange);
    } else {
        run.draw(maps, exchange, exchange.outputs.clone());
        let input = |position| match exchange.round {
            Round::Compare => {
                let term = |(at, weight): (u32, i8)| i64::from(weight) * inputs[at as usize] as i64;
                maps.relation(position)
                    .terms
                    .map(term)
                    .iter()
                    .sum::<i64>()
                    .rem_euclid(modulus.0 as i64) as u64
            }
            _ => inputs[maps.wire(exchange, position)],
        };
        for (sum, output) in outputs.iter_mut().zip(exchange.outputs.clone()) {
            for level in 0..height {
                run.weights(maps, exchange, (output, level), &mut slot);
                let product = multiply(slot[0], input(output - output % height + level), modulus.0);
                *sum = modulus.add(*sum, product);
            }
        }
    }
    for (sum, output) in outputs.iter_mut().zip(exchange.outputs.clone()) {
        run.constants(output, &mut slot);
        *sum = modulus.add(*sum, slot[0]);
    }
    [of_lock.unwrap_or_default(), outputs].concat()
}

fn predict(model: &Model, rows: &[Vec<f64>], purpose: Purpose) -> Vec<Prediction> {
    tampering(model, rows, purpose, |_, _| {}, |_, _| {})
}

/// Lets `change` have each exchange's inputs, and `watch` its outputs as the client reads them.
pub fn tampering(
    model: &Model,
    rows: &[Vec<f64>],
    purpose: Purpose,
    change: impl Fn(&Exchange, &mut [u64]),
    mut watch: impl FnMut(&Exchange, &[u64]),
) -> Vec<Prediction> {
    let maps = SheetMaps::new(
        plan_of(model),
        SheetLayout::of(model.manifest()).unwrap(),
        Kernel::chosen().unwrap(),
    );
    let sheet = maps.sheet();
    let predict = |(slot, cells): (usize, &Vec<f64>)| {
        let mut row = SheetRow::new(sheet, &model.schema().keys(cells));
        let mut run = RowRun::new(&maps, &SEED, slot..slot + 1, purpose);
        let mut ticket = TicketMaps::new(&maps, &SEED, slot);
        for exchange in sheet.exchanges() {
            if exchange.number == 0 {
                row.begin(sheet, exchange.round);
            }
            let (modulus, mut inputs) = (exchange.modulus(), vec![0; exchange.inputs.len()]);
            row.give(exchange.inputs.start, &mut inputs);
            change(exchange, &mut inputs);
            let mut returned = if purpose == Purpose::Rows {
                exchange_in_slot(&maps, &mut run, exchange, &inputs)
            } else {
                let mut pads = inputs.clone();
                modulus.fill_uniform(&mut pads, &mut silentwood_bfv::rng());
                let shares = exchange_in_slot(&maps, &mut run, exchange, &pads);
                inputs.iter_mut().zip(pads).for_each(|(x, pad)| *x = modulus.subtract(*x, pad));
                let reply = ticket
                    .draw(&maps, exchange)
                    .apply(&maps, exchange, &inputs)
                    .into_iter()
                    .zip(shares);
                reply.map(|(value, share)| modulus.add(value, share)).collect()
            };
            let (of_lock, outputs) = returned.split_at_mut(exchange.lock_outputs());
            exchange.lock.inspect(|lock| row.take_lock(lock, 0, of_lock));
            row.take(sheet, exchange, exchange.outputs.start, outputs);
            watch(exchange, outputs);
        }
        row.outcome(sheet).predict(model.manifest())
    };
    rows.iter().enumerate().map(predict).collect()
}

fn margins(model: &Model, rows: &[Vec<f64>], purpose: Purpose) -> Vec<Vec<f64>> {
    predict(model, rows, purpose).into_iter().map(|prediction| prediction.margins).collect()
}

/// Rows of more float64 cells have no sheets.
fn narrow_recipes() -> impl Strategy<Value = Recipe> {
    recipes().prop_map(|recipe| Recipe { features: recipe.features.div_ceil(2), ..recipe })
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn scores_agree_with_a_plain_walk(recipe in narrow_recipes(), guard: bool) {
        let (mut forest, mut options) = (recipe.grow(), options(Comparison::Blind));
        options.guard = guard;
        let (model, rows) = (forest.model(&options), forest.rows(4));
        for purpose in [Purpose::Rows, Purpose::Tickets] {
            assert_margins(&margins(&model, &rows, purpose), &forest.walk(&rows));
        }
    }

    #[test]
    fn labels_agree_with_a_plain_walk(recipe in narrow_recipes(), guard: bool) {
        let (mut forest, mut options) = (recipe.grow(), options(Comparison::Blind));
        (options.reveal, options.guard) = (Some(Reveal::Label), guard);
        let (model, rows) = (forest.model(&options), forest.rows(4));
        let output = Output::classifier(recipe.margins, None);
        let walked: Vec<_> = forest.walk(&rows).into_iter().map(|row| output.predict(row).label).collect();
        for purpose in [Purpose::Rows, Purpose::Tickets] {
            let found: Vec<_> = predict(&model, &rows, purpose).into_iter().map(|row| row.label).collect();
            assert_eq!(found, walked);
        }
    }
}

/// Caps of three shards, with an odd number of places and this many lanes in each round.
pub fn three_shards(lanes: usize) -> Options {
    let caps = serde_json::json!({
        "comparison": "blind", "degree": 8192, "weight": 1, "shards": 3, "range_bits": 8,
        "thresholds_per_shard": 511, "compare_lanes": lanes, "compare_sources": 1, "compare_width": 128,
        "leaves_per_shard": 512, "path_lanes": 16, "path_width": 256,
        "block_size": 16, "trees_per_block": 2,
    });
    let mut sharded = options(Comparison::Blind);
    sharded.minimum_caps = (&serde_json::from_value::<Caps>(caps).unwrap()).into();
    sharded
}

#[test]
fn shards_agree_too() {
    let mut forest = Recipe { trees: 110, splits: 7, values: 40, ..Recipe::SMALL }.grow();
    for (purpose, guard) in
        [Purpose::Rows, Purpose::Tickets].into_iter().flat_map(|p| [(p, false), (p, true)])
    {
        let mut options = three_shards(1);
        options.guard = guard;
        let (model, rows) = (forest.model(&options), forest.rows(4));
        assert!(model.report().served.trees > 64, "they do not fit into one shard");
        assert_margins(&margins(&model, &rows, purpose), &forest.walk(&rows));
    }
}

#[test]
fn eighteen_classes_take_several_runs_of_duels() {
    let (mut forest, mut options) =
        (Recipe { margins: 18, trees: 40, ..Recipe::SMALL }.grow(), options(Comparison::Blind));
    (options.reveal, options.guard) = (Some(Reveal::Label), true);
    let (model, rows) = (forest.model(&options), forest.rows(1));
    assert!(SheetLayout::of(model.manifest()).unwrap().rounds[3].len() > 1);
    assert_eq!(predict(&model, &rows, Purpose::Tickets)[0].label, model.predict(&rows[0]).label);
}

#[test]
fn the_range_cover_and_very_wide_rows_have_no_sheets() {
    let sheet = |recipe: Recipe, comparison| {
        SheetLayout::of(recipe.grow().model(&options(comparison)).manifest())
    };
    assert!(sheet(Recipe::SMALL, Comparison::RangeCover).is_none());
    assert!(sheet(Recipe { features: 150, ..Recipe::SMALL }, Comparison::Blind).is_some());
    assert!(sheet(Recipe { features: 300, ..Recipe::SMALL }, Comparison::Blind).is_none());
}

#[test]
fn a_forest_whose_book_would_not_fit_a_client_still_has_sheets() {
    let has_tickets = |recipe: Recipe| {
        let model = recipe.grow().model(&options(Comparison::Blind));
        SheetLayout::of(model.manifest()).unwrap().has_tickets()
    };
    assert!(has_tickets(Recipe::SMALL));
    assert!(!has_tickets(Recipe {
        features: 30,
        trees: 700,
        splits: 60,
        values: 4000,
        ..Recipe::SMALL
    }));
}
