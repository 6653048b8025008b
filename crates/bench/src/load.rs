//! The service under load: many clients at once, and one long run over a slow link.
//!
//! Both roles share this process and its threads, and talk over loopback TCP. Every score is
//! compared with the clear-text forest's.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::{Context, Result, ensure};
use silentwood::net::{
    self, Catalog, Grant, Limits, Listener, ModelId, Refusal, Remote, Scorer, Service, Transport,
};
use silentwood::{Model, Options, Server};
use tokio::task::JoinSet;

use crate::case::Case;
use crate::link::{Network, forward};

const SLOW_LINK: Network = Network { round_trip_ms: 100, megabits: 1000 };

/// The options of `load`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A folder of cases
    corpus: PathBuf,
    /// The case to serve
    case: String,
    /// The clients, each with its own keys
    #[arg(long, default_value_t = 64)]
    clients: usize,
    /// The queries that each of them keeps under way
    #[arg(long, default_value_t = 2)]
    in_flight: usize,
    /// How long they send rows. Each run of a single client takes an eighth of this
    #[arg(long, default_value_t = 120)]
    seconds: u64,
}

/// The rows that clients send over and over, each with its margins.
type Workload = Arc<[(Vec<f64>, Vec<f64>)]>;

/// What one client got.
#[derive(Default)]
struct Tally {
    rows: usize,
    gave_up: usize,
}

/// Prints the throughput of each setting, and fails on any wrong score or unclean error.
pub fn run(arguments: &Arguments) -> Result<()> {
    let case = Case::open(&arguments.corpus, &arguments.case)?;
    let model = Model::load(&case.model()?, &Options::default())?;
    let expect = |row: Vec<f64>| (row.clone(), model.predict(&row).margins);
    let workload: Workload = case.rows()?.into_iter().map(expect).collect();
    ensure!(!workload.is_empty() && arguments.clients > 0, "give at least one row and one client");
    let catalog = Catalog::new().model(ModelId::new(&case.name, "1")?, Server::new(&model)?)?;
    let service = Service::new(catalog.admit(Grant::anyone())?, Limits::default());

    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    runtime.block_on(async {
        let listener = Listener::bind("127.0.0.1:0", Transport::Loopback).await?;
        let address = listener.address();
        tokio::spawn(async move { service.listen(listener).await });
        let best = single_clients(arguments, address, &workload).await?;
        crowd(arguments, address, &workload, best).await
    })
}

/// Returns the best rate on loopback.
async fn single_clients(
    arguments: &Arguments,
    address: SocketAddr,
    workload: &Workload,
) -> Result<f64> {
    let time = Duration::from_secs(arguments.seconds) / 8;
    let rate = async |address: SocketAddr, in_flight| {
        let scorer = Remote::tcp(&address.to_string())?.in_flight(in_flight).connect().await?;
        let start = Instant::now();
        let tally = keep_busy(scorer, workload.clone(), start + time).await?;
        anyhow::Ok(tally.rows as f64 / start.elapsed().as_secs_f64())
    };
    let mut best = 0f64;
    for in_flight in [2, 8, 16] {
        let rate = rate(address, in_flight).await?;
        println!("1 client, {in_flight} in flight: {rate:.1} rows/s");
        best = best.max(rate);
    }
    let distant = slow_link_to(address)?;
    for in_flight in [1, 8] {
        let rate = rate(distant, in_flight).await?;
        let (delay, share) = (SLOW_LINK.round_trip_ms, 100.0 * rate / best);
        println!(
            "1 client over {delay} ms, {in_flight} in flight: {rate:.1} rows/s, {share:.0}% of the best"
        );
    }
    Ok(best)
}

async fn crowd(
    arguments: &Arguments,
    address: SocketAddr,
    workload: &Workload,
    best: f64,
) -> Result<()> {
    let &Arguments { clients, in_flight, seconds, .. } = arguments;
    let mut scorers = Vec::new();
    for _ in 0..clients {
        scorers.push(Remote::tcp(&address.to_string())?.in_flight(in_flight).connect().await?);
    }
    let (start, time) = (Instant::now(), Duration::from_secs(seconds));
    let busy = |scorer: &Scorer| keep_busy(scorer.clone(), workload.clone(), start + time);
    let running: JoinSet<_> = scorers.iter().map(busy).collect();
    let mut memory = Vec::new();
    for eighth in 1..=8 {
        tokio::time::sleep_until((start + time * eighth / 8).into()).await;
        memory.push(resident_megabytes()?);
    }
    let tallies = running.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;

    let rows = || tallies.iter().map(|tally| tally.rows);
    let rate = rows().sum::<usize>() as f64 / start.elapsed().as_secs_f64();
    let share = 100.0 * rate / best;
    println!(
        "{clients} clients, {in_flight} in flight each: {rate:.1} rows/s, {share:.0}% of the best"
    );
    println!(
        "  {} rows, all right; {} to {} per client",
        rows().sum::<usize>(),
        rows().min().unwrap_or(0),
        rows().max().unwrap_or(0)
    );
    println!(
        "  {} attempts repeated, {} runs refused as busy",
        scorers.iter().map(|scorer| scorer.traffic().retries).sum::<u64>(),
        tallies.iter().map(|tally| tally.gave_up).sum::<usize>()
    );
    println!("  resident MB of all roles, after each eighth: {memory:?}");
    Ok(())
}

/// Streams rows until `deadline`, and waits for the last results.
async fn keep_busy(scorer: Scorer, workload: Workload, deadline: Instant) -> Result<Tally> {
    let mut tally = Tally::default();
    loop {
        let (rows, mut predictions) = scorer.stream();
        let source = workload.clone();
        tokio::spawn(async move {
            for (number, (row, _)) in source.iter().cycle().enumerate() {
                if !rows.send(number, row.clone()).await || Instant::now() >= deadline {
                    break;
                }
            }
        });
        for next in 0.. {
            let (number, found) = match predictions.next().await {
                Ok(Some(result)) => result,
                Ok(None) => return Ok(tally),
                Err(net::Error::Refused(Refusal::Busy)) => break,
                Err(error) => return Err(error.into()),
            };
            ensure!(number == next, "a row came out of order");
            crate::product::check_margins(&found.margins, &workload[number % workload.len()].1)?;
            tally.rows += 1;
        }
        tally.gave_up += 1;
    }
}

/// A proxy that lasts as long as the process.
fn slow_link_to(server: SocketAddr) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let carry = move |near: TcpStream| {
        let far = TcpStream::connect(server)?;
        thread::scope(|scope| {
            for (from, to) in [(&near, &far), (&far, &near)] {
                to.set_nodelay(true)?;
                forward(scope, from.try_clone()?, to.try_clone()?, SLOW_LINK);
            }
            io::Result::Ok(())
        })
    };
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            thread::spawn(move || carry(near));
        }
    });
    Ok(address)
}

fn resident_megabytes() -> Result<u64> {
    let status =
        fs::read_to_string("/proc/self/status").context("memory is measured on Linux only")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kibibytes: u64 = line.context("no VmRSS")?.trim_end_matches("kB").trim().parse()?;
    Ok(kibibytes * 1024 / 1_000_000)
}
