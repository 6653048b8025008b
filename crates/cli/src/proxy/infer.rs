//! Answers one inference request.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hyper::StatusCode;
use silentwood::binding::{Excerpt, Problem, Spelling, Table, Unreadable};
use silentwood::{Contributions, Prediction, Reasons, Schema};
use tokio::task::spawn_blocking;

use super::Proxy;
use super::failure::Failure;
use super::request::{self, Request, Tensor};
use super::response::{self, Cells, Output, Response};
use super::upstream::Version;
use crate::results::numbers;

/// So many take microseconds to write, which is less than handing them to another thread.
const SHORT_ANSWER_CELLS: usize = 32;

/// Where an output's cells come from.
#[derive(Clone, Copy)]
enum Origin {
    Number(usize),
    Label,
    Contribution(usize),
    Reason(usize),
}

struct Chosen {
    name: String,
    origin: Origin,
    is_binary: bool,
}

/// Unless the caller `has_pinned` the version, a server that has dropped it is asked once more.
pub async fn answer(
    proxy: &Proxy,
    model: Arc<Version>,
    has_pinned: bool,
    body: &[u8],
    json_length: Option<usize>,
) -> Result<Response, Failure> {
    match attempt(proxy, &model, body, json_length).await {
        Err(failure) if failure.is_outdated => {
            let successor = proxy.upstream.replace(model).await?;
            if has_pinned {
                Err(failure)
            } else {
                attempt(proxy, &successor, body, json_length).await
            }
        }
        outcome => outcome,
    }
}

async fn attempt(
    proxy: &Proxy,
    model: &Arc<Version>,
    body: &[u8],
    json_length: Option<usize>,
) -> Result<Response, Failure> {
    let ((request, tensors), schema) = (request::parse(body, json_length)?, model.schema());
    let (chosen, reasons) = choose(&request, model)?;
    let room = make_room(proxy, tensors[0].rows)?;
    let table = bind(tensors, schema, proxy.category_codes)?;

    let is_explained =
        |one: &Chosen| matches!(one.origin, Origin::Contribution(_) | Origin::Reason(_));
    let explanations = async {
        match chosen.iter().any(is_explained) {
            true => model.explainer().await?.predict(table.rows().to_vec()).await,
            false => Ok(Vec::new()),
        }
    };
    let (scores, explanations) =
        tokio::try_join!(model.scores.predict(table.rows().to_vec()), explanations)?;
    drop(room);

    let (model, is_short) = (model.clone(), scores.len() * chosen.len() <= SHORT_ANSWER_CELLS);
    let finish = move || match table.unreadable().first() {
        Some(first) => Err(unreadable(first)),
        None => Ok(write(&model, request.id, (chosen, reasons), &scores, explanations)),
    };
    // How long it takes depends on the results, so no other caller's request may wait behind it.
    match is_short {
        true => finish(),
        false => spawn_blocking(finish).await.map_err(|_| silentwood::net::Error::Panicked)?,
    }
}

fn write(
    model: &Version,
    id: Option<String>,
    (chosen, reasons): (Vec<Chosen>, Option<Reasons>),
    scores: &[Prediction],
    explanations: Vec<Prediction>,
) -> Response {
    let schema = model.schema();
    let explanation = |found| Contributions::new(model.explanation.as_ref()?, found);
    let contributions = Vec::from_iter(explanations.into_iter().filter_map(explanation));
    let of_row = |(found, score): (_, &Prediction)| {
        Some(reasons.as_ref()?.of(found, score.label.as_deref()))
    };
    let reasons = Vec::from_iter(contributions.iter().zip(scores).filter_map(of_row));
    let cells = |origin| match origin {
        Origin::Number(at) => {
            Cells::Numbers(scores.iter().filter_map(|row| numbers(row).nth(at)).collect())
        }
        Origin::Label => {
            Cells::Texts(scores.iter().filter_map(|row| row.label.as_deref()).collect())
        }
        Origin::Contribution(at) => {
            Cells::Numbers(contributions.iter().map(|row| row.numbers()[at]).collect())
        }
        Origin::Reason(rank) => {
            let name = |row: &Vec<usize>| row.get(rank).map_or("", |&at| &schema.features[at].name);
            Cells::Texts(reasons.iter().map(name).collect())
        }
    };
    let output =
        |Chosen { name, origin, is_binary }| Output { name, cells: cells(origin), is_binary };
    response::of_outputs(model.id(), id, chosen.into_iter().map(output).collect())
}

