//! Finds a base `b` for which `b^n - 1` is a product of distinct small primes.
//!
//! DFT packing computes modulo that number, and Pohlig and Hellman's decryption needs its factors.

use super::slots::odd_primes;

const LARGEST_FACTOR: u32 = 1 << 16;
const WINDOW: u32 = 1 << 16;
const WINDOWS: u32 = 256;

/// The first such base from `least` on, with the factors, if a sieve of 2^24 bases has one.
pub fn base(least: u32, n: u32) -> Option<(u32, Vec<u32>)> {
    let roots: Vec<_> = odd_primes(0..LARGEST_FACTOR).map(|p| (p, roots_of_unity(n, p))).collect();
    let in_window = |start: u32| {
        let mut logarithms = vec![0.0; WINDOW as usize];
        for (prime, roots) in &roots {
            let logarithm = f64::from(*prime).ln();
            for root in roots {
                let sums =
                    logarithms.iter_mut().skip(((root + prime - start % prime) % prime) as _);
                sums.step_by(*prime as usize).for_each(|sum| *sum += logarithm);
            }
        }
        // A factor that the sieve missed, or counted once only, takes at least ln 2 off the sum.
        let whole = |base: u32| (f64::from(base).powi(n as i32) - 1.0).ln();
        (start..).zip(logarithms).find(|&(base, sum)| sum > whole(base) - 0.5)
    };
    let starts = (1..=WINDOWS).map_while(|windows| least.max(2).checked_add(windows * WINDOW));
    let (base, _) = starts.map(|end| end - WINDOW).find_map(in_window)?;
    let factors = roots.iter().filter(|(prime, roots)| roots.contains(&(base % prime)));
    Some((base, factors.map(|&(prime, _)| prime).collect()))
}

/// All `x` with `x^n = 1` modulo a prime, as the powers of one of them, from the zeroth.
pub fn roots_of_unity(n: u32, prime: u32) -> Vec<u32> {
    let divides_both = |&count: &u32| n.is_multiple_of(count) && (prime - 1).is_multiple_of(count);
    let count = (1..=n).rev().find(divides_both).expect("one divides both");
    let powers = |x| {
        let root = power(x, (prime - 1) / count, prime);
        (0..count).map(|exponent| power(root, exponent, prime)).collect::<Vec<_>>()
    };
    (1..prime).map(powers).find(|powers| !powers[1..].contains(&1)).expect("the group is cyclic")
}

/// For public numbers.
pub fn power(base: u32, exponent: u32, modulus: u32) -> u32 {
    let times = |a: u32, b: u32| (u64::from(a) * u64::from(b) % u64::from(modulus)) as u32;
    (0..u32::BITS - exponent.leading_zeros()).rev().fold(1, |power, bit| {
        times(times(power, power), if exponent >> bit & 1 == 1 { base } else { 1 })
    })
}
