//! `serve` inside another program.

use std::fs;
use std::net::TcpStream;
use std::time::Duration;

use clap::Parser;
use silentwood::{Model, Options};
use silentwood_cli::serve::{Settings, start};

use crate::program::{Folder, assert_has, assert_results};

#[test]
fn a_ready_model_is_served_by_the_command_s_rules_until_it_drains() {
    let folder = Folder::of("xgb_binary").first_rows(1);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let serve = |flags: &str| {
        let model = Model::load(&fs::read(folder.path("model.json")).unwrap(), &Options::default());
        let settings = Settings::try_parse_from(flags.split(' ')).unwrap();
        start(settings, model.unwrap().into(), runtime.handle())
    };
    assert_has(&serve("--listen 0.0.0.0:0").err().unwrap().to_string(), "--tls-cert");

    let serving = serve("--listen 127.0.0.1:0 --monitor 127.0.0.1:0 --rows-per-hour 1").unwrap();
    let predict = format!("predict rows.csv --server {} --name model", serving.address());
    assert_results(&folder.succeeds(&predict).out, &folder.read("expected.csv"));
    folder.exits(1, &predict, "1 rows an hour");

    assert!(!serving.wait_for(Duration::ZERO));
    serving.drain();
    serving.wait();
    assert!(TcpStream::connect(serving.monitor_address().unwrap()).is_err());
}
