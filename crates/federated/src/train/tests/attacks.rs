//! What a party that follows the protocol can work out from what it sees.

use ndarray::{ArrayView1, stack};

use super::lattice::orthogonal;
use super::*;
use crate::scheme::field;

/// Makes each party take the other for the first release, which always deals its batches afresh.
fn as_first_release(message: &mut [u8]) {
    let mark = greeting::DEALS_ONCE.0;
    if let Some(at) = message.windows(mark.len()).take(100).position(|bytes| bytes == mark) {
        message[at] ^= 1;
    }
}

fn correlation(a: ArrayView1<f64>, b: ArrayView1<f64>) -> f64 {
    let [a, b] = [a, b].map(|values| &values - values.mean().unwrap());
    a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt()
}

/// The shortest least-squares solution, by conjugate gradients.
fn solve(equations: &Array2<f64>, mut residual: Array1<f64>) -> Array1<f64> {
    let mut solution = Array1::zeros(equations.ncols());
    let mut slope = residual.dot(equations);
    let (mut direction, enough) = (slope.clone(), 1e-12 * slope.dot(&slope));
    while slope.dot(&slope) > enough {
        let (image, before) = (equations.dot(&direction), slope.dot(&slope));
        let length = before / image.dot(&image);
        solution.scaled_add(length, &direction);
        residual.scaled_add(-length, &image);
        slope = residual.dot(equations);
        direction = &slope + direction * (slope.dot(&slope) / before);
    }
    solution
}

/// The host's guess at the labels. A gradient, less what its own term adds, is its columns times the
/// guest's term.
fn labels_from_gradients(inputs: &Array2<f64>, steps: &[Step]) -> Array1<f64> {
    let (mut equations, mut sides) = (Array2::zeros((0, inputs.nrows())), Vec::new());
    for Step { inputs: batch, rate, weights } in steps {
        let [Weights::Coefficients(before), Weights::Coefficients(after)] = weights else {
            panic!()
        };
        sides.extend(batch.dot(before).dot(batch) - (before - after) / *rate);
        let mut in_batch = inputs.clone();
        for mut row in in_batch.rows_mut() {
            row *= f64::from(batch.rows().into_iter().any(|other| other == row));
        }
        equations.append(Axis(0), in_batch.t()).unwrap();
    }
    solve(&equations, sides.into())
}

#[test]
fn a_host_with_nine_columns_gets_the_labels_only_from_batches_that_change() {
    let mut rng = StdRng::seed_from_u64(1);
    let columns = Array2::from_shape_simple_fn((120, 9), || rng.random_range(-1.0..1.0));
    let labels = columns.column(0).mapv(|x| 0.3 * x + rng.random_range(-1.0..1.0));
    let guest = Data::guest(Array2::zeros((120, 0)), labels.clone()).unwrap();
    let settings = Settings { epochs: 16, batch_size: 60, ..Settings::new(Algorithm::Linear) };
    let case = Case::of(settings, [guest, Data::host(columns).unwrap()]);
    let inputs = case.states[1][0].inputs(case.data[1].features()).unwrap();
    let attack = |tap: Tap| {
        let [guest, host] = case.run(tap).0.map(Result::unwrap);
        let guess = labels_from_gradients(&inputs, &host.steps);
        (correlation(guess.view(), labels.view()), [guest.leaks, host.leaks].concat())
    };

    let (found, leaks) = attack(&|_, message| as_first_release(message));
    assert!(found > 0.99, "{found}");
    assert_eq!(leaks, [Role::Host, Role::Guest].map(|peer| Leak::NewBatches { peer }));
    // All that is left is each batch's fit to the host's columns.
    let (found, leaks) = attack(&|_, _| ());
    assert!(found < 0.6, "{found}");
    assert_eq!(leaks, []);
}

#[test]
fn a_host_with_a_column_for_each_row_of_a_batch_gets_the_labels_and_the_guest_is_told() {
    let case = Case::new(Algorithm::Linear, 12, [0, 12], 1)
        .with(|s| (s.batch_size, s.learning_rate) = (6, 0.01));
    let [guest, host] = case.train();
    let inputs = case.states[1][0].inputs(case.data[1].features()).unwrap();
    let guess = labels_from_gradients(&inputs, &host.steps);
    assert!(correlation(guess.view(), case.data[0].labels().unwrap()) > 0.99);
    assert_eq!(guest.leaks, [Leak::SmallBatches { peer: Role::Host, columns: 12, rows: 6 }]);
    assert_eq!(host.leaks, []);
}

