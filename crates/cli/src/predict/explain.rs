//! Contributions and reasons, beside each row's results.

use std::num::NonZeroUsize;

use anyhow::{Result, anyhow};
use silentwood::net::blocking::Client;
use silentwood::{Contributions, Direction, Prediction, Reasons, Schema};

use crate::console::counted;
use crate::results::number_as_text;
use crate::rows::{Line, Row};
use crate::{Usage, scoring};

#[derive(clap::Args)]
#[command(next_help_heading = "Saying why, if the owner offers it with --explain")]
#[command(group = clap::ArgGroup::new("why").multiple(true).args(["contributions", "reasons"]))]
pub struct ExplainArgs {
    /// Add what each feature contributed to each margin, and the baseline
    #[arg(long)]
    contributions: bool,
    /// Add the names of the N features that pushed most towards the row's own class
    #[arg(long, value_name = "N")]
    reasons: Option<NonZeroUsize>,
    /// Towards this class instead; without classes, the number of a margin
    #[arg(long, value_name = "CLASS", requires = "reasons", allow_hyphen_values = true)]
    towards: Option<String>,
    /// Away from this class instead
    #[arg(long, value_name = "CLASS", requires = "reasons", allow_hyphen_values = true)]
    #[arg(conflicts_with = "towards")]
    away_from: Option<String>,
    /// Explain only the rows of this class, after all are scored; the server learns their number
    #[arg(long, value_name = "CLASS", requires = "why", allow_hyphen_values = true)]
    #[arg(conflicts_with = "resume")]
    explain_only: Option<String>,
    /// Hide that number too: always ask for exactly N explanations
    #[arg(long, value_name = "N", requires = "explain_only")]
    explain_count: Option<NonZeroUsize>,
}

/// A row's results, with the cells that explain them.
pub type Explained = scoring::Scored<(Row, Prediction, Vec<String>)>;

/// A client of the model's explanation, and what is wanted of it.
pub struct Explaining<'a> {
    args: &'a ExplainArgs,
    pub explainer: Client,
    /// The explanation's.
    schema: Schema,
    reasons: Option<Reasons>,
}

impl ExplainArgs {
    /// Connects before any row is sent, so that doing so depends on no result.
    pub fn connect(&self, client: &Client) -> Result<Option<Explaining<'_>>> {
        if !self.contributions && self.reasons.is_none() {
            return Ok(None);
        }
        let scoring = client.scorer()?.manifest().schema();
        let classes = &scoring.output.classes;
        if let Some(class) = self.explain_only.as_ref().filter(|class| !classes.contains(class)) {
            let problem =
                format!("the model has no class {class:?}; give --explain-only one of {classes:?}");
            return Err(Usage(problem).into());
        }
        let rule = |count: NonZeroUsize| match (&self.towards, &self.away_from) {
            (Some(class), _) => Reasons::new(scoring, Direction::Towards, class, count.get()),
            (_, Some(class)) => Reasons::new(scoring, Direction::AwayFrom, class, count.get()),
            _ => Reasons::for_own_class(scoring, count.get()),
        };
        let reasons =
            self.reasons.map(rule).transpose().map_err(|error| Usage(error.to_string()))?;
        let explainer = client.explainer()?.wait()?;
        let schema = explainer.scorer()?.manifest().schema().clone();
        Ok(Some(Explaining { args: self, explainer, schema, reasons }))
    }
}

impl Explaining<'_> {
    /// The columns that it adds.
    pub fn columns(&self) -> Vec<String> {
        let contributions = self.args.contributions.then(|| Contributions::columns(&self.schema));
        contributions
            .into_iter()
            .chain(self.reasons.as_ref().map(Reasons::columns))
            .flatten()
            .collect()
    }

    /// Scores and explains the lines.
    pub fn score<'a>(
        &'a self,
        client: &'a Client,
        lines: impl Iterator<Item = Result<Line>> + Send + 'static,
    ) -> Result<Box<dyn Iterator<Item = Explained> + 'a>> {
        if let Some(class) = &self.args.explain_only {
            return Ok(Box::new(self.score_then_explain(client, lines, class)?.into_iter()));
        }
        let explained = |(row, prediction, explanation)| {
            let cells = self.cells(&prediction, explanation);
            (row, prediction, cells)
        };
        let results = scoring::score_and_explain([client, &self.explainer], lines)?;
        Ok(Box::new(results.map(move |result| Ok(result?.map(explained)))))
    }

    /// Explaining as it went would show the server where in the file the chosen rows are. A failure
    /// comes last, so that no score is lost.
    fn score_then_explain(
        &self,
        client: &Client,
        lines: impl Iterator<Item = Result<Line>> + Send + 'static,
        class: &str,
    ) -> Result<Vec<Explained>> {
        let unexplained = |(row, prediction)| (row, prediction, Vec::new());
        let mut all = Vec::new();
        for result in scoring::score(client, lines)? {
            all.push(result.map(|result| result.map(unexplained)));
            // A server that stops a run early must not learn the count of that shorter file.
            if all.last().is_some_and(Result::is_err) {
                return Ok(all);
            }
        }
        let chosen = all.iter_mut().enumerate().filter_map(|(at, result)| {
            let (row, prediction, _) = result.as_mut().ok()?.as_mut().ok()?;
            (prediction.label.as_deref() == Some(class))
                .then(|| Ok((at, std::mem::take(&mut row.cells))))
        });
        let (chosen, count) = (Vec::<Result<_, ()>>::from_iter(chosen), self.args.explain_count);
        let left_out = count.map_or(0, |count| chosen.len().saturating_sub(count.get()));

        // All are taken before any is formatted, whose pace would show how many are dummies.
        let results =
            Vec::from_iter(self.explainer.score_chosen(chosen, count.map(NonZeroUsize::get))?);
        for result in results {
            match result {
                Ok(Ok((Some(at), explanation))) => {
                    if let Ok(Ok((_, prediction, cells))) = &mut all[at] {
                        *cells = self.cells(prediction, explanation);
                    }
                }
                Ok(_) => {}
                Err(error) => {
                    all.push(Err(anyhow!(error).context("some rows have no explanation")))
                }
            }
        }
        if left_out > 0 {
            let rows = counted(left_out, "more row");
            all.push(Err(anyhow!(
                "--explain-count left {rows} of that class unexplained; raise it"
            )));
        }
        Ok(all)
    }

    fn cells(&self, prediction: &Prediction, explanation: Prediction) -> Vec<String> {
        let found = Contributions::new(&self.schema, explanation).expect("it is an explainer's");
        let numbers = found.numbers().iter().copied().filter(|_| self.args.contributions);
        let reasons =
            self.reasons.iter().flat_map(|rule| rule.of(&found, prediction.label.as_deref()));
        let name = |feature: usize| self.schema.features[feature].name.clone();
        numbers.map(number_as_text).chain(reasons.map(name)).collect()
    }
}
