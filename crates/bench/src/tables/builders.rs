//! The rows and columns of each table and figure.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use silentwood_core::forest::Forest;
use silentwood_core::report::Size;
use silentwood_core::simplify::simplify;

use super::Protocol::{self, B, Baseline, Bk, Blind, Exact, Published, RangeCover};
use super::runner::{Runner, lossy_forest};
use super::{Arguments, Exhibit};
use crate::case::Case;
use crate::contender::Sample;
use crate::link::Network;
use crate::published::Paths;
use crate::table::{Cell, Table};

const TREES: Sweep = Sweep { folder: "trees", unit: "rounds", steps: [100, 200, 300, 400] };
const DEPTHS: Sweep = Sweep { folder: "depth", unit: "levels", steps: [7, 11, 15, 20] };
const INTENSITIES: [f64; 8] = [0.0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 1.0];
const ROUND_TRIPS_MS: [u32; 3] = [50, 100, 200];
/// The paper's ablation, and the product beside it.
const ABLATION: [Protocol; 6] = [Baseline, B, Bk, Published, RangeCover, Blind];
/// The paper does not say, but the times of its Tables 5 and 6 are Table 4's at this width.
const ABLATION_BITS: u32 = 16;

/// Models of each set in four sizes.
struct Sweep {
    folder: &'static str,
    unit: &'static str,
    steps: [u32; 4],
}

/// A line of the Concrete ML script's output.
#[derive(Deserialize)]
struct ConcreteMl {
    set: String,
    bits: u32,
    seconds_per_row: Option<f64>,
    status: String,
}

pub struct Builder<'a> {
    arguments: &'a Arguments,
    runner: Runner<'a>,
    cases: Vec<Case>,
    concrete_ml: Vec<ConcreteMl>,
    /// For each set and intensity, the accuracy on its test rows and its distinct thresholds.
    clustered: HashMap<Case, Vec<[f64; 2]>>,
}

impl<'a> Builder<'a> {
    /// Looks for all inputs first, so that none is found missing hours into a run.
    pub fn new(arguments: &'a Arguments, exhibits: &[Exhibit]) -> Result<Self> {
        let folder = arguments.corpus.join("paper");
        let cases = arguments.sets.iter().map(|set| Case::open(&folder, set));
        let cases = cases.collect::<Result<_>>()?;
        for (exhibit, sweep) in [(Exhibit::Table5, TREES), (Exhibit::Table6, DEPTHS)] {
            if exhibits.contains(&exhibit) {
                sweep.cases(arguments)?;
            }
        }
        let read = |path: &Path| {
            let lines =
                csv::Reader::from_path(path).and_then(|mut csv| csv.deserialize().collect());
            lines.with_context(|| format!("cannot read {}", path.display()))
        };
        let concrete_ml =
            arguments.concrete_ml.as_deref().map(read).transpose()?.unwrap_or_default();
        let runner = Runner::new(arguments)?;
        Ok(Self { arguments, runner, cases, concrete_ml, clustered: HashMap::new() })
    }

    pub fn tables(&mut self, exhibit: Exhibit) -> Result<Vec<Table>> {
        Ok(match exhibit {
            Exhibit::Table4 => self.times()?,
            Exhibit::Table5 => self.sweep("table5", &TREES)?,
            Exhibit::Table6 => self.sweep("table6", &DEPTHS)?,
            Exhibit::Table7 => {
                let table = Table::new("table7", "Accuracy on test rows, by clustering intensity");
                vec![self.clustering(Table { logarithmic: false, ..table }, 0)?.with_mean()]
            }
            Exhibit::Table8 => {
                let table = Table::new("table8-conversion", "Seconds of blind code conversion");
                let runs = runs(&[Published], &[8, 16, 32]);
                let times = self.measured(table, &runs, |sample| sample.conversion_seconds)?;
                vec![self.paths()?.with_mean(), times.with_mean()]
            }
            Exhibit::Table9 => {
                let table = Table::new("table9", "Megabytes per row");
                let runs = runs(&[Bk, Published, RangeCover, Blind, Exact], &[8, 16, 32]);
                vec![self.measured(table, &runs, |sample| Some(sample.megabytes()))?.with_mean()]
            }
            Exhibit::Figure10 => {
                let table = Table::new("figure10", "Distinct thresholds, by clustering intensity");
                vec![self.clustering(table, 1)?.with_mean().transposed("intensity")]
            }
            Exhibit::Figure11 => self.round_trips()?,
        })
    }

