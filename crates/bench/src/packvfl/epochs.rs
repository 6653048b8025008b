//! Figure 6: an epoch of each algorithm, beside the same algorithm on Paillier.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use std::{io, thread};

use anyhow::{Result, ensure};
use silentwood_federated::ndarray::Array2;
use silentwood_federated::{
    Algorithm, Channel, Data, MemoryChannel, Settings, State, Trainer, Twin, arbitrate,
};
use silentwood_phe::KeySize;
use silentwood_phe::paillier::SecretKey;

use super::paillier::steps::{self, Batch, Layer};
use super::paillier::{self, Run};
use crate::table::{Cell, Table};

/// The sizes that the paper holds fixed, and for each algorithm a larger one.
pub const CASES: [Case; 6] = [
    Case { algorithm: Algorithm::Linear, batch: 512, features: 50 },
    Case { algorithm: Algorithm::Linear, batch: 512, features: 12_800 },
    Case { algorithm: Algorithm::Logistic, batch: 512, features: 50 },
    Case { algorithm: Algorithm::Logistic, batch: 512, features: 800 },
    Case { algorithm: Algorithm::Neural, batch: 32, features: 50 },
    Case { algorithm: Algorithm::Neural, batch: 512, features: 50 },
];

/// Of the bottom and the interactive layers.
const UNITS: usize = 32;
const BATCHES: usize = 4;
const EPOCHS: u32 = 3;
/// The paper's link.
const BYTES_PER_SECOND: f64 = 50e6;
const LATENCY_SECONDS: f64 = 0.02;

/// An algorithm and its sizes. Each party has half of the features.
#[derive(Clone, Copy)]
pub struct Case {
    pub algorithm: Algorithm,
    pub batch: usize,
    pub features: usize,
}

/// Of all parties, in an epoch.
struct Cost {
    seconds: f64,
    bytes: f64,
    /// The times that a party starts to speak on a link.
    turns: f64,
}

#[derive(Default)]
struct Traffic {
    bytes: AtomicUsize,
    turns: AtomicUsize,
}

struct Counted<'a> {
    channel: MemoryChannel,
    traffic: &'a Traffic,
    is_speaking: bool,
}

pub fn table(cases: &[Case], size: KeySize) -> Result<Table> {
    let title = format!("An epoch of {BATCHES} batches; * is scaled up from a sample");
    let mut table =
        Table { rows_are: "algorithm, batch x features", ..Table::new("epochs", &title) };
    let columns = ["Paillier* s", "s", "times as fast", "Paillier MB", "MB", "on the paper's link"];
    table.columns = columns.map(String::from).into();
    let keys = [(); 2].map(|()| paillier::key(size));
    for case in cases {
        let (theirs, ours) = (case.on_paillier(&keys)?, case.on_the_product()?);
        let figures = [
            theirs.seconds,
            ours.seconds,
            theirs.seconds / ours.seconds,
            theirs.bytes / 1e6,
            ours.bytes / 1e6,
            theirs.seconds_on_the_link() / ours.seconds_on_the_link(),
        ];
        let name = format!("{}, {} x {}", case.algorithm, case.batch, case.features);
        table.rows.push((name, figures.map(Cell::Number).into()));
    }
    Ok(table)
}

impl Case {
    fn on_paillier(&self, keys: &[SecretKey; 2]) -> Result<Cost> {
        let (mut run, batch) = (Run::sampled(8), Batch::random(self.batch, self.features / 2));
        match self.algorithm {
            Algorithm::Linear => drop(steps::linear(&mut run, &keys[0], &batch)?),
            Algorithm::Logistic => drop(steps::logistic(&mut run, keys, &batch)?),
            _ => drop(steps::neural(&mut run, &keys[0], &Layer::random(self.batch, UNITS, UNITS))?),
        }
        let (seconds, bytes) = (BATCHES as f64 * run.seconds, (BATCHES * run.bytes) as f64);
        Ok(Cost { seconds, bytes, turns: 0.0 })
    }

