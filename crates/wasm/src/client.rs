//! A connected client, as the worker calls it.

use std::time::Duration;

use js_sys::{Function, Promise};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use silentwood::binding::Table;
use silentwood::net::{Error, Scorer, Token};
use silentwood::{Contributions, Direction, Explain, Prediction, Reasons};
use silentwood_core::contributions::from_numbers;
use tokio::sync::OnceCell;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use crate::failure::{Failure, to_js};
use crate::socket::{self, Network};
use crate::{manifest, table};

/// One thread computes, so more queries than these only take memory.
const IN_FLIGHT: usize = 2;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    token: Option<String>,
    model: Option<String>,
    version: Option<String>,
    manifest_hash: Option<String>,
    timeout: Option<f64>,
    retry_for: Option<f64>,
    fewest_keys: Option<bool>,
}

/// A scorer, and its explainer once that is needed.
#[wasm_bindgen]
pub struct Client {
    scorer: Scorer,
    explains: Option<Explain>,
    explainer: OnceCell<Scorer>,
}

/// The rows that were scored, and what stopped the others.
#[derive(Serialize)]
struct Scored {
    rows: Vec<Row>,
    /// The columns in which an unseen category was taken as missing.
    unseen: Vec<String>,
    failure: Option<Failure>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Row {
    Prediction {
        margins: Vec<f64>,
        probabilities: Vec<f64>,
        values: Vec<f64>,
        class: Option<usize>,
    },
    Explanation {
        contributions: Vec<Vec<f64>>,
        baselines: Vec<f64>,
    },
    Unreadable {
        error: String,
    },
}

#[derive(Serialize)]
struct Reason<'a> {
    feature: &'a str,
    push: f64,
}

/// The URL to open for an address that a user gave.
#[wasm_bindgen]
pub fn url(address: &str, plaintext: bool) -> Result<String, Failure> {
    Ok(silentwood_link::websocket_url(address, plaintext).map_err(Error::from)?)
}

/// Connects with the keys that [`Client::keys`] gave, or else with fresh ones.
#[wasm_bindgen]
pub async fn connect(
    url: String,
    settings: JsValue,
    network: Network,
    keys: Option<Vec<u8>>,
) -> Result<Client, Failure> {
    let settings: Settings = from_js(settings)?;
    let seconds = |seconds| match (0.0..=86_400.0).contains(&seconds) {
        true => Ok(Duration::from_secs_f64(seconds)),
        false => Err(Failure::of_option("timeout and retryFor are seconds, up to a day")),
    };
    let mut remote = socket::remote(url, network).naming_limits().in_flight(IN_FLIGHT);
    if let Some(token) = settings.token {
        remote = remote.token(Token::new(&token)?);
    }
    if let Some(model) = settings.model {
        remote = remote.model(&model);
    }
    if let Some(version) = settings.version {
        remote = remote.version(&version);
    }
    if let Some(hash) = settings.manifest_hash {
        remote = remote.manifest_hash(hash.parse().map_err(Failure::of_option)?);
    }
    if let Some(timeout) = settings.timeout {
        remote = remote.timeout(seconds(timeout)?);
    }
    if let Some(patience) = settings.retry_for {
        remote = remote.retry_for(seconds(patience)?);
    }
    if settings.fewest_keys.unwrap_or(true) {
        remote = remote.fewest_keys();
    }
    let scorer = match &keys {
        Some(keys) => remote.clone().connect_with_keys(keys).await?,
        None => remote.clone().connect().await?,
    };
    let explanation = remote.describe_explanation(scorer.model(), scorer.manifest()).await?;
    let explains = explanation.and_then(|manifest| manifest.schema().output.explains);
    Ok(Client { scorer, explains, explainer: OnceCell::new() })
}

#[wasm_bindgen]
impl Client {
    /// What the server discloses.
    pub fn manifest(&self) -> JsValue {
        to_js(&manifest::of(&self.scorer, self.explains))
    }

    /// All keys, the secret one included.
    pub fn keys(&self) -> js_sys::Uint8Array {
        self.scorer.secret_keys().as_slice().into()
    }

