//! What is the same for every row of every sheet.

use silentwood_bfv::Kernel;

use super::dense::DenseForms;
use crate::layout::{Exchange, Round, SheetLayout, SheetLock};
use crate::plan::compare::{Relation, sheet_relations, tests};
use crate::plan::fitted::Plan;

/// A plan's fixed maps and forms, by a sheet's positions. Secret.
pub struct SheetMaps {
    pub(super) sheet: SheetLayout,
    pub(super) kernel: Kernel,
    /// For each position that the compare round returns.
    pub(super) relations: Vec<Relation>,
    /// A place's forms without a flip, and then with one.
    pub(super) tests: DenseForms,
    /// For each level of each block, the place whose coin it reads.
    pub(super) wires: Vec<u32>,
    /// The cost of each leaf.
    pub(super) costs: DenseForms,
    /// For each leaf, which of its block's uniform values it gets: its tree's, or if it is padding,
    /// one of its own.
    pub(super) offsets: Vec<u8>,
    /// What each leaf adds, by limb and then by margin.
    pub(super) amounts: Vec<Vec<u64>>,
    /// Where each margin starts, in the same order.
    pub(super) bases: Vec<u64>,
}

impl SheetMaps {
    /// The maps of a plan, for its manifest's sheets.
    pub fn new(plan: &Plan, sheet: SheetLayout, kernel: Kernel) -> Self {
        let (layout, features) = (plan.layout(), plan.manifest().schema().features.len());
        let (places, leaves) = (layout.compare.places, &layout.leaves);
        let relations = plan
            .shards
            .iter()
            .flat_map(|shard| sheet_relations(&layout.compare, &shard.places, features));
        let mut maps = Self {
            relations: relations.collect(),
            tests: DenseForms::new(layout.compare.groups.height),
            wires: Vec::with_capacity(leaves.marks),
            costs: DenseForms::new(layout.paths.groups.height),
            offsets: Vec::with_capacity(leaves.marks),
            amounts: vec![vec![0; leaves.marks]; sheet.limbs.len() * leaves.margins],
            bases: (sheet.limbs.iter())
                .flat_map(|&limb| plan.base.iter().map(move |&base| leaves.residue(base, limb)))
                .collect(),
            sheet,
            kernel,
        };
        for forms in tests(layout.compare.groups.height, 0) {
            maps.tests.push(&forms);
        }

        let blocks = plan
            .shards
            .iter()
            .zip(0..)
            .flat_map(|(shard, n)| shard.blocks.iter().map(move |b| (n, b)));
        for (shard, block) in blocks {
            let first = maps.wires.len();
            maps.costs.push(&block.costs);
            // No form reads a level without a wire, but it is fetched and multiplied all the same.
            let wires = block.wires.iter().zip(first..).map(|(wire, position)| {
                (shard * places + wire.map_or(position % places, |wire| wire.place)) as u32
            });
            maps.wires.extend(wires);

            let mut unused = layout.paths.block_trees..;
            for (leaf, number) in block.leaves.iter().zip(first..) {
                let offset = leaf.as_ref().map(|leaf| leaf.tree).or_else(|| unused.next());
                maps.offsets.extend(offset.map(|offset| offset as u8));
                let amounts = leaf.as_ref().map_or(&[][..], |leaf| &leaf.amounts);
                for &(margin, _) in amounts {
                    let same = amounts.iter().filter(|(other, _)| *other == margin);
                    let amount = same.map(|(_, amount)| amount).sum();
                    for (n, &limb) in maps.sheet.limbs.iter().enumerate() {
                        maps.amounts[n * leaves.margins + margin][number] =
                            leaves.residue(amount, limb);
                    }
                }
            }
        }
        maps
    }

    /// The most memory that those of a layout take.
    pub fn memory_bytes(sheet: &SheetLayout) -> usize {
        let layout = &sheet.layout;
        let leaf =
            2 * layout.paths.groups.height + 10 + 8 * sheet.limbs.len() * layout.leaves.margins;
        let relations = sheet.places() * layout.compare.groups.height;
        2 * (leaf * layout.leaves.marks + relations * size_of::<Relation>())
    }

    /// The public side.
    pub fn sheet(&self) -> &SheetLayout {
        &self.sheet
    }

    /// What its arithmetic runs on.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// What goes into a position of the compare round's fresh map.
    pub fn relation(&self, position: usize) -> &Relation {
        &self.relations[position]
    }

    /// Which of an exchange's inputs goes into a position of any later round's fresh map.
    #[inline]
    pub fn wire(&self, exchange: &Exchange, position: usize) -> usize {
        let bit = match exchange.round {
            Round::Paths => {
                self.wires[position] as usize - exchange.number * self.sheet.layout.compare.places
            }
            // No form reads a level without a duel.
            Round::Verdicts(label) => {
                label.duel_at(position / exchange.height, position % exchange.height).unwrap_or(0)
            }
            _ => position - exchange.outputs.start,
        };
        if exchange.lock.is_some() { SheetLock::paired_at(bit) } else { bit }
    }

    /// The fixed map of an exchange, on residues in the clear.
    pub(super) fn wired(&self, exchange: &Exchange, inputs: &[u64]) -> Vec<i32> {
        let input = |position: u32| inputs[position as usize] as i32;
        let relation = |&Relation { terms: [a, b, c], constant }: &Relation| {
            let term =
                |(position, weight): (u32, i8)| i32::from(weight).wrapping_mul(input(position));
            term(a).wrapping_add(term(b)).wrapping_add(term(c)).wrapping_add(constant.into())
        };
        match exchange.round {
            Round::Compare => self.relations.iter().map(relation).collect(),
            _ => {
                exchange.outputs.clone().map(|at| inputs[self.wire(exchange, at)] as i32).collect()
            }
        }
    }

    /// The forms that a round's levels refer to. Those of the label rounds are a row's `own`.
    pub(super) fn forms<'a>(&'a self, round: Round, own: &'a DenseForms) -> &'a DenseForms {
        match round {
            Round::Compare => &self.tests,
            Round::Paths => &self.costs,
            _ => own,
        }
    }
}
