use std::path::Path;
use std::{fs, io, thread};

use rand::{Rng, RngExt};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::*;
use crate::{Channel, MemoryChannel};

const FIXTURE_WEIGHTS: [(&str, u64); 3] = [("a", 1), ("b", 20), ("c", 300)];

/// One client's part in a round. `fault` sees each message that it sends, with its number.
struct Part {
    client: Client,
    tensors: Tensors,
    weight: u64,
    fault: fn(usize, &mut Vec<u8>) -> io::Result<()>,
}

struct Faulty {
    channel: MemoryChannel,
    fault: fn(usize, &mut Vec<u8>) -> io::Result<()>,
    sent: usize,
}

impl Channel for Faulty {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let mut message = message.to_vec();
        (self.fault)(self.sent, &mut message)?;
        self.sent += 1;
        self.channel.send(&message)
    }

    fn receive(&mut self, most: usize) -> io::Result<Vec<u8>> {
        self.channel.receive(most)
    }
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/average").join(name))
        .unwrap()
}

fn stored_key() -> Key {
    Key::from_bytes(&fixture("version1.key")).unwrap()
}

fn part(name: &str, tensors: Tensors, weight: u64) -> Part {
    Part { client: Client::new(name, stored_key()).unwrap(), tensors, weight, fault: |_, _| Ok(()) }
}

fn file(tensors: &[(&str, Dtype, &[usize], &[u8])]) -> Tensors {
    let views = tensors.iter().map(|&(name, dtype, shape, bytes)| {
        (name, TensorView::new(dtype, shape.to_vec(), bytes).unwrap())
    });
    Tensors::from_file(safetensors::serialize(views, None).unwrap()).unwrap()
}

fn vector(values: &[f64]) -> Tensors {
    file(&[("w", Dtype::F64, &[values.len()], &bytes_of(values, f64::to_le_bytes))])
}

fn bytes_of<T: Copy, const N: usize>(values: &[T], bytes: fn(T) -> [u8; N]) -> Vec<u8> {
    values.iter().copied().flat_map(bytes).collect()
}

/// For each part, its mean, or why the server left it out and why it stopped itself.
fn round(terms: Terms, parts: Vec<Part>) -> Vec<Result<Mean, String>> {
    let server = Server::new(terms).unwrap();
    thread::scope(|scope| {
        let mut reasons = vec![String::new(); parts.len()];
        let (mut clients, mut updates, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for (number, Part { client, tensors, weight, fault }) in parts.into_iter().enumerate() {
            let (mut near, channel) = MemoryChannel::pair();
            clients.push(scope.spawn(move || {
                let channel = Faulty { channel, fault, sent: 0 };
                client.decrypt(client.contribute(channel, tensors, weight)?)
            }));
            match server.receive(&mut near) {
                Ok(update) => {
                    updates.push(update);
                    waiting.push((number, near));
                }
                Err(error) => reasons[number] = error.to_string(),
            }
        }
        let outcome = server.add(updates, |index, why| reasons[waiting[index].0] = why.to_string());
        for (number, channel) in waiting {
            match &outcome {
                _ if !reasons[number].is_empty() => {}
                Ok(outcome) => outcome.send(channel).unwrap(),
                Err(error) => reasons[number] = error.to_string(),
            }
        }
        let results = clients.into_iter().map(|client| client.join().unwrap()).zip(reasons);
        results.map(|(result, why)| result.map_err(|error| format!("{why} / {error}"))).collect()
    })
}

#[track_caller]
fn assert_fails<T>(result: &Result<T, impl ToString>, message: &str) {
    let error = result.as_ref().err().expect("it should fail").to_string();
    assert!(error.contains(message), "{message:?} is not in {error:?}");
}

#[track_caller]
fn assert_close(found: &Tensors, expected: impl Iterator<Item = f64>, tolerance: f64) {
    let (found, expected): (Vec<_>, Vec<_>) = (found.values().collect(), expected.collect());
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "value {index}: {found}, not {expected}");
    }
}

/// Each mean lies just past the middle of two neighbours, by less than a wider float can show.
#[test]
fn a_mean_is_rounded_once() {
    let weights = [(1 << 30) - 1, (1 << 30) + 1];
    let update = |step: u16| {
        let halves = |one: u16| bytes_of(&[one + step, 0x8000 + one + step], u16::to_le_bytes);
        let single = (1f32.to_bits() + u32::from(step)).to_le_bytes();
        file(&[
            ("a", Dtype::F16, &[2], &halves(0x3c00)),
            ("b", Dtype::BF16, &[2], &halves(0x3f80)),
            ("c", Dtype::F32, &[1], &single),
        ])
    };
    let parts = vec![part("low", update(0), weights[0]), part("high", update(1), weights[1])];
    for mean in round(Terms::new(2), parts) {
        assert_close(&mean.unwrap().tensors, update(1).values(), 0.0);
    }
}

