//! What either side gets by straying from the protocol.

use super::pair::{classifier, classifier_with, pairs};
use super::statistics::assert_uniform;
use crate::{ClientStep, Comparison, ServerStep};

#[test]
fn a_single_mark_reads_no_leaf() {
    for pair in pairs(Comparison::Blind) {
        let (leaves, rows) =
            (pair.session.agreement().layout().leaves, pair.client.manifest().rows_per_query());
        let range = 2f64
            .powi(pair.session.agreement().parameters().limb_bits as i32 - leaves.fraction_bits);
        let mut scores = Vec::new();
        while scores.len() < 128 {
            let (asking, answering, _) = pair.after(2, rows);
            // The leaves are shuffled, so over the rows this hits reached leaves, others and padding.
            let marks: Vec<u32> =
                (0..rows * leaves.marks).map(|mark| u32::from(mark % leaves.marks == 0)).collect();
            let Ok(ServerStep::Done(reply)) =
                answering.step(&pair.client.0.send_marks(rows, &leaves.encode(&marks)))
            else {
                panic!("not done")
            };
            let Ok(ClientStep::Done(predictions)) = asking.step(&reply) else { panic!("not done") };
            scores.extend(predictions.iter().map(|prediction| prediction.margins[0] / range + 0.5));
        }
        assert_uniform("a lone leaf", 8, scores.iter().map(|score| (score * 8.0) as usize));
        assert!(scores.iter().filter(|&&score| score == 0.5).count() <= 1, "padding reads as zero");
    }
}

#[test]
fn a_forged_reply_gets_an_answer_of_the_usual_size() {
    let [scoring, _] = pairs(Comparison::Blind);
    for pair in
        [scoring, classifier(3, Comparison::Blind), classifier_with(3, Comparison::Blind, true)]
    {
        let (honest, rounds) = (pair.messages(1), pair.client.manifest().round_trips());
        for (round, filler) in (0..rounds).flat_map(|n| [0, 0xff, 0x5a].map(|filler| (n, filler))) {
            let mut forged = honest[2 * round + 1].clone();
            // Each ciphertext follows its length.
            let length = u64::from_le_bytes(*forged[18..].first_chunk().unwrap()) as usize;
            forged[18..].chunks_mut(8 + length).for_each(|part| part[8..].fill(filler));
            match pair.after(round, 1).0.step(&forged).unwrap() {
                ClientStep::Continue(_, answer) => {
                    assert_eq!(answer.len(), honest[2 * round + 2].len())
                }
                ClientStep::Done(found) => assert_eq!((round + 1, found.len()), (rounds, 1)),
            }
        }
    }
}
