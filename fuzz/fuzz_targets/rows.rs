//! The CSV reader, asked for the columns of the `xgb_categorical` fixture.

#![no_main]

// The program's library would bring SEAL and the network with it, so this crate compiles the
// reader itself and stands in for what it takes from `silentwood`.
extern crate self as silentwood;
#[path = "../../crates/cli/src/rows/mod.rs"]
#[allow(dead_code, unexpected_cfgs, unused_imports, reason = "the program uses the rest")]
mod rows;

use std::io::Cursor;

use libfuzzer_sys::fuzz_target;
use rows::{Dialect, Input, Matching, Request, Rows};
use silentwood_core::binding::{self, Column, Mark};
use silentwood_core::schema::{Schema, Unseen};

fuzz_target!(|file: &[u8]| {
    // The length picks the options, so that a plain CSV file is a valid seed.
    let [by_position, optional, text, unseen_is_missing, stated, yes, for_server] =
        std::array::from_fn(|bit| file.len() >> bit & 1 == 1);
    let unseen = if unseen_is_missing { Unseen::Missing } else { Unseen::Refused };
    let categorical = |name: &str, names: &[&str]| {
        let names: Vec<_> = names.iter().map(|&name| name.into()).collect();
        Column::categorical(name, &names, unseen)
    };
    let mut columns = Vec::from(["age", "balance", "ratio", "visits"].map(Column::numeric));
    columns.push(categorical("colour", &["amber", "blå", "NA", "red, dark"]));
    let request = Request {
        columns,
        matching: if by_position { Matching::ByPosition } else { Matching::ByName },
        optional: optional.then(|| categorical("label", &["0", "1"])).into_iter().collect(),
        text: text.then(|| "age".into()),
    };
    let dialect = Dialect {
        decimal: stated.then_some(if yes { Mark::Comma } else { Mark::Point }),
        header: stated.then_some(yes),
        ..Dialect::default()
    };

    let width = request.columns.len() + request.optional.len();
    let input = Input::stored("rows.csv", Cursor::new(file.to_vec())).for_server(for_server);
    let Ok(rows) = Rows::new(input, request, &dialect, drop) else { return };
    let mut last_line = 0;
    for row in rows.map_while(Result::ok) {
        let line = match row {
            Ok(row) => {
                assert_eq!((row.cells.len(), row.text.is_some()), (width, text));
                row.line
            }
            Err(bad) => {
                assert!(!bad.error.to_string().contains(char::is_control));
                bad.error.line.expect("a bad row has a line")
            }
        };
        assert!(last_line < line && line <= file.len() as u64);
        last_line = line;
    }
});
