use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::grid::{Grid, WIDTHS, round_outward};
use crate::schema::{Feature, Precision, Unseen};

fn options(bits: u32, column: &[f64]) -> Options {
    let validation = Validation::new(column.iter().map(|&value| vec![value]).collect(), vec![]);
    with_validation(validation, Options { quantize: Some(bits), ..Options::default() })
}

/// A model of one feature that predicts 1 for the keys of `goes_right`, and otherwise 0.
fn indicator(goes_right: KeySet) -> Forest {
    let children = Box::new([leaf(0.0), leaf(1.0)]);
    forest(1, Output::identity(1), [Sketch::Split(0, goes_right, children)])
}

fn from(threshold: f32) -> KeySet {
    KeySet::at_least(key::from_f32(threshold))
}

fn passes<const N: usize>(mut forest: Forest, options: &Options, values: [f64; N]) -> [bool; N] {
    lossy::apply(&mut forest, options).unwrap();
    values.map(|value| forest.predict(&[value]).values == [1.0])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_range_gives_ordered_keys(ends in [any::<f64>(), any::<f64>()], a: f64, b: f64) {
        for highest in [ends[0], ends[0].next_up(), ends[0].max(ends[1])] {
            let (low, high) = round_outward(ends[0], highest);
            // A value that is next to nothing beside the range may round to zero.
            prop_assert!(low - ends[0].max(-1e300) <= (high - low) * 1e-300);
            prop_assert!(high > highest.min(1e300));
            for bits in WIDTHS {
                let grid = Grid { bits, float32: false, ranges: vec![Some((low, high))] };
                prop_assert!(grid.is_valid(1));
                let keys = [f64::NEG_INFINITY, a.min(b), a.max(b), f64::INFINITY];
                let keys = keys.map(|value| grid.key(0, value));
                prop_assert!(keys.is_sorted() && keys[0] == 1 && keys[3] == grid.top());
            }
        }
    }

    #[test]
    fn only_values_within_a_step_change_sides(threshold in 0.0..10f32, value in 0.0..10f64) {
        for bits in WIDTHS {
            let step = 12.0 / (2f64.powi(bits as i32) - 1.0);
            let near = [value, f64::from(threshold) - 1.01 * step, f64::from(threshold) + step];
            let sides = passes(indicator(from(threshold)), &options(bits, &[0.0, 10.0]), near);
            for (value, side) in near.into_iter().zip(sides) {
                let distance = f64::from(value as f32) - f64::from(threshold);
                prop_assert!(side == (distance >= 0.0) || distance.abs() < step);
            }
        }
    }
}

#[test]
fn ranges_hide_the_extreme_rows() {
    assert_eq!(round_outward(6.981, 28.11), (4.0, 32.0));
    assert_eq!(round_outward(7.5, 31.0), (4.0, 32.0));
}

#[test]
fn values_outside_the_range_clamp_and_missing_stays_apart() {
    let options = options(8, &[0.0, 10.0, f64::NAN, f64::INFINITY]);
    let values = [f64::NAN, -1e30, 1e30];
    assert_eq!(passes(indicator(from(5.0)), &options, values), [false, false, true]);
    assert_eq!(
        passes(indicator(from(5.0).with_missing(true)), &options, values),
        [true, false, true]
    );
    assert_eq!(passes(indicator(from(-50.0)), &options, values), [false, true, true]);
    assert_eq!(passes(indicator(from(50.0)), &options, values), [false; 3]);
    let above_infinity = KeySet::at_least(key::from_f32(f32::INFINITY) + 1);
    assert_eq!(passes(indicator(above_infinity), &options, values), [false; 3]);
}

#[test]
fn a_common_value_keeps_its_side() {
    let options = options(8, &[0.0, 0.0, 1.0]);
    assert_eq!(passes(indicator(from(1e-35)), &options, [0.0, 1.0]), [false, true]);
    assert_eq!(passes(indicator(from(1.0)), &options, [0.0, 1.0]), [false, true]);
}

#[test]
fn a_cell_on_a_float32_threshold_passes_at_32_bits() {
    assert!(0.3 < f64::from(0.3f32));
    assert_eq!(passes(indicator(from(0.3)), &options(32, &[0.0, 1.0]), [0.3]), [true]);
}

#[test]
fn the_sentinel_stays_out_of_the_range() {
    let options = Options { missing_value: Some(-999.0), ..options(8, &[-999.0, 0.0, 1.0]) };
    let model = Model::from_forest(indicator(from(0.5).with_missing(true)), &options).unwrap();
    let Precision::Quantized(grid) = &model.schema().precision else { panic!("not quantised") };
    assert_eq!(grid.range(0), Some((0.0, 1.25)));
    assert_eq!(model.predict(&[-999.0]).values, [1.0]);
}

#[test]
fn category_codes_stay_exact_or_are_refused() {
    let codes_below = |end: f32| {
        let mut forest = indicator(from((-1f32).next_up()).intersection(&from(end).complement()));
        forest.schema.features[0] = Feature::categorical("city", vec![], Unseen::Missing);
        forest
    };
    let codes = [f64::NAN, -1.0, -0.5, 0.0, 251.9, 252.0, 1e9];
    let expected = [false, false, true, true, true, false, false];
    assert_eq!(passes(codes_below(252.0), &options(8, &[0.0]), codes), expected);
    let message = refusal(&codes_below(253.0), &options(8, &[0.0]));
    assert!(message.contains(r#""city" has category codes above 251"#), "{message}");
    assert_eq!(passes(codes_below(253.0), &options(16, &[0.0]), [252.0, 253.0]), [true, false]);
}

#[test]
fn the_report_counts_what_changed() {
    let column = [0.0, 100.05, 100.25, 100.3, 250.0];
    let forest = forest(1, Output::identity(1), [stump(0, 100.1, 1.0), stump(0, 100.2, 1.0)]);
    let model = Model::from_forest(forest, &options(8, &column)).unwrap();
    let change = model.report().quantizing.clone().unwrap();
    assert_eq!(change.to_string(), "2 thresholds became 1; 1 of 5 validation predictions changed");
}

#[test]
fn hostile_grids_are_refused() {
    let schema = |bits, ranges| Schema {
        precision: Precision::Quantized(Grid { bits, float32: true, ranges }),
        ..Schema::numeric(1, Output::identity(1))
    };
    assert!(schema(8, vec![Some((0.0, 1.0))]).validate().is_ok());
    for bits in [0, 1, 64, u32::MAX] {
        assert!(schema(bits, vec![Some((0.0, 1.0))]).validate().is_err());
    }
    assert!(schema(8, vec![]).validate().is_err());
    for range in [(1.0, 1.0), (2.0, 1.0), (f64::NAN, 1.0), (f64::MIN, f64::MAX)] {
        assert!(schema(8, vec![Some(range)]).validate().is_err());
    }
}
