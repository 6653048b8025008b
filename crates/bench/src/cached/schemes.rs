//! Rache, CHEM and Smuche as published, for 16-bit values and radix 2. All three are broken.
//!
//! They run on the product's kernels, which add up many cached ciphertexts in one pass.

use anyhow::Result;
use rand::{CryptoRng, RngExt};
use seal_sys::{Context, Decryptor, SecretKey};
use silentwood_bfv::linear::MODULUS;
use silentwood_bfv::{Kernel, Transform};

use super::{DEGREE, PRIME_BITS, PRIMES};

const BITS: usize = 16;
/// The most that the kernels add up before they reduce.
const TERMS_PER_PASS: usize = 15;

/// A ciphertext as evaluations: the body modulo each prime, then the mask modulo each.
pub type Evaluations = Vec<u64>;

/// A way to encrypt one value.
pub trait Scheme {
    fn encrypt(&self, bfv: &Bfv, value: u64, rng: &mut dyn CryptoRng) -> Evaluations;
}

/// The scheme underneath, with its keys.
pub struct Bfv {
    seal: Context,
    secret: SecretKey,
    decryptor: Decryptor,
    kernel: Kernel,
    pub transforms: Vec<Transform>,
    pub public_key: Evaluations,
}

/// Caches the powers of two. A random sum of `enc(2 x) - 2 enc(x)` randomises.
pub struct Rache {
    pivots: Vec<Evaluations>,
}

/// Protocol 1 of CHEM: caches the powers of two, and zeros of which a random subset randomises.
pub struct Chem {
    pivots: Vec<Evaluations>,
    zeros: Vec<Evaluations>,
}

/// Caches `enc(1)` and scales it. The public key times a ternary polynomial randomises.
pub struct Smuche {
    one: Evaluations,
}

impl Rache {
    pub fn new(bfv: &Bfv) -> Result<Self> {
        Ok(Self { pivots: bfv.cache((0..=BITS).map(|bit| 1 << bit))? })
    }
}

impl Scheme for Rache {
    fn encrypt(&self, bfv: &Bfv, value: u64, rng: &mut dyn CryptoRng) -> Evaluations {
        let mut weights: Vec<_> = bits(value).chain([0]).collect();
        for (bit, coin) in bits(rng.random()).enumerate() {
            weights[bit + 1] += coin;
            weights[bit] -= 2 * coin;
        }
        bfv.sum(self.pivots.iter().zip(weights))
    }
}

impl Chem {
    pub fn new(bfv: &Bfv) -> Result<Self> {
        let pivots = bfv.cache((0..BITS).map(|bit| 1 << bit))?;
        Ok(Self { pivots, zeros: bfv.cache([0; BITS].into_iter())? })
    }
}

impl Scheme for Chem {
    fn encrypt(&self, bfv: &Bfv, value: u64, rng: &mut dyn CryptoRng) -> Evaluations {
        let zeros = self.zeros.iter().zip(bits(rng.random()));
        bfv.sum(self.pivots.iter().zip(bits(value)).chain(zeros))
    }
}

impl Smuche {
    pub fn new(bfv: &Bfv) -> Result<Self> {
        Ok(Self { one: bfv.cache([1].into_iter())?.remove(0) })
    }
}

impl Scheme for Smuche {
    fn encrypt(&self, bfv: &Bfv, value: u64, rng: &mut dyn CryptoRng) -> Evaluations {
        let trits = rand::distr::Uniform::new(0u32, 3).expect("0 is below 3");
        let ternary: Vec<_> = rng.sample_iter(trits).take(DEGREE).map(u64::from).collect();
        let (mut lifted, mut ciphertext) = (vec![0; DEGREE], vec![0; self.one.len()]);
        for (prime, transform) in bfv.transforms.iter().enumerate() {
            transform.forward(&ternary, 3, &mut lifted);
            for component in [prime, PRIMES + prime]
                .map(|component| component * DEGREE..(component + 1) * DEGREE)
            {
                let out = &mut ciphertext[component.clone()];
                bfv.kernel.dot(
                    transform.q,
                    [out],
                    &[(&lifted, [&bfv.public_key[component.clone()]])],
                );
                bfv.kernel.combine(transform.q, out, 1, &[(&self.one[component], value)]);
            }
        }
        ciphertext
    }
}

