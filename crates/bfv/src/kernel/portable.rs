//! The kernels in plain integers, for any processor.

/// One polynomial, and the `W` that it multiplies.
pub type Term<'a, const W: usize> = (&'a [u64], [&'a [u64]; W]);

pub fn dot<const W: usize>(q: u64, outs: [&mut [u64]; W], adds: bool, terms: &[Term<W>]) {
    const CHUNK: usize = 256;
    let barrett = Barrett::new(q);
    for (which, out) in outs.into_iter().enumerate() {
        for (out, first) in out.chunks_mut(CHUNK).zip((0..).step_by(CHUNK)) {
            let mut sums = [0; CHUNK];
            if adds {
                sums.iter_mut().zip(&*out).for_each(|(sum, &earlier)| *sum = earlier.into());
            }
            for (x, ys) in terms {
                for ((sum, &x), &y) in sums.iter_mut().zip(&x[first..]).zip(&ys[which][first..]) {
                    *sum += u128::from(x) * u128::from(y);
                }
            }
            out.iter_mut().zip(sums).for_each(|(out, sum)| *out = barrett.reduce_wide(sum));
        }
    }
}

pub fn combine(q: u64, out: &mut [u64], own: u64, terms: &[(&[u64], u64)]) {
    let barrett = Barrett::new(q);
    for (index, out) in out.iter_mut().enumerate() {
        let products = terms.iter().map(|&(x, scalar)| u128::from(x[index]) * u128::from(scalar));
        *out = barrett.reduce_wide(u128::from(*out) * u128::from(own) + products.sum::<u128>());
    }
}

pub fn lift(q: u64, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
    let (barrett, minus_modulus) = (Barrett::new(q), q - modulus % q);
    let centred = |x: u64| x + (minus_modulus & is_negative((modulus / 2).wrapping_sub(x)));
    let pairs = out.iter_mut().zip(coefficients);
    // The common case needs no product, and so vectorises.
    if modulus <= 2 * q {
        pairs.for_each(|(out, &x)| *out = correct(correct(centred(x), q), q));
    } else {
        pairs.for_each(|(out, &x)| *out = barrett.reduce(centred(x)));
    }
}

/// Reduces without dividing, since the time of a division depends on its operands.
struct Barrett {
    q: u64,
    ratio: u128,
}

impl Barrett {
    fn new(q: u64) -> Self {
        Self { q, ratio: u128::MAX / u128::from(q) }
    }

    fn reduce(&self, x: u64) -> u64 {
        let quotient = ((u128::from(x) * (self.ratio >> 64)) >> 64) as u64;
        correct(x - quotient * self.q, self.q)
    }

    /// For `x` below 2^120.
    fn reduce_wide(&self, x: u128) -> u64 {
        let halves = |value: u128| (value >> 64, value & u128::from(u64::MAX));
        let ((x1, x0), (r1, r0)) = (halves(x), halves(self.ratio));
        let quotient = x1 * r1 + ((x1 * r0 + x0 * r1 + ((x0 * r0) >> 64)) >> 64);
        correct((x as u64).wrapping_sub((quotient as u64).wrapping_mul(self.q)), self.q)
    }
}

/// Subtracts `q` unless that leaves a negative number.
#[inline]
pub fn correct(x: u64, q: u64) -> u64 {
    let less = x.wrapping_sub(q);
    less.wrapping_add(q & is_negative(less))
}

/// All ones if the top bit is set.
fn is_negative(x: u64) -> u64 {
    (x.cast_signed() >> 63).cast_unsigned()
}
