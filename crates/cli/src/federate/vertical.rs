//! The demos of the three algorithms, on public data that is split by columns.

use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use silentwood_federated::ndarray::{Array1, Array2};
use silentwood_federated::{
    Algorithm, Channel, Data, Role, Settings, State, Trainer, Twin, arbitrate,
};

use super::links::loopback_pair;
use super::partner::Partner;
use super::table::{Label, Sheet, Table};
use crate::console::print;
use crate::rows::Dialect;

/// How far the result may be from the clear-text one: in AUC, and as a share of squared error.
const AUC_TOLERANCE: f64 = 0.005;
const ERROR_TOLERANCE: f64 = 0.01;

struct Set {
    story: &'static str,
    credit: &'static str,
    label: &'static str,
    guest: &'static [u8],
    /// The guest's rows that training does not see. The host's are among its others.
    new: &'static [u8],
    host: &'static [u8],
}

const DIABETES: Set = Set {
    story: "A clinic (the guest) knows its patients' build, and how their diabetes progressed.\n\
            A laboratory (the host) has their blood values. An arbiter holds the key, and no data.",
    credit: "the diabetes set of Efron, Hastie, Johnstone and Tibshirani, from scikit-learn (BSD 3-Clause)",
    label: "progression",
    guest: include_bytes!("../../demo/federated/diabetes/guest.csv"),
    new: include_bytes!("../../demo/federated/diabetes/new.csv"),
    host: include_bytes!("../../demo/federated/diabetes/host.csv"),
};

const BREAST: Set = Set {
    story: "A clinic (the guest) has some measurements of tumours, and knows which were malignant.\n\
            A laboratory (the host) has other measurements of the same tumours.",
    credit: "Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian (CC BY 4.0)",
    label: "malignant",
    guest: include_bytes!("../../demo/federated/breast/guest.csv"),
    new: include_bytes!("../../demo/federated/breast/new.csv"),
    host: include_bytes!("../../demo/federated/breast/host.csv"),
};

/// What one party had and got, which the clear-text run then pools.
struct Outcome {
    start: State,
    data: Data,
    new_cells: Array2<f64>,
    new_labels: Option<Array1<f64>>,
    scores: Option<Array1<f64>>,
}

pub fn demo(algorithm: Algorithm) -> Result<()> {
    let set = if algorithm == Algorithm::Linear { DIABETES } else { BREAST };
    print(format_args!(
        "{}\nThey train a {algorithm} model, and neither shows the other a row.\n",
        set.story
    ))?;
    let (dialect, label) = (Dialect::default(), Some(Label { column: set.label, algorithm }));
    let read = |bytes, label| Sheet::new("demo", bytes, "id", &dialect).for_training(label);
    let (guest, new, host) =
        (read(set.guest, label)?, read(set.new, label)?, read(set.host, None)?);

    let (settings, start) = (Settings::new(algorithm), Instant::now());
    let [guest, host] = together(&settings, [&guest, &new], &host)?;
    let seconds = start.elapsed().as_secs_f64();

    let twin = Twin::train((&guest.start, &guest.data), (&host.start, &host.data))?;
    let clear = twin.predict(guest.new_cells.view(), host.new_cells.view())?;
    let (private, labels) =
        guest.scores.zip(guest.new_labels).context("the guest got no scores")?;
    let (metric, [found, wanted], tolerance) = if algorithm == Algorithm::Linear {
        let errors = [&private, &clear].map(|values| squared_error(values, &labels));
        ("mean squared error", errors, ERROR_TOLERANCE * errors[1])
    } else {
        ("AUC", [&private, &clear].map(|scores| auc(scores, &labels)), AUC_TOLERANCE)
    };
    let largest = (&private - &clear).fold(0.0, |largest: f64, gap| largest.max(gap.abs()));
    print(format_args!(
        "\n3. Each party keeps its own part of the model. Together they score {} new rows.\n   \
         {metric}, trained under encryption:  {found:.4}\n   \
         {metric}, trained on the pooled rows: {wanted:.4}\n   \
         No score differs by more than {largest:.1e}. It all took {seconds:.1} s.\n",
        labels.len()
    ))?;
    ensure!(
        (found - wanted).abs() <= tolerance,
        "the encrypted result differs from the clear one; please report this fault"
    );
    print(format_args!(
        "With data of your own: silentwood federate train --help\n\nData: {}.",
        set.credit
    ))
}

/// Runs each party on a thread of its own, over loopback.
fn together(settings: &Settings, guest: [&Table; 2], host: &Table) -> Result<[Outcome; 2]> {
    let pair = || loopback_pair().map(|(near, far)| (Partner(near), Partner(far)));
    let (to_host, to_guest) = pair()?;
    let arbitration = settings.algorithm.has_arbiter().then(|| anyhow::Ok((pair()?, pair()?)));
    thread::scope(|scope| {
        let (mut guest_link, mut host_link) = (None, None);
        if let Some(((first, guest), (second, host))) = arbitration.transpose()? {
            (guest_link, host_link) = (Some(first), Some(second));
            // Its failure reaches the other two.
            scope.spawn(|| {
                guest.during(|guest| host.during(|host| Ok(arbitrate(guest, host, drop)?)))
            });
        }
        let host = scope.spawn(|| take_part(Role::Host, settings, [host; 2], to_guest, host_link));
        let guest = take_part(Role::Guest, settings, guest, to_host, guest_link)?;
        Ok([guest, host.join().map_err(|_| anyhow!("the host failed"))??])
    })
}

fn take_part(
    role: Role,
    settings: &Settings,
    [known, new]: [&Table; 2],
    peer: Partner,
    mut arbiter: Option<Partner>,
) -> Result<Outcome> {
    peer.during(|peer| {
        let (rows, sentence) = peer.align(role, known)?;
        if role == Role::Guest {
            print(format_args!(
                "1. Private set intersection shows them which rows they share, and no others:\n   \
                 {sentence}.\n\n2. They train under encryption. The guest sees the {}:",
                settings.algorithm.loss_name()
            ))?;
        }
        let known = known.select(&rows);
        let means = known.means();
        let data = known.data(&means)?;
        let start = State::new(settings, &data)?;
        let link = arbiter.as_mut().map(|arbiter| arbiter as &mut dyn Channel);
        let mut trainer = Trainer::start(settings, &data, vec![start.clone()], peer, link)?;
        while !trainer.is_done() {
            if let Some(loss) = trainer.epoch()? {
                print(format_args!("   epoch {:2}  {loss:.5}", trainer.state().epochs()))?;
            }
        }
        let part = trainer.finish()?;

        let new = new.select(&peer.align(role, new)?.0);
        let new_cells = new.filled(&means);
        let scores = part.predict(new_cells.view(), peer)?;
        Ok(Outcome { start, data, new_cells, new_labels: new.labels, scores })
    })
}

fn squared_error(values: &Array1<f64>, labels: &Array1<f64>) -> f64 {
    (values - labels).pow2().sum() / labels.len() as f64
}

/// The chance that a row of class 1 scores above one of class 0. A tie counts half.
fn auc(scores: &Array1<f64>, labels: &Array1<f64>) -> f64 {
    let of_class = |class| scores.iter().zip(labels).filter(move |(_, label)| **label == class);
    let pairs = of_class(1.0).flat_map(|(high, _)| of_class(0.0).map(move |(low, _)| high - low));
    let wins: Vec<_> =
        pairs.map(|gap| if gap == 0.0 { 0.5 } else { f64::from(gap > 0.0) }).collect();
    wins.iter().sum::<f64>() / wins.len() as f64
}