#[test]
fn every_type_and_layout_gives_numpys_mean_in_the_clients_own_format() {
    for extension in ["safetensors", "npy"] {
        let read =
            |name: &str| Tensors::from_file(fixture(&format!("{name}.{extension}"))).unwrap();
        let parts = FIXTURE_WEIGHTS.map(|(name, weight)| part(name, read(name), weight));
        let terms = Terms::new(3);
        for (mean, (name, _)) in round(terms, parts.into()).into_iter().zip(FIXTURE_WEIGHTS) {
            let (mean, own) = (mean.unwrap(), read(name));
            assert_eq!((mean.total_weight, mean.clients.join("")), (321, "abc".into()));
            assert_eq!(mean.tensors.as_file()[..128], own.as_file()[..128]);
            let saved = Tensors::from_file(mean.tensors.as_file().to_vec()).unwrap();
            assert_close(&saved, read("mean").values(), terms.step() / 2.0);
        }
    }
}

#[test]
fn a_mean_is_within_half_a_step_across_ciphertexts_pooled_or_not() {
    let rng = &mut rand::rng();
    for (length, fraction_bits) in [(1, 30), (8191, 0), (8192, 30), (20_000, 12)] {
        let terms = Terms { fraction_bits, ..Terms::new(2) };
        let [a, b] = [(); 2]
            .map(|()| (0..length).map(|_| rng.random_range(-9.0..9.0)).collect::<Vec<f64>>());
        let parts = vec![part("a", vector(&a), 3), part("b", vector(&b), 1000)];
        assert!(parts[0].client.prepare() && parts[0].client.prepare());
        for mean in round(terms, parts) {
            let exact = a.iter().zip(&b).map(|(a, b)| (3.0 * a + 1000.0 * b) / 1003.0);
            assert_close(&mean.unwrap().tensors, exact, terms.step() / 2.0 + 1e-14);
        }
    }
}

#[test]
fn the_largest_values_and_weights_do_not_wrap_and_larger_ones_are_refused() {
    let (limit, weight) = (f64::from(1 << 20), 1 << 31);
    let counter = |count: i64| file(&[("n", Dtype::I64, &[], &count.to_le_bytes())]);
    for tensors in [vector(&[limit, -limit, 0.5f64.powi(30)]), counter(-1 << 50)] {
        let parts = ["a", "b"].map(|name| part(name, tensors.clone(), weight));
        let mean = round(Terms::new(2), parts.into()).remove(0).unwrap();
        assert_eq!(mean.tensors.as_file(), tensors.as_file());
    }
    let refused = [
        (
            vector(&[0.0, -limit - 0.001]),
            1,
            "overflow: value [1] of tensor \"w\" is beyond ±1048576",
        ),
        (counter((1 << 50) + 1), 1, "leave that tensor out"),
        (counter(i64::MIN), 1, "overflow"),
        (vector(&[1.0]), weight + 1, "from 1 to 2147483648"),
        (vector(&[1.0]), 0, "from 1 to 2147483648"),
    ];
    for (tensors, weight, message) in refused {
        assert_fails(&round(Terms::new(2), vec![part("a", tensors, weight)])[0], message);
    }
}

#[test]
fn a_mean_of_integers_is_the_nearest_with_halves_rounded_up() {
    let bytes = |values: [i8; 4]| file(&[("n", Dtype::I8, &[4], &values.map(|n| n as u8))]);
    let parts = vec![part("a", bytes([0, -1, -128, 0]), 1), part("b", bytes([2, 1, -128, -1]), 3)];
    let mean = round(Terms::new(2), parts).remove(0).unwrap();
    assert_close(&mean.tensors, [2.0, 1.0, -128.0, -1.0].into_iter(), 0.0);
}

#[test]
fn clients_that_break_off_or_do_not_match_leave_no_trace_in_the_mean() {
    const LENGTH: usize = 20_000;
    let constant = |value| vector(&[value; LENGTH]);
    let bad = |name| part(name, constant(1000.0), 1);
    let dies = |sent, _: &mut _| if sent < 3 { Ok(()) } else { Err(io::Error::other("it died")) };
    let zeros = [0; 8 * LENGTH];
    let w = ("w", Dtype::F64, &[LENGTH][..], &zeros[..]);
    let cases = [
        (
            Part { client: Client::new("key", Key::generate().unwrap()).unwrap(), ..bad("_") },
            "its key",
        ),
        (
            part("shape", vector(&[1.0]), 1),
            "float64 of shape [1] here, and float64 of shape [20000]",
        ),
        (part("type", file(&[("w", Dtype::I64, w.2, w.3)]), 1), "\"w\" is int64"),
        (part("more", file(&[w, ("x", w.1, w.2, w.3)]), 1), "do not have tensor \"x\""),
        (part("other", file(&[("x", w.1, w.2, w.3)]), 1), "\"w\" of the other clients is missing"),
        (bad("a"), "a later update has the same name"),
        (Part { fault: dies, ..bad("dies") }, "it died"),
        (Part { fault: |sent, bytes| spoil(sent == 0, bytes), ..bad("offer") }, "damaged"),
        (Part { fault: |sent, bytes| spoil(sent == 3, bytes), ..bad("last") }, "damaged"),
        (Part { fault: out_of_range, ..bad("residue") }, "damaged"),
    ];
    let (mut parts, messages): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    parts.extend([part("a", constant(1.0), 1), part("b", constant(5.0), 3)]);

    let results = round(Terms::new(20), parts);
    results.iter().zip(&messages).for_each(|(result, message)| assert_fails(result, message));
    for mean in results[messages.len()..].iter().map(|mean| mean.as_ref().unwrap()) {
        assert_eq!(mean.clients, ["a", "b"]);
        assert_close(&mean.tensors, [4.0; LENGTH].into_iter(), 0.0);
    }
}

