//! The other commands, the owner's options, and wrong usage.

use std::fs;

use serde_json::Value;

use crate::program::{Folder, assert_has, assert_results, fixtures, head, table};
use crate::service::replica::Replica;

fn inspect(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.succeeds(&format!("inspect --json {arguments}")).out).unwrap()
}

/// The demo case, with its rows and the library's labels as `valid.csv`.
fn with_validation() -> Folder {
    let folder = Folder::of("demo");
    let (rows, expected) = (folder.read("rows.csv"), table(&folder.read("expected.csv")));
    let lines = rows.lines().zip(&expected).map(|(row, result)| format!("{row},{}\n", result[3]));
    folder.write("valid.csv", lines.collect::<String>());
    folder.first_rows(4)
}

#[test]
fn the_demo_shows_the_librarys_results() {
    let folder = Folder::of("demo");
    let out = folder.succeeds("demo").out;
    for expected in &table(&folder.read("expected.csv"))[1..6] {
        assert_has(&out, &format!("{:.5}", expected[2].parse::<f64>().unwrap())[..6]);
    }
}

#[test]
fn a_gpu_that_is_not_there_is_an_error_and_the_cpu_does_not_step_in() {
    let folder = Folder::of("demo");
    let cause = match (cfg!(feature = "cuda"), fs::exists("/proc/driver/nvidia").unwrap()) {
        (false, _) => "it is not in this build; build with `--features cuda`",
        (true, false) => "no NVIDIA driver was found (libcuda.so.1); install one",
        (true, true) => "the NVIDIA driver shows no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES",
    };
    for command in ["serve model.json --listen 127.0.0.1:0", "verify model.json rows.csv"] {
        let mut command = folder.command(&format!("{command} --backend cuda"));
        let output = command.env("CUDA_VISIBLE_DEVICES", "-1").output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]));
        let message =
            format!("the cuda back end cannot start: {cause}, or choose the cpu back end");
        assert_has(&String::from_utf8(output.stderr).unwrap(), &message);
    }
    folder.exits(2, "serve model.json --backend gpu", "expected cpu or cuda");
}

#[test]
fn every_command_has_an_example_and_completions() {
    let folder = Folder::of("demo");
    let completions = folder.succeeds("completions bash").out;
    let help = folder.succeeds("--help").out;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"predict"));
    for command in commands.into_iter().filter(|&command| command != "help") {
        let help = folder.succeeds(&format!("{command} --help")).out;
        assert_has(help.split_once("Example").unwrap().1, &format!("silentwood {command}"));
        assert_has(&help, "--threads");
        assert_has(&completions, command);
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = with_validation();
    folder.succeeds("compile model.json -o model.sw");
    for (arguments, message) in [
        ("predict rows.csv", "--model"),
        ("predict rows.csv --model model.json --server localhost:1", "cannot be used with"),
        ("predict rows.csv --server localhost:1 --missing -999", "cannot be used with"),
        ("predict rows.csv --server localhost", "HOST:PORT"),
        ("predict rows.csv --model model.json --name a", "cannot be used with"),
        ("predict rows.csv --model model.json --batch 0", "--batch"),
        ("predict rows.csv --model model.json --resume", "--output"),
        ("predict rows.csv --model model.json -o -", "standard output"),
        ("verify rows.csv", "give a model file"),
        ("verify rows.csv --server localhost:1", "--expected"),
        ("verify model.json rows.csv --name a", "--server"),
        ("inspect model.json --name a", "cannot be used with"),
        ("inspect model.json --threads 0", "--threads"),
        ("inspect model.json --quantize 16", "--validation"),
        ("inspect model.json --quantize 12 --validation valid.csv", "32, 16, 8"),
        ("inspect model.json --cluster 2 --validation valid.csv", "from 0 to 1"),
        ("inspect model.json --reveal margins", "scores, label"),
        ("inspect model.json --decision-threshold 1", "to 0.999999"),
        ("inspect model.sw --decision-threshold 0.3", "is compiled"),
        ("predict rows.csv --server localhost:1 --reveal scores", "cannot be used with"),
        ("inspect model.sw --reveal scores", "is compiled"),
        ("verify model.sw rows.csv --comparison blind", "is compiled"),
        ("predict rows.csv --model model.sw --cluster 0.2 --validation valid.csv", "is compiled"),
        ("compile model.json -o x --caps-from model.sw --min-trees 9", "cannot be used with"),
    ] {
        assert_eq!(folder.exits(2, arguments, message).out, "");
    }
}