    /// The mean of some epochs, after the keys are exchanged. The losses must be the clear ones.
    fn on_the_product(&self) -> Result<Cost> {
        let mut settings = Settings::new(self.algorithm);
        (settings.epochs, settings.batch_size) = (EPOCHS, self.batch);
        (settings.bottom_units, settings.interactive_units) = (UNITS, UNITS);
        settings.learning_rate = 0.01;
        let shape = (BATCHES * self.batch, self.features / 2);
        let columns = || Array2::from_shape_simple_fn(shape, || rand::random_range(-1.0..1.0));
        let (guest, host) = (columns(), columns());
        let labels = (&guest.column(0) + &host.column(0)).mapv(|sum| f64::from(sum > 0.0));
        let data = [Data::guest(guest, labels)?, Data::host(host)?];
        let states = [State::new(&settings, &data[0])?, State::new(&settings, &data[1])?];

        let (cost, losses) = train(&settings, &data, &states)?;
        let twin = Twin::train((&states[0], &data[0]), (&states[1], &data[1]))?;
        let agrees = |(found, clear): (&f64, &f64)| (found / clear - 1.0).abs() < 0.01;
        ensure!(
            losses.len() == twin.losses().len() && losses.iter().zip(twin.losses()).all(agrees),
            "the losses {losses:?} are not the clear {:?}",
            twin.losses()
        );
        Ok(cost)
    }
}

/// Runs each party on a thread. Gives the guest's losses too.
fn train(settings: &Settings, data: &[Data; 2], states: &[State; 2]) -> Result<(Cost, Vec<f64>)> {
    let (traffic, ready) = (Traffic::default(), Barrier::new(2));
    let pair = || {
        let ends: [_; 2] = MemoryChannel::pair().into();
        ends.map(|channel| Counted { channel, traffic: &traffic, is_speaking: false })
    };
    let party = |index: usize, mut peer: Counted, mut arbiter: Counted| -> Result<_> {
        let arbiter = settings.algorithm.has_arbiter().then_some(&mut arbiter as &mut dyn Channel);
        let own = vec![states[index].clone()];
        let trainer = Trainer::start(settings, &data[index], own, &mut peer, arbiter);
        ready.wait();
        traffic.take();
        ready.wait();
        let (mut trainer, start, mut losses) = (trainer?, Instant::now(), Vec::new());
        while !trainer.is_done() {
            losses.extend(trainer.epoch()?);
        }
        Ok((start.elapsed(), losses))
    };
    let ([guest, host], [guest_up, mut from_guest], [host_up, mut from_host]) =
        (pair(), pair(), pair());
    thread::scope(|scope| {
        if settings.algorithm.has_arbiter() {
            // If it fails, the others do.
            scope.spawn(move || arbitrate(&mut from_guest, &mut from_host, |_| ()));
        }
        let host = scope.spawn(|| party(1, host, host_up));
        let (time, losses) = party(0, guest, guest_up)?;
        let time = time.max(host.join().expect("the host does not panic")?.0);
        let [bytes, turns] = traffic.take().map(|count| count as f64 / f64::from(EPOCHS));
        Ok((Cost { seconds: (time / EPOCHS).as_secs_f64(), bytes, turns }, losses))
    })
}

impl Cost {
    /// Computed as if nothing overlapped.
    fn seconds_on_the_link(&self) -> f64 {
        self.seconds + self.bytes / BYTES_PER_SECOND + self.turns * LATENCY_SECONDS
    }
}

impl Traffic {
    fn take(&self) -> [usize; 2] {
        [&self.bytes, &self.turns].map(|count| count.swap(0, Relaxed))
    }
}

impl Channel for Counted<'_> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let was_speaking = std::mem::replace(&mut self.is_speaking, true);
        self.traffic.turns.fetch_add(usize::from(!was_speaking), Relaxed);
        self.traffic.bytes.fetch_add(message.len(), Relaxed);
        self.channel.send(message)
    }

    fn receive(&mut self, most: usize) -> io::Result<Vec<u8>> {
        self.is_speaking = false;
        self.channel.receive(most)
    }
}
