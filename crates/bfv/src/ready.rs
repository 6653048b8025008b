//! Sums of products whose operands are converted once, and not at each use.

use rayon::prelude::*;

use crate::error::Error;
use crate::poly::Poly;
use crate::ring::Ring;
use crate::slab::Slab;
use crate::tally::Work;

/// Five cache lines between kept plaintexts, or a sum of many would fight over one cache set.
const STAGGER: usize = 40;

/// Evaluations in the form that a ring's kernel multiplies fastest. They are no residues.
#[derive(Clone)]
pub struct Ready(Poly);

/// A plaintext in that form.
pub struct Factor<'a>(Words<'a>);

enum Words<'a> {
    Made(Poly),
    Kept(&'a [u64]),
}

/// Many, side by side.
pub struct Factors {
    slab: Slab,
    stride: usize,
}

impl Factor<'_> {
    fn words(&self) -> &[u64] {
        match &self.0 {
            Words::Made(poly) => poly,
            Words::Kept(words) => words,
        }
    }
}

impl Factors {
    pub fn get(&self, number: usize) -> Option<Factor<'_>> {
        self.slab.chunks(self.stride).nth(number).map(|words| Factor(Words::Kept(words)))
    }
}

impl Ring {
    pub(crate) fn ready(&self, mut poly: Poly) -> Ready {
        let components = poly.components_mut().zip(&self.primes);
        components.for_each(|(component, &q)| self.kernel.make_ready(q, component));
        Ready(poly)
    }

    /// What [`lift`](Self::lift) makes of the plaintext with these evaluations.
    pub(crate) fn factor(&self, evaluations: Poly, primes: usize) -> Factor<'static> {
        let mut lifted = Poly::scratch(self.degree, primes);
        self.lift_ready(evaluations, &mut lifted);
        Factor(Words::Made(lifted))
    }

    /// The same for `count` plaintexts that are kept.
    pub(crate) fn factors(
        &self,
        count: usize,
        primes: usize,
        evaluations: impl Fn(usize) -> Poly + Sync,
    ) -> Result<Factors, Error> {
        let stride = primes * self.degree + STAGGER;
        let mut slab = Slab::new(count * stride)?;
        let each = slab.par_chunks_mut(stride).enumerate();
        each.for_each(|(number, lifted)| self.lift_ready(evaluations(number), lifted));
        Ok(Factors { slab, stride })
    }

    fn lift_ready(&self, mut evaluations: Poly, lifted: &mut [u64]) {
        self.tally.add(Work::Transform, 1 + lifted.len() / self.degree);
        self.slot_transform.inverse_to_lift(&mut evaluations);
        for (component, transform) in lifted.chunks_exact_mut(self.degree).zip(&*self.transforms) {
            transform.forward_ready(&evaluations, self.slot_modulus(), component);
        }
    }

    /// Sets each of `sums` to the sum of the plaintexts times its own operands, or adds that to it.
    pub(crate) fn sum_ready<const W: usize>(
        &self,
        sums: &mut [Poly; W],
        adds: bool,
        terms: &[(Factor, &[Ready; W])],
    ) {
        for prime in 0..sums[0].primes() {
            let components = terms.iter().map(|(factor, operands)| {
                (
                    self.component(factor.words(), prime),
                    operands.each_ref().map(|operand| operand.0.component(prime)),
                )
            });
            let outs = sums.each_mut().map(|sum| &mut sum[prime * self.degree..][..self.degree]);
            self.tally.add(Work::ComponentProduct, W * terms.len());
            self.kernel.dot_ready(self.primes[prime], outs, adds, &components.collect::<Vec<_>>());
        }
    }
}