/// How many of `columns` a guest finds, up to sign and shift. The integer relations among the terms
/// hold for every column, and the shortest vectors that satisfy them all are the columns.
fn columns_from_terms(terms: ArrayView1<f64>, columns: &Array2<f64>) -> usize {
    let (rows, unknowns) = (terms.len(), columns.ncols() + 1);
    let targets = stack![Axis(1), Array1::ones(rows), terms];
    let with_precision = |bits| {
        let relations = orthogonal(targets.view(), 2f64.powi(bits), rows - unknowns);
        let guesses = orthogonal(relations.t(), 1e6, unknowns);
        let is_found = |column: &ArrayView1<f64>| {
            guesses.rows().into_iter().any(|guess| correlation(guess, column.view()).abs() > 0.999)
        };
        columns.columns().into_iter().filter(is_found).count()
    };
    [12, 16, 20, 36].into_iter().map(with_precision).max().unwrap()
}

#[test]
fn a_guest_gets_five_columns_of_digits_only_from_exact_terms() {
    let mut rng = StdRng::seed_from_u64(2);
    let digits = Array2::from_shape_simple_fn((25, 5), || f64::from(rng.random_range(0..10)));
    for algorithm in [Algorithm::Linear, Algorithm::Logistic] {
        let mut case = Case::new(algorithm, 25, [1, 5], 1);
        case.data[1] = Data::host(digits.clone()).unwrap();
        let case = case.with(|s| s.learning_rate = 1.0);
        let [guest, host] = case.train().map(|trained| trained.part);

        let (coefficients, intercept) = host.coefficients().unwrap();
        let exact = digits.dot(&coefficients) + intercept;
        assert_eq!(columns_from_terms(exact.view(), &digits), 5, "{algorithm}");

        let sent = Mutex::new(Array1::zeros(0));
        let record = |ends, message: &mut Vec<u8>| {
            if ends == (Role::Host, Role::Guest) && message.len() == 8 * 25 {
                let terms = message.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
                *sent.lock().unwrap() = terms.collect();
            }
        };
        assert!(case.predict_with([&guest, &host], &record).iter().all(Result::is_ok));
        let sent = sent.into_inner().unwrap();
        assert!((&sent - exact).iter().all(|gap| gap.abs() < 8e-6));
        assert_eq!(columns_from_terms(sent.view(), &digits), 0, "{algorithm}");
    }
}

#[test]
fn rounding_does_not_hide_three_columns_of_digits() {
    let mut rng = StdRng::seed_from_u64(2);
    let digits = Array2::from_shape_simple_fn((25, 3), || f64::from(rng.random_range(0..10)));
    let weights = Array1::from_shape_simple_fn(3, || rng.random_range(-1.0..1.0));
    assert_eq!(columns_from_terms(digits.dot(&weights).mapv(part::rounded).view(), &digits), 3);
}

#[test]
fn a_guest_cannot_average_a_networks_blur_away() {
    const COPIES: usize = 200;
    let mut case = Case::new(Algorithm::Neural, 8, [2, 2], 1);
    let [guest, host] = case.train();
    let states = [&guest.states[0], &host.states[0]];
    let [Weights::GuestNetwork { layers, share }, Weights::HostNetwork { bottom, share: other }] =
        states.map(|state| &state.weights)
    else {
        panic!()
    };
    let inputs = [0, 1].map(|side| states[side].inputs(case.data[side].features()).unwrap());
    let activations = bottom.activations(&inputs[1]).mapv(|x| field::encode(x, range::VALUE_BITS));
    let term = field::product(activations.view(), (share + other).view());
    let term = term.mapv(|x| field::decode(x, range::VALUE_BITS + range::WEIGHT_BITS));
    let exact = layers.scores(&inputs[0], term).mapv(layers::sigmoid);

    let rows = [0, 1, 2, 3, 4, 5, 6, 7].repeat(COPIES);
    case.data = case.data.map(|data| Data::host(data.features().select(Axis(0), &rows)).unwrap());
    let predict = || {
        let [scores, _] = case.predict([&guest.part, &host.part]);
        scores.unwrap().unwrap().into_shape_with_order((COPIES, 8)).unwrap()
    };
    let (first, second) = (predict(), predict());
    let error = |guess: Array1<f64>| (guess - &exact).abs().sum();
    let of_one = error(first.row(0).to_owned());
    let of_mean = error((first + second).mean_axis(Axis(0)).unwrap() / 2.0);
    assert!((1e-7..0.02).contains(&of_one), "{of_one}");
    assert!(of_mean > 0.99 * of_one, "{of_mean} from all copies, {of_one} from one");
}
