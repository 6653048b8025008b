//! Each scheme's homomorphisms, against plain arithmetic.

use std::collections::HashSet;

use proptest::collection::vec;
use proptest::prelude::*;
use silentwood_phe::dgk::dft;
use silentwood_phe::{Blinding, Error, KeySize, Packed, PackedSecret, Value, dgk, gm, paillier};

use crate::keys::*;

fn reduced(key: &impl Packed, numbers: impl Iterator<Item = i128>) -> Vec<i128> {
    let reduce = |(slot, x): (_, i128)| key.modulus(slot).map_or(x, |p| x.rem_euclid(p.into()));
    numbers.enumerate().map(reduce).collect()
}

fn is_homomorphic(key: &impl PackedSecret, cases: u32) {
    let public = key.public();
    let slots = vec([(); 4].map(|()| number(61, true)), 1..=public.slots().min(8));
    for_all(cases, slots, |slots| {
        let [a, b, f, g] = [0, 1, 2, 3].map(|n| slots.iter().map(|s| s[n]).collect::<Vec<_>>());
        let (x, y, count) = (encrypted(key, &a), encrypted(key, &b), slots.len());
        let check = |ciphertext, plain: &dyn Fn(usize) -> i128| {
            let expected = reduced(public, (0..count).map(plain));
            assert_eq!(decrypted(key, &ciphertext, count), expected);
            let reply = public.hide(&ciphertext, count, &mut rand::rng()).unwrap();
            let zeros: Vec<_> = expected.iter().map(|&slot| slot == 0).collect();
            assert_eq!(key.zeros(&reply, count).unwrap(), zeros);
        };
        check(x.clone(), &|n| a[n]);
        check(public.constant(&values(&a)), &|n| a[n]);
        check(public.add(&x, &y), &|n| a[n] + b[n]);
        check(public.add(&x, &public.negate(&y)), &|n| a[n] - b[n]);
        check(public.add_plain(&x, &values(&b)), &|n| a[n] + b[n]);
        check(public.multiply(&x, &values(&f[..1]), 60), &|n| a[n] * f[0]);
        let (fs, gs) = (values(&f), values(&g));
        let sum = public.sum_of_products(&[(&x, &fs), (&y, &gs)], 60);
        check(sum, &|n| a[n] * f[n] + b[n] * g[n]);
        // A shorter vector is zero in the slots that it lacks.
        check(public.add(&x, &encrypted(key, &b[..1])), &|n| a[n] + if n == 0 { b[0] } else { 0 });
        assert_eq!(decrypted(key, &x, 1), reduced(public, a[..1].iter().copied()));
    });
}

fn dft_key(count: usize, modulus: u32) -> dft::SecretKey {
    let slots = dft::Slots::new(count, modulus, 2).unwrap();
    dft::SecretKey::generate(KeySize::Insecure1024, slots, &mut rand::rng()).unwrap()
}

#[test]
fn every_scheme_computes_slot_by_slot() {
    is_homomorphic(&*PAILLIER, 16);
    is_homomorphic(&*GM, 32);
    is_homomorphic(&*DGK, 32);
    is_homomorphic(&*WIDE_DGK, 16);
    is_homomorphic(&dft_key(8, 17), 8);
    is_homomorphic(&dft_key(3, 193), 8);
    is_homomorphic(&*BFV, 6);
}

#[test]
fn keys_of_the_default_size_work() {
    let (size, rng) = (KeySize::default(), &mut rand::rng());
    let key = dgk::SecretKey::generate(size, dgk::Slots::above(192, 32).unwrap(), rng).unwrap();
    assert_eq!(key.public().fresh_len(32), 3072 / 8);
    is_homomorphic(&key, 2);
    let numbers: Vec<_> = (161..193).collect();
    assert_eq!(decrypted(&key, &encrypted(&key, &numbers), 32), numbers);
    for &size in KeySize::ALL {
        is_homomorphic(&gm::SecretKey::generate(size, rng), 1);
    }
}

fn hides(key: &impl PackedSecret) {
    let (public, rng) = (key.public(), &mut rand::rng());
    let ones = values(&[1, 1]);
    assert_ne!(key.encrypt(&ones, rng), key.encrypt(&ones, rng));
    let constant = public.constant(&ones);
    let replies: HashSet<_> = (0..8).map(|_| public.hide(&constant, 1, rng).unwrap()).collect();
    assert_eq!(replies.len(), 8);
    // The second slot was not asked for.
    let shows = |reply: &Vec<u8>| key.decrypt(reply, 2).is_ok_and(|slots| slots == ones);
    assert!(!replies.iter().all(shows));
}

