//! `silentwood federate train`: the guest's or the host's side of a run.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use silentwood::binding::Excerpt;
use silentwood_federated::{Algorithm, Channel, Error, Role, Settings, State, Trainer};

use super::links::LinkArgs;
use super::partner::{MeetingArgs, Partner, Shared, await_party, during_any};
use super::stored::{Claim, Stored};
use super::table::{Label, Sheet, Table};
use super::{arbiter, columns};
use crate::console::{self, counted};
use crate::rows::Dialect;
use crate::{Usage, files, secrets, serve};

const VISITOR: &str = "a host that trains";

/// Train a model with another party, which has other columns of the same rows
#[derive(clap::Args)]
#[command(mut_args = super::csv_help)]
#[command(after_help = "Example, for the guest and the host:
  silentwood federate train logistic guest.csv --id id --label y -o guest.part --listen 127.0.0.1:7879
  silentwood federate train logistic host.csv --id id -o host.part --guest 127.0.0.1:7879")]
pub struct Args {
    /// What to train
    #[arg(value_parser = algorithm())]
    algorithm: Algorithm,
    /// This party's rows, or - for standard input
    #[arg(value_name = "ROWS.csv")]
    rows: PathBuf,
    /// The column that names the rows
    #[arg(long, value_name = "COLUMN")]
    id: String,
    /// For the guest: the column to predict
    #[arg(
        long,
        value_name = "COLUMN",
        required_unless_present = "guest",
        conflicts_with = "guest"
    )]
    label: Option<String>,
    /// Keep this party's checkpoints and its part of the model here
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Continue from --output, if it exists
    #[arg(long)]
    resume: bool,
    /// For a linear model: stop, not warn, if the other party could work out this one's rows
    #[arg(long)]
    refuse_leaks: bool,
    #[command(flatten)]
    meeting: MeetingArgs,
    /// For a linear model: join the arbiter at this address
    #[arg(long, value_name = "HOST:PORT", value_parser = serve::address)]
    #[arg(required_if_eq("algorithm", "linear"))]
    arbiter: Option<String>,
    /// The token that this party shows the arbiter
    #[arg(long, value_name = "FILE", requires = "arbiter")]
    arbiter_token_file: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    links: LinkArgs,
    #[command(flatten)]
    dialect: Dialect,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Settings, which both parties must give alike")]
struct SettingsArgs {
    /// The passes over all rows [default: 30 for linear, otherwise 20]
    #[arg(long, value_name = "N")]
    epochs: Option<u32>,
    /// The most rows in a step [default: 128 for neural, otherwise 256]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    /// The length of a step [default: 0.1 for linear, otherwise 0.5]
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,
    /// Decides which rows share a batch [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// For a neural model: the outputs of each party's bottom layer [default: 8]
    #[arg(long, value_name = "N")]
    bottom_units: Option<usize>,
    /// For a neural model: the outputs of the interactive layer [default: 8]
    #[arg(long, value_name = "N")]
    interactive_units: Option<usize>,
}

/// What a party has before it meets the others.
struct Run<'a> {
    role: Role,
    settings: Settings,
    table: Table,
    file: Claim<'a>,
    earlier: Option<Stored>,
    refuses_leaks: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (role, name) = (args.meeting.role(), args.output.display());
    let outcome = args.meet(args.prepare()?);
    match &outcome {
        Ok(()) => console::say(format_args!("saved the {role}'s part as {name}")),
        // The algorithm would fail in the same way again.
        Err(error) if error.is::<Error>() => {}
        Err(_) if Stored::read(&args.output).is_ok_and(|stored| stored.part.is_none()) => {
            console::say(format_args!("{name} has a checkpoint, which --resume continues from"));
        }
        Err(_) => {}
    }
    outcome
}

impl Args {
    /// The guest goes to the arbiter first and the host last. So a host that the guest turns away
    /// has disturbed nobody, and any later failure reaches everyone.
    fn meet(&self, run: Run) -> Result<()> {
        let Self { meeting, links, .. } = self;
        let token = self.arbiter_token_file.as_deref().map(secrets::token_in_file).transpose()?;
        let visitor = arbiter::visitor(run.role);
        let join_arbiter = || {
            let join = |address| links.join("the arbiter", address, visitor, token).map(Partner);
            self.arbiter.as_deref().map(join).transpose()
        };
        if run.role == Role::Host {
            return meeting
                .join(links, VISITOR)?
                .during(|guest| during_any(join_arbiter()?, |arbiter| run.train(guest, arbiter)));
        }
        let mut door = meeting.listen(links, VISITOR)?;
        during_any(join_arbiter()?, |arbiter| {
            let present = arbiter.as_deref().map(|arbiter| (Role::Arbiter, arbiter));
            let (_, host) = await_party(&mut door, links, "the host", present)?;
            drop(door);
            host.during(|host| run.train(host, arbiter))
        })
    }

    fn prepare(&self) -> Result<Run<'_>> {
        let (role, algorithm) = (self.meeting.role(), self.algorithm);
        let settings = self.settings.of(algorithm)?;
        if self.arbiter.is_some() && !algorithm.has_arbiter() {
            bail!(Usage(format!("a {algorithm} model has no arbiter; drop --arbiter")));
        } else if self.label.as_ref().is_some_and(|label| label.eq_ignore_ascii_case(&self.id)) {
            bail!(Usage("--id and --label name one column; name two".into()));
        }
        files::keep_apart(&[Some(&self.output)], &[Some(&self.rows)])?;
        let (file, earlier) = Claim::new(&self.output, self.resume)?;
        if let Some(Stored { latest, .. }) = &earlier {
            self.check_continues(latest, &settings)?;
        }

