//! Derives the forest whose margins are another forest's contributions.
//!
//! Contributions add up over trees, and a tree's depend only on how a row does at its splits. So
//! they are themselves a sum of trees with vector leaves, which the rounds compute like any other.
//! The baselines lie in that forest's base, so a client learns their sums and no tree's part.

mod group;
mod partition;
mod path;
mod shap;
mod shapley;
mod sink;

use self::sink::Sink;
use crate::covered::Covered;
use crate::forest::Forest;
use crate::limits::Invalid;
use crate::output::Explain;
use crate::schema::Schema;

/// The forest for `schema`, which is a valid [explanation's](crate::contributions) of `covered`.
pub(crate) fn derive(
    covered: &Covered,
    method: Explain,
    schema: Schema,
) -> Result<Forest, Invalid> {
    let mut sink = Sink::new(schema);
    sink.add_to_baselines(covered.forest.base.iter().copied().enumerate());
    for (nodes, forks) in covered.trees() {
        let mean = path::means(nodes, forks, &mut sink.sums).swap_remove(0);
        sink.add_to_baselines(mean);
    }
    match method {
        Explain::Shap => shap::add_trees(covered, &mut sink)?,
        Explain::Path => path::add_trees(covered, &mut sink)?,
    }
    Ok(sink.finish())
}
