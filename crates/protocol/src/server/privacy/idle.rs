//! Work that is done ahead serves once, and changes no result.

use std::collections::HashSet;

use silentwood_bfv::Seed;
use silentwood_bfv::instruments::Meter;

use super::pair::pairs;
use crate::Comparison;
use crate::internals::converse;
use crate::wire::Kind;

#[test]
fn prepared_randomness_is_bounded_used_once_and_gives_the_same_scores() {
    let [pair, _] = pairs(Comparison::Blind);
    let score = || {
        converse(&pair.client, &pair.session, std::slice::from_ref(&pair.row), |_| {}).unwrap()[0]
            .margins[0]
    };
    let (cold, fill) = (score(), || {
        (0..1000).take_while(|_| pair.client.prepare() | pair.session.prepare()).count()
    });
    assert!((1..100).contains(&fill()));
    assert!(pair.view(Kind::Paths, 1) != pair.view(Kind::Paths, 1));
    assert!(fill() > 0, "the queries took from the pools");
    assert_eq!(score(), cold);
}

#[test]
fn each_mask_serves_once_and_only_a_rows_is_known_early() {
    let [pair, _] = pairs(Comparison::Blind);
    let agreement = pair.session.agreement();
    let (mut known, mut announced) = (HashSet::new(), Vec::new());
    for rows in [1, pair.client.manifest().rows_per_query(), 1, 1] {
        let messages = pair.messages(rows);
        let mut seeds = Vec::<u8>::new();
        let mut next: &[u8] = &[];
        for (kind, message) in
            [Kind::Query, Kind::Coins, Kind::Marks].iter().zip(messages.chunks(2))
        {
            let parts = agreement.format(*kind, rows).read(&message[0]).unwrap();
            let (uploads, announcement) = parts.split_at(agreement.count(*kind, rows));
            seeds.extend(uploads.iter().flat_map(|bytes| &bytes[..size_of::<Seed>()]));
            next = announcement.first().unwrap_or(&next);
        }
        assert_eq!(next.len(), agreement.count(Kind::Query, 1) * size_of::<Seed>());
        let unannounced =
            seeds.strip_prefix(&announced[..]).expect("the announced masks come first");
        for seed in [unannounced, next].concat().chunks(size_of::<Seed>()) {
            assert!(known.insert(seed.to_vec()), "the server has seen this mask before");
        }
        announced = next.to_vec();
    }
}

#[test]
fn work_on_announced_masks_changes_no_residue_and_leaves_no_transform() {
    for comparison in [Comparison::Blind, Comparison::RangeCover] {
        let [pair, _] = pairs(comparison);
        let (session, ring) = (&pair.session, &pair.session.agreement().ring);
        pair.messages(1);
        while session.prepare() {}
        let (_, _, query) = pair.after(0, 1);
        // Only the first of the two follows the query that announced it.
        let [(early, left), (late, all)] = [(); 2].map(|()| {
            let (upload, meter) =
                (session.0.receive(Kind::Query, 1, &query).unwrap(), Meter::new(ring));
            let outputs = session.0.served.circuit.select(upload, &session.0.keys).unwrap();
            let transforms = meter.counts().transforms;
            (outputs.iter().map(|output| ring.export(output)).collect::<Vec<_>>(), transforms)
        });
        assert!(early == late && left == 0 && all > 0, "{comparison:?}");
    }
}