fn spoil(now: bool, bytes: &mut [u8]) -> io::Result<()> {
    if now {
        rand::rng().fill_bytes(bytes);
    }
    Ok(())
}

#[allow(clippy::ptr_arg, reason = "it is a fault")]
fn out_of_range(sent: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    if sent == 2 {
        bytes[100..120].fill(0xff);
    }
    Ok(())
}

#[test]
fn a_well_formed_ciphertext_of_nothing_gives_an_error_and_never_a_wrong_mean() {
    let tensors = vector(&[1.0; 10_000]);
    let faults: [fn(usize, &mut Vec<u8>) -> _; 2] = [
        |sent, bytes| spoil(sent == 1, &mut bytes[..32]),
        |sent, bytes| spoil(sent == 2, &mut bytes[..32]),
    ];
    for fault in faults {
        let parts =
            vec![part("a", tensors.clone(), 1), Part { fault, ..part("b", tensors.clone(), 1) }];
        assert_fails(&round(Terms::new(2), parts)[0], "does not decrypt");
    }
}

#[test]
fn a_round_has_no_fewer_and_no_more_updates_than_its_terms_say() {
    let parts = || Vec::from(["a", "b", "c"].map(|name| part(name, vector(&[1.0]), 1)));
    let results = round(Terms { min_clients: 4, ..Terms::new(5) }, parts());
    assert_fails(&results[0], "needs 4 updates that match and has 3");
    let results = round(Terms::new(2), parts());
    assert_eq!(results[0].as_ref().unwrap().clients, ["a", "b"]);
    assert_fails(&results[2], "the round is full");

    assert_fails(&Server::new(Terms::new(1001)), "clients must be from 2 to 1000");
    assert_fails(&Server::new(Terms { min_clients: 1, ..Terms::new(2) }), "min-clients");
    assert_fails(&Server::new(Terms { fraction_bits: 51, ..Terms::new(2) }), "fraction-bits");
    assert_fails(&Client::new("a\x1b[2J", stored_key()), "control characters");
}

#[test]
fn a_file_that_cannot_be_averaged_is_refused_with_the_cause() {
    let refused = [
        ("archive.npz", "zip archive"),
        ("layers.npy", "Python objects"),
        ("complex.npy", "the type '<c8'"),
        ("bfloat16.npy", "does not record bfloat16"),
        ("nan.npy", "value [1, 0] of the .npy array is NaN"),
        ("float8.safetensors", "\"scales\" has the type F8_E4M3"),
        ("generate.py", "neither"),
    ];
    for (name, message) in refused {
        assert_fails(&Tensors::from_file(fixture(name)), message);
    }
    assert_fails(&Tensors::from_file(fixture("a.npy").repeat(2)), "after its first array");
    let nested = format!("{}1{}", "{".repeat(40), "}".repeat(40));
    let vast = "{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296, 4)}";
    for header in [&nested, vast] {
        let file = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
        assert_fails(&Tensors::from_file(file), "header is damaged");
    }
    for file in ["a.safetensors", "b.npy"].map(fixture) {
        for length in 9..file.len() {
            assert_fails(&Tensors::from_file(file[..length].to_vec()), "cut short");
        }
    }
}

#[test]
fn the_first_key_file_is_read_and_a_changed_one_is_not() {
    let stored = fixture("version1.key");
    assert!(*stored_key().to_bytes() == stored);
    let changed = |place: usize| {
        let mut bytes = stored.clone();
        bytes[place] ^= 2;
        Key::from_bytes(&bytes)
    };
    assert_fails(&changed(23), "format version 3");
    for key in [changed(0), changed(1000), Key::from_bytes(&stored[..40]), Key::from_bytes(&[])] {
        assert_fails(&key, "damaged");
    }
}

#[test]
fn the_first_messages_are_still_spoken() {
    let number = |n: u64| n.to_le_bytes();
    let terms = [&b"SWAV\x01\0"[..], &number(3), &number(2), &30u32.to_le_bytes()].concat();
    let (mut server, channel) = MemoryChannel::pair();
    let Part { client, tensors, .. } = part("a", vector(&[1.0]), 1);
    thread::spawn(move || client.contribute(channel, tensors, 1).map(drop));
    server.send(&terms).unwrap();

    let name = [&number(1)[..], b"a"].concat();
    let tensor = [&[1][..], &number(1), b"w", &3u32.to_le_bytes(), &number(1), &number(1)].concat();
    let offer = [&terms[..6], &name, &stored_key().digest(), &number(1), &tensor].concat();
    assert_eq!(server.receive(1000).unwrap(), offer);
    assert_eq!(server.receive(1 << 20).unwrap().len(), 32 + 8192 * 12 + 8);
}
