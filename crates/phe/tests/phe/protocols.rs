//! Each protocol on each instance, against plain comparison.

use proptest::collection::vec;
use proptest::prelude::*;
use silentwood_phe::protocol::{Argmax, Bracket, ParSecureCompare, ParSecureCompareRaw};
use silentwood_phe::{Error, PackedSecret};

use crate::keys::*;

fn widths(most: u32) -> impl Strategy<Value = u32> {
    prop_oneof![Just(most), 1..=most]
}

/// Two numbers that are often equal, or differ in their last bit only.
fn pair(bits: u32, signed: bool) -> impl Strategy<Value = (i128, i128)> {
    let number = number(bits, signed);
    let near = (number.clone(), 0..=i128::from(bits > 1)).prop_map(|(x, bit)| (x, x ^ bit));
    prop_oneof![near, (number.clone(), number)]
}

fn at_most(pairs: &[(i128, i128)]) -> Vec<i128> {
    pairs.iter().map(|(x, y)| i128::from(x <= y)).collect()
}

fn compare_raw(comparing: &impl Key, results: &impl Key, bits: u32, pairs: &[(i128, i128)]) {
    let (protocol, rng) = (ParSecureCompareRaw { count: pairs.len(), bits }, &mut rand::rng());
    let (r, c): (Vec<_>, Vec<_>) = pairs.iter().map(|&(r, c)| (r as u64, c as u64)).unzip();
    let holder = protocol.holder(comparing, results, &c, rng).unwrap();
    let evaluator = protocol.evaluator(comparing.public(), results.public(), &r, rng).unwrap();
    assert_eq!(decrypted(results, &run((holder, evaluator)).1, pairs.len()), at_most(pairs));
}

#[test]
fn raw_comparison_agrees_with_plain_comparison() {
    fn check(comparing: &impl Key, results: &impl Key, bits: u32, count: usize, cases: u32) {
        let inputs = widths(bits).prop_flat_map(|l| (Just(l), vec(pair(l, false), 1..=count)));
        for_all(cases, inputs, |(bits, pairs)| compare_raw(comparing, results, bits, &pairs));
    }
    // More pairs than slots take several ciphertexts.
    check(&*DGK, &*GM, 64, 12, 24);
    check(&*DGK, &*DGK, 64, 5, 16);
    check(&*PAILLIER, &*GM, 64, 2, 6);
    check(&*BFV, &*BFV, 64, 5, 16);
}

#[test]
fn raw_comparison_is_right_for_every_pair_of_small_numbers() {
    let all: Vec<_> = (0..64).map(|n| (n / 8, n % 8)).collect();
    // The least modulus that three bits may have, several times for the coins' sake.
    compare_raw(&dgk_key(9, 1), &*GM, 3, &all.repeat(8));
    // BFV gives a few pairs a square of slots each, and many pairs one slot.
    compare_raw(&*BFV, &*BFV, 3, &all.repeat(8));
    compare_raw(&*BFV, &*BFV, 3, &all.repeat(128));
}

#[test]
fn bfv_bears_the_paper_s_layout_at_a_full_width() {
    let pairs: Vec<_> = (0..8192).map(|n| (n * 524_287, (8191 - n) * 524_287)).collect();
    compare_raw(&*BFV, &*BFV, 32, &pairs);
}

#[test]
fn encrypted_comparison_agrees_with_plain_comparison() {
    fn check(keys: (&impl Key, &impl Key, &impl Key), bits: u32, count: usize, cases: u32) {
        let (comparing, values, results) = keys;
        let pairs = |(bits, signed)| (Just(bits), vec(pair(bits, signed), 1..=count));
        for_all(cases, (widths(bits), any::<bool>()).prop_flat_map(pairs), |(bits, pairs)| {
            let protocol = ParSecureCompare { count: pairs.len(), bits };
            let (x, y): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let (x, y, rng) = (encrypted(values, &x), encrypted(values, &y), &mut rand::rng());
            let public = (comparing.public(), values.public(), results.public());
            let evaluator = protocol.evaluator(public.0, public.1, public.2, [&x, &y], rng);
            let holder = protocol.holder(comparing, values, results);
            let ((), outcome) = run((holder.unwrap(), evaluator.unwrap()));
            assert_eq!(decrypted(results, &outcome, pairs.len()), at_most(&pairs));
        });
    }
    check((&*DGK, &*PAILLIER, &*GM), 64, 7, 24);
    check((&*DGK, &*PAILLIER, &*DGK), 64, 5, 8);
    check((&*PAILLIER, &*PAILLIER, &*PAILLIER), 16, 2, 6);
    check((&*WIDE_DGK, &*WIDE_DGK, &*WIDE_DGK), 8, 1, 128);
    check((&*BFV, &*BFV, &*BFV), 15, 50, 16);
}