#[test]
fn failures_exit_with_1_and_name_the_file() {
    let folder = Folder::of("xgb_binary");
    folder.write("cut.json", &folder.read("model.json")[..500]);
    folder.write("narrow.csv", "age,ratio\n1,2\n");
    fs::File::create(folder.path("huge.json")).unwrap().set_len(1 << 32).unwrap();
    for (arguments, message) in [
        ("inspect absent.json", "cannot read the model absent.json"),
        ("inspect cut.json", "cut.json: "),
        ("inspect huge.json", "over the limit"),
        ("predict absent.csv --model model.json", "absent.csv: cannot read"),
        (
            "predict narrow.csv --model model.json",
            "line 1: the header lacks \"balance\", \"visits\"",
        ),
        ("compile model.json -o absent/model.sw", "cannot write absent/model.sw"),
    ] {
        assert_eq!(folder.exits(1, arguments, message).out, "");
    }
}

#[test]
fn inspect_tells_the_owner_what_clients_learn() {
    let folder = Folder::of("xgb_categorical");
    let text = folder.succeeds("inspect model.json --missing -999 --reveal scores").out;
    for part in ["Expected cost", "colour: one of", "\"white\"", "-999"] {
        assert_has(&text, part);
    }
    assert!(!folder.succeeds("inspect model.json --category-codes").out.contains("white"));

    let json = inspect(&folder, "model.json");
    for size in ["trees", "leaves", "thresholds"] {
        assert!(
            json["private"]["served"][size].as_u64().unwrap()
                <= json["caps"][size].as_u64().unwrap()
        );
    }
    assert!(json["estimate"]["seconds_per_row"].as_f64() > Some(0.0));
}

#[test]
fn verify_passes_only_the_right_results() {
    let folder = Folder::of("xgb_binary").first_rows(2);
    let unproven = folder.succeeds("verify model.json rows.csv").out;
    assert!(unproven.starts_with("checked: the encrypted results of 2 rows agree"), "{unproven}");
    assert_has(&unproven, "\nnot checked: that this forest");
    let verify = "verify model.json rows.csv --expected expected.csv";
    let expected = folder.read("expected.csv");
    folder.succeeds(verify);
    let margins = table(&expected).into_iter().map(|row| row[0].replace('.', ",") + ";\r\n");
    folder.write("expected.csv", margins.collect::<String>() + ";\r\n");
    assert_has(&folder.succeeds(verify).out, "in margin_0;");
    assert_has(&folder.succeeds(verify).out, "not checked: prob_0, prob_1, label");

    for (wrong, message) in [
        ("margin_0\n0.8854\n1.113778\n".to_owned(), "line 2: margin_0 is 0.8853"),
        ("label\n1\n0\n".to_owned(), "line 3: label is 1, not 0"),
        ("margin_0,label\n,1\n,1\n".to_owned(), "2 of 2 rows differ"),
        (head(&expected, 2), "ends after 1 row"),
        (expected.clone() + "0,0,0,0\n", "goes on after 2 rows"),
        (expected.replace("prob_1", "prob_2"), "has a column prob_2"),
        ("score\n1\n2\n".to_owned(), "names any of the columns \"margin_0\""),
    ] {
        folder.write("expected.csv", wrong);
        folder.exits(1, verify, message);
    }
    folder.first_rows(0).exits(1, "verify model.json rows.csv", "nothing was verified");
}

#[test]
fn verify_checks_a_server_against_the_library_or_the_owners_file() {
    let folder = Folder::of("xgb_binary").first_rows(2);
    folder.write("other.json", fs::read(fixtures().join("xgb_dart/model.json")).unwrap());
    for (served, status, message) in
        [("model.json", 0, ""), ("other.json", 1, "2 of 2 rows differ")]
    {
        let replica = Replica::start(&folder, served);
        for reference in ["rows.csv --expected expected.csv", "model.json rows.csv"] {
            folder.exits(
                status,
                &format!("verify {reference} --server {}", replica.address),
                message,
            );
        }
    }
}