    fn cell(
        &mut self,
        case: &Case,
        (protocol, bits): (Protocol, u32),
        network: Option<Network>,
        figure: fn(Sample) -> Option<f64>,
    ) -> Result<Cell> {
        Ok(match self.runner.outcome(case, protocol, bits, network)? {
            Some(Ok(sample)) => figure(sample).map_or(Cell::not_run(), Cell::Number),
            Some(Err(over)) => Cell::Absent(over.to_string()),
            None => Cell::not_run(),
        })
    }

    /// Fills a table with a row per set and a column per run.
    fn measured(
        &mut self,
        mut table: Table,
        runs: &[(Protocol, u32)],
        figure: fn(Sample) -> Option<f64>,
    ) -> Result<Table> {
        table.columns = runs.iter().map(|&run| heading(run)).collect();
        for case in self.cases.clone() {
            let cells = runs.iter().map(|&run| self.cell(&case, run, None, figure));
            table.rows.push((case.name.clone(), cells.collect::<Result<_>>()?));
        }
        Ok(table)
    }

    fn times(&mut self) -> Result<Vec<Table>> {
        let runs = runs(&[Baseline, Published, RangeCover, Blind, Exact], &[16, 32]);
        let mut times = self.measured(Table::new("table4", "Seconds per row"), &runs, seconds)?;
        let mut widths: Vec<_> = self.concrete_ml.iter().map(|line| line.bits).collect();
        widths.sort_unstable();
        widths.dedup();
        let pairs = [16, 32].into_iter().flat_map(|bits| {
            let pairs = [(Published, Baseline), (RangeCover, Published), (Blind, Published)];
            pairs.map(|(fast, slow)| [(fast, bits), (slow, bits)].map(heading))
        });
        let mut pairs: Vec<_> = pairs.collect();
        pairs.push([Exact.to_string(), heading((Published, 32))]);
        for bits in widths {
            let column = format!("Concrete ML {bits}-bit");
            pairs.push([Exact.to_string(), column.clone()]);
            times.columns.push(column);
            for (set, cells) in &mut times.rows {
                let line =
                    self.concrete_ml.iter().rfind(|line| (&line.set, line.bits) == (set, bits));
                cells.push(line.map_or(Cell::not_run(), ConcreteMl::cell));
            }
        }

        let mut speedups = Table::new("table4-speedups", "Times as fast");
        speedups.columns = pairs.iter().map(|pair| pair.join(" over ")).collect();
        for (set, cells) in &times.rows {
            let time = |name| cells[times.columns.iter().position(|other| other == name)?].number();
            let ratios = pairs.iter().map(|[fast, slow]| match (time(fast), time(slow)) {
                (Some(fast), Some(slow)) => Cell::Number(slow / fast),
                _ => Cell::incomplete(),
            });
            speedups.rows.push((set.clone(), ratios.collect()));
        }
        Ok(vec![times.with_mean(), speedups.with_geometric_mean()])
    }

    /// The times of each model, their means for each size, and the accuracies.
    fn sweep(&mut self, file: &str, sweep: &Sweep) -> Result<Vec<Table>> {
        let mut accuracies = Table::new(format!("{file}-accuracy"), "Accuracy after clustering");
        accuracies.logarithmic = false;
        accuracies.columns = sweep.steps.map(|step| format!("{step} {}", sweep.unit)).into();
        let mut times = Table::grouped(file, "Seconds per row", &accuracies.columns);
        for (set, cases) in self.arguments.sets.iter().zip(sweep.cases(self.arguments)?) {
            let (mut time_cells, mut accuracy_cells) = (Vec::new(), Vec::new());
            for case in cases {
                for protocol in ABLATION {
                    time_cells.push(self.cell(&case, (protocol, ABLATION_BITS), None, seconds)?);
                }
                let forest = self.runner.forest(&case, Some(ABLATION_BITS), true)?;
                accuracy_cells.push(Cell::Number(accuracy(&forest, &case)?));
            }
            times.rows.push((set.clone(), time_cells));
            accuracies.rows.push((set.clone(), accuracy_cells));
        }
        let means = times.means_by_group(&accuracies.columns, "size");
        Ok(vec![times.with_mean(), means, accuracies.with_mean()])
    }

    /// Fills a table with one of the two figures of each clustered forest.
    fn clustering(&mut self, mut table: Table, figure: usize) -> Result<Table> {
        table.columns = INTENSITIES.map(|intensity| intensity.to_string()).into();
        for case in &self.cases {
            if !self.clustered.contains_key(case) {
                eprintln!("  {}", case.name);
                let figures = INTENSITIES.into_iter().map(|intensity| {
                    let forest = lossy_forest(case, None, Some(intensity))?;
                    Ok([accuracy(&forest, case)?, Size::of(&forest).thresholds as f64])
                });
                self.clustered.insert(case.clone(), figures.collect::<Result<_>>()?);
            }
            let cells = self.clustered[case].iter().map(|figures| Cell::Number(figures[figure]));
            table.rows.push((case.name.clone(), cells.collect()));
        }
        Ok(table)
    }

