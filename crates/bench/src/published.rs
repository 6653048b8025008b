//! The protocols of the SilentWood paper, as baselines. They leak, and no server can select them.
//!
//! They run on the product's ring and kernels, with the fewest primes that each step needs.

mod budget;
mod compare;
mod convert;
mod evaluator;
mod multiply_path;
mod paths;
mod shuffle;
mod sum_path;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use silentwood_bfv::linear::{MODULUS, Rotation, reduce};
use silentwood_bfv::{
    Ciphertext, Decryptor, EvaluationKeys, Flood, Kernel, KeySet, Parameters, Ring, SecretKey,
};
use silentwood_core::forest::Forest;
use silentwood_core::key::Key;

use self::budget::Budget;
use self::compare::Layout;
use self::evaluator::Evaluator;
pub use self::paths::Paths;
use crate::contender::{Caps, Contender, OverCap, Sample};
use crate::link::{Link, Network, exchange};

/// The steps of the paper's ablation. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    /// RCC-PDTE with MultiplyPath.
    Baseline,
    /// B: SumPath and blind code conversion (section 4.1).
    Conversion,
    /// K: equal paths share a slot (section 4.2). The forest should come with clustered nodes.
    Clustering,
    /// C: a compressed query in both rows of slots (section 4.3). This is the published protocol.
    Compression,
}

/// Both roles of one of the paper's protocols.
pub struct Published {
    variant: Variant,
    /// In fixed point.
    forest: Forest,
    paths: Paths,
    layout: Layout,
    budget: Budget,
    time_cap: Duration,
    ring: Ring,
    keys: EvaluationKeys,
    secret: SecretKey,
    decryptor: Decryptor,
}

/// All that the client decrypts.
struct View {
    /// The slots of each ciphertext of the blind code conversion.
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests of the leaks read it"))]
    shuffled: Vec<Vec<u32>>,
    scores: Vec<u32>,
}

