//! Makes each measurement once, and keeps it in a journal so that a later command can resume.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use silentwood::BackendKind;
use silentwood_bfv::Kernel;
use silentwood_core::forest::Forest;
use silentwood_core::import::{ImportOptions, import};
use silentwood_core::layout::Comparison;
use silentwood_core::lossy;
use silentwood_core::options::Options;

use super::{Arguments, Protocol};
use crate::case::Case;
use crate::contender::{Caps, Contender, OverCap, Sample};
use crate::link::Network;
use crate::product::Product;
use crate::published::Published;

/// The paper's default intensity of node clustering.
pub const INTENSITY: f64 = 0.2;
/// Once its rows have taken this long, a run starts no more: they would say nothing new.
const ENOUGH: Duration = Duration::from_secs(2);

/// Everything that a measurement depends on, but for the machine and the build.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Run {
    case: Case,
    protocol: Protocol,
    bits: Option<u32>,
    network: Option<Network>,
    backend: BackendKind,
    kernel: String,
    threads: usize,
    rows: usize,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    run: Run,
    /// The row with the median time.
    outcome: Result<Sample, OverCap>,
}

pub struct Runner<'a> {
    arguments: &'a Arguments,
    entries: Vec<Entry>,
    journal: File,
    /// The forests of the latest case, by width and whether they are clustered.
    forests: HashMap<(Case, Option<u32>, bool), Rc<Forest>>,
}

impl<'a> Runner<'a> {
    pub fn new(arguments: &'a Arguments) -> Result<Self> {
        let path = arguments.out.join("runs.jsonl");
        let open = || -> Result<_> {
            fs::create_dir_all(&arguments.out)?;
            let journal = File::options().create(true).append(true).open(&path)?;
            let text = fs::read_to_string(&path)?;
            // An interrupted write leaves half a line.
            let whole_lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
            journal.set_len(whole_lines.len() as u64)?;
            let entries =
                whole_lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
            Ok(Self { arguments, entries, journal, forests: HashMap::new() })
        };
        open().with_context(|| format!("cannot use {}; choose another --out", path.display()))
    }

    /// The case's forest, with the lossy options applied but not the product's path clustering.
    pub fn forest(&mut self, case: &Case, bits: Option<u32>, cluster: bool) -> Result<Rc<Forest>> {
        let key = (case.clone(), bits, cluster);
        self.forests.retain(|(other, ..), _| other == case);
        if !self.forests.contains_key(&key) {
            let forest = lossy_forest(case, bits, cluster.then_some(INTENSITY))?;
            self.forests.insert(key.clone(), Rc::new(forest));
        }
        Ok(Rc::clone(&self.forests[&key]))
    }

    /// The run's outcome, or `None` if it is not in the journal and its protocol is not selected.
    pub fn outcome(
        &mut self,
        case: &Case,
        protocol: Protocol,
        bits: u32,
        network: Option<Network>,
    ) -> Result<Option<Result<Sample, OverCap>>> {
        let Arguments { backend, rows, protocols, bits: widths, .. } = self.arguments;
        let run = Run {
            case: case.clone(),
            protocol,
            bits: (protocol != Protocol::Exact).then_some(bits),
            network,
            backend: protocol.variant().map_or(*backend, |_| BackendKind::Cpu),
            kernel: Kernel::chosen()?.name().to_owned(),
            threads: rayon::current_num_threads(),
            rows: rows.get(),
        };
        let known = self.entries.iter().rfind(|entry| entry.run == run).map(|entry| entry.outcome);
        let selected = (protocols.is_empty() || protocols.contains(&protocol))
            && run.bits.is_none_or(|bits| widths.contains(&bits));
        let caps = self.arguments.caps();
        let settled = |outcome: Result<_, OverCap>| {
            outcome.map_or_else(|over| over.holds_under(caps), |_| true)
        };
        if !selected || known.is_some_and(settled) {
            return Ok(known);
        }

        let width = run.bits.map_or(String::new(), |bits| format!(", {bits} bits"));
        let delay =
            network.map_or(String::new(), |network| format!(", {} ms", network.round_trip_ms));
        let name = format!("{}: {protocol}{width}{delay}", case.name);
        eprint!("  {name} ... ");
        let outcome = match self.measure(&run, caps) {
            Ok(sample) => Ok(sample),
            Err(error) => Err(error.downcast::<OverCap>().context(name)?),
        };
        match outcome {
            Ok(sample) => eprintln!("{:.3} s, {:.2} MB", sample.seconds, sample.megabytes()),
            Err(over) => eprintln!("{over}"),
        }
        let entry = Entry { run, outcome };
        self.journal.write_all((serde_json::to_string(&entry)? + "\n").as_bytes())?;
        self.entries.push(entry);
        Ok(Some(outcome))
    }

    fn measure(&mut self, run: &Run, caps: Caps) -> Result<Sample> {
        let case = &run.case;
        let forest = self.forest(case, run.bits, run.protocol.clusters())?;
        let contender: Box<dyn Contender> = match run.protocol.variant() {
            Some(variant) => Box::new(Published::new(&forest, variant, caps)?),
            None => Box::new(Product::new(
                &forest,
                match run.protocol {
                    Protocol::RangeCover => Comparison::RangeCover,
                    _ => Comparison::Blind,
                },
                run.backend,
            )?),
        };
        let mut samples = Vec::new();
        let start = Instant::now();
        let rows = case.rows()?;
        // The paper's protocols know no missing cells.
        let complete = rows.iter().filter(|row| !row.iter().any(|cell| cell.is_nan()));
        for row in complete.take(run.rows).take_while(|_| start.elapsed() < ENOUGH) {
            samples.push(contender.score(row, run.network)?);
        }
        samples.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let median = samples.get(samples.len().saturating_sub(1) / 2);
        median.copied().context("rows.csv has no row without missing cells")
    }
}

/// The case's forest, quantised and clustered over its validation rows.
pub fn lossy_forest(case: &Case, bits: Option<u32>, intensity: Option<f64>) -> Result<Forest> {
    let mut forest = import(&case.model()?, &ImportOptions::default())?;
    let mut options = Options::default();
    (options.quantize, options.cluster) = (bits, intensity);
    options.validation = Some(case.validation()?);
    lossy::apply(&mut forest, &options)?;
    Ok(forest)
}
