//! What a client sees in the clear-text twin, which affords more samples and larger forests than
//! the encrypted privacy tests do.

use rand::SeedableRng;
use rand::rngs::StdRng;
use silentwood::Comparison;
use silentwood_core::layout::layout_of;
use silentwood_core::model::plan_of;
use silentwood_core::plan::twin::Twin;

use crate::forests::{Recipe, sharded};
use crate::options;

#[test]
fn each_coin_is_fair_and_each_block_has_its_zeros_in_every_shard() {
    let small = Recipe::SMALL.grow();
    let model = small.model(&options(Comparison::Blind));
    for ((mut forest, model), queries) in [((small, model), 2000), (sharded(), 50)] {
        let (layout, keys) = (layout_of(model.manifest()), model.schema().keys(&forest.rows(1)[0]));
        let (twin, mut rng) = (Twin::new(plan_of(&model)), StdRng::seed_from_u64(1));
        let (compare, groups) = (layout.compare, layout.paths.groups);

        let mut heads = vec![0; layout.shards * compare.places];
        for _ in 0..queries {
            let view = twin.query(std::slice::from_ref(&keys), &mut rng);
            let shards = view.compare.chunks(compare.select.outputs);
            let coins =
                shards.flat_map(|shard| compare.coins(&compare.groups.lanes.extract(shard, 0)));
            heads.iter_mut().zip(coins).for_each(|(heads, coin)| *heads += coin);

            let costs = groups.lanes.extract(&view.paths, 0);
            for block in 0..layout.shards * layout.paths.blocks() {
                let zeros =
                    (0..groups.height).filter(|&level| costs[groups.position(block, level)] == 0);
                assert_eq!(zeros.count(), layout.paths.block_trees);
            }
        }
        let (mean, deviation) = (f64::from(queries) / 2.0, f64::from(queries).sqrt() / 2.0);
        assert!(heads.iter().all(|&heads| (f64::from(heads) - mean).abs() < 5.5 * deviation));
    }
}
