//! One suite for all that Rust does in SEAL's place: primes, roots, the scalar transform, key
//! generation and decryption.
//!
//! Every engine of the build takes the same tests, against definitions and recorded results of
//! SEAL's. A build with SEAL also compares with SEAL itself.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::engine::{Engine, rust};
use crate::instruments::deviation;
use crate::kernel::scalar::Ntt;
use crate::linear::{MODULUS, Rotation};
use crate::modular::multiply;
use crate::{Error, Kernel, Parameters, ReplyFormat, Ring, SecretKey, primes};

const DEGREE: usize = 8192;
const PRIMES: usize = 3;
const PARAMETERS: Parameters = Parameters { degree: DEGREE, primes: PRIMES, prime_bits: 48 };
/// The smallest and the largest, a prime, and a product of small primes.
const PLAIN_MODULI: [u64; 4] = [2, MODULUS as u64, (1 << 42) - 1, (1 << 46) - 3];

/// What SEAL 4.0.0 gives for a degree and a width.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Recorded {
    degree: usize,
    bits: u32,
    largest_prime: u64,
    root: u64,
    /// Of the transform of the squares.
    checksum: u64,
}

const RECORDED: [Recorded; 3] = [
    Recorded {
        degree: 8192,
        bits: 43,
        largest_prime: 8796092858369,
        root: 1734247217,
        checksum: 5575174567264670709,
    },
    Recorded {
        degree: 16384,
        bits: 48,
        largest_prime: 281474976546817,
        root: 23720796222,
        checksum: 1962903992456578747,
    },
    Recorded {
        degree: 32768,
        bits: 36,
        largest_prime: 68718428161,
        root: 1261594,
        checksum: 4300747970057130526,
    },
];

fn checksum(degree: usize, forward: impl FnOnce(&mut [u64])) -> u64 {
    let mut values: Vec<u64> = (0..degree as u64).map(|n| n * n).collect();
    forward(&mut values);
    values.iter().fold(0, |sum, &value| sum.wrapping_mul(1_000_003).wrapping_add(value))
}

#[test]
fn primes_roots_and_transforms_are_those_recorded_of_seal() {
    let found = RECORDED.map(|Recorded { degree, bits, .. }| {
        let q = primes::descending(degree, bits).next().unwrap();
        let checksum = checksum(degree, |values| Ntt::new(degree, q).forward(values));
        Recorded { degree, bits, largest_prime: q, root: primes::root(degree, q), checksum }
    });
    assert_eq!(found, RECORDED);
}

fn ring() -> Ring {
    Ring::new(Kernel::chosen().unwrap(), PARAMETERS).unwrap()
}

/// Some evaluations modulo one prime, as the coefficients nearest to zero.
fn signed(ring: &Ring, prime: usize, evaluations: &[u64]) -> Vec<i64> {
    let (q, mut values) = (ring.primes[prime], evaluations.to_vec());
    ring.inverse(prime, &mut values);
    values.into_iter().map(|x| x as i64 - if x > q / 2 { q as i64 } else { 0 }).collect()
}

/// `body + mask * secret`, as evaluations modulo one prime.
fn phase(q: u64, [body, mask, secret]: [&[u64]; 3]) -> Vec<u64> {
    (0..DEGREE).map(|n| (body[n] + multiply(mask[n], secret[n], q)) % q).collect()
}

/// Arbitrary residues of a body and a mask, as a cheating peer may send them.
fn arbitrary(ring: &Ring, primes: usize) -> Vec<u64> {
    let mut rng = StdRng::seed_from_u64(primes as u64);
    let moduli = ring.primes[..primes].repeat(2);
    moduli.iter().flat_map(|&q| [q; DEGREE]).map(|q| rng.random_range(0..q)).collect()
}

fn secrets_are_uniform_and_ternary<E: Engine>() {
    let ring = ring();
    let [secret, another] = [(); 2].map(|()| E::generate(&ring).unwrap());
    assert!(secret.residues() != another.residues());
    let modulo = |prime| signed(&ring, prime, ring.component(secret.residues(), prime));
    assert!((1..=PRIMES).all(|prime| modulo(prime) == modulo(0)));
    let counts = [-1, 0, 1].map(|value| modulo(0).iter().filter(|&&x| x == value).count());
    assert_eq!(counts.iter().sum::<usize>(), DEGREE);
    // A count's deviation is 43.
    assert!(counts.iter().all(|count| count.abs_diff(DEGREE / 3) < 300), "{counts:?}");
}