#[test]
fn ciphertexts_are_fresh_and_show_only_the_slots_asked_for() {
    hides(&*PAILLIER);
    hides(&*GM);
    hides(&*DGK);
    hides(&dft_key(4, 193));
    hides(&*BFV);
}

fn picks(key: &impl Key) {
    let sources = [[0, 1, 1], [1, 0, 1], [0, 0, 0]];
    let encrypted = sources.map(|source| encrypted(key, &source));
    for_all(8, vec(vec(0..3usize, 1..=3), 2), |picks| {
        let outputs = key.public().pick_blinded(&encrypted, &picks, &mut rand::rng());
        assert_eq!(outputs.len(), picks.len());
        for (output, picks) in outputs.iter().zip(&picks) {
            let reply = key.public().hide(output, picks.len(), &mut rand::rng()).unwrap();
            let zeros = picks.iter().enumerate().map(|(slot, &pick)| sources[pick][slot] == 0);
            assert_eq!(key.zeros(&reply, picks.len()).unwrap(), zeros.collect::<Vec<_>>());
        }
    });
}

#[test]
fn blinding_keeps_each_picked_slot_zero_or_not() {
    picks(&*PAILLIER);
    picks(&*GM);
    picks(&*DGK);
    picks(&*BFV);
}

#[test]
fn dft_packing_refuses_digits_that_may_have_overflowed() {
    let (key, factors) = (dft_key(4, 193), values(&[5, 6, 7, 8]));
    let product = |ciphertext| key.public().multiply(&ciphertext, &factors, 4);
    let twice = product(product(encrypted(&key, &[1, 2, 3, 4])));
    assert_eq!(key.public().hide(&twice, 4, &mut rand::rng()), Err(Error::Exhausted));
}

#[test]
fn impossible_slots_are_refused() {
    for (bound, count) in [(192, 0), (u32::MAX, 1), (192, 60), (0, usize::MAX)] {
        assert!(matches!(dgk::Slots::above(bound, count), Err(Error::Parameters { .. })));
    }
    for (count, modulus, terms) in [(0, 17, 1), (8, 19, 1), (8, 25, 1), (8, 17, u32::MAX)] {
        assert!(matches!(dft::Slots::new(count, modulus, terms), Err(Error::Parameters { .. })));
    }
    // They take 260 bits, which is more than an eighth of 2,048.
    let slots = dgk::Slots::above(192, 32).unwrap();
    let key = dgk::SecretKey::generate(KeySize::Bits2048, slots, &mut rand::rng());
    assert!(matches!(key, Err(Error::Parameters { .. })));
}

#[test]
fn a_public_key_read_from_its_bytes_encrypts_for_the_secret() {
    fn check<S: PackedSecret>(key: &S, read: impl Fn(&[u8]) -> S::Public) {
        let public = read(&key.public().to_bytes());
        let reply = public.hide(&public.constant(&values(&[1, 0])), 2, &mut rand::rng()).unwrap();
        assert_eq!(key.decrypt(&reply, 2).unwrap(), values(&[1, 0]));
    }
    check(&*PAILLIER, |bytes| paillier::PublicKey::from_bytes(bytes, SIZE).unwrap());
    check(&*GM, |bytes| gm::PublicKey::from_bytes(bytes, SIZE).unwrap());
    let slots = || dgk::Slots::above(210, 5).unwrap();
    check(&*DGK, |bytes| dgk::PublicKey::from_bytes(bytes, SIZE, slots()).unwrap());
    let (size, slots) = (KeySize::Insecure1024, || dft::Slots::new(4, 17, 2).unwrap());
    check(&dft_key(4, 17), |bytes| dft::PublicKey::from_bytes(bytes, size, slots()).unwrap());
    check(&*BFV, |bytes| silentwood::phe::PublicKey::from_bytes(bytes).unwrap());
}

#[test]
fn a_value_s_residue_is_the_euclidean_one() {
    for_all(256, (number(126, true), prop_oneof![1..4u32, 1..=u32::MAX]), |(number, modulus)| {
        let residue = Value::from(number).residue(modulus);
        assert_eq!(i128::from(residue), number.rem_euclid(modulus.into()));
    });
}
