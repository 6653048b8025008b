//! Node clustering: the paper's Algorithm 2, with the validation step of its text.
//!
//! Each threshold in turn gathers those of its feature within `intensity` of the feature's range,
//! and all move to the average of their nodes. The merge stays only if the validation metric
//! holds. Unlike the paper we start at a small distance and double it, so that the harmless merges
//! come first: a fifth of a long-tailed feature's range holds nearly all its thresholds. Every
//! kept merge removes a threshold, so the search ends.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use crate::forest::{Forest, Node};
use crate::key::{Key, KeySet, MISSING};
use crate::metric::{Guards, Judge};
use crate::report::ClusterProgress;

/// The sweeps before the full intensity, each at half the distance of the next.
const WARM_UP_SWEEPS: u32 = 8;
/// The most centres that are tried within one cluster. It keeps a sweep linear in the thresholds.
const MOST_TRIES: usize = 256;

/// Merges similar thresholds of numeric features while the metric stays within `tolerance`.
pub(crate) fn cluster(
    forest: &mut Forest,
    judge: &Judge,
    intensity: f64,
    tolerance: f64,
    report: impl Fn(ClusterProgress),
) {
    let mut features = features(forest, judge.rows);
    let mut search = Search::new(forest, judge, tolerance);
    let thresholds = features.iter().map(|feature| feature.thresholds.len()).sum();
    let mut progress =
        ClusterProgress { sweep: 0, feature: 0, features: features.len(), thresholds };
    let mut sweep = |intensity| {
        let before = progress.thresholds;
        progress.sweep += 1;
        for (feature, number) in features.iter_mut().zip(1..) {
            progress.feature = number;
            report(progress);
            progress.thresholds -= feature.sweep(&mut search, intensity);
        }
        before - progress.thresholds
    };
    for halvings in (1..=WARM_UP_SWEEPS).rev() {
        sweep(intensity / f64::from(1 << halvings));
    }
    while sweep(intensity) > 0 {}
}

/// A cut that can move, and the splits that use it.
struct Threshold {
    key: Key,
    value: f64,
    /// Pairs of a tree and one of its nodes.
    nodes: Vec<(usize, usize)>,
}

/// One numeric feature.
struct Feature {
    /// Ascending.
    thresholds: Vec<Threshold>,
    /// Each validation row's key and index, ascending.
    rows: Vec<(Key, usize)>,
    /// The width of the range of its values and thresholds.
    width: f64,
    /// The lowest and highest cut of each cluster that was tried. None is tried twice.
    tried: HashSet<(Key, Key)>,
}

fn features(forest: &Forest, rows: &[Vec<f64>]) -> Vec<Feature> {
    let schema = &forest.schema;
    let mut users = vec![BTreeMap::<Key, Vec<_>>::new(); schema.features.len()];
    for (tree_index, tree) in forest.trees.iter().enumerate() {
        for (node_index, node) in tree.nodes.iter().enumerate() {
            let Node::Split(split) = node else { continue };
            for &cut in split.goes_right.cuts().iter().filter(|&&cut| cut > MISSING + 1) {
                users[split.feature].entry(cut).or_default().push((tree_index, node_index));
            }
        }
    }
    let keys: Vec<_> = rows.iter().map(|row| schema.keys(row)).collect();
    let numeric = users.into_iter().enumerate();
    let numeric = numeric.filter(|&(index, _)| schema.features[index].categories.is_none());
    let feature = |(index, users): (usize, BTreeMap<_, _>)| {
        let thresholds: Vec<_> = users
            .into_iter()
            .map(|(key, nodes)| Threshold { key, value: schema.precision.value(key), nodes })
            .filter(|threshold| threshold.value.is_finite())
            .collect();
        let mut rows: Vec<_> = keys.iter().map(|keys| keys[index]).zip(0..).collect();
        rows.sort_unstable();
        let values = rows.iter().map(|&(key, _)| schema.precision.value(key));
        let values = values.chain(thresholds.iter().map(|threshold| threshold.value));
        let values = values.filter(|value| value.is_finite());
        let width = values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min);
        Feature { thresholds, rows, width, tried: HashSet::new() }
    };
    numeric.map(feature).collect()
}

impl Feature {
    /// Tries a cluster around each threshold, and returns how many thresholds that removed.
    fn sweep(&mut self, search: &mut Search, intensity: f64) -> usize {
        let before = self.thresholds.len();
        let mut centre = 0;
        while centre < self.thresholds.len() {
            let members = self.within(centre, intensity * self.width);
            let mut step = 1 + members.len() / MOST_TRIES;
            if let [first, .., last] = &self.thresholds[members.clone()]
                && self.tried.insert((first.key, last.key))
                && self.merge(members.clone(), search)
            {
                (centre, step) = (members.start, 1);
            }
            centre += step;
        }
        before - self.thresholds.len()
    }

    fn within(&self, centre: usize, distance: f64) -> Range<usize> {
        let centre = self.thresholds[centre].value;
        let start = self.thresholds.partition_point(|other| centre - other.value >= distance);
        let end = self.thresholds.partition_point(|other| other.value - centre < distance);
        start.min(end)..end
    }

