//! The least time that a query's arithmetic could take.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use silentwood_bfv::instruments::Meter;
use silentwood_bfv::{Kernel, Poly, Ring, Transform};

/// The terms of the timed sum of products: few enough to stay in the cache.
const TERMS: usize = 4;

/// Counted passes over one component, and the least time that one takes if no thread ever waits.
pub struct Floor {
    pub transforms: usize,
    pub products: usize,
    per_transform: f64,
    per_product: f64,
}

impl Floor {
    /// The floor of what `query` does in these rings.
    pub fn of<T>(rings: [&Ring; 2], query: impl FnOnce() -> Result<T>) -> Result<Self> {
        let meters = rings.map(Meter::new);
        query()?;
        let [a, b] = meters.map(|meter| meter.counts());
        let (transforms, products) = (a.transforms + b.transforms, a.products + b.products);

        let (kernel, degree) = (Kernel::chosen()?, rings[0].degree());
        let transform = Transform::new(kernel, degree, seal_sys::primes(degree, &[43])?[0])?;
        let per_product = best(degree, |[x, body, mask]| {
            kernel.dot(transform.q, [body, mask], &[(&x[..], [&x[..]; 2]); TERMS]);
        });
        let per_transform = best(degree, |[x, out, _]| {
            transform.forward(x, 2, out);
            transform.inverse(out);
        });
        Ok(Self {
            transforms,
            products,
            per_transform: per_transform / 2.0,
            per_product: per_product / (2 * TERMS) as f64,
        })
    }

    /// Gives floors of one degree the best speeds of any, so that a noisy moment flatters none.
    pub fn share_best_speeds(mut floors: Vec<&mut Self>) {
        let least = |of: fn(&Self) -> f64| floors.iter().map(|x| of(x)).fold(f64::MAX, f64::min);
        let best = (least(|floor| floor.per_transform), least(|floor| floor.per_product));
        floors.iter_mut().for_each(|floor| (floor.per_transform, floor.per_product) = best);
    }

    pub fn transform_seconds(&self) -> f64 {
        self.transforms as f64 * self.per_transform
    }

    pub fn product_seconds(&self) -> f64 {
        self.products as f64 * self.per_product
    }
}

/// The least wall time per call that the pool reaches with all its threads at work.
fn best(degree: usize, work: impl Fn(&mut [Poly; 3]) + Sync) -> f64 {
    const CALLS: usize = 100;
    let time = |_| {
        let start = Instant::now();
        rayon::broadcast(|_| {
            let mut components = [(); 3].map(|()| Poly::copy(degree, &vec![1; degree]));
            (0..CALLS).for_each(|_| work(black_box(&mut components)));
        });
        start.elapsed().as_secs_f64() / (CALLS * rayon::current_num_threads()) as f64
    };
    (0..50).map(time).fold(f64::INFINITY, f64::min)
}