fn keys_hold_what_seals_hold_under_fresh_errors<E: Engine>() {
    let ring = ring();
    let secret = E::generate(&ring).unwrap();
    let component = |prime| ring.component(secret.residues(), prime);
    let mut seen = std::collections::HashSet::new();
    let mut check = |bytes: &[u8], primes: &[usize], payload: &dyn Fn(usize) -> Vec<u64>| {
        let [body, mask] = ring.read_seeded(bytes, &ring.moduli(primes)).unwrap();
        let error = |(place, &prime): (usize, &usize)| {
            let q = ring.primes[prime];
            let mut phase =
                phase(q, [body.component(place), mask.component(place), component(prime)]);
            phase.iter_mut().zip(payload(prime)).for_each(|(x, y)| *x = (*x + q - y) % q);
            signed(&ring, prime, &phase)
        };
        let errors: Vec<_> = primes.iter().enumerate().map(error).collect();
        assert!(errors.iter().all(|error| *error == errors[0]), "one error for all primes");
        let measured = deviation(&errors[0].iter().map(|&x| x as f64).collect::<Vec<_>>());
        assert!((measured / 3.24 - 1.0).abs() < 0.07, "{measured}");
        assert!(seen.insert(errors[0].clone()), "an error is used once");
        assert!(seen.insert(signed(&ring, 0, mask.component(0))), "a mask is used once");
    };
    check(&secret.public_key(&ring).unwrap(), &[0, 1, 2], &|_| Vec::new());

    let keys = [(Some(Rotation::Left(6)), 2), (Some(Rotation::Swap), PRIMES), (None, PRIMES)];
    for (rotation, primes) in keys {
        let switched = |prime: usize| -> Vec<u64> {
            let q = ring.primes[prime];
            let Some(element) = rotation.map(|rotation| ring.galois_element(rotation)) else {
                return component(prime).iter().map(|&s| multiply(s, s, q)).collect();
            };
            // `s(X^element)`, where `X^DEGREE` is -1.
            let mut moved = vec![0; DEGREE];
            for (power, s) in signed(&ring, prime, component(prime)).into_iter().enumerate() {
                let sign = if (power * element / DEGREE).is_multiple_of(2) { 1 } else { -1 };
                moved[power * element % DEGREE] = (sign * s).rem_euclid(q as i64) as u64;
            }
            Ntt::new(DEGREE, q).forward(&mut moved);
            moved
        };
        let digits = secret.switching_key(&ring, rotation, primes).unwrap();
        assert_eq!(digits.len(), primes);
        for (digit, bytes) in digits.iter().enumerate() {
            let scale = |x| multiply(x, ring.primes[PRIMES], ring.primes[digit]);
            check(bytes, &ring.key_primes(primes), &|prime| {
                if prime == digit {
                    switched(prime).into_iter().map(scale).collect()
                } else {
                    Vec::new()
                }
            });
        }
    }
}

fn decryption_rounds_the_phase<E: Engine>() {
    let ring = ring();
    let (secret, ciphertext, q) =
        (E::generate(&ring).unwrap(), arbitrary(&ring, 1), ring.primes[0]);
    let [body, mask] = [0, 1].map(|half| ring.to_evaluations(ring.component(&ciphertext, half)));
    let mut phase = phase(q, [&body, &mask, secret.residues()]);
    ring.inverse(0, &mut phase);
    for t in PLAIN_MODULI {
        let (wide_t, q) = (u128::from(t), u128::from(q));
        let rounded = phase.iter().map(|&x| ((u128::from(x) * wide_t + q / 2) / q % wide_t) as u64);
        let found = E::decrypt(&secret.decryptor(&ring, t).unwrap(), &ciphertext).unwrap();
        assert!(found.into_iter().eq(rounded), "modulo {t}");
    }
}

fn encryptions_decrypt_modulo_any_primes<E: Engine>() {
    let (ring, mut rng) = (ring(), StdRng::seed_from_u64(1));
    let secret = SecretKey::generate(&ring).unwrap();
    let same = E::from_residues(&ring, secret.residues()).unwrap();
    for (primes, t) in [1, 1, 2, 3].into_iter().zip(PLAIN_MODULI) {
        let mut plaintext = vec![0, t - 1, t / 2];
        plaintext.resize_with(DEGREE, || rng.random_range(0..t));
        let sent = secret.zero(&ring, primes, &mut rng).encrypt(&ring, &plaintext, t, primes);
        let ciphertext = ring.export(&ring.read(&sent, primes).unwrap());
        assert!(E::decrypt(&same.decryptor(&ring, t).unwrap(), &ciphertext).unwrap() == plaintext);
    }
}

macro_rules! suite {
    ($engine:ty) => {
        suite!($engine:
            secrets_are_uniform_and_ternary,
            keys_hold_what_seals_hold_under_fresh_errors,
            decryption_rounds_the_phase,
            encryptions_decrypt_modulo_any_primes
        );
    };
    ($engine:ty: $($test:ident),*) => {$(
        #[test]
        fn $test() {
            super::$test::<$engine>();
        }
    )*};
}

mod in_rust {
    suite!(super::rust::Secret);
}

