//! The GPU's kernels, compiled as host C++ and held to the CPU's residues.
//!
//! They are launched as `phantom-sys` launches them, with the CPU's transforms and product in place
//! of PhantomFHE's. That says nothing of nvcc, of streams, or of the Rust that launches them there.

use std::io::Write;
use std::process::{Command, Stdio};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use self::Argument::{Buffer, Number};
use crate::linear::{MODULUS, Rotation};
use crate::modular::inverse;
use crate::records::KeyRecord;
use crate::{Ciphertext, Kernel, KeySet, Parameters, Ring, SecretKey, Transform};

const DEGREE: usize = 8192;
const PRIMES: usize = 3;
const T: u64 = MODULUS as u64;

#[derive(Clone, Copy)]
enum Argument<'a> {
    Buffer(&'a [u64]),
    Number(usize),
}

struct Host {
    folder: TempDir,
    ring: Ring,
}

#[test]
fn the_gpus_kernels_give_the_cpus_residues() {
    let host = Host::compile();
    for primes in [PRIMES, PRIMES - 1] {
        sums_of_products(&host, primes);
    }
    key_switches(&host);
}

fn sums_of_products(host: &Host, primes: usize) {
    let (ring, rng) = (&host.ring, &mut StdRng::seed_from_u64(1));
    let data = host.moduli(&ring.primes()[..primes]);
    let slots = [(); 3].map(|()| Vec::from_iter((0..DEGREE).map(|_| rng.random_range(0..MODULUS))));
    let inputs = host.arbitrary(primes);

    // The second and third plaintexts are one batch, and the first is another.
    let terms = [[0, 1 << 32 | 1, 2 << 32], [2 << 32 | 1, u64::MAX, u64::MAX]].concat();
    let mut sums = vec![0; 2 * 2 * primes * DEGREE];
    for batch in [1..3, 0..1] {
        let sparse = slots[batch.clone()]
            .iter()
            .map(|slots| ring.sparse_evaluations(slots.iter().copied().enumerate()).collect());
        let plaintexts = host.encode(batch.start, sparse.collect(), primes);
        let arguments = [
            Buffer(&sums),
            Buffer(&terms),
            Number(3),
            Buffer(&plaintexts),
            Number(batch.start),
            Number(batch.len()),
            Buffer(&flat(&inputs)),
            Buffer(&data),
            Number(primes),
        ];
        sums = host.launch("multiply_accumulate", 2 * primes, &arguments).remove(0);
    }
    let [a, b, c] = slots.each_ref().map(|slots| ring.lift(&ring.encode(slots), T, primes));
    let mut expected = [
        ring.multiply_accumulate(&[(&a, &inputs[0]), (&b, &inputs[1]), (&c, &inputs[0])]),
        ring.multiply_accumulate(&[(&c, &inputs[1])]),
    ];
    assert!(sums == flat(&expected), "products modulo {primes} primes");

    let scaled = slots[..2].iter().map(|slots| ring.scaled_evaluations(slots, primes).collect());
    let constants = host.encode(0, scaled.collect(), primes);
    let arguments = [Buffer(&sums), Buffer(&constants), Buffer(&data), Number(primes)];
    expected
        .iter_mut()
        .zip(&slots)
        .for_each(|(sum, slots)| ring.add_plain(sum, &ring.encode(slots)));
    assert!(host.launch("add_scaled", 2 * primes, &arguments)[0] == flat(&expected), "constants");
}

