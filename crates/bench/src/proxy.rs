//! What `silentwood proxy` adds to a row under a ticket.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use silentwood::net::Remote;
use silentwood::{Model, Options, Schema};

use crate::case::Case;
use crate::process::{Process, program};
use crate::product::check_margins;
use crate::speed::Selection;
use crate::table::{Cell, Table};
use crate::tickets::time_ms;

/// Fewer than start the next book.
const ROWS: usize = 2000;
/// The two ways take turns of so many rows.
const TURN: usize = 100;

/// Prints a row's time from the library and through the proxy, with one server for both.
pub fn run(selection: &Selection) -> Result<()> {
    let mut table = Table::new("proxy", "a row under a ticket, without the proxy and with it");
    table.columns = ["ms, library", "ms, proxy", "ms added"].map(String::from).into();
    for case in selection.cases()? {
        eprintln!("measuring {}", case.name);
        let [direct, proxied] = measure(&case)?;
        table.rows.push((case.name, [direct, proxied, proxied - direct].map(Cell::Number).into()));
    }
    println!("{}", table.with_mean());
    Ok(())
}

fn measure(case: &Case) -> Result<[f64; 2]> {
    let (folder, file, rows) = (tempfile::tempdir()?, case.model()?, case.rows()?);
    fs::write(folder.path().join("model"), &file)?;
    let start = |words: &str| {
        Process::start(&program(None)?, &format!("{words} --listen 127.0.0.1:0"), folder.path())
    };
    let mut server = start("serve model")?;
    let address = server.address()?;
    let mut proxy = start(&format!("proxy --server {address} --tickets"))?;
    let mut http = BufReader::new(TcpStream::connect(proxy.address()?)?);
    http.get_ref().set_nodelay(true)?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let scorer = runtime.block_on(Remote::tcp(&address)?.tickets().connect())?;
    let (model, mut totals) = (Model::load(&file, &Options::default())?, [0.0; 2]);
    for turn in Vec::from_iter(rows.chunks(1).cycle().take(ROWS)).chunks(TURN) {
        for row in turn {
            totals[0] += runtime.block_on(time_ms(&scorer, &model, row))?;
        }
        for row in turn {
            let (request, start) = (request(model.schema(), &row[0]), Instant::now());
            let answer = ask(&mut http, &request)?;
            totals[1] += 1e3 * start.elapsed().as_secs_f64();
            let margin =
                serde_json::from_slice::<Value>(&answer)?["outputs"][0]["data"][0].as_f64();
            check_margins(
                &[margin.context("the proxy gave no score")?],
                &model.predict(&row[0]).margins[..1],
            )?;
        }
    }
    Ok(totals.map(|total| total / ROWS as f64))
}

fn request(schema: &Schema, row: &[f64]) -> String {
    let cells = schema.features.iter().zip(row);
    let inputs = cells.map(|(feature, cell)| json!({ "name": feature.name, "shape": [1], "datatype": "FP64", "data": [cell] }));
    let body = json!({ "inputs": Value::from_iter(inputs) }).to_string();
    format!(
        "POST /v2/models/model/infer HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// The body of the answer.
fn ask(http: &mut BufReader<TcpStream>, request: &str) -> Result<Vec<u8>> {
    http.get_mut().write_all(request.as_bytes())?;
    let mut body = Vec::new();
    for line in http.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty))
    {
        if let Some(length) = line?.strip_prefix("content-length: ") {
            body.resize(length.parse()?, 0);
        }
    }
    http.read_exact(&mut body)?;
    Ok(body)
}