    /// The bytes of keys that were uploaded.
    #[wasm_bindgen(js_name = keyBytes)]
    pub fn key_bytes(&self) -> f64 {
        let scorers = [Some(&self.scorer), self.explainer.get()].into_iter().flatten();
        scorers.map(|scorer| scorer.traffic().sent_key_bytes() as f64).sum()
    }

    /// Scores or explains a table. It tells `progress` how many rows are done, and abandons its
    /// queries once `cancelled` is settled.
    pub async fn score(
        &self,
        cells: JsValue,
        explains: bool,
        progress: Function,
        cancelled: Promise,
    ) -> Result<JsValue, Failure> {
        let schema = self.scorer.manifest().schema();
        let (table, mut done) = (table::bind(from_js(cells)?, schema)?, Vec::new());
        let scoring = async {
            let scorer = match explains {
                true => self.explainer.get_or_try_init(|| self.scorer.explainer()).await?,
                false => &self.scorer,
            };
            stream(scorer, &table, &mut done, &progress).await
        };
        let failure = tokio::select! {
            biased;
            _ = JsFuture::from(cancelled) => Some(Failure::new("cancelled", "the call was cancelled")),
            outcome = scoring => outcome.err().map(Failure::from),
        };
        let row = |result| match result {
            Err(unreadable) => Row::Unreadable { error: table::cause(&unreadable) },
            Ok((Prediction { margins, .. }, _)) if explains => {
                Row::of_contributions(&from_numbers(schema, margins))
            }
            Ok((Prediction { margins, probabilities, values, .. }, class)) => {
                Row::Prediction { margins, probabilities, values, class }
            }
        };
        let rows = table.results(done).into_iter().map(row).collect();
        let unseen = table.unseen().map(|(column, _)| column.to_owned()).collect();
        Ok(to_js(&Scored { rows, unseen, failure }))
    }

    /// The strongest reasons for or against a class. `numbers` has each margin's contributions and
    /// then its baseline.
    pub fn reasons(
        &self,
        numbers: Vec<f64>,
        class: &str,
        is_towards: bool,
        count: usize,
    ) -> Result<JsValue, Failure> {
        let schema = self.scorer.manifest().schema();
        let direction = if is_towards { Direction::Towards } else { Direction::AwayFrom };
        let rule = Reasons::new(schema, direction, class, count).map_err(Failure::of_option)?;
        let contributions = from_numbers(schema, numbers);
        let pushes = rule.pushes(&contributions, None);
        let reason = |at: usize| Reason { feature: &schema.features[at].name, push: pushes[at] };
        Ok(to_js(&Vec::from_iter(rule.of(&contributions, None).into_iter().map(reason))))
    }
}

impl Row {
    fn of_contributions(found: &Contributions) -> Self {
        let (contributions, baselines) =
            found.margins().map(|(own, baseline)| (own.to_vec(), baseline)).unzip();
        Self::Explanation { contributions, baselines }
    }
}

/// Each label becomes its class's number, or long names would let results decide when memory ends.
async fn stream(
    scorer: &Scorer,
    table: &Table,
    done: &mut Vec<(Prediction, Option<usize>)>,
    progress: &Function,
) -> Result<(), Error> {
    let (input, mut output) = scorer.stream();
    let feed = async move {
        for row in table.rows() {
            if !input.send((), row.clone()).await {
                break;
            }
        }
        Ok(())
    };
    let collect = async {
        while let Some(((), mut prediction)) = output.next().await? {
            let (label, classes) =
                (prediction.label.take(), &scorer.manifest().schema().output.classes);
            done.push((prediction, classes.iter().position(|name| Some(name) == label.as_ref())));
            let _ = progress.call1(&JsValue::UNDEFINED, &done.len().into());
        }
        Ok(())
    };
    tokio::try_join!(feed, collect).map(drop)
}

/// The library's own message would quote the value, which may be a token.
fn from_js<T: DeserializeOwned>(value: JsValue) -> Result<T, Failure> {
    serde_wasm_bindgen::from_value(value).map_err(|_| {
        Failure::of_option("an option has the wrong type; see the package's declarations")
    })
}
