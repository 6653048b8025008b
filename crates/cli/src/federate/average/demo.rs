//! `silentwood federate demo average`: five clinics and a server over loopback, with a commentary.

use std::thread;

use anyhow::{Result, ensure};
use silentwood_federated::average::{Client, Key, Mean, Server, Tensors, Terms};

use super::send;
use crate::console::print;
use crate::federate::links::loopback_pair;
use crate::federate::partner::Partner;

/// Each clinic's patients, and the model that it fitted to them.
const CLINICS: [(u64, &[u8]); 5] = [
    (60, include_bytes!("../../../demo/average/clinic1.safetensors")),
    (90, include_bytes!("../../../demo/average/clinic2.safetensors")),
    (120, include_bytes!("../../../demo/average/clinic3.safetensors")),
    (140, include_bytes!("../../../demo/average/clinic4.safetensors")),
    (159, include_bytes!("../../../demo/average/clinic5.safetensors")),
];
/// The last clinic drops out.
const STAYING: usize = 4;
const SHOWN_VALUES: usize = 3;

pub fn run() -> Result<()> {
    let terms = Terms::new(CLINICS.len());
    print(
        "Five clinics have each fitted a model that tells malignant breast tumours from benign ones.\n\
         They want the mean of the models, weighted by patients, and will show theirs to nobody.\n\n\
         1. The clinics share a fresh key. The server gets none.\n\n\
         2. Each encrypts its coefficients and its number of patients, and sends them.\n",
    )?;
    let read = |&(patients, file): &(u64, &[u8])| Ok((patients, Tensors::from_file(file.into())?));
    let models = CLINICS.iter().map(read).collect::<Result<Vec<_>>>()?;
    let mean = round(terms, &models)?;

    let values = |tensors: &Tensors| tensors.values().collect::<Vec<_>>();
    let found = values(&mean.tensors);
    let total: u64 = models[..STAYING].iter().map(|(patients, _)| patients).sum();
    let mut clear = vec![0.0; found.len()];
    print(format_args!("{:>15}{:>10}   first of {} coefficients", "", "patients", found.len()))?;
    for (number, (patients, model)) in (1..).zip(&models[..STAYING]) {
        print(line(&format!("clinic {number}"), *patients, &values(model)))?;
        let share = *patients as f64 / total as f64;
        clear.iter_mut().zip(model.values()).for_each(|(sum, value)| *sum += share * value);
    }
    print(format_args!(
        "\n3. Clinic 5 loses its connection. The server adds the other {} without reading them,\n   \
         and each of those clinics decrypts the result.\n",
        mean.clients.len()
    ))?;
    print(line("encrypted mean", mean.total_weight, &found))?;
    print(line("in the clear", total, &clear))?;

    let error = found.iter().zip(&clear).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    ensure!(
        error <= terms.step() / 2.0,
        "the encrypted mean differs from the clear one; please report this fault"
    );
    print(format_args!(
        "\n4. The means match: they differ by {error:.1e} at most, and the fixed-point step is {:.1e}.\n\n\
         With tensors of your own:\n  \
         silentwood federate average --help\n\n\
         Data: Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian (CC BY 4.0).",
        terms.step()
    ))
}

/// The mean as the first clinic gets it.
fn round(terms: Terms, models: &[(u64, Tensors)]) -> Result<Mean> {
    let (server, key_file) = (Server::new(terms)?, Key::generate()?.to_bytes());
    let (mut clinics, mut updates, mut links) = (Vec::new(), Vec::new(), Vec::new());
    for (number, (patients, model)) in (1..).zip(models.iter().cloned()) {
        let client = Client::new(&format!("clinic {number}"), Key::from_bytes(&key_file)?)?;
        let (near, far) = loopback_pair()?;
        if number <= STAYING {
            clinics.push(thread::spawn(move || send::take_part(&client, &far, model, patients)));
        } else {
            drop(far);
        }
        if let Ok(update) = server.receive(Partner(&near)) {
            updates.push(update);
            links.push(near);
        }
    }
    let outcome = server.add(updates, |_, _| ())?;
    for link in links {
        outcome.send(Partner(&link))?;
        link.finish();
    }
    let means = clinics.into_iter().map(|clinic| clinic.join().expect("a clinic does not panic"));
    Ok(means.collect::<Result<Vec<_>, _>>()?.remove(0))
}

fn line(name: &str, patients: u64, values: &[f64]) -> String {
    let values: String =
        values[..SHOWN_VALUES].iter().map(|value| format!("{value:>12.7}")).collect();
    format!("{name:>15}{patients:>10}{values}")
}
