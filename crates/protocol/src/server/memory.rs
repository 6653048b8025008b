//! How much a server keeps ready, and the memory that takes.

use silentwood_bfv::{Flood, ReplyFormat, Workload};
use silentwood_core::layout::{Layout, cost};

use crate::agreement::Agreement;
use crate::wire::Kind;

/// Pools hold what this many queries of one row use, within the bounds below.
const PREPARED_QUERIES: usize = 2;
const MOST_PREPARED_BYTES: usize = 256 << 20;
const MOST_FLOODS: usize = 16;

/// A model's full pool of blindings.
pub struct PreparedBlindings {
    pub count: usize,
    pub each_bytes: usize,
}

/// A session's full pool of floods of one format.
pub struct PreparedFloods {
    pub format: ReplyFormat,
    pub count: usize,
}

pub fn prepared_blindings(agreement: &Agreement) -> PreparedBlindings {
    let Layout { shards, compare, paths, .. } = agreement.layout();
    let diagonals =
        compare.select.outputs * compare.groups.height + paths.route.outputs * paths.groups.height;
    let each_bytes = shards * diagonals * poly_bytes(agreement, agreement.parameters().path_primes);
    PreparedBlindings { count: PREPARED_QUERIES.min(MOST_PREPARED_BYTES / each_bytes), each_bytes }
}

/// For replies of slots, then for each limb of the scores.
pub fn prepared_floods(agreement: &Agreement) -> impl Iterator<Item = PreparedFloods> {
    let pool = |format, per_query: usize| PreparedFloods {
        format,
        count: MOST_FLOODS.min(PREPARED_QUERIES * per_query),
    };
    let of_slots = agreement.total(Kind::reply) - agreement.count(Kind::Scores, 1);
    let per_limb = agreement.layout().leaves.replies().len();
    let scores = agreement.score_formats().into_iter().map(move |format| pool(format, per_limb));
    std::iter::once(pool(agreement.slot_format(), of_slots)).chain(scores)
}

/// The most memory that a session holds, queries in progress aside.
pub fn session_bytes(agreement: &Agreement) -> usize {
    let floods = prepared_floods(agreement)
        .map(|pool| pool.count * Flood::memory_bytes(&agreement.ring, pool.format));
    // Under the guard, the canary takes their place.
    let of_masks = agreement.layout().shards * agreement.layout().compare.select.outputs;
    agreement.keys.memory_bytes(&agreement.ring)
        + floods.sum::<usize>()
        + of_masks * 2 * poly_bytes(agreement, agreement.parameters().primes)
}

/// What a back end must have room for.
pub fn workload(agreement: &Agreement) -> Workload {
    let (layout, parameters) = (agreement.layout(), agreement.parameters());
    let cost::Encoded { select, route } = cost::encoded_diagonals(layout, parameters);
    let fixed = layout.shards * (select + route) * poly_bytes(agreement, parameters.primes);
    let (compare, paths, blindings) =
        (&layout.compare, &layout.paths, prepared_blindings(agreement));
    let mut shapes =
        vec![compare.select, compare.groups.shape(), paths.route, paths.groups.shape()];
    shapes.extend(layout.rounds().filter_map(|round| Some(layout.lock(round, 1)?.window)));
    Workload { encoded_bytes: fixed + blindings.count * blindings.each_bytes, shapes }
}

fn poly_bytes(agreement: &Agreement, primes: usize) -> usize {
    primes * agreement.ring.degree() * size_of::<u64>()
}
