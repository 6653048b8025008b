use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

#[cfg(not(feature = "seal"))]
use super::scalar::Ntt;
use super::*;
use crate::modular::multiply;

/// Random residues, and the patterns that make sums largest.
fn samples(length: usize, q: u64) -> Vec<Vec<u64>> {
    let mut rng = StdRng::seed_from_u64(q);
    let extremes = [0, q / 2, q / 2 + 1, q - 1];
    let mut samples = extremes.map(|value| vec![value; length]).to_vec();
    samples.push((0..length).map(|_| extremes[rng.random_range(0..4)]).collect());
    samples.push((0..length).map(|_| rng.random_range(0..q)).collect());
    samples
}

fn primes(degree: usize) -> Vec<u64> {
    let largest = |bits| crate::primes::descending(degree, bits).next().unwrap();
    vec![65537, largest(36), largest(43), largest(48)]
}

#[test]
fn every_transform_equals_the_reference() {
    for (degree, q) in [64, 128, 2048, 4096, 8192, 16384, 32768]
        .into_iter()
        .flat_map(|n| primes(n).into_iter().map(move |q| (n, q)))
    {
        #[cfg(feature = "seal")]
        let reference = seal_sys::Ntt::new(degree, q).unwrap();
        #[cfg(not(feature = "seal"))]
        let reference = Ntt::new(degree, q);
        for kernel in Kernel::available() {
            let transform = Transform::new(kernel, degree, q).unwrap();
            for modulus in [3, q, q + 2, (1 << 48) - 1] {
                for input in samples(degree, modulus) {
                    let signed =
                        |x: u64| x as i64 - if x > modulus / 2 { modulus as i64 } else { 0 };
                    let lifted: Vec<u64> =
                        input.iter().map(|&x| signed(x).rem_euclid(q as i64) as u64).collect();
                    let (mut expected, mut found) = (lifted.clone(), vec![0; degree]);
                    reference.forward(&mut expected);
                    transform.forward(&input, modulus, &mut found);
                    assert!(found == expected, "{kernel:?} forward, degree {degree}, q {q}");

                    let (mut expected, mut found) = (lifted.clone(), lifted);
                    reference.inverse(&mut expected);
                    transform.inverse(&mut found);
                    assert!(found == expected, "{kernel:?} inverse, degree {degree}, q {q}");
                }
            }
        }
    }
}

#[test]
#[cfg(target_arch = "aarch64")]
fn neon_is_the_fastest_kernel() {
    assert_eq!(Kernel::available().last().unwrap().name(), "neon");
}

#[test]
fn lifts_equal_the_portable_ones() {
    for (q, kernel) in primes(8192)
        .into_iter()
        .flat_map(|q| Kernel::available().into_iter().map(move |kernel| (q, kernel)))
    {
        for modulus in [3, 64, q, (1 << 48) - 1] {
            for input in samples(512, modulus) {
                let (mut expected, mut found) = ([0; 512], [0; 512]);
                portable::lift(q, &input, modulus, &mut expected);
                kernel.lift(q, &input, modulus, &mut found);
                assert!(found == expected, "{kernel:?}, from {modulus} to {q}");
            }
        }
    }
}

type Dot = Box<dyn Fn(u64, [&mut [u64]; 2], &[Term<2>])>;
type Combine = Box<dyn Fn(u64, &mut [u64], u64, &[(&[u64], u64)])>;

/// This processor's kernels, and the AVX-512 width in software.
fn implementations() -> Vec<(Dot, Combine)> {
    let hardware = Kernel::available().into_iter().map(|kernel| -> (Dot, Combine) {
        (
            Box::new(move |q, outs, terms| kernel.dot(q, outs, terms)),
            Box::new(move |q, out, own, terms| kernel.combine(q, out, own, terms)),
        )
    });
    #[cfg(target_arch = "x86_64")]
    let hardware = hardware.chain([(
        Box::new(|q, outs: [&mut [u64]; 2], terms: &[Term<2>]| {
            vector::dot::<2, false>(pulp::Scalar512b, (), q, outs, false, terms)
        }) as Dot,
        Box::new(|q, out: &mut [u64], own, terms: &[(&[u64], u64)]| {
            vector::combine(pulp::Scalar512b, q, out, own, terms)
        }) as Combine,
    )]);
    hardware.collect()
}

#[test]
fn sums_of_products_are_exact() {
    for (q, count) in
        primes(8192).into_iter().flat_map(|q| [1, 15, 16, 17, 50].map(|count| (q, count)))
    {
        let samples = samples(512, q);
        for (x, (dot, _)) in
            samples.iter().flat_map(|x| implementations().into_iter().map(move |i| (x, i)))
        {
            let terms: Vec<Term<2>> =
                (0..count).map(|n| (&x[..], [&x[..], &samples[n % 6][..]])).collect();
            let (mut first, mut second) = (vec![7; 512], vec![7; 512]);
            dot(q, [&mut first, &mut second], &terms);
            let sum = |w: usize, i: usize| {
                terms.iter().map(|(x, ys)| multiply(x[i], ys[w][i], q)).sum::<u64>() % q
            };
            assert!(
                (0..512).all(|i| [first[i], second[i]] == [sum(0, i), sum(1, i)]),
                "q {q}, {count} terms"
            );
        }
    }
}

#[test]
fn linear_combinations_are_exact() {
    for q in primes(8192).into_iter().chain([(1 << 42) - 1]) {
        let inputs = samples(512, 1 << 48);
        let terms: Vec<_> =
            inputs.iter().map(|x| &x[..]).zip([1, q / 2, q / 2 + 1, q - 1, 2, q / 3]).collect();
        for (own, (_, combine)) in [0, 1, q / 2]
            .into_iter()
            .flat_map(|o| implementations().into_iter().map(move |i| (o, i)))
        {
            let before = samples(512, q).remove(5);
            let mut out = before.clone();
            combine(q, &mut out, own, &terms);
            let sum =
                |i: usize| terms.iter().map(|&(x, scalar)| multiply(x[i], scalar, q)).sum::<u64>();
            assert!(
                (0..512).all(|i| out[i] == (sum(i) + multiply(before[i], own, q)) % q),
                "q {q}"
            );
        }
    }
}

#[test]
fn ready_operands_give_the_same_sums() {
    for (q, kernel) in
        primes(64).into_iter().flat_map(|q| Kernel::available().into_iter().map(move |k| (q, k)))
    {
        let (transform, samples) = (Transform::new(kernel, 64, q).unwrap(), samples(64, q));
        for (x, y) in samples.iter().flat_map(|x| samples.iter().map(move |y| (x, y))) {
            let (mut coefficients, mut ready) = (x.clone(), [vec![0; 64], y.clone()]);
            transform.inverse_to_lift(&mut coefficients);
            transform.forward_ready(&coefficients, q, &mut ready[0]);
            kernel.make_ready(q, &mut ready[1]);
            let mut found = y.clone();
            kernel.dot_ready(q, [&mut found], true, &[(&ready[0][..], [&ready[1][..]]); 35]);
            let expected = x.iter().zip(y).map(|(&x, &y)| (35 * multiply(x, y, q) + y) % q);
            assert!(found.into_iter().eq(expected), "{kernel:?}, {q}");
        }
    }
}
