//! What every back end must do: decrypt to the clear-text result, with the CPU's very residues.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use silentwood::internals::converse;
use silentwood::{BackendKind, Client, Comparison, Options, Server};
use silentwood_bfv::linear::{Lanes, LinearMap, MODULUS, Rotation, Shape, reduce};
use silentwood_bfv::{
    Backend, Ciphertext, Cpu, EvaluationKeys, Kernel, KeySet, Parameters, Ring, SecretKey,
    Workload, open_backend,
};

use crate::product::check_margins;
use crate::speed::Synthetic;

/// A ring's degree, its data primes and their width.
type Size = (usize, usize, u32);

const SMALL: Size = (8192, 3, 43);
const WIDE_PRIMES: Size = (16384, 5, 48);
const NARROW_PRIMES: Size = (32768, 4, 36);
const MOST_PRIMES: Size = (32768, 10, 48);

type Check = (&'static str, fn(BackendKind) -> Result<()>);

const SUITE: &[Check] = &[
    ("one diagonal", |kind| map(kind, SMALL, [1, 1, 1, 1], 3, 0)),
    ("several inputs and outputs, partly encoded", |kind| map(kind, SMALL, [2, 3, 3, 21], 3, 100)),
    ("more diagonals than are encoded at once", |kind| map(kind, SMALL, [1, 2, 2, 135], 3, 270)),
    ("a map below the top level", |kind| map(kind, WIDE_PRIMES, [3, 1, 4, 6], 3, 0)),
    ("a map in the largest ring", |kind| map(kind, NARROW_PRIMES, [1, 1, 1, 8], 4, 8)),
    ("the zero map", zero_map),
    ("rotations at every level, with long and short keys", rotations),
    ("products of wide primes", |kind| product(kind, WIDE_PRIMES)),
    ("products of narrow primes", |kind| product(kind, NARROW_PRIMES)),
    ("products of the most primes", |kind| product(kind, MOST_PRIMES)),
    ("several clients at once", several_clients),
    ("blind queries", |kind| queries(kind, Comparison::Blind)),
    ("range-cover queries", |kind| queries(kind, Comparison::RangeCover)),
];

/// Runs the suite, and tells `passed` the name of each check.
pub fn run(kind: BackendKind, mut passed: impl FnMut(&str)) -> Result<()> {
    for (name, check) in SUITE {
        check(kind).with_context(|| format!("the {kind} back end fails \"{name}\""))?;
        passed(name);
    }
    Ok(())
}

/// A back end, and the CPU in the same ring.
struct Pair {
    tested: Box<dyn Backend>,
    cpu: Cpu,
}

/// A client whose keys the tested back end has loaded.
struct Party<'a> {
    ring: &'a Ring,
    secret: SecretKey,
    keys: EvaluationKeys,
}

impl Pair {
    fn new(kind: BackendKind, (degree, primes, prime_bits): Size) -> Result<Self> {
        let ring =
            Arc::new(Ring::new(Kernel::chosen()?, Parameters { degree, primes, prime_bits })?);
        Ok(Self { tested: open_backend(kind, &ring, &Workload::default())?, cpu: Cpu(ring) })
    }

    fn party(
        &self,
        rotations: impl IntoIterator<Item = (Rotation, usize)>,
        relinearizes: bool,
    ) -> Result<Party<'_>> {
        let ring = &*self.cpu.0;
        let set = KeySet { rotations: rotations.into_iter().collect(), relinearizes };
        let secret = SecretKey::generate(ring)?;
        let sent = set.generate(ring, &secret)?;
        let mut keys = set.read(ring, &sent.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        self.tested.load_keys(&mut keys)?;
        Ok(Party { ring, secret, keys })
    }

    /// Does the same on both back ends.
    fn expect(
        &self,
        party: &Party,
        slots: &[Vec<u32>],
        work: impl Fn(&dyn Backend) -> Result<Vec<Ciphertext>, silentwood_bfv::Error>,
    ) -> Result<()> {
        let export = |results: Vec<_>| results.iter().map(|x| party.ring.export(x)).collect();
        let tested: Vec<Vec<u64>> = export(work(&*self.tested)?);
        ensure!(party.decrypt(&tested)? == slots, "the slots are wrong");
        ensure!(tested == export(work(&self.cpu)?), "the residues are not the CPU's");
        Ok(())
    }

    /// `map` gives the same map every time.
    fn expect_map(&self, map: impl Fn() -> LinearMap, primes: usize, encoded: usize) -> Result<()> {
        let shape = *map().shape();
        // With this key, baby steps are hoisted.
        let rotations = shape.rotations().chain([Rotation::Left(2 * shape.baby_stride())]);
        let party = self.party(rotations.map(|rotation| (rotation, primes)), false)?;
        let (slots, inputs) = party.encrypt(shape.inputs, primes)?;
        self.expect(&party, &map().apply(&slots), |backend| {
            backend.load(map(), primes, encoded)?.apply(&inputs, &party.keys)
        })
    }
}

