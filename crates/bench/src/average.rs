//! One round of secure aggregation, with the server and each client a process of its own over TLS.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use rand::RngExt;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use silentwood_federated::average::Terms;
use wait4::ResourceUsage;

use crate::process::{Process, program};
use crate::table::{Cell, Table};

const TENSOR: &str = "weights";
const CERTIFICATE: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
    -subj /CN=server -keyout server.key -out server.pem \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";

/// The size of the round.
#[derive(clap::Args)]
pub struct Arguments {
    /// The updates to average
    #[arg(long, default_value_t = 15)]
    clients: usize,
    /// The float32 values in each
    #[arg(long, default_value = "1000000")]
    parameters: NonZeroUsize,
    /// The `silentwood` program [default: the one beside this one]
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
}

/// Prints the round's time and each role's memory, and fails unless every mean is exact.
pub fn run(arguments: &Arguments) -> Result<()> {
    let &Arguments { clients, parameters, .. } = arguments;
    let program = program(arguments.program.as_deref())?;
    let folder = tempfile::tempdir()?;
    let start = |program: &Path, words: &str| Process::start(program, words, folder.path());
    start(Path::new("openssl"), CERTIFICATE)?.finish()?;
    let weights: Vec<u32> = (0..clients).map(|_| rand::random_range(1000..100_000)).collect();
    for client in 0..clients {
        let path = folder.path().join(format!("update{client}"));
        write_values(&path, &random_update(parameters.get()))?;
    }

    let began = Instant::now();
    let average = |words: &str| start(&program, &format!("federate average {words}"));
    average("keygen -o clients.key")?.finish()?;
    let mut server = average(&format!(
        "serve --listen 127.0.0.1:0 --clients {clients} --tls-cert server.pem --tls-key server.key"
    ))?;
    let address = server.address()?;
    let send = |(client, weight)| {
        average(&format!(
            "send update{client} -o mean{client} --key clients.key --name {client} \
             --weight {weight} --server {address} --tls-ca server.pem"
        ))
    };
    let senders = weights.iter().enumerate().map(send).collect::<Result<Vec<_>>>()?;
    let senders = senders.into_iter().map(Process::finish).collect::<Result<Vec<_>>>()?;
    let server = server.finish()?;
    let seconds = began.elapsed().as_secs_f64();

    let error = check(folder.path(), &weights)?;
    let title = format!("{clients} updates of {parameters} parameters, in {seconds:.2} s in all");
    let mut table = Table { rows_are: "role", ..Table::new("average", &title) };
    table.columns = ["most processor seconds", "most MB"].map(String::from).into();
    for (role, usages) in [("server", &[server][..]), ("client", &senders)] {
        let most = |figure: fn(&ResourceUsage) -> f64| {
            Cell::Number(usages.iter().map(figure).fold(0.0, f64::max))
        };
        let seconds = most(|usage| (usage.utime + usage.stime).as_secs_f64());
        table.rows.push((role.into(), vec![seconds, most(|usage| usage.maxrss as f64 / 1e6)]));
    }
    println!("{table}");
    println!(
        "Every mean is the clear fixed-point one, at most {error:.2} steps from the true one."
    );
    Ok(())
}

/// Cubes are mostly small, as trained weights are, so they have bits below the step.
fn random_update(parameters: usize) -> Vec<f32> {
    let rng = &mut rand::rng();
    (0..parameters).map(|_| rng.random_range(-1f32..1.0).powi(3)).collect()
}

fn write_values(path: &Path, values: &[f32]) -> Result<()> {
    let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let tensor = TensorView::new(Dtype::F32, vec![values.len()], &bytes)?;
    Ok(safetensors::serialize_to_file([(TENSOR, tensor)], None, path)?)
}

fn read_values(path: &Path) -> Result<Vec<f32>> {
    let file = fs::read(path)?;
    let tensor = SafeTensors::deserialize(&file)?.tensor(TENSOR)?;
    Ok(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
}

/// Holds every client's mean against the same sums in the clear. Returns the largest distance of
/// those from the mean of the unrounded values, in steps.
fn check(folder: &Path, weights: &[u32]) -> Result<f64> {
    let step = Terms::new(weights.len()).step();
    let mut sums: Vec<(i64, f64)> = Vec::new();
    for (client, &weight) in weights.iter().enumerate() {
        let values = read_values(&folder.join(format!("update{client}")))?;
        sums.resize(values.len(), (0, 0.0));
        for ((rounded, unrounded), value) in sums.iter_mut().zip(values) {
            let steps = f64::from(value) / step;
            *rounded += i64::from(weight) * steps.round_ties_even() as i64;
            *unrounded += f64::from(weight) * steps;
        }
    }
    let total = f64::from(weights.iter().sum::<u32>());
    let mean: Vec<_> = sums.iter().map(|sum| (sum.0 as f64 / total * step) as f32).collect();
    for client in 0..weights.len() {
        let found = read_values(&folder.join(format!("mean{client}")))?;
        ensure!(found == mean, "client {client} has a wrong mean");
    }
    Ok(sums.iter().map(|sum| (sum.0 as f64 - sum.1).abs() / total).fold(0.0, f64::max))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_takes_the_rounded_mean_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let step = Terms::new(2).step() as f32;
        let save =
            |name: &str, value: f32| write_values(&folder.path().join(name), &[value]).unwrap();
        save("update0", 1.25 * step);
        save("update1", 5.25 * step);
        save("mean0", 4.0 * step);
        save("mean1", 4.0 * step);
        assert_eq!(check(folder.path(), &[1, 3]).unwrap(), 0.25);
        save("mean1", 4.25 * step);
        assert!(check(folder.path(), &[1, 3]).is_err());
    }
}
