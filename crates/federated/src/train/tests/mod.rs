//! Whole runs, with a thread for each party.

mod accuracy;
mod attacks;
mod columns;
mod faults;
mod formats;
mod lattice;
mod views;

use std::io;
use std::sync::Mutex;

use ndarray::{Array1, Array2, Axis};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::{Algorithm, MemoryChannel};

const ALGORITHMS: [Algorithm; 3] = [Algorithm::Linear, Algorithm::Logistic, Algorithm::Neural];

/// Sees, and may change, each message, given its sender and its receiver.
type Tap<'a> = &'a (dyn Fn((Role, Role), &mut Vec<u8>) + Sync);

struct Tapped<'a>(MemoryChannel, (Role, Role), Tap<'a>);

impl Channel for Tapped<'_> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let mut message = message.to_vec();
        self.2(self.1, &mut message);
        self.0.send(&message)
    }

    fn receive(&mut self, most: usize) -> io::Result<Vec<u8>> {
        self.0.receive(most)
    }
}

fn tapped(first: Role, second: Role, tap: Tap<'_>) -> (Tapped<'_>, Tapped<'_>) {
    let ends = MemoryChannel::pair();
    (Tapped(ends.0, (first, second), tap), Tapped(ends.1, (second, first), tap))
}

/// The guest's side of a run, and then the host's.
#[derive(Clone)]
struct Case {
    settings: [Settings; 2],
    data: [Data; 2],
    states: [Vec<State>; 2],
}

/// What a party has at the end.
struct Trained {
    losses: Vec<Option<f64>>,
    states: Vec<State>,
    part: Part,
    steps: Vec<Step>,
    leaks: Vec<Leak>,
}

/// One step, as its own party sees it.
struct Step {
    inputs: Array2<f64>,
    rate: f64,
    /// Before and after.
    weights: [Weights; 2],
}

/// A method that keeps a record of its steps.
struct Recorded<'a>(Box<dyn Method + 'a>, &'a mut Vec<Step>);

impl Method for Recorded<'_> {
    fn step(&mut self, peer: &mut Link, batch: &Batch, range: &mut Range) -> Result<(), Error> {
        let before = self.weights();
        self.0.step(peer, batch, range)?;
        let weights = [before, self.weights()];
        self.1.push(Step { inputs: batch.inputs.clone(), rate: batch.rate, weights });
        Ok(())
    }

    fn take_loss(&mut self, peer: &mut Link, range: &mut Range) -> Result<Option<f64>, Error> {
        self.0.take_loss(peer, range)
    }

    fn report(&mut self, overflow: Option<Quantity>) -> Result<(), Error> {
        self.0.report(overflow)
    }

    fn weights(&self) -> Weights {
        self.0.weights()
    }

    fn finish(&mut self, peer: &mut Link) -> Result<Weights, Error> {
        self.0.finish(peer)
    }
}

impl Case {
    /// Columns of very different scales, and labels that depend on both parties' and on noise.
    fn new(algorithm: Algorithm, rows: usize, columns: [usize; 2], seed: u64) -> Self {
        let (mut rng, width) = (StdRng::seed_from_u64(seed), columns[0] + columns[1]);
        let plain = Array2::from_shape_simple_fn((rows, width), || rng.random_range(-1.7..1.7));
        let weights = Array1::from_shape_fn(width, |n| [3.0, -2.0][n % 2] / (width as f64).sqrt());
        let labels =
            plain.dot(&weights).mapv_into(|score| match score + rng.random_range(-1.0..1.0) {
                score if algorithm == Algorithm::Linear => 250_000.0 + 40_000.0 * score,
                score => f64::from(score > 0.5),
            });
        let features = (plain + 5.0) * Array1::from_shape_fn(width, |n| [1e-3, 1.0, 1e6][n % 3]);
        let (guest, host) = features.view().split_at(Axis(1), columns[0]);
        let data =
            [Data::guest(guest.to_owned(), labels).unwrap(), Data::host(host.to_owned()).unwrap()];
        Self::of(Settings { epochs: 1, ..Settings::new(algorithm) }, data)
    }

