//! What a service tells its owner of each query.

use std::sync::Arc;

use crate::admission::Standing;
use crate::net::model_id::ModelId;

/// One query, once it is settled. It holds nothing of any row.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Usage<'a> {
    /// The client's name, which is `anonymous` for all who have none.
    pub client: &'a str,
    /// The model that it asked.
    pub model: &'a ModelId,
    /// Whether it asked for contributions, which have a quota of their own.
    pub is_explanation: bool,
    /// The rows in the query.
    pub rows: u64,
    /// How the query ended.
    pub ending: Ending,
    /// Whether its rows count against the quota.
    pub is_charged: bool,
    /// That quota's hour, with this query.
    pub standing: Standing,
}

/// How a query ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// Its last reply is about to be sent.
    Answered,
    /// It was admitted, and then failed, was abandoned or found no memory.
    Unfinished,
    /// The quota has too few rows left.
    OverQuota,
}

pub(super) type Recorder = Arc<dyn Fn(&Usage) + Send + Sync>;
