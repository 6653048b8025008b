//! `silentwood demo`: both roles over loopback, with a commentary.

use std::time::Instant;

use anyhow::{Result, ensure};
use silentwood::net::{Listener, Remote, Transport};
use silentwood::{Model, Options};

use crate::console::{self, bytes, print};
use crate::results::{agree, numbers};
use crate::rows::{Dialect, Input, Request, Rows};
use crate::{inspect, scoring};

const MODEL: &[u8] = include_bytes!("../demo/model.json");
const ROWS: &[u8] = include_bytes!("../demo/rows.csv");
const SHOWN_ROWS: usize = 5;

pub fn run() -> Result<()> {
    scoring::runtime()?.block_on(demo())
}

async fn demo() -> Result<()> {
    print(
        "A laboratory owns an XGBoost model that tells malignant breast tumours from benign ones.\n\
         A clinic has its patients' measurements. Neither will show the other what it has.\n",
    )?;

    let model = Model::load(MODEL, &Options::default())?;
    let service = scoring::private_service(silentwood::Server::new(&model)?)?;
    let listener = Listener::bind("127.0.0.1:0", Transport::Loopback).await?;
    let address = listener.address().to_string();
    tokio::spawn(async move { service.listen(listener).await });
    let size = model.report().original;
    print(format_args!(
        "1. The laboratory serves its model on {address}.\n   \
         It has {} trees, {} leaves and {} thresholds, which stay there.\n",
        size.trees, size.leaves, size.thresholds
    ))?;

    let scorer = Remote::tcp(&address)?.batch(1).connect().await?;
    let schema = scorer.manifest().schema();
    let names: Vec<_> = schema.features.iter().map(|feature| feature.name.as_str()).collect();
    print(format_args!(
        "2. The clinic connects. It learns the columns, and caps that are rounded up:\n   {}.\n   \
         It keeps a fresh secret key, and sends {} of keys that compute but cannot decrypt.\n",
        inspect::caps(scorer.manifest()),
        bytes(scorer.traffic().key_bytes as f64),
    ))?;

    print(format_args!(
        "3. Each row takes {} round trips. The laboratory sees only ciphertexts of fixed sizes.\n   \
         The clinic decrypts coin flips, then zeros in random places, then its score.\n",
        scorer.manifest().round_trips()
    ))?;
    let columns =
        |cells: Vec<String>| cells.iter().map(|cell| format!("{cell:>11}")).collect::<String>();
    let titles = names.iter().chain(&["malignant", "in clear", "time"]);
    print(columns(titles.map(|title| title.to_string()).collect()))?;
    let request = Request::features(schema, None, &Dialect::default());
    for row in Rows::new(Input::stored("demo", ROWS), request, &Dialect::default(), console::warn)?
        .take(SHOWN_ROWS)
    {
        let row = row?.map_err(|bad| bad.error)?.cells;
        let start = Instant::now();
        let private = scorer.predict(std::slice::from_ref(&row)).await?.remove(0);
        let time = format!("{} ms", start.elapsed().as_millis());
        let clear = model.predict(&row);
        let risks = [&private, &clear].map(|result| format!("{:.5}", result.probabilities[1]));
        print(columns(row.iter().map(f64::to_string).chain(risks).chain([time]).collect()))?;
        ensure!(
            numbers(&private).zip(numbers(&clear)).all(|(found, wanted)| agree(found, wanted)),
            "the encrypted result differs from the clear one; please report this fault"
        );
    }

    print(format_args!(
        "\n4. The encrypted results match those computed in the clear. Each row moved {}.\n\n\
         With a model of your own:\n  \
         silentwood serve model.json --listen 127.0.0.1:7878\n  \
         silentwood predict rows.csv --server 127.0.0.1:7878\n\n\
         Data: Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian (CC BY 4.0).",
        bytes(scorer.traffic().query_bytes as f64 / SHOWN_ROWS as f64)
    ))
}