impl Bfv {
    /// Over the same primes as the product's ring, so that its key serves.
    pub fn new(secret: &SecretKey) -> Result<Self> {
        let mut primes = seal_sys::primes(DEGREE, &[PRIME_BITS; PRIMES + 1])?;
        primes.sort_unstable();
        let (seal, kernel) = (Context::new(DEGREE, &primes, MODULUS.into())?, Kernel::chosen()?);
        let transforms = primes[..PRIMES].iter().map(|&q| Transform::new(kernel, DEGREE, q));
        let public_key = seal.public_key(secret)?;
        let polys = public_key.chunks(primes.len() * DEGREE);
        Ok(Self {
            public_key: polys.flat_map(|poly| &poly[..PRIMES * DEGREE]).copied().collect(),
            transforms: transforms.collect::<Result<_, _>>()?,
            decryptor: seal.decryptor(secret)?,
            secret: secret.clone(),
            seal,
            kernel,
        })
    }

    /// SEAL's encryption under the secret key, which is its faster one.
    pub fn seal_encrypt(&self, plaintext: &[u64]) -> Result<Vec<u64>> {
        Ok(self.seal.encrypt(&self.secret, plaintext)?)
    }

    pub fn seal_decrypt(&self, ciphertext: &[u64]) -> Result<Vec<u64>> {
        Ok(self.decryptor.decrypt(ciphertext)?)
    }

    pub fn to_coefficients(&self, mut ciphertext: Evaluations) -> Vec<u64> {
        self.components(&mut ciphertext)
            .for_each(|(component, transform)| transform.inverse(component));
        ciphertext
    }

    pub fn to_evaluations(&self, coefficients: &[u64]) -> Evaluations {
        let mut ciphertext = vec![0; coefficients.len()];
        let components = self.components(&mut ciphertext).zip(coefficients.chunks(DEGREE));
        components.for_each(|((out, transform), component)| {
            transform.forward(component, transform.q, out)
        });
        ciphertext
    }

    fn cache(&self, values: impl Iterator<Item = u64>) -> Result<Vec<Evaluations>> {
        let encrypt = |value| {
            let mut plaintext = vec![0; DEGREE];
            plaintext[0] = value;
            Ok(self.to_evaluations(&self.seal_encrypt(&plaintext)?))
        };
        values.map(encrypt).collect()
    }

    fn sum<'a>(&self, terms: impl Iterator<Item = (&'a Evaluations, i64)>) -> Evaluations {
        let terms: Vec<_> = terms.filter(|&(_, weight)| weight != 0).collect();
        let mut sum = vec![0; self.public_key.len()];
        for (component, (out, &Transform { q, .. })) in self.components(&mut sum).enumerate() {
            let terms = terms.iter().map(|(term, weight)| {
                (&term[component * DEGREE..][..DEGREE], weight.rem_euclid(q as i64) as u64)
            });
            for (pass, terms) in terms.collect::<Vec<_>>().chunks(TERMS_PER_PASS).enumerate() {
                self.kernel.combine(q, out, u64::from(pass > 0), terms);
            }
        }
        sum
    }

    fn components<'a>(
        &'a self,
        ciphertext: &'a mut [u64],
    ) -> impl Iterator<Item = (&'a mut [u64], &'a Transform)> {
        ciphertext.chunks_mut(DEGREE).zip(self.transforms.iter().cycle())
    }
}

/// The low bits of a value, from the lowest.
fn bits(value: u64) -> impl Iterator<Item = i64> {
    (0..BITS).map(move |bit| (value >> bit & 1) as i64)
}
