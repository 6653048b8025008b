//! The least time that a query's arithmetic could take.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use silentwood::internals::bfv::{Poly, Ring};
use silentwood::internals::{Kernel, Transform};

/// The terms of the timed sum of products: few enough to stay in the cache.
const TERMS: usize = 4;

/// Counted passes over one limb, and their time if each ran at its best and no thread ever waited.
#[derive(Serialize, Deserialize)]
pub struct Floor {
    pub transforms: usize,
    pub products: usize,
    pub transform_seconds: f64,
    pub product_seconds: f64,
}

impl Floor {
    /// The floor of what `query` does in these rings.
    pub fn of<T>(rings: [&Ring; 2], query: impl FnOnce() -> Result<T>) -> Result<Self> {
        let count = || {
            let [a, b] = rings.map(Ring::counts);
            (a.transforms + b.transforms, a.products + b.products)
        };
        let before = count();
        query()?;
        let (transforms, products) = (count().0 - before.0, count().1 - before.1);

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
            transform_seconds: transforms as f64 * per_transform / 2.0,
            product_seconds: products as f64 * per_product / (2 * TERMS) as f64,
        })
    }
}

/// The least wall time per call that the pool reaches with all its threads at work.
fn best(degree: usize, work: impl Fn(&mut [Poly; 3]) + Sync) -> f64 {
    const CALLS: usize = 100;
    let time = |_| {
        let start = Instant::now();
        rayon::broadcast(|_| {
            let mut limbs = [(); 3].map(|()| Poly::copy(degree, &vec![1; degree]));
            (0..CALLS).for_each(|_| work(black_box(&mut limbs)));
        });
        start.elapsed().as_secs_f64() / (CALLS * rayon::current_num_threads()) as f64
    };
    (0..50).map(time).fold(f64::INFINITY, f64::min)
}