#[test]
fn parameters_that_seal_refuses_are_refused_in_every_build() {
    let refused = |parameters, t| {
        matches!(
            Ring::with_slot_modulus(Kernel::Portable, parameters, t),
            Err(Error::Parameters { .. })
        )
    };
    let sizes = [
        (8192, 4, 44),
        (8192, 0, 43),
        (8192, usize::MAX, 43),
        (8192, 2, 49),
        (8192, 3, 0),
        (8000, 2, 43),
        (0, 2, 43),
    ];
    for (degree, primes, prime_bits) in sizes {
        assert!(
            refused(Parameters { degree, primes, prime_bits }, MODULUS.into()),
            "{degree}, {primes}, {prime_bits}"
        );
    }
    let ring = ring();
    // The last two are 1 modulo twice the degree.
    for t in [0, 1, 257, 65537 * 114_689, ring.primes[1]] {
        assert!(refused(PARAMETERS, t), "{t}");
    }
    let secret = SecretKey::generate(&ring).unwrap();
    let format = ReplyFormat::new(PARAMETERS, ring.primes[0], PRIMES, DEGREE);
    assert!(matches!(secret.decryptor(&ring, format), Err(Error::Parameters { .. })));
    let too_large = vec![ring.primes[0]; (PRIMES + 1) * DEGREE];
    for residues in [&secret.residues()[1..], &too_large] {
        assert!(matches!(SecretKey::from_residues(&ring, residues), Err(Error::Malformed { .. })));
    }
}

#[cfg(feature = "seal")]
mod in_seal {
    use super::*;

    suite!(seal_sys::SecretKey);

    #[test]
    fn the_records_are_seals() {
        let found = RECORDED.map(|Recorded { degree, bits, .. }| {
            let largest_prime = seal_sys::primes(degree, &[bits]).unwrap()[0];
            let ntt = seal_sys::Ntt::new(degree, largest_prime).unwrap();
            let checksum = checksum(degree, |values| ntt.forward(values));
            Recorded { degree, bits, largest_prime, root: ntt.root(), checksum }
        });
        assert_eq!(found, RECORDED);
    }

    #[test]
    fn rust_has_seals_primes_roots_and_transforms_at_every_size() {
        for (degree, bits) in
            [8192, 16384, 32768].into_iter().flat_map(|n| (30..=48).map(move |bits| (n, bits)))
        {
            // As many as are secure.
            let count = (seal_sys::max_modulus_bits(degree) / bits) as usize;
            let mut expected = seal_sys::primes(degree, &vec![bits; count]).unwrap();
            expected.sort_unstable_by(|a, b| b.cmp(a));
            assert_eq!(Vec::from_iter(primes::descending(degree, bits).take(count)), expected);
            let secure = |primes| Parameters { degree, primes, prime_bits: bits }.is_secure();
            assert!(secure(count - 1) && !secure(count));

            let q = if bits == 30 { MODULUS.into() } else { expected[count - 1] };
            let (ours, theirs) = (Ntt::new(degree, q), seal_sys::Ntt::new(degree, q).unwrap());
            assert_eq!(primes::root(degree, q), theirs.root());
            let mut rng = StdRng::seed_from_u64(q);
            for input in
                [vec![q - 1; degree], (0..degree).map(|_| rng.random_range(0..q)).collect()]
            {
                let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| input.clone());
                ours.forward(&mut a);
                theirs.forward(&mut b);
                ours.inverse(&mut c);
                theirs.inverse(&mut d);
                assert!(a == b && c == d, "degree {degree}, q {q}");
            }
        }
    }

    #[test]
    fn rust_decrypts_any_residues_as_seal_does() {
        let ring = ring();
        let ours = rust::Secret::generate(&ring).unwrap();
        let theirs = ring.seal.secret_key_from(ours.residues()).unwrap();
        for t in PLAIN_MODULI {
            let (ours, theirs) =
                (ours.decryptor(&ring, t).unwrap(), theirs.decryptor(&ring, t).unwrap());
            for ciphertext in (1..=PRIMES).map(|primes| arbitrary(&ring, primes)) {
                let found = rust::Secret::decrypt(&ours, &ciphertext).unwrap();
                assert!(found == theirs.decrypt(&ciphertext).unwrap(), "modulo {t}");
            }
        }
    }

    #[test]
    fn seal_rotates_and_relinearises_with_rusts_keys() {
        let (ring, rotation) = (ring(), Rotation::Left(1));
        let (seal, ours) = (&ring.seal, rust::Secret::generate(&ring).unwrap());
        let secret = seal.secret_key_from(ours.residues()).unwrap();
        let key = |rotation, key_use| {
            let digits = ours.switching_key(&ring, rotation, PRIMES).unwrap();
            let polys =
                digits.iter().flat_map(|digit| ring.read_seeded(digit, &ring.primes).unwrap());
            seal.switching_key(&polys.flat_map(|poly| poly.to_vec()).collect::<Vec<_>>(), key_use)
                .unwrap()
        };
        let slots: Vec<u64> = (0..DEGREE as u64).map(|n| n % 256).collect();
        let fresh = seal.encrypt(&secret, &seal.encode(&slots).unwrap()).unwrap();
        let galois =
            key(Some(rotation), seal_sys::KeyUse::Galois(ring.galois_element(rotation) as u32));
        let square = seal.square(&seal.apply_galois(&fresh, &galois).unwrap()).unwrap();
        let result = seal.relinearize(&square, &key(None, seal_sys::KeyUse::Relinearize)).unwrap();
        let found =
            seal.decode(&seal.decryptor(&secret).unwrap().decrypt(&result).unwrap()).unwrap();
        assert!(found.into_iter().eq(slots.iter().map(|n| ((n + 1) % 256).pow(2))));
    }
}
