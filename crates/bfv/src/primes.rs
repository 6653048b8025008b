//! The primes that have a transform, and their roots of unity, as SEAL chooses them. All is public.

use crate::modular::multiply;

/// The primes of this width that are 1 modulo `2 * degree`, from the largest down.
pub fn descending(degree: usize, bits: u32) -> impl Iterator<Item = u64> {
    let order = 2 * degree as u64;
    let multiples = (1 << (bits - 1)) / order + 1..(1 << bits) / order;
    multiples.rev().map(move |n| n * order + 1).filter(move |&q| has_transform(degree, q))
}

/// Whether `q` is a prime that the kernels take, with a primitive `2 * degree`-th root of unity.
pub fn has_transform(degree: usize, q: u64) -> bool {
    q >> 48 == 0 && q % (2 * degree as u64) == 1 && is_prime(q)
}

/// The smallest primitive `2 * degree`-th root of unity, modulo a prime that has one.
pub fn root(degree: usize, q: u64) -> u64 {
    let candidates = (2..q).map(|base| power(base, (q - 1) / (2 * degree as u64), q));
    let mut primitive = candidates.filter(|&root| power(root, degree as u64, q) == q - 1);
    let first = primitive.next().expect("half of all residues give one");
    // The others are its odd powers.
    let square = multiply(first, first, q);
    let all = std::iter::successors(Some(first), |&root| Some(multiply(root, square, q)));
    all.take(degree).fold(first, u64::min)
}

/// The first `degree` powers of a root, each at the place whose bits are its exponent's, reversed.
pub fn reversed_powers(degree: usize, q: u64, root: u64) -> Vec<u64> {
    let mut reversed = vec![0; degree];
    let powers = std::iter::successors(Some(1), |&power| Some(multiply(power, root, q)));
    (0..degree)
        .zip(powers)
        .for_each(|(exponent, power)| reversed[reverse(exponent, degree)] = power);
    reversed
}

/// An index below `degree`, with its bits in reverse order.
pub fn reverse(index: usize, degree: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - degree.ilog2())
}

/// Miller and Rabin's test, for an odd number above 17. These bases decide all below 2^48.
fn is_prime(n: u64) -> bool {
    let passes = |base| {
        let twos = (n - 1).trailing_zeros();
        let first = power(base, (n - 1) >> twos, n);
        let squares = std::iter::successors(Some(first), |&x| Some(multiply(x, x, n)));
        first == 1 || squares.take(twos as usize).any(|x| x == n - 1)
    };
    n > 17 && [2, 3, 5, 7, 11, 13, 17].into_iter().all(passes)
}

fn power(base: u64, exponent: u64, q: u64) -> u64 {
    (0..u64::BITS).rev().fold(1, |power, bit| {
        multiply(multiply(power, power, q), if exponent >> bit & 1 == 1 { base } else { 1 }, q)
    })
}