        let label = self.label.as_deref().map(|column| Label { column, algorithm });
        let table = Sheet::open(&self.rows, &self.id, &self.dialect)?.for_training(label)?;
        console::say(format_args!(
            "read {} and {} to train on: {}",
            counted(table.ids.len(), "row"),
            counted(table.names.len(), "column"),
            Excerpt::list(table.names.iter().map(String::as_str))
        ));
        Ok(Run { role, settings, table, file, earlier, refuses_leaks: self.refuse_leaks })
    }

    fn check_continues(&self, state: &State, settings: &Settings) -> Result<()> {
        let name = self.output.display();
        ensure!(
            state.role() == self.meeting.role(),
            "{name} is the {}'s; name this party's own",
            state.role()
        );
        let mut before = state.settings().clone();
        before.epochs = settings.epochs;
        let differences: Vec<_> =
            settings.differences(&before).iter().map(ToString::to_string).collect();
        ensure!(
            differences.is_empty(),
            "{name} has other settings ({}); repeat them, or train afresh",
            differences.join("; ")
        );
        Ok(())
    }
}

impl SettingsArgs {
    fn of(&self, algorithm: Algorithm) -> Result<Settings, Usage> {
        if algorithm != Algorithm::Neural && self.bottom_units.or(self.interactive_units).is_some()
        {
            return Err(Usage(format!("a {algorithm} model has no layers; drop the units")));
        }
        let mut settings = Settings::new(algorithm);
        settings.epochs = self.epochs.unwrap_or(settings.epochs);
        settings.batch_size = self.batch_size.unwrap_or(settings.batch_size);
        settings.learning_rate = self.learning_rate.unwrap_or(settings.learning_rate);
        settings.seed = self.seed.unwrap_or(settings.seed);
        settings.bottom_units = self.bottom_units.unwrap_or(settings.bottom_units);
        settings.interactive_units = self.interactive_units.unwrap_or(settings.interactive_units);
        settings.check().map_err(|error| Usage(format!("--{error}")))?;
        Ok(settings)
    }
}

impl Run<'_> {
    fn train(self, peer: &mut Partner, arbiter: Option<&mut Partner>) -> Result<()> {
        let Self { role, settings, table, mut file, earlier, refuses_leaks } = self;
        let (rows, sentence) = peer.align(role, &table)?;
        console::say(sentence);
        let table = table.select(&rows);
        let data_digest = table.digest();
        if earlier.as_ref().is_some_and(|earlier| earlier.data_digest != data_digest) {
            bail!(Shared(format!(
                "the {role}'s data for the common IDs has changed since its checkpoint; restore \
                 both parties' rows, or train afresh"
            )));
        }
        // A checkpoint's scales were made with its own means.
        let means = earlier.as_ref().map_or_else(|| table.means(), |earlier| earlier.means.clone());
        let data = table.data(&means)?;
        let states = match earlier {
            Some(earlier) => vec![earlier.latest, earlier.previous],
            None => vec![State::new(&settings, &data)?],
        };

        let arbiter = arbiter.map(|arbiter| arbiter as &mut dyn Channel);
        let mut trainer = Trainer::start(&settings, &data, states, peer, arbiter)?;
        for leak in trainer.leaks() {
            ensure!(!refuses_leaks, Shared(leak.to_string()));
            console::warn(format_args!("{leak} (--refuse-leaks stops such a run)"));
        }
        let latest = trainer.state().clone();
        columns::warn_of_constant(&latest, &table.names);
        columns::warn_of_misscaled(&latest, &table.names);
        if latest.epochs() > 0 {
            console::say(format_args!("resuming after epoch {}", latest.epochs()));
        }
        let (names, previous) = (table.names, latest.clone());
        let mut stored = Stored { names, means, data_digest, latest, previous, part: None };
        while !trainer.is_done() {
            let loss = trainer.epoch().map_err(|error| columns::named(error, &stored.names))?;
            stored.previous = std::mem::replace(&mut stored.latest, trainer.state().clone());
            file.save(&stored)?;
            let loss = loss.map(|loss| format!(": {} {loss:.5}", settings.algorithm.loss_name()));
            let (epoch, loss) = (stored.latest.epochs(), loss.unwrap_or_default());
            console::say(format_args!("epoch {epoch} of {}{loss}", settings.epochs));
        }
        stored.part = Some(trainer.finish()?);
        file.save(&stored)
    }
}

fn algorithm() -> impl TypedValueParser<Value = Algorithm> {
    let names = [
        PossibleValue::new("linear").help("Linear regression, with an arbiter (VFL-LinR)"),
        PossibleValue::new("logistic").help("Logistic regression, on secret shares (CAESAR)"),
        PossibleValue::new("neural").help("A neural network for two classes (VFL-NN)"),
    ];
    PossibleValuesParser::new(names).map(|name| match name.as_str() {
        "linear" => Algorithm::Linear,
        "logistic" => Algorithm::Logistic,
        _ => Algorithm::Neural,
    })
}
