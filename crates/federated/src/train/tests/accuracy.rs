//! Each algorithm against its clear twin.

use super::*;
use crate::scheme::field::{self, MODULUS};
use crate::scheme::tests::Pair;
use crate::scheme::{Rotations, SLOTS};

/// Holds a run's last losses and its joint predictions against the twin's.
fn assert_follows(case: &Case, twin: &Twin, [guest, host]: &[Trained; 2]) {
    let (loss_unit, unit) = match case.settings[0].algorithm {
        Algorithm::Linear => (twin.losses()[twin.losses().len() - 1] / 10.0, 4_000.0),
        _ => (1.0, 1.0),
    };
    for (loss, expected) in guest.losses.iter().rev().zip(twin.losses().iter().rev()) {
        assert!((loss.unwrap() - expected).abs() < 0.005 * loss_unit, "{loss:?}, {expected}");
    }
    let [scores, of_host] = case.predict([&guest.part, &host.part]).map(Result::unwrap);
    let expected = twin.predict(case.data[0].features(), case.data[1].features()).unwrap();
    let worst = (scores.unwrap() - expected).fold(0.0, |worst, error| error.abs().max(worst));
    assert!(worst < 0.005 * unit, "{worst}");
    assert!(of_host.is_none() && host.losses.iter().all(Option::is_none));
}

#[test]
fn each_algorithm_learns_as_its_twin_does() {
    for algorithm in ALGORITHMS {
        // Batches of 65 and 64 rows have different layouts.
        let case =
            Case::new(algorithm, 193, [3, 4], 1).with(|s| (s.epochs, s.batch_size) = (6, 65));
        let twin = case.twin();
        assert!(twin.losses()[5] < 0.7 * twin.losses()[0], "{algorithm}: {:?}", twin.losses());
        assert_follows(&case, &twin, &case.train());
    }
}

#[test]
fn shapes_that_need_rotations_and_several_ciphertexts_do_too() {
    let cases = [
        Case::new(Algorithm::Linear, 4100, [0, 9], 2)
            .with(|s| (s.epochs, s.batch_size) = (2, 5000)),
        Case::new(Algorithm::Logistic, 200, [40, 130], 2).with(|s| s.epochs = 2),
        Case::new(Algorithm::Neural, 300, [0, 5], 2).with(|s| {
            (s.epochs, s.batch_size, s.bottom_units, s.interactive_units) = (2, 300, 33, 20)
        }),
    ];
    for case in cases {
        assert_follows(&case, &case.twin(), &case.train());
    }
}

#[test]
fn a_run_resumes_from_the_newest_epoch_that_both_have_saved() {
    for algorithm in ALGORITHMS {
        let mut case = Case::new(algorithm, 60, [2, 2], 3).with(|s| s.epochs = 3);
        let twin = case.twin();
        case.settings.iter_mut().for_each(|settings| settings.epochs = 2);
        let [guest, host] = case.train();

        case.settings.iter_mut().for_each(|settings| settings.epochs = 3);
        case.states[0] = guest.states.clone();
        case.states[1].push(host.states[0].clone());
        let resumed = case.train();
        assert_eq!(resumed[0].losses.len(), 2);
        assert_follows(&case, &twin, &resumed);

        // The second epoch was done twice, and its shares do not mix.
        case.states = [vec![guest.states[1].clone()], vec![resumed[1].states[0].clone()]];
        assert!(case.errors().iter().all(|error| matches!(error, Error::PartsDiffer { .. })));
        let mixed = case.predict([&guest.part, &resumed[1].part]);
        assert!(mixed.iter().all(|result| matches!(result, Err(Error::PartsDiffer { .. }))));
    }
}

#[test]
fn coefficients_give_the_scores_from_raw_columns() {
    for algorithm in [Algorithm::Linear, Algorithm::Logistic] {
        let case = Case::new(algorithm, 30, [2, 2], 4);
        let [guest, host] = case.train().map(|trained| trained.part);
        let term = |part: &Part, data: &Data| {
            let (coefficients, intercept) = part.coefficients().unwrap();
            data.features().dot(&coefficients) + intercept
        };
        let (of_guest, of_host) = (term(&guest, &case.data[0]), term(&host, &case.data[1]));
        let expected = match algorithm {
            Algorithm::Linear => of_guest + of_host * case.data[0].labels().unwrap().std(0.0),
            _ => (of_guest + of_host).mapv(layers::sigmoid),
        };
        let [scores, _] = case.predict([&guest, &host]).map(Result::unwrap);
        assert!((scores.unwrap() / expected).iter().all(|ratio| (ratio - 1.0).abs() < 1e-5));
    }
}

