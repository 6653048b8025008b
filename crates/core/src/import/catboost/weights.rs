//! The leaves' weights in CatBoost's JSON. They are read in a pass of their own, which scoring
//! never makes.

use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct File {
    oblivious_trees: Option<Vec<Oblivious>>,
    trees: Option<Vec<Nested>>,
}

#[derive(Deserialize)]
struct Oblivious {
    splits: Option<Vec<serde::de::IgnoredAny>>,
    leaf_weights: Option<Vec<f64>>,
}

#[derive(Deserialize)]
struct Nested {
    left: Option<Box<Nested>>,
    right: Option<Box<Nested>>,
    weight: Option<f64>,
}

/// One for each leaf, in the order of the amounts. `None` if some are missing.
pub(super) fn read(file: File) -> Option<Vec<f64>> {
    let mut weights = Vec::new();
    for Oblivious { splits, leaf_weights } in file.oblivious_trees.into_iter().flatten() {
        let leaves = 2_usize.saturating_pow(splits.map_or(0, |splits| splits.len()) as u32);
        weights.extend(leaf_weights.filter(|own| own.len() == leaves)?);
    }
    file.trees.into_iter().flatten().try_for_each(|root| add_leaves(&mut weights, root))?;
    Some(weights)
}

/// The limit on JSON's nesting bounds the recursion.
fn add_leaves(weights: &mut Vec<f64>, node: Nested) -> Option<()> {
    match (node.left, node.right) {
        (Some(left), Some(right)) => {
            add_leaves(weights, *left)?;
            add_leaves(weights, *right)?;
        }
        _ => weights.push(node.weight?),
    }
    Some(())
}