impl Published {
    /// Picks parameters and makes keys, for a forest quantised to 8, 16 or 32 bits.
    pub fn new(forest: &Forest, variant: Variant, caps: Caps) -> Result<Self> {
        let mut forest = forest.clone();
        paths::to_fixed_point(&mut forest);
        let paths = Paths::new(&forest, variant >= Variant::Clustering)?;
        ensure!(!paths.thresholds.is_empty(), "the forest has no split to evaluate");
        let fit = |degree| {
            let layout = Layout::new(degree, &forest.schema, &paths, variant)?;
            Some((Budget::new(&layout, &paths, variant)?, layout))
        };
        let (budget, layout) =
            [8192, 16384, 32768].into_iter().find_map(fit).ok_or(OverCap::Ring)?;
        let held = paths.thresholds.len() * 2 * budget.nodes * layout.degree * size_of::<u64>();
        if held as u64 > caps.gigabytes * 1_000_000_000 {
            return Err(OverCap::Memory(caps.gigabytes).into());
        }

        let parameters = Parameters {
            degree: layout.degree,
            primes: budget.query,
            prime_bits: budget.prime_bits,
        };
        let ring = Ring::new(Kernel::chosen()?, parameters)?;
        let secret = SecretKey::generate(&ring)?;
        let steps = (0..layout.row().ilog2()).map(|power| Rotation::Left(1 << power));
        let rotations = steps.chain([Rotation::Swap]).map(|rotation| (rotation, budget.query));
        let key_set = KeySet { rotations: rotations.collect(), relinearizes: true };
        let keys = key_set.generate(&ring, &secret)?;
        let keys = key_set.read(&ring, &keys.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        let decryptor = secret.decryptor(&ring, budget.reply)?;
        let time_cap = caps.time;
        Ok(Self { variant, forest, paths, layout, budget, time_cap, ring, keys, secret, decryptor })
    }

    fn run(&self, row: &[f64], network: Option<Network>) -> Result<(Sample, View)> {
        let keys = self.forest.schema.keys(row);
        let evaluator = Evaluator::new(&self.ring, &self.keys, self.time_cap);
        let done =
            exchange(network, |link| self.ask(&keys, link), |link| self.answer(&evaluator, link))?;
        let expected = self.forest.margins(&keys).into_iter().map(|sum| reduce(sum as i64));
        ensure!(
            expected.eq(done.client.scores.iter().copied()),
            "the encrypted scores differ from the clear-text forest's"
        );
        let conversion_seconds = done.server.map(|time| time.as_secs_f64());
        let sample =
            Sample { seconds: done.time.as_secs_f64(), bytes: done.bytes, conversion_seconds };
        Ok((sample, done.client))
    }

    fn ask(&self, keys: &[Key], link: &mut Link) -> Result<View> {
        link.send(&self.encrypt(&self.layout.query(keys), self.budget.query))?;
        let mut shuffled = Vec::new();
        if self.variant >= Variant::Conversion {
            shuffled = self.decrypt(&link.receive()?)?;
            let convert =
                |slots: &Vec<u32>| slots.iter().map(|&cost| u32::from(cost == 0)).collect();
            let converted: Vec<_> = shuffled.iter().map(convert).collect();
            link.send(&self.encrypt(&converted, self.budget.converted))?;
        }
        let mut scores = self.decrypt(&link.receive()?)?.concat();
        scores.truncate(self.forest.schema.output.margins);
        Ok(View { shuffled, scores })
    }

    /// Returns the time of the blind code conversion, if the variant has one.
    fn answer(&self, evaluator: &Evaluator, link: &mut Link) -> Result<Option<Duration>> {
        let Self { paths, layout, budget, .. } = self;
        let margins = self.forest.schema.output.margins;
        let query = self.read(&link.receive()?, budget.query)?;
        let bits = layout.compare(evaluator, query, budget.nodes)?;
        let (scores, time) = if self.variant == Variant::Baseline {
            (multiply_path::scores(evaluator, paths, &bits, layout.truth(), budget, margins)?, None)
        } else {
            let packed = sum_path::pack(evaluator, paths, bits, layout.truth(), budget.paths)?;
            let start = Instant::now();
            let (shuffled, places) = convert::shuffle(evaluator, paths, packed, budget)?;
            link.send(&self.write(shuffled))?;
            let converted = self.read(&link.receive()?, budget.converted)?;
            let time = start.elapsed();
            (convert::scores(evaluator, paths, &converted, &places, margins)?, Some(time))
        };
        link.send(&self.write(vec![evaluator.gather_first_slots(&scores)?]))?;
        Ok(time)
    }

    fn encrypt(&self, plaintexts: &[Vec<u32>], primes: usize) -> Vec<u8> {
        let encrypt = |slots: &Vec<u32>| {
            let zero = self.secret.zero(&self.ring, primes, &mut rand::rng());
            zero.encrypt(&self.ring, &self.ring.encode(slots), MODULUS.into(), primes)
        };
        plaintexts.par_iter().map(encrypt).collect::<Vec<_>>().concat()
    }

    fn read(&self, message: &[u8], primes: usize) -> Result<Vec<Ciphertext>> {
        let ciphertexts = message.par_chunks(self.ring.seeded_len(primes));
        ciphertexts.map(|bytes| Ok(self.ring.read(bytes, primes)?)).collect()
    }

    /// The product's compact replies, with a flood too small to hide anything: the paper has none.
    fn write(&self, ciphertexts: Vec<Ciphertext>) -> Vec<u8> {
        let Self { ring, keys, budget: Budget { reply, .. }, .. } = self;
        let write = |ciphertext| {
            let ciphertext = ring.keep_primes(ciphertext, reply.primes);
            Flood::new(ring, keys, *reply, &mut rand::rng()).hide(ring, ciphertext).to_bytes(ring)
        };
        ciphertexts.into_iter().flat_map(write).collect()
    }

    fn decrypt(&self, message: &[u8]) -> Result<Vec<Vec<u32>>> {
        let replies = message.chunks(self.budget.reply.len(self.ring.degree()));
        replies.map(|reply| Ok(self.ring.decode(&self.decryptor.decrypt(reply)?))).collect()
    }
}

impl Contender for Published {
    fn score(&self, row: &[f64], network: Option<Network>) -> Result<Sample> {
        Ok(self.run(row, network)?.0)
    }
}

#[cfg(test)]
mod tests;
