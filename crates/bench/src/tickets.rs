//! One row at a time under tickets, over loopback TCP, and what making them costs.
//!
//! Both roles share this process and its computing threads. Each has a thread for its sockets.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use silentwood::net::{
    Catalog, Grant, Limits, Listener, ModelId, Remote, Scorer, Service, Transport,
};
use silentwood::{Model, Options, Server};
use tokio::runtime::{Builder, Runtime};

use crate::case::Case;
use crate::job::Job;
use crate::process::program;
use crate::product::check_margins;
use crate::speed::Selection;
use crate::table::{Cell, Table};

/// Fewer than start the next book.
const IN_STOCK: usize = 2000;
/// Between rows while a book is made: slow enough for the stock to last.
const PAUSE: Duration = Duration::from_millis(20);

/// Of the `tickets` command.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Another build of the `silentwood` program, which then scores --rows rows one at a time
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

/// Prints the cost of spending and of making a ticket, for each case.
pub fn run(Arguments { selection, baseline }: &Arguments) -> Result<()> {
    let mut table = Table::new("tickets", "a row under a ticket, and the making of one");
    let columns =
        ["ms", "ms, 99%", "ms, 99% in a refill", "kB", "ms to make", "kB to make", "ms, baseline"];
    table.columns = columns.map(String::from).into();
    for case in selection.cases()? {
        eprintln!("measuring {}", case.name);
        let mut cells: Vec<_> = measure(&case)?.map(Cell::Number).into();
        cells.push(match baseline {
            Some(other) => {
                let job =
                    Job::run(&program(Some(other))?, &case, selection.rows.into(), "--batch 1")?;
                Cell::Number(1e3 * job.stats.seconds_per_row)
            }
            None => Cell::not_run(),
        });
        table.rows.push((case.name, cells));
    }
    println!("{}", table.with_mean());
    Ok(())
}

/// Serves a model on loopback until the runtime is dropped.
pub(crate) fn serve(model: &Model) -> Result<(Runtime, Remote)> {
    let catalog = Catalog::new().model(ModelId::new("model", "1")?, Server::new(model)?)?;
    let service = Service::new(catalog.admit(Grant::anyone())?, Limits::default());
    let owner = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let listener = owner.block_on(Listener::bind("127.0.0.1:0", Transport::Loopback))?;
    let remote = Remote::tcp(&listener.address().to_string())?;
    owner.spawn(async move { service.listen(listener).await });
    Ok((owner, remote))
}

/// The time of some rows. A wrong result is an error.
pub(crate) async fn time_ms(scorer: &Scorer, model: &Model, rows: &[Vec<f64>]) -> Result<f64> {
    let start = Instant::now();
    let predictions = scorer.predict(rows).await?;
    let time = start.elapsed();
    let mut both = predictions.iter().zip(rows);
    both.try_for_each(|(found, row)| check_margins(&found.margins, &model.predict(row).margins))?;
    Ok(1e3 * time.as_secs_f64())
}

fn measure(case: &Case) -> Result<[f64; 6]> {
    let (model, rows) = (Model::load(&case.model()?, &Options::default())?, case.rows()?);
    let ((_owner, remote), mut rows) = (serve(&model)?, rows.chunks(1).cycle());
    let mut milliseconds = async |scorer: &Scorer| {
        time_ms(scorer, &model, rows.next().expect("a case has rows")).await
    };
    Builder::new_current_thread().enable_all().build()?.block_on(async {
        let start = Instant::now();
        let scorer = remote.tickets().connect().await?;
        let (making, book) = (start.elapsed().as_secs_f64(), scorer.traffic());
        let (mut in_stock, mut in_refill) = (Vec::new(), Vec::new());
        while in_stock.len() < IN_STOCK {
            in_stock.push(milliseconds(&scorer).await?);
        }
        let spent = scorer.traffic();
        ensure!(spent.ticket_rows == IN_STOCK as u64, "some rows had no ticket");
        while scorer.tickets_left() >= book.tickets_made as usize / 2 {
            milliseconds(&scorer).await?;
        }
        while scorer.traffic().tickets_made == book.tickets_made {
            tokio::time::sleep(PAUSE).await;
            in_refill.push(milliseconds(&scorer).await?);
        }
        Ok([
            in_stock.iter().sum::<f64>() / IN_STOCK as f64,
            percentile_99(in_stock),
            percentile_99(in_refill),
            spent.query_bytes as f64 / IN_STOCK as f64 / 1e3,
            1e3 * making / book.tickets_made as f64,
            book.ticket_bytes as f64 / book.tickets_made as f64 / 1e3,
        ])
    })
}

fn percentile_99(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[(99 * times.len()).div_ceil(100) - 1]
}