/// Splits values into shares, runs the two sides of a step on them, and joins the results.
fn on_shares(
    values: &[u64],
    host: impl FnOnce(&Pair, &mut Link, &[u64]) -> Result<Vec<u64>, Error> + Send,
    guest: impl FnOnce(&Pair, &mut Link, &[u64]) -> Result<Vec<u64>, Error>,
) -> Vec<u64> {
    let (pair, (mut to_guest, mut to_host)) = (Pair::new(&Rotations::new()), MemoryChannel::pair());
    let edges = [0, 1, MODULUS / 4, MODULUS / 2, MODULUS / 2 + 1, MODULUS - 1].repeat(4);
    let first: Vec<u64> =
        edges.into_iter().chain(field::random(values.len())).take(values.len()).collect();
    let second: Vec<u64> =
        values.iter().zip(&first).map(|(&x, &a)| field::subtract(x, a)).collect();
    std::thread::scope(|scope| {
        let host = scope.spawn(|| host(&pair, &mut Link::new(Role::Guest, &mut to_guest), &first));
        let guest = guest(&pair, &mut Link::new(Role::Host, &mut to_host), &second).unwrap();
        host.join()
            .unwrap()
            .unwrap()
            .into_iter()
            .zip(guest)
            .map(|(a, b)| field::add(a, b))
            .collect()
    })
}

#[test]
fn rescaling_is_within_a_step_and_unbiased_up_to_the_edges() {
    const FACTOR: f64 = 0.000_123;
    let (mut rng, edge) = (StdRng::seed_from_u64(5), (MODULUS / 4) as f64);
    let edges = [-edge, edge, 0.0, -1.0].into_iter().flat_map(|value| [value; 6]);
    let values: Vec<f64> =
        edges.chain((0..SLOTS).map(|_| rng.random_range(-edge..edge).round())).collect();
    let results = on_shares(
        &values.iter().map(|&value| field::encode(value, 0)).collect::<Vec<_>>(),
        |pair, link, shares| rescale::as_holder(&pair.holder, link, shares, FACTOR),
        |pair, link, shares| rescale::as_evaluator(&pair.evaluator, link, shares, FACTOR),
    );
    let errors: Array1<f64> = results
        .iter()
        .zip(values)
        .map(|(&result, value)| field::decode(result, 0) - value * FACTOR)
        .collect();
    assert!(errors.iter().all(|error| error.abs() <= 1.001));
    assert!(errors.mean().unwrap().abs() < 0.03);
}

#[test]
fn the_series_gives_the_sigmoid_the_loss_and_the_scores_out_of_range() {
    let scores = Array1::linspace(-1.0, 1.0, 301).mapv_into(|x: f64| 1500.0 * x.powi(5));
    let labels = Array1::from_shape_fn(scores.len(), |row| (row % 2) as f64);
    let outputs = on_shares(
        &scores.mapv(|score| field::encode(score, sigmoid::OUTPUT_BITS - 1)).to_vec(),
        |pair, link, shares| sigmoid::as_host(&pair.holder, link, shares),
        |pair, link, shares| sigmoid::as_guest(&pair.evaluator, link, shares, &labels),
    );
    for ((outputs, &score), &label) in outputs.as_chunks::<3>().0.iter().zip(&scores).zip(&labels) {
        let [error, loss, excess] =
            outputs.map(|output| field::decode(output, sigmoid::OUTPUT_BITS));
        if score.abs() < 240.0 {
            let expected = layers::log_loss(&vec![score].into(), &vec![label].into());
            assert!((error - (layers::sigmoid(score) - label)).abs() < 0.006, "{score}: {error}");
            assert!((loss - expected).abs() < 0.01, "{score}: {loss}");
        }
        assert!(score.abs() > 118.0 || excess.abs() < 0.15, "{score}: {excess}");
        assert!(score.abs() < 240.0 || !sigmoid::is_in_range(excess, 1), "{score}: {excess}");
    }
}
