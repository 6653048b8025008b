//! The fewest primes that each step of the paper's protocols needs.
//!
//! Noise is counted in bits of its typical size, with no allowance for bad luck beyond a few bits.
//! That favours the baselines, and every answer is checked.

use silentwood_bfv::ReplyFormat;
use silentwood_bfv::linear::MODULUS;
use silentwood_core::layout::Parameters;

use super::compare::Layout;
use super::convert::ROUNDS_PER_LEVEL;
use super::{Paths, Variant};

/// The bits of the plaintext modulus.
const PLAIN: f64 = 16.0;
/// The noise that a key switch leaves.
const FLOOR: f64 = 9.0;
/// For the largest coefficient, for rounding the reply, and for each switch of the modulus.
const MARGIN: f64 = 9.0;

/// The primes of the ciphertexts at each step.
pub struct Budget {
    pub prime_bits: u32,
    /// The client's first message.
    pub query: usize,
    /// The results of the comparisons.
    pub nodes: usize,
    /// The costs of SumPath.
    pub paths: usize,
    /// The client's second message.
    pub converted: usize,
    pub reply: ReplyFormat,
    growth: Growth,
}

/// The bits of noise that operations add.
#[derive(Clone, Copy)]
struct Growth {
    degree: usize,
    slots: usize,
}

impl Budget {
    /// `None` if the layout's ring is too small for 128-bit security.
    pub fn new(layout: &Layout, paths: &Paths, variant: Variant) -> Option<Self> {
        let degree = layout.degree;
        let growth = Growth { degree, slots: paths.slots.len() };
        let height = paths.trees.iter().map(|tree| tree.height).max().unwrap_or(0);
        let after_paths = sum(growth.shuffled() * height) + growth.shuffle(0);
        let after_nodes = sum(layout.levels)
            + match variant {
                Variant::Baseline => growth.products(height - 1),
                _ => growth.mask() + after_paths,
            };
        let decompression = growth.mask() + sum(layout.used_repetitions());
        let after_query = if layout.compressed { decompression } else { 0.0 }
            + (growth.mask() + sum(layout.code.length))
            + f64::from(layout.code.weight.ilog2()) * growth.product()
            + after_nodes;

        let mut choices = (36..=48).rev().map(|prime_bits| {
            let primes = primes(after_query, prime_bits);
            let (path_primes, leaf_primes) = (primes, primes);
            Parameters {
                degree,
                prime_bits,
                primes,
                path_primes,
                leaf_primes,
                limbs: 1,
                limb_bits: 0,
            }
        });
        let parameters = choices.find(Parameters::is_secure)?;
        let (prime_bits, plain_modulus) = (parameters.prime_bits, MODULUS.into());
        let bits = parameters.reply_bits(plain_modulus);
        // Adding up all slots adds up the noise of the first coefficient without any cancelling.
        let after_converted = 2.0 * growth.mask() + (growth.shuffled() as f64).log2();
        Some(Self {
            prime_bits,
            query: parameters.primes,
            nodes: primes(after_nodes, prime_bits),
            paths: primes(after_paths, prime_bits),
            converted: primes(after_converted, prime_bits),
            reply: ReplyFormat {
                plain_modulus,
                primes: 1,
                flood_bits: 1,
                bits,
                coefficients: degree,
            },
            growth,
        })
    }

    /// The primes for Algorithm 1, from this round on.
    pub fn shuffle(&self, round: usize) -> usize {
        primes(self.growth.shuffle(round), self.prime_bits)
    }

    /// The primes for MultiplyPath, with so many products to go.
    pub fn products(&self, count: usize) -> usize {
        primes(self.growth.products(count), self.prime_bits)
    }
}

impl Growth {
    /// A product with a plaintext that has this many random coefficients.
    fn plaintext(coefficients: usize) -> f64 {
        PLAIN + (coefficients as f64 / 12.0).log2() / 2.0
    }

    fn mask(self) -> f64 {
        Self::plaintext(self.degree)
    }

    fn product(self) -> f64 {
        PLAIN + (self.degree as f64).log2() - 0.5
    }

    /// The slots that one shuffle covers.
    fn shuffled(self) -> usize {
        self.slots.next_power_of_two().min(self.degree / 2)
    }

    /// Masks with a short period have few coefficients.
    fn shuffle(self, round: usize) -> f64 {
        let levels = (round..self.shuffled().ilog2() as usize).step_by(ROUNDS_PER_LEVEL);
        let level = |first: usize| {
            Self::plaintext(2 << (first + ROUNDS_PER_LEVEL)) + sum(1 << ROUNDS_PER_LEVEL)
        };
        let repeating = if round == 0 { sum(self.degree / 2 / self.shuffled()) } else { 0.0 };
        repeating + levels.map(level).sum::<f64>() + self.mask()
    }

    /// Then come the leaves, their sum and the last mask.
    fn products(self, count: usize) -> f64 {
        count as f64 * self.product() + Self::plaintext(self.slots) + self.mask()
    }
}

/// A sum of independent terms.
fn sum(terms: usize) -> f64 {
    (terms as f64).log2() / 2.0
}

fn primes(growth: f64, prime_bits: u32) -> usize {
    ((FLOOR + growth + PLAIN + MARGIN) / f64::from(prime_bits)).ceil() as usize
}
