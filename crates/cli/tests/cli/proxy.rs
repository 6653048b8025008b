//! `silentwood proxy`, by plain HTTP. python/tests/test_proxy.py has an existing client.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::thread;

use serde_json::{Value, json};

use crate::program::{Folder, assert_has, assert_results, table};
use crate::service::replica::{Process, Replica, until};

const INFER: &str = "POST /v2/models/model/infer";

struct Proxy {
    address: String,
    _process: Process,
}

impl Proxy {
    fn start(folder: &Folder, replica: &Replica, flags: &str) -> Self {
        let words = format!("proxy --server {} --listen 127.0.0.1:0 {flags}", replica.address);
        let (mut command, log) = (folder.command(&words), File::create(folder.path("proxy.log")));
        let mut process =
            Process(command.stdout(Stdio::piped()).stderr(log.unwrap()).spawn().unwrap());
        let line =
            BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { address: line.strip_prefix("listening on ").unwrap().to_owned(), _process: process }
    }

    fn send(&self, start: &str, headers: &str, body: &str) -> (u16, Value) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), Vec::new());
        let request =
            format!("{start} HTTP/1.0\r\nContent-Length: {}\r\n{headers}\r\n{body}", body.len());
        // A refusal may come before all is sent.
        let _ = (stream.write_all(request.as_bytes()), stream.read_to_end(&mut answer));
        let answer = String::from_utf8(answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap())
    }

    fn get(&self, path: &str) -> (u16, Value) {
        self.send(&format!("GET {path}"), "", "")
    }

    /// The outputs, as `predict` would write them.
    #[track_caller]
    fn results(&self, request: &Value) -> String {
        let (status, answer) = self.send(INFER, "", &request.to_string());
        assert_eq!(status, 200, "{answer}");
        let outputs = answer["outputs"].as_array().unwrap();
        let line = |cell: &dyn Fn(&Value) -> &Value| {
            let cells = outputs.iter().map(|output| cell(output).to_string().replace('"', ""));
            Vec::from_iter(cells).join(",") + "\n"
        };
        let rows = 0..outputs[0]["data"].as_array().unwrap().len();
        line(&|output| &output["name"])
            + &String::from_iter(rows.map(|row| line(&|output| &output["data"][row])))
    }

    #[track_caller]
    fn refuses(&self, status: u16, request: &Value, cause: &str) {
        let (found, answer) = self.send(INFER, "", &request.to_string());
        assert_eq!(found, status, "{answer}");
        assert_has(answer["error"].as_str().unwrap(), cause);
    }
}

/// A request for these rows of `rows.csv`.
fn request(folder: &Folder, rows: std::ops::Range<usize>) -> Value {
    let lines = table(&folder.read("rows.csv"));
    let input = |(place, name): (usize, &String)| {
        let cell = |line: &Vec<String>| match line[place].as_str() {
            "" => Value::Null,
            text => text.parse::<f64>().map_or(text.into(), Value::from),
        };
        let data = Value::from_iter(lines[1..][rows.clone()].iter().map(cell));
        let datatype = if name == "colour" { "BYTES" } else { "FP64" };
        json!({ "name": name, "shape": [rows.len()], "datatype": datatype, "data": data })
    };
    json!({ "inputs": Value::from_iter(lines[0].iter().enumerate().map(input)) })
}

fn expected(folder: &Folder, row: usize) -> String {
    let text = folder.read("expected.csv");
    String::from_iter([0, 1 + row].map(|line| text.split_inclusive('\n').nth(line).unwrap()))
}

#[test]
fn concurrent_callers_share_queries_and_each_gets_its_own_rows() {
    let folder = Folder::of("xgb_categorical");
    let replica = Replica::start(&folder, "model.json");
    let proxy = Proxy::start(&folder, &replica, "");
    assert_results(&proxy.results(&request(&folder, 0..18)), &folder.read("expected.csv"));

    let before = replica.total("queries");
    thread::scope(|scope| {
        for row in (0..18).cycle().take(54) {
            let (folder, proxy) = (&folder, &proxy);
            scope.spawn(move || {
                assert_results(
                    &proxy.results(&request(folder, row..row + 1)),
                    &expected(folder, row),
                )
            });
        }
    });
    assert!(replica.total("queries") - before < 54);
}

