//! Everything that is done on residues here, held against SEAL where the build has it.

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::engine::{Engine, Secret};
use crate::instruments::{deviation, noise};
use crate::linear::{Lanes, LinearMap, MODULUS, Rotation, Shape};
use crate::modular::multiply;
use crate::*;

const DEGREE: usize = 8192;
const PRIMES: usize = 3;
const PARAMETERS: Parameters = Parameters { degree: DEGREE, primes: PRIMES, prime_bits: 43 };
const T: u64 = MODULUS as u64;

fn slots_of(ring: &Ring, secret: &SecretKey, ciphertext: &[u64]) -> Vec<u64> {
    let decryptor = secret.0.decryptor(ring, ring.slot_modulus()).unwrap();
    let plaintext = Secret::decrypt(&decryptor, ciphertext).unwrap();
    let slots = ring.decode_wide(&plaintext);
    #[cfg(feature = "seal")]
    assert!(slots == ring.seal.decode(&plaintext).unwrap());
    slots
}

struct Party {
    ring: Arc<Ring>,
    secret: SecretKey,
    keys: EvaluationKeys,
    rng: StdRng,
}

impl Party {
    fn new(kernel: Kernel, rotations: impl IntoIterator<Item = Rotation>) -> Self {
        let ring = Arc::new(Ring::new(kernel, PARAMETERS).unwrap());
        let secret = SecretKey::generate(&ring).unwrap();
        let set = KeySet {
            rotations: rotations.into_iter().map(|r| (r, PRIMES)).collect(),
            relinearizes: true,
        };
        let sent = set.generate(&ring, &secret).unwrap();
        let keys =
            set.read(&ring, &sent.iter().map(|bytes| &bytes[..]).collect::<Vec<_>>()).unwrap();
        Self { ring, secret, keys, rng: StdRng::seed_from_u64(1) }
    }

    fn slots(&mut self) -> Vec<u32> {
        (0..DEGREE).map(|_| self.rng.random_range(0..MODULUS)).collect()
    }

    fn send(&mut self, slots: &[u32]) -> Vec<u8> {
        self.secret.zero(&self.ring, PRIMES, &mut self.rng).encrypt(
            &self.ring,
            &self.ring.encode(slots),
            T,
            PRIMES,
        )
    }

    fn encrypt(&mut self, slots: &[u32]) -> Ciphertext {
        let bytes = self.send(slots);
        self.ring.read(&bytes, PRIMES).unwrap()
    }

    fn decrypt(&self, ciphertext: &[u64]) -> Vec<u32> {
        slots_of(&self.ring, &self.secret, ciphertext).into_iter().map(|slot| slot as u32).collect()
    }

    #[cfg(feature = "seal")]
    fn deviation(&self, ciphertext: &[u64]) -> f64 {
        deviation(&noise(&self.ring, &self.secret, ciphertext, T))
    }
}

#[test]
#[cfg(feature = "seal")]
fn encryption_is_seals_with_seals_noise() {
    for kernel in Kernel::available() {
        let mut party = Party::new(kernel, []);
        let slots = party.slots();
        let ours = party.encrypt(&slots);
        let ours = party.ring.export(&ours);
        assert!(party.decrypt(&ours) == slots);

        let theirs =
            party.ring.seal().encrypt(party.secret.seal(), &party.ring.encode(&slots)).unwrap();
        assert!((party.deviation(&ours) / party.deviation(&theirs) - 1.0).abs() < 0.08);
        assert!(party.send(&slots)[..32] != party.send(&slots)[..32], "a mask is never reused");
    }
}

#[test]
#[cfg(feature = "seal")]
fn rotations_move_slots_as_seals_do_with_no_more_noise() {
    for kernel in Kernel::available() {
        let rotations = [Rotation::Left(1), Rotation::Left(512), Rotation::Swap];
        let mut party = Party::new(kernel, rotations);
        let slots = party.slots();
        let ciphertext = party.encrypt(&slots);
        let (ring, seal) = (&party.ring, party.ring.seal());
        let hoisted = ring.hoist(&ciphertext);
        for rotation in rotations {
            let element = ring.galois_element(rotation) as u32;
            let key = seal.galois_key(party.secret.seal(), element).unwrap();
            let key = seal.switching_key(&key, seal_sys::KeyUse::Galois(element)).unwrap();
            let theirs = seal.apply_galois(&ring.export(&ciphertext), &key).unwrap();
            let ours = ring.export(&ring.rotate_hoisted(&hoisted, rotation, &party.keys));
            assert!(party.decrypt(&ours) == party.decrypt(&theirs));
            assert!(party.deviation(&ours) < 1.1 * party.deviation(&theirs));
        }
    }
}

