//! Nothing else about a reply depends on the model: not its size, its work, its noise or its mask.

use rayon::prelude::*;
use silentwood_bfv::instruments::{Meter, deviation, noise};
use silentwood_bfv::{Cpu, Kernel};
use silentwood_core::layout::noise as bounds;

use super::pair::{classifier, pairs};
use super::statistics::assert_uniform;
use crate::Comparison;
use crate::agreement::Agreement;
use crate::internals::converse;
use crate::server::Server;
use crate::server::served::Served;
use crate::server::states::Computed;
use crate::wire::Kind;

#[test]
fn one_manifest_means_equal_sizes_and_equal_work() {
    for comparison in [Comparison::Blind, Comparison::RangeCover] {
        let [large, small] = pairs(comparison).map(|pair| {
            // Loading the model and the keys is counted too.
            let agreement =
                Agreement::new(pair.model.manifest(), Kernel::chosen().unwrap()).unwrap();
            let ring = agreement.ring.clone();
            let (serving, asking) = (Meter::new(&ring), Meter::new(pair.client.ring()));
            let served = Served::new(&pair.model, agreement, Box::new(Cpu(ring.clone())));
            let server = Server(served.unwrap().into());
            let session = server.session(pair.client.evaluation_keys()).unwrap();
            let mut sizes = Vec::new();
            converse(&pair.client, &session, &[pair.row], |message| sizes.push(message.len()))
                .unwrap();
            (sizes, server.key_bytes(), serving.counts(), asking.counts().transforms)
        });
        assert_eq!(large, small);
        assert!(large.2.transforms > 0 && large.2.products > 0 && large.3 > 0);
        assert_eq!(large.0.len(), if comparison == Comparison::Blind { 6 } else { 4 });
    }
}

#[test]
fn noise_stays_within_its_bound_and_the_flood_hides_it() {
    let scoring = [Comparison::Blind, Comparison::RangeCover].into_iter().flat_map(pairs);
    for pair in scoring.chain([classifier(3, Comparison::Blind)]) {
        let agreement = pair.session.agreement();
        for round in 0..agreement.manifest.round_trips() {
            let (_, answering, message) = pair.after(round, 1);
            let Computed { results, kind, .. } = answering.compute(&message).unwrap();
            let (format, bound): (_, fn(_, _) -> f64) = match kind {
                Kind::Comparisons => (agreement.slot_format(), bounds::compare),
                Kind::Paths => (agreement.slot_format(), bounds::paths),
                Kind::Scores => (agreement.score_formats()[0], bounds::leaves),
                _ => (agreement.slot_format(), bounds::label),
            };
            let measure = |ciphertext: Vec<u64>| {
                noise(&agreement.ring, &pair.client.0.secret, &ciphertext, format.plain_modulus)
            };
            let (bound, flood) = (
                bound(agreement.layout(), agreement.parameters()),
                2f64.powi(format.flood_bits as i32),
            );

            for result in &results {
                let raw = deviation(&measure(agreement.ring.export(result)));
                assert!(raw < bound, "{kind:?}: 2^{} against 2^{}", raw.log2(), bound.log2());
            }
            assert!(bound * format.coefficients as f64 / (2.0 * flood) <= 2f64.powi(-40));

            for hidden in pair.session.0.hide(kind, results).collect::<Vec<_>>() {
                let bucket = |noise| ((noise / flood + 1.0) * 32.0) as usize;
                assert_uniform(
                    "flooded noise",
                    64,
                    measure(hidden.export()).into_iter().map(bucket),
                );
            }
        }
    }
}

#[test]
fn replies_are_re_randomised() {
    let [pair, _] = pairs(Comparison::Blind);
    let (_, answering, message) = pair.after(0, 1);
    let Computed { results, kind, .. } = answering.compute(&message).unwrap();
    let [first, second] = [(); 2].map(|()| pair.session.0.reply((kind, 1), None, results.clone()));
    // Added errors alone would leave the rounded masks, which end the message, nearly equal.
    let masks = first.iter().zip(&second).rev().take(20_000);
    assert_uniform("the difference of two masks", 256, masks.map(|(a, b)| usize::from(a ^ b)));
    assert!(
        pair.client.0.open_slots(kind, 1, &first) == pair.client.0.open_slots(kind, 1, &second)
    );
}