    fn paths(&mut self) -> Result<Table> {
        let mut table = Table::new("table8", "Paths, after node clustering");
        let columns = ["paths", "published clusters", "largest cluster", "paths in the product"];
        table.columns = columns.map(String::from).into();
        for case in &self.cases {
            let mut forest = Forest::clone(&*self.runner.forest(case, Some(32), true)?);
            let slots = Paths::new(&forest, true)?.slots;
            let sharers: Vec<_> = slots.iter().map(|slot| slot.sharers).collect();
            simplify(&mut forest);
            let largest = sharers.iter().copied().max().unwrap_or(0);
            let counts = [sharers.iter().sum(), sharers.len(), largest, Size::of(&forest).leaves];
            table.rows.push((case.name.clone(), counts.map(|n| Cell::Number(n as f64)).into()));
        }
        Ok(table)
    }

    fn round_trips(&mut self) -> Result<Vec<Table>> {
        let groups = ROUND_TRIPS_MS.map(|ms| format!("{ms} ms"));
        let mut times = Table::grouped("figure11", "Seconds per row over a network", &groups);
        for case in self.cases.clone() {
            let mut cells = Vec::new();
            for round_trip_ms in ROUND_TRIPS_MS {
                let network = Some(Network { round_trip_ms, megabits: self.arguments.megabits });
                for protocol in ABLATION {
                    cells.push(self.cell(&case, (protocol, 32), network, seconds)?);
                }
            }
            times.rows.push((case.name, cells));
        }
        let means = times.means_by_group(&groups, "round-trip time");
        Ok(vec![times.with_mean(), means])
    }
}

impl Table {
    /// An empty table with a column for each protocol of the ablation in each group.
    fn grouped(file: &str, title: &str, groups: &[String]) -> Self {
        let headings = |group| ABLATION.map(|protocol| format!("{protocol} at {group}"));
        Self { columns: groups.iter().flat_map(headings).collect(), ..Self::new(file, title) }
    }

    /// The means of a [`Table::grouped`], with a row per group.
    fn means_by_group(&self, groups: &[String], rows_are: &'static str) -> Self {
        let means = self.means();
        let rows = groups.iter().cloned().zip(means.chunks(ABLATION.len()).map(<[Cell]>::to_vec));
        Self {
            rows_are,
            columns: ABLATION.map(|protocol| protocol.to_string()).into(),
            rows: rows.collect(),
            ..Self::new(
                format!("{}-means", self.file),
                &format!("{}, mean of the sets", self.title),
            )
        }
    }
}

impl Sweep {
    /// For each set, its case at each step.
    fn cases(&self, arguments: &Arguments) -> Result<Vec<Vec<Case>>> {
        let folder = arguments.sweeps.as_ref().unwrap_or(&arguments.corpus).join(self.folder);
        let cases = arguments.sets.iter().map(|set| {
            self.steps.iter().map(|step| Case::open(&folder, &format!("{set}_{step}"))).collect()
        });
        cases.collect::<Result<_>>().context(
            "Tables 5 and 6 need the models of `scripts/build_sets.py --sweeps`; \
             name their folder with --sweeps, or choose other tables with --only",
        )
    }
}

impl ConcreteMl {
    fn cell(&self) -> Cell {
        let seconds = self.seconds_per_row.filter(|_| self.status == "ok");
        seconds.map_or_else(|| Cell::Absent(self.status.clone()), Cell::Number)
    }
}

/// Each protocol at each width. The exact one has no width, and comes once.
fn runs(protocols: &[Protocol], widths: &[u32]) -> Vec<(Protocol, u32)> {
    let at_widths = |&protocol| {
        let widths = if protocol == Exact { &widths[..1] } else { widths };
        widths.iter().map(move |&bits| (protocol, bits))
    };
    protocols.iter().flat_map(at_widths).collect()
}

fn heading((protocol, bits): (Protocol, u32)) -> String {
    if protocol == Exact { protocol.to_string() } else { format!("{protocol} {bits}-bit") }
}

fn seconds(sample: Sample) -> Option<f64> {
    Some(sample.seconds)
}

/// The share of the case's test rows, which clustering never sees, that get their true label.
pub fn accuracy(forest: &Forest, case: &Case) -> Result<f64> {
    let rows = case.rows()?;
    let labels = rows.iter().map(|row| forest.predict(row).label).zip(case.labels()?);
    let right = labels.filter(|(predicted, truth)| predicted.as_ref() == Some(truth)).count();
    Ok(right as f64 / rows.len() as f64)
}