    fn of(settings: Settings, data: [Data; 2]) -> Self {
        let states = data.each_ref().map(|data| vec![State::new(&settings, data).unwrap()]);
        Self { settings: [settings.clone(), settings], data, states }
    }

    fn with(self, change: impl FnOnce(&mut Settings)) -> Self {
        let [mut settings, _] = self.settings;
        change(&mut settings);
        Self::of(settings, self.data)
    }

    fn twin(&self) -> Twin {
        Twin::train((&self.states[0][0], &self.data[0]), (&self.states[1][0], &self.data[1]))
            .unwrap()
    }

    fn train(&self) -> [Trained; 2] {
        let (parties, arbiter) = self.run(&|_, _| ());
        let parties = parties.map(Result::unwrap);
        arbiter.unwrap();
        parties
    }

    fn errors(&self) -> [Error; 2] {
        self.run(&|_, _| ()).0.map(|result| result.err().expect("the run fails"))
    }

    fn run(&self, tap: Tap) -> ([Result<Trained, Error>; 2], Result<(), Error>) {
        let (guest, host) = tapped(Role::Guest, Role::Host, tap);
        let (from_guest, mut to_guest) = tapped(Role::Guest, Role::Arbiter, tap);
        let (from_host, mut to_host) = tapped(Role::Host, Role::Arbiter, tap);
        let has_arbiter = self.settings[0].algorithm.has_arbiter();
        std::thread::scope(|scope| {
            let arbiter = scope.spawn(move || {
                if has_arbiter { arbitrate(&mut to_guest, &mut to_host, |_| ()) } else { Ok(()) }
            });
            let host = scope.spawn(|| self.party(1, host, from_host));
            ([self.party(0, guest, from_guest), host.join().unwrap()], arbiter.join().unwrap())
        })
    }

    fn party(&self, side: usize, mut peer: Tapped, mut arbiter: Tapped) -> Result<Trained, Error> {
        let (settings, states) = (&self.settings[side], self.states[side].clone());
        let arbiter = settings.algorithm.has_arbiter().then_some(&mut arbiter as &mut dyn Channel);
        let mut steps = Vec::new();
        let mut trainer = Trainer::start(settings, &self.data[side], states, &mut peer, arbiter)?;
        trainer.method = Some(Box::new(Recorded(trainer.method.unwrap(), &mut steps)));
        let (mut losses, mut states) = (Vec::new(), Vec::new());
        while !trainer.is_done() {
            losses.push(trainer.epoch()?);
            states.push(stored(trainer.state()));
        }
        let (leaks, part) = (trainer.leaks().to_vec(), stored(&trainer.finish()?));
        Ok(Trained { losses, states, part, steps, leaks })
    }

    fn predict(&self, parts: [&Part; 2]) -> [Result<Option<Array1<f64>>, Error>; 2] {
        self.predict_with(parts, &|_, _| ())
    }

    fn predict_with(&self, parts: [&Part; 2], tap: Tap) -> [Result<Option<Array1<f64>>, Error>; 2] {
        let (mut guest, mut host) = tapped(Role::Guest, Role::Host, tap);
        std::thread::scope(|scope| {
            let host = scope.spawn(move || parts[1].predict(self.data[1].features(), &mut host));
            let scores = parts[0].predict(self.data[0].features(), &mut guest);
            drop(guest);
            [scores, host.join().unwrap()]
        })
    }

    /// Every message of a run with its sender and receiver, link by link.
    fn transcript(&self) -> Vec<((Role, Role), Vec<u8>)> {
        let messages = Mutex::new(Vec::new());
        let (parties, _) =
            self.run(&|ends, message| messages.lock().unwrap().push((ends, message.clone())));
        assert!(parties.iter().all(Result::is_ok));
        let mut messages = messages.into_inner().unwrap();
        messages.sort_by_key(|&((from, to), _)| (from as u8, to as u8));
        messages
    }
}

fn stored<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    let bytes = bincode::serde::encode_to_vec(value, bincode::config::standard()).unwrap();
    bincode::serde::decode_from_slice(&bytes, bincode::config::standard()).unwrap().0
}
