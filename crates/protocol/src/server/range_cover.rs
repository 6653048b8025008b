//! The comparison of the SilentWood paper, section 3.1, which needs no help from the client.

use rayon::prelude::*;
use silentwood_bfv::linear::{Rotation, reduce};
use silentwood_bfv::{Ciphertext, Error, EvaluationKeys};

use super::circuit::{Circuit, Upload};

impl Circuit {
    /// Leaves `weight!` at every level of a place whose threshold the key passes, and 0 otherwise.
    pub fn compare_by_range_cover(
        &self,
        query: Upload,
        keys: &EvaluationKeys,
    ) -> Result<Vec<Ciphertext>, Error> {
        let (ring, compare) = (&*self.agreement.ring, &self.agreement.layout().compare);
        let levels = compare.groups.shape();
        let bit = |shared_ones| {
            let equal = falling_factorial(self, shared_ones, compare.code.weight, keys)?;
            let equal = ring.keep_primes(equal, self.agreement.parameters().path_primes);
            let near = sum_rotations(self, &equal, levels.baby_stride(), levels.babies(), keys)?;
            sum_rotations(self, &near, levels.giant_stride(), levels.giants(), keys)
        };
        self.select(query, keys)?.into_par_iter().map(bit).collect()
    }
}

/// The equality operator `x (x - 1) .. (x - h + 1)`, which is zero unless two words of weight `h`
/// share all their ones. Factors `i` and `h - 1 - i` multiply to `x (x - h + 1) + i (h - 1 - i)`, so
/// one product gives all such pairs.
fn falling_factorial(
    Circuit { agreement, backend, .. }: &Circuit,
    x: Ciphertext,
    weight: usize,
    keys: &EvaluationKeys,
) -> Result<Ciphertext, Error> {
    if weight == 1 {
        return Ok(x);
    }
    let plus = |ciphertext: &Ciphertext, constant: i64| {
        let mut sum = ciphertext.clone();
        agreement.ring.add_constant(&mut sum, reduce(constant));
        sum
    };
    let last = weight as i64 - 1;
    let outer_pair = backend.multiply(&x, &plus(&x, -last), keys)?;
    let mut factors: Vec<_> = (0..=last / 2).map(|i| plus(&outer_pair, i * (last - i))).collect();
    while factors.len() > 1 {
        factors = factors
            .par_chunks(2)
            .map(|pair| backend.multiply(&pair[0], &pair[1], keys))
            .collect::<Result<_, _>>()?;
    }
    Ok(factors.remove(0))
}

/// The sum of the rotations by `0, stride, ..`, `count` in all.
fn sum_rotations(
    Circuit { agreement, backend, .. }: &Circuit,
    x: &Ciphertext,
    stride: usize,
    count: usize,
    keys: &EvaluationKeys,
) -> Result<Ciphertext, Error> {
    (1..count).try_fold(x.clone(), |sum, _| {
        let mut sum = backend.rotate(&sum, Rotation::Left(stride), keys)?;
        agreement.ring.add_to(&mut sum, x);
        Ok(sum)
    })
}
