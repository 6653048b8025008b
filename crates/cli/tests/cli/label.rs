//! `--reveal label` and `--decision-threshold`, as an owner uses them.

use crate::program::{Folder, assert_has, assert_results, label_column, table};
use crate::service::replica::Replica;

#[test]
fn a_compiled_model_and_its_successor_keep_their_scores_back() {
    let folder = Folder::of("xgb_multiclass").first_rows(4);
    folder.succeeds("compile model.json -o old.sw --reveal label");
    folder.succeeds("compile model.json -o new.sw --caps-from old.sw");
    folder.exits(2, "predict rows.csv --model new.sw --reveal scores", "is compiled");
    assert_has(&folder.succeeds("verify new.sw rows.csv --expected expected.csv").out, "in label");

    let server = Replica::start(&folder, "new.sw");
    let offered = folder.succeeds(&format!("inspect --json --server {}", server.address)).out;
    assert_has(&offered, r#""reveal": "label""#);
    let predict = format!("predict rows.csv --server {} --stats stats.json", server.address);
    let labels = label_column(&folder.read("expected.csv")).unwrap();
    assert_results(&folder.succeeds(&predict).out, &labels);
    assert_has(&folder.read("stats.json"), r#""round_trips": 5"#);
}

#[test]
fn the_owner_moves_the_decision() {
    let folder = Folder::of("xgb_binary");
    let expected = table(&folder.read("expected.csv"));
    let label = |line: &Vec<String>| u8::from(line[2].parse::<f64>().unwrap() > 0.7).to_string();
    let moved: Vec<_> = expected[1..].iter().map(label).collect();
    assert!(moved.iter().zip(&expected[1..]).any(|(label, line)| *label != line[3]));
    for reveal in ["label", "scores"] {
        let options = format!("--reveal {reveal} --decision-threshold 0.7");
        let found = folder.succeeds(&format!("predict rows.csv --model model.json {options}")).out;
        assert_eq!(table(&label_column(&found).unwrap())[1..].concat(), moved);
    }
    folder.succeeds("compile model.json -o old.sw --reveal label --decision-threshold 0.7");
    assert_has(&folder.succeeds("inspect old.sw").out, "by the owner's threshold");
    folder.exits(0, "compile model.json -o new.sw --caps-from old.sw", "this one has none");
}

#[test]
fn a_regression_has_no_label_to_reveal() {
    let serve = "serve model.json --listen 127.0.0.1:0 --reveal label";
    Folder::of("xgb_poisson").exits(1, serve, "predicts numbers, not classes");
}