#[test]
#[cfg(feature = "seal")]
fn products_survive_relinearising_and_a_smaller_modulus() {
    let mut party = Party::new(Kernel::chosen().unwrap(), [Rotation::Swap]);
    let (a, b) = (party.slots(), party.slots());
    let (left, right) = (party.encrypt(&a), party.encrypt(&b));
    let product =
        party.ring.keep_primes(party.ring.multiply(&left, &right, &party.keys).unwrap(), 2);
    let swapped = party.ring.rotate(&product, Rotation::Swap, &party.keys);

    let mut expected: Vec<u32> =
        a.iter().zip(b).map(|(&a, b)| multiply(a.into(), b.into(), T) as u32).collect();
    expected.rotate_left(DEGREE / 2);
    assert!(party.decrypt(&party.ring.export(&swapped)) == expected);
}

#[test]
fn a_map_does_what_its_clear_twin_does_whatever_is_encoded_or_hoisted() {
    let lanes = Lanes { degree: DEGREE, count: 2 };
    let shape = Shape { lanes, inputs: 2, outputs: 3, sources: 3, stride: 4, width: 21 };
    let map = || LinearMap::random(shape, &mut StdRng::seed_from_u64(2));
    for (number, kernel) in Kernel::available().into_iter().rev().enumerate() {
        let doubled = [2, 4].map(|n| Rotation::Left(n * shape.baby_stride()));
        let mut party =
            Party::new(kernel, shape.rotations().chain(doubled.into_iter().skip(number)));
        let slots = [party.slots(), party.slots()];
        let inputs = slots.each_ref().map(|slots| party.encrypt(slots));
        let loaded = Cpu(party.ring.clone()).load(map(), PRIMES, 100).unwrap();
        let outputs = loaded.apply(&inputs, &party.keys).unwrap();
        let decrypted: Vec<_> =
            outputs.iter().map(|output| party.decrypt(&party.ring.export(output))).collect();
        assert!(decrypted == map().apply(&slots), "{kernel:?}");

        let mut masks = inputs.clone();
        masks.iter_mut().for_each(|ciphertext| ciphertext.0[0].fill(0));
        let of_masks = loaded.apply(&masks, &party.keys).unwrap();
        let completed = loaded.complete(&inputs, of_masks, &party.keys).unwrap();
        assert!(completed.iter().map(Ciphertext::polys).eq(outputs.iter().map(Ciphertext::polys)));
    }
}

#[test]
fn a_residue_that_is_out_of_range_is_refused() {
    let mut party = Party::new(Kernel::chosen().unwrap(), []);
    let mut bytes = party.send(&[]);
    bytes[100..120].fill(0xff);
    assert!(matches!(party.ring.read(&bytes, PRIMES), Err(Error::Malformed { .. })));
}

#[test]
fn wide_slots_survive_public_encryption_the_wire_and_a_weighted_sum() {
    const WIDE: u64 = 35_184_371_613_697;
    let ring = Ring::with_slot_modulus(Kernel::chosen().unwrap(), PARAMETERS, WIDE).unwrap();
    let (secret, mut rng) = (SecretKey::generate(&ring).unwrap(), StdRng::seed_from_u64(1));
    let public = KeySet::default().generate(&ring, &secret).unwrap();
    let keys = KeySet::default().read(&ring, &[&public[0]]).unwrap();

    let (mut sum, mut expected) = (ring.empty_sum(PRIMES), vec![0; DEGREE]);
    for weight in [3, 1 << 30] {
        let slots: Vec<u64> = (0..DEGREE).map(|_| rng.random_range(0..WIDE)).collect();
        let fresh = keys.zero(&ring, &mut rng).encrypt(&ring, &ring.encode_wide(&slots), WIDE);
        let measured = deviation(&noise(&ring, &secret, &ring.export(&fresh), WIDE));
        let predicted = (10.5 * (DEGREE as f64 * 4.0 / 3.0 + 1.0)).sqrt();
        assert!((measured / predicted - 1.0).abs() < 0.1, "{measured}");

        let mut bytes = ring.write_whole(&fresh);
        let factor = ring.lift(&ring.encode_wide(&[weight; DEGREE]), WIDE, PRIMES);
        let read = ring.read_whole(&bytes, PRIMES).unwrap();
        ring.add_to(&mut sum, &ring.multiply_accumulate(&[(&factor, &read)]));
        for (total, &slot) in expected.iter_mut().zip(&slots) {
            *total = (*total + multiply(slot, weight, WIDE)) % WIDE;
        }
        assert!(ring.read_whole(&bytes[1..], PRIMES).is_err());
        bytes.fill(0xff);
        assert!(ring.read_whole(&bytes, PRIMES).is_err());
    }
    assert!(slots_of(&ring, &secret, &ring.export(&sum)) == expected);
}