#[test]
fn argmax_gives_the_first_of_the_largest() {
    fn check(comparing: &impl Key, values: &impl Key, bits: u32, batch: usize, cases: u32) {
        let can_pack = silentwood_phe::Packed::slots(values.public()) > 1;
        let brackets = prop_oneof![Just(Bracket::Linear), Just(Bracket::Logarithmic)];
        let parameters = (brackets, 2..=9usize, 1..=batch, widths(bits), any::<[bool; 2]>());
        let inputs =
            parameters.prop_flat_map(|(bracket, candidates, batch, bits, [one, signed])| {
                let in_one_ciphertext = one && can_pack;
                let argmax = Argmax { bracket, candidates, batch, bits, in_one_ciphertext };
                (Just(argmax), vec(number(bits, signed), candidates * batch))
            });
        for_all(cases, inputs, |(argmax, scores)| {
            let first_largest = |choice| {
                let scores = scores.iter().skip(choice).step_by(argmax.batch);
                scores.clone().position(|score| Some(score) == scores.clone().max()).unwrap()
            };
            let (indices, ()) = run(start(argmax, comparing, values, &scores));
            assert_eq!(indices, (0..argmax.batch).map(first_largest).collect::<Vec<_>>());
        });
    }
    check(&*DGK, &*PAILLIER, 64, 3, 16);
    check(&*PAILLIER, &*PAILLIER, 4, 1, 4);
    check(&*WIDE_DGK, &*WIDE_DGK, 8, 1, 64);
    check(&*BFV, &*BFV, 15, 12, 12);
    check(&*BFV, &*PAILLIER, 64, 1, 4);
}

#[test]
fn parameters_that_cannot_work_are_refused_before_any_message() {
    let rng = &mut rand::rng();
    let mut raw = |count, bits, numbers: &[u64]| {
        ParSecureCompareRaw { count, bits }.holder(&*DGK, &*DGK, numbers, rng).err().unwrap()
    };
    for error in [raw(0, 8, &[]), raw(6, 8, &[0; 6]), raw(1, 0, &[0]), raw(1, 65, &[0])] {
        assert!(matches!(error, Error::Parameters { .. }));
    }
    for error in [raw(1, 8, &[256]), raw(2, 8, &[0])] {
        assert!(error.to_string().starts_with("the numbers do not match"));
    }

    let narrow = |modulus, needed| Some(Error::NarrowSlot { modulus, needed });
    assert_eq!(single(2, 8).holder(&*GM, &*PAILLIER).err(), narrow(2, 28));
    assert_eq!(single(2, 16).holder(&*BFV, &*BFV).err(), narrow(65_537, 131_071));
    assert_eq!(single(128, 64).holder(&*DGK, &*PAILLIER).err(), narrow(211, 214));
    let many = Argmax { in_one_ciphertext: false, ..single(600, 8) };
    assert_eq!(many.holder(&*DGK, &*WIDE_DGK).err(), narrow(521, 600));
    let mixed = single(2, 4).holder(&*DGK, &*DGK).err().unwrap();
    assert!(mixed.to_string().contains("different moduli"));
    assert!(single(1, 8).holder(&*DGK, &*PAILLIER).is_err());
    assert!(single(2, 8).evaluator(DGK.public(), PAILLIER.public(), &[], rng).is_err());
}
