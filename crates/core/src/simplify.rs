//! Path clustering, in the form that loses nothing and keeps the number of zeros fixed.
//!
//! The paper gives equal paths of different trees one slot, so the number of zeros that the client
//! sees depends on its row. Here a tree merges only as a whole, into a host whose every leaf lies
//! inside one of its own. Each remaining tree still has exactly one true path.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crate::forest::{Forest, Node, Split, Tree};
use crate::key::{Key, KeySet, MISSING};
use crate::limits;

/// The most hosts considered for one tree. With the step budget, it keeps the search linear.
const MAX_CANDIDATES: usize = 2048;
/// A tree's search may visit this many host nodes, plus [`STEPS_PER_NODE`] for each of its own.
const STEPS_PER_TREE: usize = 1024;
const STEPS_PER_NODE: usize = 8;

type Amounts = Vec<(usize, f64)>;

/// Drops unreachable paths, merges trees and folds constant ones into the base.
///
/// Margins change only by the order of their sums, and no new cut appears.
pub fn simplify(forest: &mut Forest) {
    let mut region = Region::everything(forest.schema.features.len());
    let mut trees: Vec<Tree> =
        forest.trees.drain(..).map(|tree| prune(tree, &mut region)).collect();
    // A host has at least as many leaves as its guests, so it comes first.
    trees.sort_by_key(|tree| Reverse(tree.nodes.len()));

    let held = trees.iter().flat_map(Tree::amounts).count();
    let mut hosts = Hosts { room: limits::LEAF_VALUES.saturating_sub(held), ..Hosts::default() };
    for tree in trees {
        match &tree.nodes[0] {
            Node::Leaf(amounts) => {
                amounts.iter().for_each(|&(margin, amount)| forest.base[margin] += amount)
            }
            Node::Split(_) => hosts.place(tree, &mut region),
        }
    }
    forest.trees = hosts.hosts.into_iter().map(Host::into_tree).collect();
}

/// The rows that reach a node: a set of keys for each feature.
struct Region {
    keys: Vec<KeySet>,
    /// What each narrowing replaced, oldest first.
    undo: Vec<(usize, KeySet)>,
}

/// A step from a split to one child, which a depth-first walk has yet to take.
#[derive(Clone, Copy)]
struct Branch<'a> {
    split: &'a Split,
    right: bool,
    /// The number of narrowings that led to the split.
    depth: usize,
}

impl Region {
    fn everything(features: usize) -> Self {
        Self { keys: vec![KeySet::at_least(MISSING); features], undo: Vec::new() }
    }

    fn branches<'a>(&self, split: &'a Split) -> [Branch<'a>; 2] {
        [true, false].map(|right| Branch { split, right, depth: self.undo.len() })
    }

    /// Becomes the region of the branch's child, and returns that child.
    fn enter(&mut self, Branch { split, right, depth }: Branch) -> usize {
        self.rewind(depth);
        let keys = &mut self.keys[split.feature];
        let (narrowed, child) = match right {
            true => (keys.intersection(&split.goes_right), split.right),
            false => (keys.intersection(&split.goes_right.complement()), split.left),
        };
        self.undo.push((split.feature, std::mem::replace(keys, narrowed)));
        child
    }

    fn rewind(&mut self, depth: usize) {
        for (feature, keys) in self.undo.drain(depth..).rev() {
            self.keys[feature] = keys;
        }
    }

    /// Follows `tree` down from `node` for as long as all rows of the region go the same way.
    fn descend(&self, tree: &Tree, mut node: usize) -> usize {
        while let Node::Split(split) = &tree.nodes[node] {
            let keys = &self.keys[split.feature];
            // Membership is constant between cuts, so the cuts are enough of a sample.
            let samples = keys.cuts().iter().chain(split.goes_right.cuts());
            let mut sides = samples
                .filter(|&&key| keys.contains(key))
                .map(|&key| split.goes_right.contains(key));
            let right = sides.next() == Some(true);
            if sides.any(|side| side != right) {
                break;
            }
            node = if right { split.right } else { split.left };
        }
        node
    }
}

/// Removes the splits that decide nothing: one side is unreachable, or both are the same leaf.
fn prune(tree: Tree, region: &mut Region) -> Tree {
    // The node that stands in for each reachable one.
    let mut stand_in = vec![0; tree.nodes.len()];
    let mut pending = Vec::new();
    let mut next = Some(0);
    while let Some(node) = next {
        stand_in[node] = region.descend(&tree, node);
        if let Node::Split(split) = &tree.nodes[stand_in[node]] {
            pending.extend(region.branches(split));
        }
        next = pending.pop().map(|branch| region.enter(branch));
    }
    region.rewind(0);

    let mut nodes = tree.nodes;
    for index in (0..nodes.len()).rev() {
        if let Node::Split(split) = &nodes[index]
            && let left @ Node::Leaf(_) = &nodes[stand_in[split.left]]
            && *left == nodes[stand_in[split.right]]
        {
            nodes[index] = left.clone();
        }
    }

    let mut take =
        |node: usize| std::mem::replace(&mut nodes[stand_in[node]], Node::Leaf(Vec::new()));
    let mut kept = vec![take(0)];
    let mut index = 0;
    while index < kept.len() {
        let free = kept.len();
        if let Node::Split(split) = &mut kept[index] {
            let children = [take(split.left), take(split.right)];
            (split.left, split.right) = (free, free + 1);
            kept.extend(children);
        }
        index += 1;
    }
    Tree { nodes: kept }
}