/// The outputs that a request names. By default they are the scores and what its parameters add.
fn choose(request: &Request, model: &Version) -> Result<(Vec<Chosen>, Option<Reasons>), Failure> {
    let (parameters, named) =
        (request.parameters.unwrap_or_default(), request.outputs.as_deref().unwrap_or_default());
    let rank = |name: &str| name.strip_prefix("reason_")?.parse::<usize>().ok();
    let count = named.iter().filter_map(|wanted| rank(&wanted.name)).max().max(parameters.reasons);
    let is_contribution =
        |name: &str| name.starts_with("contribution_") || name.starts_with("baseline_");
    let has_contributions =
        parameters.contributions || named.iter().any(|wanted| is_contribution(&wanted.name));
    if (has_contributions || count.is_some()) && model.explanation.is_none() {
        return Err(silentwood::net::Error::NoExplanation.into());
    }
    let reasons = count.map(|count| Reasons::for_own_class(model.schema(), count));
    let reasons = reasons.transpose().map_err(Failure::bad)?;

    let scores = model.schema().output.columns().into_iter().zip(0..).map(|(name, at)| {
        let origin = if name == "label" { Origin::Label } else { Origin::Number(at) };
        (name, origin)
    });
    let contributions =
        model.explanation.iter().filter(|_| has_contributions).flat_map(Contributions::columns);
    let all = scores
        .chain(contributions.zip((0..).map(Origin::Contribution)))
        .chain(reasons.iter().flat_map(Reasons::columns).zip((0..).map(Origin::Reason)));
    let is_binary = parameters.binary_data_output;
    if named.is_empty() {
        return Ok((
            all.map(|(name, origin)| Chosen { name, origin, is_binary }).collect(),
            reasons,
        ));
    }
    let (all, mut seen): (HashMap<_, _>, _) = (all.collect(), HashSet::new());
    let chosen = named.iter().filter(|wanted| seen.insert(&wanted.name)).map(|wanted| {
        let name = wanted.name.clone();
        let Some(&origin) = all.get(&name) else {
            let name = Excerpt::from(name.as_str());
            return Err(Failure::bad(format!(
                "there is no output {name}; the model's metadata lists them"
            )));
        };
        let is_binary = wanted.parameters.and_then(|own| own.binary_data).unwrap_or(is_binary);
        Ok(Chosen { name, origin, is_binary })
    });
    Ok((chosen.collect::<Result<_, _>>()?, reasons))
}

fn make_room(proxy: &Proxy, rows: usize) -> Result<impl Send + use<>, Failure> {
    let most = proxy.limits.max_rows;
    let Some(rows) = u32::try_from(rows).ok().filter(|&rows| rows <= most) else {
        let problem =
            format!("the request has over {most} rows; split it, or raise the proxy's --max-rows");
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, problem));
    };
    proxy.room.clone().try_acquire_many_owned(rows).map_err(|_| {
        let problem = "too many rows are waiting; try again later, or raise the proxy's --max-rows";
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, problem)
    })
}

/// A single tensor of several columns has them in the model's order.
fn bind(tensors: Vec<Tensor>, schema: &Schema, category_codes: bool) -> Result<Table, Failure> {
    let matrix = tensors.iter().find(|tensor| tensor.width > 1);
    let table = match matrix {
        // A caller may leave an input out because its cell is missing, which must not show.
        None => {
            Table::of_records(schema, &Vec::from_iter(tensors.iter().map(|tensor| &tensor.name)))
        }
        Some(matrix) if tensors.len() == 1 => {
            Table::positional(schema, matrix.width).map_err(Failure::bad)?
        }
        Some(matrix) => {
            let name = Excerpt::from(matrix.name.as_str());
            return Err(Failure::bad(format!(
                "input {name}: its shape must be [rows] or [rows, 1]"
            )));
        }
    };
    // Tensors of bytes have no null, so clients write a missing cell as "", "None" or "nan".
    let mut spelling = Spelling::default();
    spelling.missing_words = true;
    let table = table.with_spelling(spelling);
    let mut table = if category_codes { table.with_category_codes(schema) } else { table };
    for row in 0..tensors[0].rows {
        table.push_with(|place| match matrix {
            Some(matrix) => matrix.cell(row, place),
            None => tensors[place].cell(row, 0),
        });
    }
    Ok(table)
}

fn unreadable(first: &Unreadable) -> Failure {
    match &first.problem {
        Problem::Columns(cause) => Failure::bad(cause),
        _ => Failure::bad(first),
    }
}
