//! Arithmetic on public numbers. Its time depends on them.

/// The product of two public numbers modulo `q`.
pub fn multiply(a: u64, b: u64, q: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(q)) as u64
}

/// By the Chinese remainder theorem, a number over the product of these moduli is the sum of each
/// residue times its modulus's fraction, modulo 1. The fractions have 128 bits.
pub fn fractions(moduli: &[u64]) -> Vec<u128> {
    let fraction = |&modulus: &u64| {
        let wide = u128::from(modulus);
        let others = moduli.iter().filter(|&&other| other != modulus);
        let others = others.fold(1, |product, &other| product * u128::from(other) % wide);
        let scaled = u128::from(inverse(others as u64, modulus)) << 64;
        ((scaled / wide) << 64) | (((scaled % wide) << 64) / wide)
    };
    moduli.iter().map(fraction).collect()
}

/// The inverse of a public value that is coprime to `modulus`.
pub fn inverse(value: u64, modulus: u64) -> u64 {
    let (mut a, mut b) = ((i128::from(value), 1), (i128::from(modulus), 0));
    while b.0 != 0 {
        let quotient = a.0 / b.0;
        (a, b) = (b, (a.0 - quotient * b.0, a.1 - quotient * b.1));
    }
    a.1.rem_euclid(modulus.into()) as u64
}