/// The trees that stay, indexed by their cuts.
#[derive(Default)]
struct Hosts {
    hosts: Vec<Host>,
    by_cut: HashMap<(usize, Key), Vec<usize>>,
    /// How many more amounts the leaves may hold.
    room: usize,
}

struct Host {
    tree: Tree,
    /// One bit per cut, hashed. A guest's bits are among its host's.
    signature: u128,
    /// For each node, what guests add to all leaves below it.
    added: Vec<Amounts>,
    /// The margins for which all its leaves have been given room.
    margins: BTreeSet<usize>,
}

impl Hosts {
    /// Merges `tree` into a host, or makes it one.
    fn place(&mut self, tree: Tree, region: &mut Region) {
        let cuts = distinct_cuts(&tree);
        let signature = cuts.iter().fold(0, |bits, &(feature, key)| {
            let hash = (key ^ (feature as u64).rotate_left(40)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            bits | 1u128 << (hash >> 57)
        });
        let holders = cuts.iter().map(|cut| self.by_cut.get(cut).map_or(&[][..], Vec::as_slice));
        let candidates = holders.min_by_key(|holders| holders.len()).unwrap_or_default();

        let mut steps = STEPS_PER_TREE + STEPS_PER_NODE * tree.nodes.len();
        // The smallest hosts first: they are the quickest to check, and include any exact twin.
        for &candidate in candidates.iter().rev().take(MAX_CANDIDATES) {
            let host = &mut self.hosts[candidate];
            if signature & !host.signature != 0 {
                continue;
            }
            let cover = cover(&host.tree, &tree, region, &mut steps);
            region.rewind(0);
            let Some(cover) = cover else { continue };
            let margins: BTreeSet<_> = tree.amounts().map(|&(margin, _)| margin).collect();
            let growth = margins.difference(&host.margins).count() * host.tree.leaves();
            if growth <= self.room {
                self.room -= growth;
                host.margins.extend(margins);
                return cover.iter().for_each(|&(node, leaf)| add(&mut host.added[node], leaf));
            }
        }

        for cut in cuts {
            self.by_cut.entry(cut).or_default().push(self.hosts.len());
        }
        let added = vec![Vec::new(); tree.nodes.len()];
        self.hosts.push(Host { tree, signature, added, margins: BTreeSet::new() });
    }
}

impl Host {
    fn into_tree(mut self) -> Tree {
        for (index, node) in self.tree.nodes.iter_mut().enumerate() {
            let added = std::mem::take(&mut self.added[index]);
            match node {
                Node::Leaf(amounts) => add(amounts, &added),
                Node::Split(split) => {
                    add(&mut self.added[split.left], &added);
                    add(&mut self.added[split.right], &added);
                }
            }
        }
        self.tree
    }
}

/// Nodes of `host` that together take every row, each with the one leaf of `guest` that its rows
/// reach. `None` if a leaf of the host straddles two of the guest's, or the steps run out.
fn cover<'a>(
    host: &Tree,
    guest: &'a Tree,
    region: &mut Region,
    steps: &mut usize,
) -> Option<Vec<(usize, &'a Amounts)>> {
    let mut cover = Vec::new();
    let mut pending = Vec::new();
    let mut next = Some((0, 0));
    while let Some((host_node, guest_node)) = next {
        *steps = steps.checked_sub(1)?;
        let guest_node = region.descend(guest, guest_node);
        match (&host.nodes[host_node], &guest.nodes[guest_node]) {
            (_, Node::Leaf(amounts)) => cover.push((host_node, amounts)),
            (Node::Leaf(_), Node::Split(_)) => return None,
            (Node::Split(split), Node::Split(_)) => {
                pending.extend(region.branches(split).map(|branch| (branch, guest_node)));
            }
        }
        next = pending.pop().map(|(branch, guest_node)| (region.enter(branch), guest_node));
    }
    Some(cover)
}

/// A tree's cuts, without the one at the lowest key, which separates nothing.
fn distinct_cuts(tree: &Tree) -> Vec<(usize, Key)> {
    let mut cuts: Vec<_> = tree.cuts().filter(|&(_, key)| key != MISSING).collect();
    cuts.sort_unstable();
    cuts.dedup();
    cuts
}

fn add(sum: &mut Amounts, amounts: &Amounts) {
    sum.extend(amounts);
    sum.sort_by_key(|&(margin, _)| margin);
    sum.dedup_by(|later, earlier| {
        let same_margin = later.0 == earlier.0;
        if same_margin {
            earlier.1 += later.1;
        }
        same_margin
    });
}
