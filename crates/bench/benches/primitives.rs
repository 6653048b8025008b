//! Each operation on ciphertexts, with every kernel and beside SEAL's own.

use std::hint::black_box;

use criterion::{BatchSize, Criterion};
use seal_sys::KeyUse;
use silentwood_bfv::linear::{MODULUS, Rotation};
use silentwood_bfv::{
    Flood, Kernel, KeySet, Parameters, Poly, ReplyFormat, Ring, SecretKey, Transform,
};

const DEGREE: usize = 8192;
const PRIMES: usize = 3;
const PRIME_BITS: u32 = 43;
const T: u64 = MODULUS as u64;
const STEP: Rotation = Rotation::Left(1);
const PARAMETERS: Parameters =
    Parameters { degree: DEGREE, primes: PRIMES, prime_bits: PRIME_BITS };
const FORMAT: ReplyFormat = ReplyFormat {
    plain_modulus: T,
    primes: PRIMES,
    flood_bits: 111,
    bits: [19, 27],
    coefficients: DEGREE,
};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    Kernel::available().into_iter().for_each(|kernel| ours(&mut criterion, kernel));
    seals(&mut criterion);
    criterion.final_summary();
}

fn ours(criterion: &mut Criterion, kernel: Kernel) {
    let ring = Ring::new(kernel, PARAMETERS).unwrap();
    let secret = SecretKey::generate(&ring).unwrap();
    let set = KeySet { rotations: [(STEP, PRIMES)].into(), relinearizes: true };
    let sent = set.generate(&ring, &secret).unwrap();
    let keys = set.read(&ring, &sent.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap();

    let slots: Vec<u32> = (0..DEGREE as u32).collect();
    let plaintext = ring.encode(&slots);
    let zero = || secret.zero(&ring, PRIMES, &mut rand::rng());
    let upload = zero().encrypt(&ring, &plaintext, T, PRIMES);
    let (ciphertext, lifted) =
        (ring.read(&upload, PRIMES).unwrap(), ring.lift(&plaintext, T, PRIMES));
    let hoisted = ring.hoist(&ciphertext);
    let flood = || Flood::new(&ring, &keys, FORMAT, &mut rand::rng());
    let reply = flood().hide(&ring, ciphertext.clone()).to_bytes(&ring);
    let decryptor = secret.decryptor(&ring, FORMAT).unwrap();
    let transform =
        Transform::new(kernel, DEGREE, seal_sys::primes(DEGREE, &[PRIME_BITS]).unwrap()[0])
            .unwrap();
    let mut component = Poly::scratch(DEGREE, 1);

    let mut group = criterion.benchmark_group(kernel.name());
    let mut time = |name: &str, work: &mut dyn FnMut()| {
        group.bench_function(name, |bencher| bencher.iter(&mut *work));
    };
    time("forward transform", &mut || transform.forward(&plaintext, T, &mut component));
    time("inverse transform", &mut || transform.inverse(&mut component));
    time("encode a diagonal", &mut || keep(ring.lift(&ring.encode(&slots), T, PRIMES)));
    time("16 plaintext products", &mut || {
        keep(ring.multiply_accumulate(&[(&lifted, &ciphertext); 16]))
    });
    time("rotate", &mut || keep(ring.rotate(&ciphertext, STEP, &keys)));
    time("rotate, hoisted", &mut || keep(ring.rotate_hoisted(&hoisted, STEP, &keys)));
    time("multiply", &mut || keep(ring.multiply(&ciphertext, &ciphertext, &keys)));
    time("encrypt zero", &mut || keep(zero()));
    time("read an upload", &mut || keep(ring.read(&upload, PRIMES)));
    time("draw a flood", &mut || keep(flood()));
    time("decrypt", &mut || keep(decryptor.decrypt(&reply)));
    group.bench_function("encrypt, given a zero", |bencher| {
        bencher.iter_batched(
            zero,
            |zero| zero.encrypt(&ring, &plaintext, T, PRIMES),
            BatchSize::PerIteration,
        );
    });
    group.bench_function("reply, given a flood", |bencher| {
        let hide = |(flood, result): (Flood, _)| flood.hide(&ring, result).to_bytes(&ring);
        bencher.iter_batched(|| (flood(), ciphertext.clone()), hide, BatchSize::PerIteration);
    });
}

fn seals(criterion: &mut Criterion) {
    let ring = Ring::new(Kernel::Portable, PARAMETERS).unwrap();
    let (seal, element) = (ring.seal(), ring.galois_element(STEP) as u32);
    let (secret, plaintext) = (seal.secret_key().unwrap(), ring.encode(&[1, 2, 3]));
    let key = seal
        .switching_key(&seal.galois_key(&secret, element).unwrap(), KeyUse::Galois(element))
        .unwrap();
    let ciphertext = seal.encrypt(&secret, &plaintext).unwrap();

    let mut group = criterion.benchmark_group("seal");
    group.bench_function("encrypt", |b| b.iter(|| seal.encrypt(&secret, &plaintext)));
    group.bench_function("plaintext product", |b| {
        b.iter(|| seal.multiply_plain(&ciphertext, &plaintext))
    });
    group.bench_function("rotate", |b| b.iter(|| seal.apply_galois(&ciphertext, &key)));
}

fn keep<T>(result: T) {
    black_box(result);
}