#[test]
fn a_secret_in_place_of_its_files_name_is_not_repeated() {
    let folder = Folder::of("xgb_binary");
    let predict = "predict rows.csv --server localhost:1";
    for (arguments, flag) in [
        (format!("{predict} --token-file s3cret"), "--token-file"),
        (format!("{predict} --tls-ca s3cret"), "--tls-ca"),
        (format!("{predict} --client-cert s3cret --client-key s3cret"), "--client-"),
        ("serve model.json --token-file s3cret".to_owned(), "--token-file"),
        ("serve model.json --tls-cert model.json --tls-key s3cret".to_owned(), "--tls-key"),
    ] {
        assert!(!folder.exits(1, &arguments, flag).err.contains("s3cret"), "{arguments}");
    }
    let pem = "-----BEGIN PRIVATE KEY-----\ns3cret\n-----END PRIVATE KEY-----";
    for output in [
        folder.command(predict).env("SILENTWOOD_TOKEN_FILE", "s3cret").output(),
        folder.command("predict --help").env("SILENTWOOD_TOKEN_FILE", "s3cret").output(),
        folder.command(predict).args(["--client-key", pem]).output(),
    ] {
        let output = output.unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!shown.is_empty() && !shown.contains("s3cret"), "{shown}");
    }
}

#[test]
fn a_sentinel_is_read_as_missing() {
    let folder = Folder::of("xgb_missing");
    let rows = table(&folder.read("rows.csv"));
    let filled = rows.iter().map(|row| {
        let cells = row.iter().map(|cell| if cell.is_empty() { "-999" } else { cell });
        cells.collect::<Vec<_>>().join(",") + "\n"
    });
    folder.write("rows.csv", filled.collect::<String>());
    let verify = "verify model.json rows.csv --expected expected.csv";
    folder.exits(1, verify, "--missing");
    folder.succeeds(&format!("{verify} --missing -999"));
}

#[test]
fn lossy_options_report_what_they_changed() {
    let folder = with_validation();
    let lossy = "--quantize 16 --cluster 0.2 --cluster-tolerance 0.1 --validation valid.csv";
    let run = folder.exits(0, &format!("compile model.json -o lossy.sw {lossy}"), "quantising: ");
    assert_has(run.err.split_once("clustering: ").unwrap().1, "accuracy went from");
    assert_has(&run.err, "clustering, sweep 1, feature 1 of ");
    let report = &inspect(&folder, "lossy.sw")["private"];
    assert!(report["served"]["thresholds"].as_u64() < report["original"]["thresholds"].as_u64());
    folder.succeeds("verify lossy.sw rows.csv");

    let valid = folder.read("valid.csv");
    folder
        .write("valid.csv", valid.replace("label", "truth").replace(",1\n", ",1.0\n") + ",,,,,\n");
    folder.exits(1, &format!("inspect model.json {lossy}"), "no label column \"label\"");
    assert_eq!(&inspect(&folder, &format!("model.json {lossy} --label truth"))["private"], report);
    folder.succeeds("inspect model.json --quantize 8 --validation rows.csv");
    folder.write("valid.csv", head(&valid, 2) + "1,2,3,4,5,maybe\n");
    folder.exits(1, &format!("inspect model.json {lossy}"), "valid.csv, line 3, column 6");
}

#[test]
fn a_retrained_model_can_keep_its_manifest() {
    let folder = Folder::of("xgb_binary").first_rows(3);
    folder.write("other.json", fs::read(fixtures().join("xgb_dart/model.json")).unwrap());
    folder.succeeds(
        "compile other.json -o old.sw --min-thresholds 700 --min-trees 40 --min-width 64 --min-score-range 64",
    );
    folder.succeeds("compile model.json -o new.sw --caps-from old.sw");
    let (old, new) = (inspect(&folder, "old.sw"), inspect(&folder, "new.sw"));
    assert!(old["caps"]["thresholds"].as_u64() >= Some(700));
    assert_eq!(old["manifest"], new["manifest"]);
    assert_ne!(old["private"], new["private"]);
    let run = folder.succeeds("predict rows.csv --model new.sw --category-codes");
    assert_results(&run.out, &folder.read("expected.csv"));

    folder.write("big.json", fs::read(fixtures().join("xgb_millions/model.json")).unwrap());
    let before = fs::read(folder.path("new.sw")).unwrap();
    folder.exits(1, "compile big.json -o new.sw --caps-from old.sw", "does not fit");
    assert_eq!(fs::read(folder.path("new.sw")).unwrap(), before);
}
