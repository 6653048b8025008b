//! Columns that are constant, nearly so, or of any size.

use super::*;

/// A case whose host has one more column, the last.
fn with_column(case: &Case, cell: impl Fn(usize) -> f64) -> [Data; 2] {
    let mut features = case.data[1].features().to_owned();
    features.push_column(Array1::from_shape_fn(features.nrows(), cell).view()).unwrap();
    [case.data[0].clone(), Data::host(features).unwrap()]
}

#[test]
fn a_constant_column_is_found_through_its_rounding_errors() {
    for (rows, value) in [(3, 0.1), (331, 0.1), (331, -7e22), (331, 0.0), (100_000, 0.7)] {
        // As if every third were a blank that a plain mean of the others had filled.
        let mean = std::iter::repeat_n(value, rows).sum::<f64>() / rows as f64;
        let cell = |(row, column)| match column {
            0 => [value, value, mean][row % 3],
            _ => 1e15 + (row % 3 * 50_000) as f64,
        };
        let data = Data::host(Array2::from_shape_fn((rows, 2), cell)).unwrap();
        let state = State::new(&Settings::new(Algorithm::Linear), &data).unwrap();
        assert_eq!((state.constant_columns(), state.misscaled_columns()), (vec![0], vec![]));
    }
}

#[test]
fn a_constant_column_moves_no_score_whatever_it_holds_later() {
    for algorithm in ALGORITHMS {
        let plain = Case::new(algorithm, 20, [1, 1], 1);
        let nearly = with_column(&plain, |row| [0.3, 0.1 + 0.2][row % 2]);
        let mut case = Case::of(plain.settings[0].clone(), nearly);
        let [guest, host] = case.train().map(|trained| trained.part);
        assert!(host.coefficients().is_none_or(|(coefficients, _)| coefficients[1] == 0.0));

        let [before, _] = case.predict([&guest, &host]).map(Result::unwrap);
        case.data = with_column(&plain, |row| [0.4, -1e300][row % 2]);
        let [after, _] = case.predict([&guest, &host]).map(Result::unwrap);
        assert_eq!(before, after, "{algorithm}");
    }
}

#[test]
fn the_size_of_a_column_or_a_label_makes_no_difference() {
    let standardised = |unit: f64| {
        let values = ndarray::array![-1.7, 1.0, 1.7, 0.25] * unit;
        let data = Data::guest(values.clone().insert_axis(Axis(1)), values).unwrap();
        let state = State::new(&Settings::new(Algorithm::Linear), &data).unwrap();
        let column = state.inputs(data.features()).unwrap().column(0).to_owned();
        assert_eq!(column, state.scaling.labels(data.labels().unwrap()));
        column
    };
    let expected = standardised(1.0);
    assert!(expected.sum().abs() < 1e-12 && (expected.std(0.0) - 1.0).abs() < 1e-12);
    for unit in [1e-300, 1e-170, 1e170, 1e308] {
        assert!((standardised(unit) - &expected).iter().all(|gap| gap.abs() < 1e-12), "{unit}");
    }
}

#[test]
fn an_overflow_tells_only_the_owner_of_its_column_which_one() {
    for algorithm in [Algorithm::Linear, Algorithm::Logistic] {
        let plain = Case::new(algorithm, 20, [1, 1], 1);
        let mut case = Case::of(plain.settings[0].clone(), with_column(&plain, |row| row as f64));
        let [guest, host] = case.train().map(|trained| trained.part);

        // A real value gets so far out only among more than 2^18 rows.
        case.data = with_column(&plain, |row| if row == 3 { 1e4 } else { 0.0 });
        let [of_guest, of_host] = case.errors();
        assert!(matches!(of_guest, Error::Overflow { quantity: "a standardised column" }));
        assert!(matches!(of_host, Error::Outlier { column: 1 }));

        case.data = with_column(&plain, |_| 1e200);
        assert!(matches!(case.predict([&guest, &host])[1], Err(Error::Outlier { column: 1 })));
    }
}