fn key_switches(host: &Host) {
    let ring = &host.ring;
    let rotations = [(Rotation::Left(5), PRIMES), (Rotation::Swap, PRIMES - 1)].into();
    let set = KeySet { rotations, relinearizes: true };
    let sent = set.generate(ring, &SecretKey::generate(ring).unwrap()).unwrap();
    let keys = set.read(ring, &sent.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap();

    for (rotation, key) in keys.records() {
        let Some(rotation) = rotation else {
            let [left, right] = host.arbitrary(PRIMES);
            let product = ring.seal.multiply(&ring.export(&left), &ring.export(&right)).unwrap();
            let polys =
                product.chunks(PRIMES * DEGREE).flat_map(|poly| ring.to_evaluations(poly).to_vec());
            let found =
                host.add_switched(&polys.collect::<Vec<_>>(), 3, &key, &[ring.empty_sum(PRIMES)]);
            assert!(found == flat(&[ring.multiply(&left, &right, &keys).unwrap()]), "a product");
            continue;
        };
        for primes in 1..=key.primes {
            let inputs = host.arbitrary(primes);
            let mut expected = inputs.clone();
            for (sum, input) in expected.iter_mut().zip(&inputs) {
                ring.add_to(sum, &ring.rotate(input, rotation, &keys));
            }
            let found = host.add_switched(&flat(&inputs), 2, &key, &inputs);
            assert!(found == flat(&expected), "{rotation:?} modulo {primes} primes");
        }
    }
}

fn flat(ciphertexts: &[Ciphertext]) -> Vec<u64> {
    ciphertexts.iter().flat_map(Ciphertext::polys).flatten().copied().collect()
}

impl Host {
    fn compile() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../phantom-sys/cuda/host.cpp");
        // As for SEAL's build, `CXX` may be several words.
        let compile = ["-c", r#"${CXX:-c++} -std=c++17 -O1 "$0" -o host"#, source];
        assert!(Command::new("sh").args(compile).current_dir(&folder).status().unwrap().success());
        let parameters = Parameters { degree: DEGREE, primes: PRIMES, prime_bits: 48 };
        Self { folder, ring: Ring::new(Kernel::chosen().unwrap(), parameters).unwrap() }
    }

    /// Two ciphertexts of uniform residues, but for a run of the largest.
    fn arbitrary(&self, primes: usize) -> [Ciphertext; 2] {
        let mut rng = StdRng::seed_from_u64(primes as u64);
        [(); 2].map(|()| {
            let mut ciphertext = self.ring.scratch_ciphertext(primes);
            for poly in ciphertext.polys_mut() {
                for (component, &q) in poly.chunks_mut(DEGREE).zip(self.ring.primes()) {
                    component.fill_with(|| rng.random_range(0..q));
                    component[..16].fill(q - 1);
                }
            }
            ciphertext
        })
    }

    /// The buffers after a launch with a block for each of some components.
    fn launch(&self, kernel: &str, components: usize, arguments: &[Argument]) -> Vec<Vec<u64>> {
        let words = arguments.iter().flat_map(|argument| match *argument {
            Buffer(words) => [&[words.len() as u64], words].concat(),
            Number(number) => vec![0, number as u64],
        });
        let mut command = Command::new(self.folder.path().join("host"));
        command.args([kernel, &components.to_string(), &DEGREE.to_string()]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let bytes: Vec<u8> = words.flat_map(u64::to_ne_bytes).collect();
        child.stdin.take().unwrap().write_all(&bytes).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{kernel}");

        let mut words = output.stdout.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
        let buffer = |argument: &Argument| match argument {
            Buffer(before) => Some(words.by_ref().take(before.len()).collect()),
            Number(_) => None,
        };
        arguments.iter().filter_map(buffer).collect()
    }

    /// The kernels' `Modulus` for each.
    fn moduli(&self, cycle: &[u64]) -> Vec<u64> {
        let record = |&q: &u64| {
            let (ratio, key_prime) = (u128::MAX / u128::from(q), self.ring.primes()[PRIMES]);
            [q, ratio as u64, (ratio >> 64) as u64, inverse(key_prime, q), q - inverse(T, q)]
        };
        cycle.iter().flat_map(record).collect()
    }

    fn lift(&self, mut components: Vec<u64>, from: &[u64], to: &[u64]) -> Vec<u64> {
        let tables = |cycle: &[u64]| {
            Vec::from_iter(
                cycle.iter().map(|&q| Transform::new(self.ring.kernel, DEGREE, q).unwrap()),
            )
        };
        for (component, transform) in components.chunks_mut(DEGREE).zip(tables(from).iter().cycle())
        {
            transform.inverse(component);
        }
        let out = vec![0; components.len() * to.len()];
        let arguments = [
            Buffer(&out),
            Buffer(&components),
            Buffer(&self.moduli(from)),
            Number(from.len()),
            Buffer(&self.moduli(to)),
            Number(to.len()),
        ];
        let mut lifted = self.launch("lift", out.len() / DEGREE, &arguments).remove(0);
        for (component, transform) in lifted.chunks_mut(DEGREE).zip(tables(to).iter().cycle()) {
            let coefficients = component.to_vec();
            assert!(coefficients.iter().all(|&x| x < transform.q), "a lift is reduced");
            transform.forward(&coefficients, transform.q, component);
        }
        lifted
    }

    /// Plaintexts from number `first`, each given as the places and values of its evaluations.
    fn encode(&self, first: usize, sparse: Vec<Vec<(usize, u32)>>, primes: usize) -> Vec<u64> {
        let (dense, mut entries) = (vec![0; sparse.len() * DEGREE], Vec::new());
        for (number, plaintext) in (first..).zip(sparse) {
            let entry =
                |(place, value)| ((number * DEGREE + place) as u64) << 24 | u64::from(value);
            entries.extend(plaintext.into_iter().map(entry));
        }
        let arguments =
            [Buffer(&dense), Buffer(&entries), Number(entries.len()), Number(first * DEGREE)];
        let dense = self.launch("scatter", entries.len().div_ceil(DEGREE), &arguments).remove(0);
        self.lift(dense, &[T], &self.ring.primes()[..primes])
    }

    /// `sums` plus as many ciphertexts of `polys` polynomials, switched.
    fn add_switched(
        &self,
        ciphertexts: &[u64],
        polys: usize,
        key: &KeyRecord,
        sums: &[Ciphertext],
    ) -> Vec<u64> {
        let (count, primes) = (sums.len(), sums[0].primes());
        let (data, key_prime) = (&self.ring.primes()[..primes], &self.ring.primes()[PRIMES..]);
        let (extended, zeros) =
            ([data, key_prime].concat(), |components| vec![0; components * DEGREE]);

        let arguments =
            [Buffer(&zeros(count * primes)), Buffer(ciphertexts), Number(polys), Number(primes)];
        let last = self.launch("copy_last", count * primes, &arguments).remove(0);
        let digits = self.lift(last, data, &extended);

        let arguments = [
            Buffer(&zeros(2 * count * primes)),
            Buffer(&zeros(2 * count)),
            Buffer(&digits),
            Buffer(&key.residues),
            Number(key.primes),
            Buffer(&self.moduli(&extended)),
            Number(primes),
        ];
        let mut products = self.launch("multiply_by_key", 2 * count * (primes + 1), &arguments);
        let (kept, remainders) =
            (products.remove(0), self.lift(products.remove(0), key_prime, data));

        let arguments = [
            Buffer(&flat(sums)),
            Buffer(&kept),
            Buffer(&remainders),
            Buffer(ciphertexts),
            Number(polys),
            Buffer(&key.origins),
            Buffer(&self.moduli(data)),
            Number(primes),
        ];
        self.launch("add_switched", 2 * count * primes, &arguments).remove(0)
    }
}
