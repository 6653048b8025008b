//! The rows that the parties bring, and the files that they keep.

use std::fs;

use super::parties::{Parties, assert_close, column};
use crate::program::{assert_has, fixtures, head, table};

/// Parties with the parts that the first release saved.
fn with_first_version(algorithm: &'static str) -> Parties {
    let parties = Parties::new(algorithm);
    for role in ["guest", "host"] {
        let stored = fixtures().join(format!("federated/version1/{algorithm}-{role}.part"));
        parties.folder.write(format!("{role}.part"), fs::read(stored).unwrap());
    }
    parties
}

#[test]
#[ignore = "it writes the fixtures, which are never made again once released"]
fn record_version_1() {
    for algorithm in ["linear", "logistic", "neural"] {
        let parties = Parties::new(algorithm);
        parties.train("--epochs 2");
        parties.folder.write("scores.csv", parties.start_predicting("").exit(0, "").out);
        for name in ["guest.part", "host.part", "scores.csv"] {
            let stored = fixtures().join(format!("federated/version1/{algorithm}-{name}"));
            fs::write(stored, fs::read(parties.folder.path(name)).unwrap()).unwrap();
        }
    }
}

#[test]
fn files_of_the_first_version_predict_and_resume() {
    for algorithm in ["linear", "logistic", "neural"] {
        let parties = with_first_version(algorithm);
        let scores = fixtures().join(format!("federated/version1/{algorithm}-scores.csv"));
        let expected = parties.scores_in(&fs::read_to_string(scores).unwrap());
        assert_close(&parties.scores(), &expected, 0.001);
        assert_has(&parties.train("--resume --epochs 3"), "resuming after epoch 2");
        #[cfg(unix)]
        for part in ["guest.part", "host.part"] {
            use std::os::unix::fs::PermissionsExt;
            let mode = parties.folder.path(part).metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o777, 0o600);
        }
    }
}

#[test]
fn a_file_that_is_no_whole_part_is_refused() {
    let parties = with_first_version("linear");
    let part = fs::read(parties.folder.path("guest.part")).unwrap();
    let changed = |place: usize| {
        let mut bytes = part.clone();
        bytes[place] ^= 2;
        bytes
    };
    for (bytes, message) in [
        (changed(0), "not a part of a model"),
        (changed(22), "its format is version 3; upgrade"),
        (changed(part.len() / 2), "the file is damaged"),
        (part[..30].to_vec(), "the file is damaged"),
    ] {
        parties.folder.write("other.part", bytes);
        parties.folder.exits(1, "federate inspect other.part", message);
    }
    let predict = "federate predict host.csv --id id --model host.part --listen 127.0.0.1:0";
    parties.folder.exits(2, predict, "is the host's part, which goes with --guest");
}

#[test]
fn the_coefficients_that_are_shown_give_the_scores() {
    let parties = with_first_version("logistic");
    let mut sum = 0.0;
    for (role, rows) in [("guest", "new.csv"), ("host", "host.csv")] {
        let rows = parties.folder.read(rows);
        let row = table(&rows).iter().position(|row| row[0] == "p003").unwrap() - 1;
        let out = parties.folder.succeeds(&format!("federate inspect {role}.part")).out;
        for line in out.split_once("\n\n").unwrap().1.lines() {
            let (coefficient, name) = line.trim().split_once("  ").unwrap();
            let cell = if name.contains("intercept") { 1.0 } else { column(&rows, name)[row] };
            sum += coefficient.parse::<f64>().unwrap() * cell;
        }
    }
    assert_close(&parties.scores()[..1], &[1.0 / (1.0 + (-sum).exp())], 0.0001);
}

#[test]
fn scores_keep_the_order_and_the_ids_of_the_guests_file() {
    let parties = with_first_version("logistic");
    let expected = parties.scores();
    let rename = |text: String| text.replace("p003,", "=1+1,").replace("p007,", "-007,");
    parties.edit("new.csv", |text| rename(head(&text, 5)).replace("p015,", "\" z, \u{e9}\","));
    parties.edit("host.csv", |text| {
        rename(text).replace("p011,", "gone,").replace("p015,", "\"z, e\u{301}\",")
    });
    let run = parties.start_predicting("").exit(0, "3 IDs in common");
    assert_has(&run.err, "no score for 1 row");
    let mut lines = table(&run.out);
    assert_eq!(lines.remove(0), ["id", "prob_0", "prob_1", "label"]);
    assert_eq!(lines.remove(2), ["p011", "", "", ""]);
    for (line, (id, row)) in lines.iter().zip([("'=1+1", 0), ("-007", 1), (" z, \u{e9}", 3)]) {
        assert_eq!((&*line[0], &*line[3]), (id, if expected[row] > 0.5 { "1" } else { "0" }));
        assert_close(&[line[2].parse().unwrap()], &[expected[row]], 0.001);
    }
}

#[test]
fn a_missing_value_counts_as_the_mean_and_the_guest_needs_no_columns() {
    let parties = Parties::new("linear");
    let guest = "Report\n\n;ID;Note;Progression\r\n0;a;x;1,5\r\n1;b;y;4\r\n2;c;z;6,5\r\n;;;\r\n";
    parties.folder.write("guest.csv", guest);
    parties.folder.write("host.csv", "id,dose\nunshared,100\nc,5\nb,NA\na,1\nmean,3\n");
    parties.folder.write("new.csv", "id\nb\nmean\nc\n");
    parties.start("--epochs 3 --ignore note", "--epochs 3").exit(0, "");
    let scores = parties.scores();
    assert_close(&scores[..2], &[4.0, 4.0], 0.001);
    assert!(scores[2] > 4.2);
}

#[test]
fn a_bad_file_is_refused_with_the_place_and_the_cause() {
    let parties = Parties::new("logistic");
    for (rows, message) in [
        (
            "id,x,malignant\n7,1,0\n8,1,0\n 7,2,1",
            "line 4: duplicate ID \" 7\", which line 2 has too",
        ),
        ("id,x,malignant\n7,1,0\n,1,0", "line 3: the ID is empty"),
        ("id,x,malignant\n7,1,", "line 2: the label is missing"),
        ("id,x,malignant\n7,1,-1", "line 2: a logistic model needs the labels 0 and 1"),
        ("id,x,malignant\n7,-inf,1", "line 2: \"x\" is infinite"),
        ("id,x,malignant\n7,red,1", "--ignore leaves a column out"),
        ("id,x,x,malignant\n7,1,2,1", "has the same name"),
        ("key,x,malignant\n7,1,1", "the header lacks \"id\""),
        ("id,x,y\n7,1,1", "no header with the column \"malignant\""),
        ("id,x,malignant\n", "has a header and no rows"),
        ("", "the file has no table"),
    ] {
        parties.folder.write("guest.csv", rows);
        parties.folder.exits(1, &parties.guest(""), message);
    }
    let host = |flags| parties.host("127.0.0.1:0", flags);
    parties.folder.exits(1, &host("--ignore nothing"), "no column \"nothing\" to leave out");
    parties.folder.exits(1, &host("").replace("host.part", "no/where"), "cannot write no/where");
    parties.folder.write("host.csv", "id\n7\n");
    parties.folder.exits(1, &host(""), "the host needs at least one");
}
