//! The wrapper against plain arithmetic, and on arguments that it must refuse.

use std::sync::LazyLock;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use seal_sys::{Context, Decryptor, Error, KeyUse, Ntt, SecretKey, SwitchingKey, primes};

const N: usize = 8192;
const T: u64 = 65537;

struct Fixture {
    primes: Vec<u64>,
    context: Context,
    key: SecretKey,
    decryptor: Decryptor,
    relin: SwitchingKey,
}

/// Its primes differ in size, since HEXL has other kernels for those above 50 bits.
static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    let primes = primes(N, &[52, 49, 50, 60]).unwrap();
    let context = Context::new(N, &primes, T).unwrap();
    let key = context.secret_key().unwrap();
    let decryptor = context.decryptor(&key).unwrap();
    let relin = context.relin_key(&key).unwrap();
    let relin = context.switching_key(&relin, KeyUse::Relinearize).unwrap();
    Fixture { primes, context, key, decryptor, relin }
});

impl Fixture {
    fn encrypt(&self, slots: &[u64]) -> Vec<u64> {
        self.context.encrypt(&self.key, &self.context.encode(slots).unwrap()).unwrap()
    }

    fn decrypt(&self, ciphertext: &[u64]) -> Vec<u64> {
        self.context.decode(&self.decryptor.decrypt(ciphertext).unwrap()).unwrap()
    }

    fn decrypt_product(&self, product: &[u64]) -> Vec<u64> {
        self.decrypt(&self.context.relinearize(product, &self.relin).unwrap())
    }
}

fn random(length: usize, modulus: u64, seed: u64) -> Vec<u64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..length).map(|_| rng.random_range(0..modulus)).collect()
}

fn mul(a: u64, b: u64, modulus: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(modulus)) as u64
}

