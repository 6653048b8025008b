//! Sheets and tickets give what a plain tree walk does, whatever the forest's shape. Their maps are
//! applied in clear text here, and under encryption in the tests of the service.

use proptest::prelude::*;
use silentwood::{Caps, Comparison, Model, Output, Prediction, Reveal};
use silentwood_bfv::Kernel;
use silentwood_bfv::modular::multiply;
use silentwood_core::layout::{Exchange, Round, SheetLayout, SheetRow};
use silentwood_core::model::plan_of;
use silentwood_core::plan::sheet::{Purpose, RowRun, SheetMaps, TicketMaps};

use crate::exactness::{recipes, seeded};
use crate::forests::Recipe;
use crate::{assert_margins, options};

const SEED: [u8; 32] = [7; 32];

/// What a server computes for the one slot of `run`.
fn exchange_in_slot(
    maps: &SheetMaps,
    run: &mut RowRun,
    exchange: &Exchange,
    inputs: &[u64],
) -> Vec<u64> {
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
    outputs
}

fn predict(model: &Model, rows: &[Vec<f64>], purpose: Purpose) -> Vec<Prediction> {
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
            let outputs = if purpose == Purpose::Rows {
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
            row.take(sheet, exchange, exchange.outputs.start, &outputs);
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
    fn scores_agree_with_a_plain_walk(recipe in narrow_recipes()) {
        let mut forest = recipe.grow();
        let (model, rows) = (forest.model(&options(Comparison::Blind)), forest.rows(6));
        for purpose in [Purpose::Rows, Purpose::Tickets] {
            assert_margins(&margins(&model, &rows, purpose), &forest.walk(&rows));
        }
    }

    #[test]
    fn labels_agree_with_a_plain_walk(recipe in narrow_recipes()) {
        let (mut forest, mut options) = (recipe.grow(), options(Comparison::Blind));
        options.reveal = Some(Reveal::Label);
        let (model, rows) = (forest.model(&options), forest.rows(4));
        let output = Output::classifier(recipe.margins, None);
        let walked: Vec<_> = forest.walk(&rows).into_iter().map(|row| output.predict(row).label).collect();
        for purpose in [Purpose::Rows, Purpose::Tickets] {
            let found: Vec<_> = predict(&model, &rows, purpose).into_iter().map(|row| row.label).collect();
            assert_eq!(found, walked);
        }
    }
}

#[test]
fn shards_agree_too() {
    let caps = serde_json::json!({
        "comparison": "blind", "degree": 8192, "weight": 1, "shards": 3, "range_bits": 8,
        "thresholds_per_shard": 512, "compare_lanes": 1, "compare_sources": 1, "compare_width": 128,
        "leaves_per_shard": 512, "path_lanes": 16, "path_width": 256,
        "block_size": 16, "trees_per_block": 2,
    });
    let mut sharded = options(Comparison::Blind);
    sharded.minimum_caps = (&serde_json::from_value::<Caps>(caps).unwrap()).into();
    let mut forest = Recipe { trees: 110, splits: 7, values: 40, ..Recipe::SMALL }.grow();
    let (model, rows) = (forest.model(&sharded), forest.rows(4));
    assert!(model.report().served.trees > 64, "they do not fit into one shard");
    for purpose in [Purpose::Rows, Purpose::Tickets] {
        assert_margins(&margins(&model, &rows, purpose), &forest.walk(&rows));
    }
}

#[test]
fn twenty_classes_take_several_runs_of_duels() {
    let (mut forest, mut options) =
        (Recipe { margins: 20, trees: 40, ..Recipe::SMALL }.grow(), options(Comparison::Blind));
    options.reveal = Some(Reveal::Label);
    let (model, rows) = (forest.model(&options), forest.rows(1));
    assert!(
        SheetLayout::of(model.manifest()).unwrap().rounds[3..].iter().all(|round| round.len() > 1)
    );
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
