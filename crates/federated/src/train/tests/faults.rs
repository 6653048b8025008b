//! Whatever goes wrong ends in an error that names it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;

#[test]
fn parties_that_disagree_are_told_how() {
    let case = Case::new(Algorithm::Linear, 20, [1, 1], 1);
    let with_host_of = |other: Case| {
        let mut mixed = case.clone();
        let Case { settings: [_, settings], data: [_, data], states: [_, states] } = other;
        (mixed.settings[1], mixed.data[1], mixed.states[1]) = (settings, data, states);
        mixed.errors().map(|error| error.to_string())
    };
    let [guest, host] = with_host_of(case.clone().with(|s| s.batch_size = 7));
    assert!(guest.contains("batch-size is 256 here and 7 there"), "{guest}");
    assert!(host.contains("batch-size is 7 here and 256 there"), "{host}");
    let messages = with_host_of(Case::new(Algorithm::Linear, 21, [1, 1], 1));
    assert!(messages.iter().all(|message| message.contains("different numbers of rows")));
}

#[test]
fn a_diverging_run_is_an_overflow_for_every_party() {
    // Equal columns make the loss so steep that a long step overshoots.
    let column = Array1::linspace(-1.0, 1.0, 20);
    let features = Array2::from_shape_fn((20, 200), |(row, _)| column[row]);
    let labels = column.mapv(|x| f64::from(x > 0.0));
    let data = [Data::guest(features.clone(), labels).unwrap(), Data::host(features).unwrap()];
    for (algorithm, learning_rate) in [(Algorithm::Linear, 4.0), (Algorithm::Logistic, 2.0)] {
        let settings = Settings { learning_rate, ..Settings::new(algorithm) };
        let ([guest, host], arbiter) = Case::of(settings, data.clone()).run(&|_, _| ());
        let errors = [guest.err(), host.err()]
            .into_iter()
            .chain(algorithm.has_arbiter().then_some(arbiter.err()));
        for error in errors {
            assert!(matches!(error, Some(Error::Overflow { quantity: "the scores" })), "{error:?}");
        }
    }
}

#[test]
fn one_score_that_passes_a_whole_period_of_the_series_is_an_overflow() {
    let mut column = Array2::zeros((2500, 1));
    column[(0, 0)] = 1.0;
    let guest = Data::guest(Array2::zeros((2500, 0)), Array1::zeros(2500)).unwrap();
    let settings = Settings { epochs: 1, batch_size: 2500, ..Settings::new(Algorithm::Logistic) };
    let mut case = Case::of(settings, [guest, Data::host(column).unwrap()]);
    // The outlier stands 50 deviations out, so it scores 512.
    let Weights::Shares { own, .. } = &mut case.states[1][0].weights else { panic!() };
    own[0] = crate::scheme::field::encode(10.24, range::WEIGHT_BITS);
    let is_overflow = |error: &Error| matches!(error, Error::Overflow { quantity: "the scores" });
    assert!(case.errors().iter().all(is_overflow));
}

#[test]
fn shared_weights_that_have_grown_too_large_are_an_overflow() {
    let mut case = Case::new(Algorithm::Neural, 20, [1, 1], 1);
    let Weights::HostNetwork { share, .. } = &mut case.states[1][0].weights else { panic!() };
    share.fill(1 << 30);
    let expected = "fixed-point overflow in the interactive layer";
    assert!(case.errors().iter().all(|error| error.to_string().contains(expected)));
}

#[test]
fn a_state_that_does_not_fit_is_refused_before_any_message() {
    let case = Case::new(Algorithm::Neural, 20, [2, 3], 1);
    let refusal = |state: State| {
        let mut closed = MemoryChannel::pair().0;
        let started =
            Trainer::start(&case.settings[0], &case.data[0], vec![state], &mut closed, None);
        started.err().unwrap().to_string()
    };
    let guest_of = |case: Case| case.states[0][0].clone();
    let narrow = guest_of(Case::new(Algorithm::Neural, 20, [1, 3], 1));
    assert!(refusal(case.states[1][0].clone()).contains("the other party's"));
    assert!(refusal(guest_of(case.clone().with(|s| s.seed = 9))).contains("other settings"));
    assert!(refusal(narrow.clone()).contains("other rows or columns"));
    assert!(
        refusal(State { weights: narrow.weights, ..guest_of(case.clone()) }).contains("damaged")
    );
}

#[test]
fn a_classifier_takes_only_zeros_and_ones() {
    let [data, _] = Case::new(Algorithm::Linear, 20, [1, 1], 1).data;
    let error = State::new(&Settings::new(Algorithm::Logistic), &data).err().unwrap();
    assert!(error.to_string().contains("neither 0 nor 1"));
}

#[test]
fn any_damaged_message_stops_the_run_without_a_panic() {
    for algorithm in ALGORITHMS {
        let case = Case::new(algorithm, 4, [1, 1], 1);
        let transcript = case.transcript();
        for (number, (ends, _)) in transcript.iter().enumerate() {
            let on_link = transcript[..number].iter().filter(|(other, _)| other == ends).count();
            for is_cut in [true, false] {
                let sent = AtomicUsize::new(0);
                let (parties, arbiter) = case.run(&|link, message| {
                    if link == *ends && sent.fetch_add(1, Relaxed) == on_link {
                        message.truncate(message.len() - usize::from(is_cut));
                        message.fill(0xff);
                    }
                });
                let [guest, host] = parties.map(Result::err);
                let error = &[guest, host, arbiter.err()][ends.1 as usize];
                // Any bytes decrypt, so that a complaint can tell nothing about the key.
                let is_reply =
                    transcript[number].1.len() == Scheme::reply_format().len(crate::scheme::SLOTS);
                let is_refused =
                    matches!(error, Some(Error::Malformed { peer }) if *peer == ends.0);
                assert_eq!(
                    is_refused,
                    is_cut || !is_reply,
                    "{algorithm} {ends:?} {on_link}: {error:?}"
                );
            }
        }
    }
}