fn pointwise(a: &[u64], b: &[u64], modulus: u64) -> Vec<u64> {
    a.iter().zip(b).map(|(&a, &b)| mul(a, b, modulus)).collect()
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, words: &str) {
    let message = result.err().expect("this must be refused").to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn reports_version_and_security_table() {
    assert!(seal_sys::version().starts_with("4."));
    assert_eq!([4096, 8192, 16384, 5000].map(seal_sys::max_modulus_bits), [109, 218, 438, 0]);
}

#[test]
fn ntt_evaluates_at_odd_powers_of_the_root() {
    let degree = 64;
    for prime in [vec![T], primes(degree, &[30, 40, 50, 52, 60]).unwrap()].concat() {
        let ntt = Ntt::new(degree, prime).unwrap();
        let coefficients = random(degree, prime, 1);
        let mut values = coefficients.clone();
        ntt.forward(&mut values);
        for (place, &value) in values.iter().enumerate() {
            let exponent = 2 * (place.reverse_bits() >> (usize::BITS - degree.ilog2())) + 1;
            let point = (0..exponent).fold(1, |power, _| mul(power, ntt.root(), prime));
            let horner = |sum, &coefficient| (mul(sum, point, prime) + coefficient) % prime;
            assert_eq!(value, coefficients.iter().rev().fold(0, horner));
        }
        ntt.inverse(&mut values);
        assert_eq!(values, coefficients);
    }
}

#[test]
#[should_panic(expected = "one polynomial")]
fn ntt_checks_the_length() {
    Ntt::new(64, T).unwrap().forward(&mut [0; 63]);
}

#[test]
fn keys_are_in_ntt_form_over_all_primes() {
    let f = &*FIXTURE;
    let public = f.context.public_key(&f.key).unwrap();
    let (b, a) = public.split_at(4 * N);
    for (i, &prime) in f.primes.iter().enumerate() {
        let (ntt, row) = (Ntt::new(N, prime).unwrap(), i * N..(i + 1) * N);
        let largest = |mut values: Vec<u64>| {
            ntt.inverse(&mut values);
            values.iter().map(|&value| value.min(prime - value)).max().unwrap()
        };
        let secret = &f.key.residues()[row.clone()];
        assert_eq!(largest(secret.to_vec()), 1);
        let masked = pointwise(&a[row.clone()], secret, prime);
        let error = masked.iter().zip(&b[row]).map(|(x, y)| (x + y) % prime).collect();
        assert!((8..=21).contains(&largest(error)));
    }
    assert_ne!(f.key.residues(), f.context.secret_key().unwrap().residues());
    assert_eq!(format!("{:?}", f.key), "SecretKey { .. }");
}

#[test]
fn multiplies_at_each_level() {
    let f = &*FIXTURE;
    let (x, y) = (random(N, T, 2), random(N, T, 3));
    let (mut left, mut right) = (f.encrypt(&x), f.encrypt(&y));
    for level in [3, 2] {
        assert_eq!(left.len(), 2 * level * N);
        let product = f.context.multiply(&left, &right).unwrap();
        assert_eq!(f.decrypt_product(&product), pointwise(&x, &y, T));
        assert_eq!(f.decrypt_product(&f.context.square(&left).unwrap()), pointwise(&x, &x, T));
        let plain = f.context.multiply_plain(&left, &f.context.encode(&y).unwrap()).unwrap();
        assert_eq!(f.decrypt(&plain), pointwise(&x, &y, T));
        let budget = |ciphertext| f.decryptor.noise_budget(ciphertext).unwrap();
        assert!(budget(&plain) + 10 < budget(&left));
        left = f.context.mod_switch(&left).unwrap();
        right = f.context.mod_switch(&right).unwrap();
    }
    assert_eq!(f.decrypt(&left), x);
    assert_refused(f.context.mod_switch(&left), "end of modulus switching chain");
}

#[test]
fn rotates_and_swaps_rows_from_several_threads() {
    let f = &*FIXTURE;
    let slots = random(N, T, 4);
    let (mut rotated, mut swapped) = (slots.clone(), slots.clone());
    rotated.chunks_mut(N / 2).for_each(|row| row.rotate_left(1));
    swapped.rotate_left(N / 2);
    let ciphertext = &f.encrypt(&slots);
    std::thread::scope(|scope| {
        for (element, expected) in [(3, rotated), (2 * N as u32 - 1, swapped)] {
            scope.spawn(move || {
                let key = f.context.galois_key(&f.key, element).unwrap();
                assert_eq!(key.len(), 3 * 2 * 4 * N);
                let key = f.context.switching_key(&key, KeyUse::Galois(element)).unwrap();
                assert_eq!(f.decrypt(&f.context.apply_galois(ciphertext, &key).unwrap()), expected);
            });
        }
    });
}

#[test]
fn one_key_serves_a_wide_plain_modulus() {
    let f = &*FIXTURE;
    let wide = Context::new(N, &f.primes, 1 << 59).unwrap();
    let key = wide.secret_key_from(f.key.residues()).unwrap();
    let mut coefficients = random(N, 1 << 59, 5);
    coefficients[N - 9..].fill(0);
    let ciphertext = wide.mod_switch(&wide.encrypt(&key, &coefficients).unwrap()).unwrap();
    let decryptor = wide.decryptor(&f.key).unwrap();
    assert_eq!(decryptor.decrypt(&ciphertext).unwrap(), coefficients);

    assert_refused(wide.mod_switch(&ciphertext), "end of modulus switching chain");
    assert_refused(wide.square(&[0; 2 * N]), "plain modulus is too large");
    assert_refused(wide.encode(&coefficients), "batching");
    assert_refused(wide.relinearize(&[0; 6 * N], &f.relin), "relin_keys is not valid");
}

#[test]
fn decryption_rounds_to_the_nearest_step() {
    let f = &*FIXTURE;
    let primes = [f.primes[0], f.primes[1]].map(u128::from);
    let (q, t) = (primes[0] * primes[1], u128::from(T));
    // Either side of the point halfway from each value to the next, up to the one that wraps.
    let values = T - N as u64 / 2..T;
    let halfway = values.clone().map(|value| (2 * u128::from(value) + 1) * q / (2 * t));
    let phases = halfway.flat_map(|phase| [phase - (q >> 70), phase + (q >> 70)]);
    let rows = primes.iter().flat_map(|prime| phases.clone().map(move |x| (x % prime) as u64));
    let ciphertext: Vec<u64> = rows.chain([0; 2 * N]).collect();
    let expected: Vec<u64> = values.flat_map(|value| [value, (value + 1) % T]).collect();
    assert_eq!(f.decryptor.decrypt(&ciphertext).unwrap(), expected);
}

#[test]
fn no_residues_in_range_make_an_operation_fail() {
    let f = &*FIXTURE;
    let zero = vec![0; 4 * N];
    assert_eq!(f.decrypt(&zero), [0; N]);
    assert_eq!(f.context.mod_switch(&zero).unwrap(), [0; 2 * N]);
    assert_eq!(f.decrypt_product(&f.context.square(&zero).unwrap()), [0; N]);
    assert_eq!(f.context.multiply_plain(&f.encrypt(&[1; N]), &[0; N]).unwrap(), [0; 6 * N]);

    let noise = random(2 * N, f.primes[0], 6);
    assert_eq!(f.decryptor.noise_budget(&noise).unwrap(), 0);
    assert!(f.decryptor.decrypt(&noise).unwrap().iter().all(|&value| value < T));
}

#[test]
fn refuses_bad_parameters() {
    let good = &FIXTURE.primes;
    assert_refused(Context::new(4096, good, T), "security standard");
    assert_refused(Context::new(N, &good[..1], T), "special");
    assert_refused(Context::new(N, &[], T), "coeff_modulus");
    assert_refused(Context::new(N, &[good[0], good[0]], T), "SEAL");
    assert_refused(Context::new(N, &[good[0], T * T], 3), "not prime");
    assert_refused(Context::new(N, good, 0), "plain_modulus");
    for degree in [0, 1, 100, 1 << 40, usize::MAX] {
        assert_refused(Context::new(degree, good, T), "SEAL");
        assert_refused(Ntt::new(degree, T), "power of two");
        assert_refused(primes(degree, &[40]), "poly_modulus_degree");
    }
    for modulus in [0, 1, 2, 65539, T * T, u64::MAX] {
        assert_refused(Ntt::new(64, modulus), "SEAL");
    }
    for bits in [0, 10, 61, u32::MAX] {
        assert_refused(primes(N, &[bits]), "SEAL");
    }
}

#[test]
fn refuses_bad_lengths_and_residues() {
    let f = &*FIXTURE;
    for length in [0, 1, N, 2 * N + 1, 8 * N] {
        let (bad, expected) = (vec![0; length], Err(Error::Length { what: "ciphertext", length }));
        assert_eq!(f.decryptor.decrypt(&bad), expected);
        assert_eq!(f.context.multiply(&[0; 2 * N], &bad), expected);
        assert_eq!(f.context.relinearize(&bad, &f.relin), expected);
        assert_refused(f.context.secret_key_from(&bad), "secret key cannot have");
        assert_refused(f.context.switching_key(&bad, KeyUse::Relinearize), "key cannot have");
    }
    // In range for the first prime, but not for the second.
    let mut bad = vec![0; 4 * N];
    bad[4 * N - 1] = f.primes[1];
    assert_eq!(f.context.square(&bad), Err(Error::Range { what: "ciphertext" }));
    assert_eq!(f.context.encode(&[T; N]), Err(Error::Range { what: "plaintext" }));
    assert_refused(f.context.secret_key_from(&[f.primes[1]; 4 * N]), "not below");
    assert_refused(f.context.multiply(&[0; 2 * N], &[0; 4 * N]), "mismatch");
}

#[test]
fn refuses_keys_for_another_use() {
    let f = &*FIXTURE;
    let blank = vec![0; 24 * N];
    for element in [0, 2, 2 * N as u32 + 1] {
        assert_refused(f.context.galois_key(&f.key, element), "Galois element");
        assert_refused(f.context.switching_key(&blank, KeyUse::Galois(element)), "Galois element");
    }
    let galois = f.context.switching_key(&blank, KeyUse::Galois(3)).unwrap();
    assert_refused(f.context.relinearize(&[0; 3 * N], &galois), "not a relinearisation key");
    assert_refused(f.context.apply_galois(&[0; 2 * N], &f.relin), "not a Galois key");
}
