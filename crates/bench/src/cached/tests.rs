//! Each published scheme gives its plaintexts away without the secret key. The pool does not.

use rand::rngs::StdRng;
use rand::{CryptoRng, SeedableRng};
use silentwood_bfv::modular::inverse;

use super::schemes::Evaluations;
use super::*;

/// More than the 32 ciphertexts that CHEM caches.
const KNOWN_PAIRS: usize = 48;
const SECRETS: [u64; 3] = [7, 31_337, 65_535];

/// The product's encryption.
impl Scheme for Methods {
    fn encrypt(&self, bfv: &Bfv, value: u64, _: &mut dyn CryptoRng) -> Evaluations {
        let mut plaintext = vec![0; DEGREE];
        plaintext[0] = value;
        let bytes = self.zero().encrypt(&self.ring, &plaintext, MODULUS.into(), PRIMES);
        bfv.to_evaluations(&self.ring.export(&self.ring.read(&bytes, PRIMES).unwrap()))
    }
}

fn times(a: u64, b: u64, q: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(q)) as u64
}

/// Gaussian elimination on known pairs. A ciphertext in their span is the same combination of
/// their ciphertexts as its plaintext is of their plaintexts.
fn read_by_elimination(bfv: &Bfv, scheme: &dyn Scheme) -> [Option<u64>; 3] {
    let (q, rng) = (bfv.transforms[0].q, &mut StdRng::seed_from_u64(1));
    let width = 2 * KNOWN_PAIRS;
    // A few residues of a ciphertext, then a plaintext. Each row has 1 at its pivot.
    let mut basis = Vec::<(usize, Vec<u64>)>::new();
    let reduce = |basis: &[(usize, Vec<u64>)], ciphertext: Evaluations, plaintext: u64| {
        let mut row = [&ciphertext[..width], &[plaintext]].concat();
        for (pivot, known) in basis {
            let factor = q - row[*pivot];
            row.iter_mut().zip(known).for_each(|(x, &y)| *x = (*x + times(factor, y, q)) % q);
        }
        (row[..width].iter().position(|&x| x != 0), row)
    };
    for _ in 0..KNOWN_PAIRS {
        let value = rng.random::<u16>().into();
        if let (Some(pivot), row) = reduce(&basis, scheme.encrypt(bfv, value, rng), value) {
            let factor = inverse(row[pivot], q);
            basis.push((pivot, row.iter().map(|&x| times(x, factor, q)).collect()));
        }
    }
    SECRETS.map(|secret| {
        let (pivot, row) = reduce(&basis, scheme.encrypt(bfv, secret, rng), 0);
        pivot.is_none().then(|| (q - row[width]) % q)
    })
}

/// `body * pk1 - mask * pk0` cancels a multiple of the public key. If no error was added, that
/// leaves the plaintext times a constant, which one known pair gives.
fn read_by_public_key(bfv: &Bfv, scheme: &dyn Scheme) -> [u64; 3] {
    let (q, rng) = (bfv.transforms[0].q, &mut StdRng::seed_from_u64(1));
    let mut cancelled = |value| {
        let (ciphertext, key) = (scheme.encrypt(bfv, value, rng), &bfv.public_key);
        let mask = PRIMES * DEGREE;
        (times(ciphertext[0], key[mask], q) + q - times(ciphertext[mask], key[0], q)) % q
    };
    let known = 1234;
    let factor = times(known, inverse(cancelled(known), q), q);
    SECRETS.map(|secret| times(cancelled(secret), factor, q))
}

#[test]
fn known_pairs_decrypt_rache_and_chem_but_not_the_pool() {
    let methods = Methods::new().unwrap();
    assert_eq!(read_by_elimination(&methods.bfv, &methods.rache), SECRETS.map(Some));
    assert_eq!(read_by_elimination(&methods.bfv, &methods.chem), SECRETS.map(Some));
    assert_eq!(read_by_elimination(&methods.bfv, &methods), [None; 3]);
}

#[test]
fn the_public_key_and_one_known_pair_decrypt_smuche_but_not_the_pool() {
    let methods = Methods::new().unwrap();
    assert_eq!(read_by_public_key(&methods.bfv, &methods.smuche), SECRETS);
    let guesses = read_by_public_key(&methods.bfv, &methods);
    assert!(guesses.iter().zip(SECRETS).all(|(&guess, secret)| guess != secret));
}

#[test]
fn every_method_is_timed_and_decrypts() {
    let table = measure(3).unwrap();
    let times = table.rows.iter().filter_map(|(_, cells)| cells[1].number());
    assert_eq!(times.filter(|&time| time > 0.0).count(), METHODS.len());
}