#[test]
fn a_bad_request_names_its_column_and_its_cells_never_change_what_is_sent() {
    let folder = Folder::of("xgb_categorical");
    let replica = Replica::start(&folder, "model.json");
    let proxy = Proxy::start(&folder, &replica, "--max-rows 3 --max-request 1");
    let changed = |pointer: &str, value: Value| {
        let mut request = request(&folder, 0..2);
        *request.pointer_mut(pointer).unwrap() = value;
        request
    };
    proxy.refuses(400, &changed("/inputs/4/data/1", "mauve".into()), "row 1, column \"colour\"");
    proxy.refuses(400, &changed("/inputs/0/data/0", json!({"mauve": 1})), "row 0, column \"age\"");
    proxy.refuses(400, &changed("/inputs/2/name", "other".into()), "lacks \"ratio\"");
    assert_eq!(replica.total("rows"), 6);

    proxy.refuses(400, &changed("/inputs/1/shape", json!([3])), "\"balance\": it has 2 cells");
    proxy.refuses(400, &changed("/inputs/1/shape", json!([u64::MAX, 2])), "\"balance\"");
    let data = json!([[1, 2, 3, 4, 5, 6], [7, 8, 9, 0]]);
    let ragged = json!([{ "name": "x", "shape": [2, 5], "datatype": "FP64", "data": data }]);
    proxy.refuses(400, &changed("/inputs", ragged), "does not have 5 cells");
    proxy.refuses(400, &changed("/inputs", json!([])), "no inputs");
    proxy.refuses(413, &request(&folder, 0..4), "--max-rows");
    proxy.refuses(413, &changed("/inputs/0/name", "a".repeat(1 << 20).into()), "--max-request");
    let mut explained = request(&folder, 0..1);
    explained["parameters"] = json!({ "contributions": true });
    proxy.refuses(400, &explained, "does not offer contributions");
    let body = request(&folder, 0..1).to_string();
    assert_eq!(proxy.send(INFER, "Origin: https://app.example\r\n", &body).0, 403);
    assert_eq!(proxy.send("POST /v2/models/other/infer", "", &body).0, 404);
    assert_eq!(proxy.send(INFER, "", &body[..40]).0, 400);
    assert_eq!(replica.total("rows"), 6);
    assert!(!folder.read("proxy.log").contains("mauve"));
}

#[test]
fn silent_callers_make_way_and_health_follows_the_server() {
    let folder = Folder::of("xgb_categorical");
    let replica = Replica::start(&folder, "model.json --rows-per-hour 1");
    let proxy = Proxy::start(&folder, &replica, "--max-connections 2 --retry-for 0");
    let mut silent = [(); 8].map(|()| TcpStream::connect(&proxy.address).unwrap());
    assert_results(&proxy.results(&request(&folder, 0..1)), &expected(&folder, 0));
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
    proxy.refuses(429, &request(&folder, 0..1), "1 rows an hour");

    until(|| proxy.get("/v2/health/ready") == (200, json!({ "ready": true })));
    drop(replica);
    until(|| proxy.get("/v2/models/model/ready").0 == 503);
    proxy.refuses(503, &request(&folder, 0..1), "check the");
    assert_eq!(proxy.get("/v2/health/live").0, 200);
}

#[test]
#[cfg(unix)]
fn a_new_version_is_taken_up_without_a_failed_request() {
    let folder = Folder::of("xgb_binary");
    let config = |version, file| {
        format!("format = 1\n[models.model]\nfile = '{file}'\nversion = '{version}'\n[anonymous]")
    };
    folder.write("service.toml", config(1, "model.json"));
    let replica = Replica::start(&folder, "--config service.toml --old-version-timeout 0.001");
    let proxy = Proxy::start(&folder, &replica, "");
    assert_results(&proxy.results(&request(&folder, 0..1)), &expected(&folder, 0));

    let retrained = Folder::of("xgb_dart");
    folder.write("service.toml", config(2, retrained.path("model.json").to_str().unwrap()));
    assert_has(&replica.reload(), "reloaded");
    assert_results(&proxy.results(&request(&retrained, 0..1)), &expected(&retrained, 0));
    assert_eq!(proxy.get("/v2/models/model").1["versions"], json!(["2"]));
}