impl Party<'_> {
    /// Random slots, and their ciphertexts.
    fn encrypt(&self, count: usize, primes: usize) -> Result<(Vec<Vec<u32>>, Vec<Ciphertext>)> {
        let (ring, rng) = (self.ring, &mut rand::rng());
        let encrypt = |_| {
            let slots: Vec<_> = (0..ring.degree()).map(|_| rng.random_range(0..MODULUS)).collect();
            let zero = self.secret.zero(ring, primes, rng);
            let bytes = zero.encrypt(ring, &ring.encode(&slots), MODULUS.into(), primes);
            Ok((slots, ring.read(&bytes, primes)?))
        };
        (0..count).map(encrypt).collect()
    }

    fn decrypt(&self, ciphertexts: &[Vec<u64>]) -> Result<Vec<Vec<u32>>> {
        let decryptor = self.ring.seal().decryptor(self.secret.seal())?;
        ciphertexts.iter().map(|x| Ok(self.ring.decode(&decryptor.decrypt(x)?))).collect()
    }
}

fn shape(degree: usize, [inputs, outputs, sources, width]: [usize; 4]) -> Shape {
    Shape { lanes: Lanes { degree, count: 2 }, inputs, outputs, sources, stride: 4, width }
}

fn random_map(shape: Shape) -> LinearMap {
    LinearMap::random(shape, &mut StdRng::seed_from_u64(1))
}

fn map(
    kind: BackendKind,
    size: Size,
    sides: [usize; 4],
    primes: usize,
    encoded: usize,
) -> Result<()> {
    Pair::new(kind, size)?.expect_map(|| random_map(shape(size.0, sides)), primes, encoded)
}

fn zero_map(kind: BackendKind) -> Result<()> {
    Pair::new(kind, SMALL)?.expect_map(|| LinearMap::new(shape(SMALL.0, [1, 1, 1, 4])), 3, 2)
}

fn rotations(kind: BackendKind) -> Result<()> {
    let pair = Pair::new(kind, SMALL)?;
    let party = pair.party([(Rotation::Left(5), 3), (Rotation::Swap, 2)], false)?;
    for primes in 1..=3 {
        let (slots, inputs) = party.encrypt(1, primes)?;
        let (mut left, mut swapped) = (slots[0].clone(), slots[0].clone());
        left.chunks_mut(SMALL.0 / 2).for_each(|strip| strip.rotate_left(5));
        swapped.rotate_left(SMALL.0 / 2);
        for (rotation, expected) in [(Rotation::Left(5), left), (Rotation::Swap, swapped)] {
            if party.keys.can(rotation, primes) {
                pair.expect(&party, &[expected], |backend| {
                    Ok(vec![backend.rotate(&inputs[0], rotation, &party.keys)?])
                })?;
            }
        }
    }
    Ok(())
}

fn product(kind: BackendKind, size: Size) -> Result<()> {
    let pair = Pair::new(kind, size)?;
    let party = pair.party([], true)?;
    let (slots, factors) = party.encrypt(2, size.1)?;
    let times = |(&a, &b)| reduce(i64::from(a) * i64::from(b));
    pair.expect(&party, &[slots[0].iter().zip(&slots[1]).map(times).collect()], |backend| {
        Ok(vec![backend.multiply(&factors[0], &factors[1], &party.keys)?])
    })
}

/// One loaded map serves other threads than the one that loaded it, each with its own keys.
fn several_clients(kind: BackendKind) -> Result<()> {
    let (pair, shape) = (Pair::new(kind, SMALL)?, shape(SMALL.0, [1, 1, 2, 4]));
    let loaded = pair.tested.load(random_map(shape), 3, 4)?;
    (0..4).into_par_iter().try_for_each(|_| {
        let party = pair.party(shape.rotations().map(|rotation| (rotation, 3)), false)?;
        let (slots, inputs) = party.encrypt(1, 3)?;
        let output = party.ring.export(&loaded.apply(&inputs, &party.keys)?[0]);
        ensure!(
            party.decrypt(&[output])? == random_map(shape).apply(&slots),
            "the slots are wrong"
        );
        Ok(())
    })
}

/// A row whose fresh maps were encoded ahead, then several rows whose maps were not.
fn queries(kind: BackendKind, comparison: Comparison) -> Result<()> {
    let (forest, mut options) = (Synthetic { leaves: 64, features: 4 }, Options::default());
    options.comparison = Some(comparison);
    let model = forest.model_with(&options)?;
    let client = Client::new(model.manifest())?;
    let session = Server::with_backend(&model, kind)?.session(client.evaluation_keys())?;
    session.prepare();
    for rows in [forest.rows(1), forest.rows(model.manifest().rows_per_query().min(3))] {
        for (row, found) in rows.iter().zip(converse(&client, &session, &rows, |_| {})?) {
            check_margins(&found.margins, &model.predict(row).margins)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cpu_conforms() {
        run(BackendKind::Cpu, |_| {}).unwrap();
    }

    #[cfg(feature = "cuda")]
    #[test]
    #[ignore = "needs a GPU"]
    fn the_gpu_conforms() {
        run(BackendKind::Cuda, |_| {}).unwrap();
    }
}
