//! Clients with their sessions, on made-up models.

use silentwood_core::forest::{Forest, Node, Split, Tree};
use silentwood_core::key::{self, KeySet};
use silentwood_core::layout::Slots;

use crate::internals::converse;
use crate::wire::Kind;
use crate::{
    Client, ClientQuery, ClientStep, Comparison, Link, Model, Options, Output, Reveal, Schema,
    Server, ServerQuery, ServerStep, Session,
};

/// A complete tree, with made-up thresholds and leaves.
fn tree(depth: u32, seed: usize) -> Tree {
    let splits = (1 << depth) - 1;
    let node = |n: usize| match n {
        n if n < splits => Node::Split(Split {
            feature: (n + seed) % 4,
            goes_right: KeySet::at_least(key::from_f32((n * 5 + seed * 3) as f32 % 11.0)),
            left: 2 * n + 1,
            right: 2 * n + 2,
        }),
        n => Node::Leaf(vec![(0, (n + seed) as f64 / 64.0)]),
    };
    Tree { nodes: (0..=2 * splits).map(node).collect() }
}

pub struct Pair {
    pub model: Model,
    pub client: Client,
    pub session: Session,
    pub row: Vec<f64>,
}

/// A forest of many trees and a single stump, under the former's caps, each with its own row.
pub fn pairs(comparison: Comparison) -> [Pair; 2] {
    pairs_with_margins(comparison, 1)
}

pub fn pairs_with_margins(comparison: Comparison, margins: usize) -> [Pair; 2] {
    let forest = |trees| Forest {
        schema: Schema::numeric(4, Output::identity(margins)),
        base: vec![0.5; margins],
        trees,
    };
    let mut options = Options::default();
    options.comparison = Some(comparison);
    options.minimum_caps.block_size = 64;
    let large =
        Model::from_forest(forest((0..24).map(|seed| tree(3, seed)).collect()), &options).unwrap();
    options.minimum_caps = large.manifest().caps().into();
    let small = Model::from_forest(forest(vec![tree(1, 2)]), &options).unwrap();
    assert_eq!(large.manifest(), small.manifest());

    let client = Client::new(large.manifest()).unwrap();
    [(large, vec![3.0, f64::NAN, 7.5, -1.0]), (small, vec![100.0; 4])].map(|(model, row)| Pair {
        session: Server::new(&model).unwrap().session(client.evaluation_keys()).unwrap(),
        client: client.clone(),
        row,
        model,
    })
}

/// The like, under caps of two shards. The larger forest has trees in both.
#[cfg(feature = "net")]
pub fn sharded_pairs() -> [Pair; 2] {
    sharded_pairs_with(false)
}

pub fn sharded_pairs_with(guard: bool) -> [Pair; 2] {
    let caps = serde_json::json!({
        "comparison": "blind", "degree": 8192, "weight": 1, "shards": 2, "range_bits": 8,
        "thresholds_per_shard": 64, "compare_lanes": 1, "compare_sources": 1, "compare_width": 128,
        "leaves_per_shard": 512, "path_lanes": 16, "path_width": 256,
        "block_size": 16, "trees_per_block": 2,
    });
    let mut options = Options::default();
    options.minimum_caps = (&serde_json::from_value::<crate::Caps>(caps).unwrap()).into();
    options.guard = guard;
    // No two of these trees test the same, so none are merged.
    let distinct = |seed: usize| {
        let mut tree = tree(3, seed);
        if let Node::Split(root) = &mut tree.nodes[0] {
            root.goes_right = KeySet::at_least(key::from_f32((seed / 44) as f32 + 4.5));
        }
        tree
    };
    let forests = [
        ((0..84).map(distinct).collect(), vec![3.0, f64::NAN, 7.5, -1.0]),
        (vec![tree(1, 2)], vec![100.0; 4]),
    ];
    forests.map(|(trees, row)| {
        let forest =
            Forest { schema: Schema::numeric(4, Output::identity(1)), base: vec![0.5], trees };
        Pair::of(Model::from_forest(forest, &options).unwrap(), row)
    })
}

/// The margins that a row can ask for. The two in the middle are tied.
const MARGINS: [f64; 6] = [-40.0, -1e-4, 1e-4, 1.01e-4, 1.0, 40.0];

/// A classifier whose margin `k` is the one of [`MARGINS`] that cell `k` names.
pub fn classifier(margins: usize, comparison: Comparison) -> Pair {
    classifier_with(margins, comparison, false)
}

pub fn classifier_with(margins: usize, comparison: Comparison, guard: bool) -> Pair {
    let tree = |k: usize| {
        let steps = MARGINS.iter().enumerate().flat_map(|(n, &margin)| {
            let goes_right = KeySet::at_least(key::from_f32(n as f32 + 0.5));
            let split = Split { feature: k, goes_right, left: 2 * n + 1, right: 2 * n + 2 };
            let split = (n + 1 < MARGINS.len()).then_some(Node::Split(split));
            split.into_iter().chain([Node::Leaf(vec![(k, margin)])])
        });
        Tree { nodes: steps.collect() }
    };
    let forest = Forest {
        schema: Schema::numeric(margins, Output::classifier(margins, Some(Link::Logistic))),
        base: vec![0.0; margins],
        trees: (0..margins).map(tree).collect(),
    };
    let mut options = Options::default();
    (options.comparison, options.reveal) = (Some(comparison), Some(Reveal::Label));
    options.guard = guard;
    Pair::of(Model::from_forest(forest, &options).unwrap(), vec![0.0; margins])
}

impl Pair {
    pub fn of(model: Model, row: Vec<f64>) -> Self {
        let client = Client::new(model.manifest()).unwrap();
        let session = Server::new(&model).unwrap().session(client.evaluation_keys()).unwrap();
        Self { model, client, session, row }
    }

    /// Starts a query and answers `rounds` replies. Returns both states and the client's message.
    pub fn after(&self, rounds: usize, rows: usize) -> (ClientQuery, ServerQuery, Vec<u8>) {
        let (asking, message) = self.client.query(&vec![self.row.clone(); rows]).unwrap();
        (0..rounds).fold(
            (asking, self.session.query(rows).unwrap(), message),
            |(asking, answering, message), _| {
                let Ok(ServerStep::Continue(answering, reply)) = answering.step(&message) else {
                    panic!("ended")
                };
                let Ok(ClientStep::Continue(asking, message)) = asking.step(&reply) else {
                    panic!("ended")
                };
                (asking, answering, message)
            },
        )
    }

    pub fn messages(&self, rows: usize) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        converse(&self.client, &self.session, &vec![self.row.clone(); rows], |m| {
            messages.push(m.to_vec())
        })
        .unwrap();
        messages
    }

    /// Every slot of the reply of one kind, in one query.
    pub fn view(&self, kind: Kind, rows: usize) -> Slots {
        let rounds = usize::from(kind == Kind::Paths && self.session.agreement().is_blind());
        let (_, answering, message) = self.after(rounds, rows);
        let Ok(ServerStep::Continue(_, reply)) = answering.step(&message) else { panic!("ended") };
        self.client.0.open_slots(kind, rows, &reply).unwrap()
    }
}