    /// Moves the members to their average, if the metric allows it.
    fn merge(&mut self, members: Range<usize>, search: &mut Search) -> bool {
        let cluster = &self.thresholds[members.clone()];
        let nodes = cluster.iter().map(|member| member.nodes.len() as f64).sum::<f64>();
        let average = cluster.iter().map(|member| member.nodes.len() as f64 / nodes * member.value);
        let precision = &search.forest.schema.precision;
        let key = precision.nearest_key(average.sum());
        let key = key.clamp(cluster[0].key, cluster[cluster.len() - 1].key);
        let value = precision.value(key);
        if !search.try_move(cluster, key, &self.rows) {
            return false;
        }
        let nodes = self.thresholds.drain(members.clone()).flat_map(|member| member.nodes);
        let merged = Threshold { key, value, nodes: nodes.collect() };
        self.thresholds.insert(members.start, merged);
        true
    }
}

/// The forest with its results on the validation rows, kept up to date as cuts move.
struct Search<'a> {
    forest: &'a mut Forest,
    judge: &'a Judge<'a>,
    keys: Vec<Vec<Key>>,
    /// For each tree, the leaf that each row reaches.
    reached: Vec<Vec<u32>>,
    margins: Vec<Vec<f64>>,
    guards: Vec<Guards>,
    /// How much their sums may still grow.
    slack: Guards,
}

impl<'a> Search<'a> {
    fn new(forest: &'a mut Forest, judge: &'a Judge, tolerance: f64) -> Self {
        let keys: Vec<_> = judge.rows.iter().map(|row| forest.schema.keys(row)).collect();
        let reached = forest.trees.iter();
        let reached = reached.map(|tree| keys.iter().map(|keys| tree.reach(keys) as u32).collect());
        let margins: Vec<_> = keys.iter().map(|keys| forest.margins(keys)).collect();
        let guards: Vec<_> =
            margins.iter().enumerate().map(|(row, margins)| judge.guards(row, margins)).collect();
        let slack = judge.slack(&guards, tolerance);
        Self { reached: reached.collect(), forest, judge, keys, margins, guards, slack }
    }

    /// Moves the cluster's cuts to `key`, and back again unless the metric holds.
    fn try_move(&mut self, cluster: &[Threshold], key: Key, rows: &[(Key, usize)]) -> bool {
        // For each tree, the keys that one of its cuts passes over.
        let mut crossed = BTreeMap::<usize, Range<Key>>::new();
        let mut replaced = Vec::new();
        for member in cluster.iter().filter(|member| member.key != key) {
            for &(tree, node) in &member.nodes {
                let keys = crossed.entry(tree).or_insert(key..key);
                *keys = keys.start.min(member.key)..keys.end.max(member.key);
                let set = self.goes_right(tree, node);
                // Equal cuts cancel: this removes the old one and adds the new.
                let moved = KeySet::from([set.cuts(), &[member.key, key]].concat());
                replaced.push((tree, node, std::mem::replace(set, moved)));
            }
        }

        let mut moves = Vec::new();
        let mut margins = BTreeMap::new();
        for (tree, keys) in crossed {
            let start = rows.partition_point(|&(key, _)| key < keys.start);
            for &(_, row) in rows[start..].iter().take_while(|&&(key, _)| key < keys.end) {
                let leaf = self.forest.trees[tree].reach(&self.keys[row]);
                let former = self.reached[tree][row] as usize;
                if leaf != former {
                    let margins = margins.entry(row).or_insert_with(|| self.margins[row].clone());
                    let nodes = &self.forest.trees[tree].nodes;
                    nodes[former].amounts().iter().for_each(|&(k, amount)| margins[k] -= amount);
                    nodes[leaf].amounts().iter().for_each(|&(k, amount)| margins[k] += amount);
                    moves.push((tree, row, leaf as u32));
                }
            }
        }
        let guards: Vec<_> =
            margins.iter().map(|(&row, margins)| (row, self.judge.guards(row, margins))).collect();
        let slack = [0, 1].map(|n| {
            self.slack[n]
                - guards.iter().map(|&(row, new)| new[n] - self.guards[row][n]).sum::<f64>()
        });

        let holds = slack.iter().all(|&slack| slack >= 0.0);
        if holds {
            self.slack = slack;
            moves.into_iter().for_each(|(tree, row, leaf)| self.reached[tree][row] = leaf);
            margins.into_iter().for_each(|(row, margins)| self.margins[row] = margins);
            guards.into_iter().for_each(|(row, guards)| self.guards[row] = guards);
        } else {
            for (tree, node, set) in replaced.into_iter().rev() {
                *self.goes_right(tree, node) = set;
            }
        }
        holds
    }

    fn goes_right(&mut self, tree: usize, node: usize) -> &mut KeySet {
        match &mut self.forest.trees[tree].nodes[node] {
            Node::Split(split) => &mut split.goes_right,
            Node::Leaf(_) => unreachable!("thresholds list only splits"),
        }
    }
}
