//! The reader gives a saved file the meaning of the clean one, or names what is wrong with it.

use std::io::{self, Cursor, Read, Write};
use std::sync::mpsc;

use silentwood::binding::{Column, Mark};
use silentwood::{Model, Options, Unseen};

use super::{Dialect, Input, Lines, Matching, Request, Rows};

const CLEAN: &str = "40 0.5 1 | 7 NaN 0";

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

fn categorical(name: &str, categories: &[&str], unseen_is_missing: bool) -> Column {
    let categories: Vec<_> = categories.iter().map(|&name| name.to_owned()).collect();
    Column::categorical(
        name,
        &categories,
        if unseen_is_missing { Unseen::Missing } else { Unseen::Refused },
    )
}

fn request(columns: impl Into<Vec<Column>>, matching: Matching) -> Request {
    Request { columns: columns.into(), matching, optional: Vec::new(), text: None }
}

fn named() -> Request {
    let home = categorical("home", &["own", "café", "None"], false);
    request([Column::numeric("age"), Column::numeric("debt_ratio"), home], Matching::ByName)
}

fn unnamed() -> Request {
    request(["f0", "f1", "f2"].map(Column::numeric), Matching::ByPosition)
}

fn pair() -> Request {
    request(["a", "b"].map(Column::numeric), Matching::ByName)
}

/// The rows and errors of a file as one line of text, and its warnings.
fn read_with(file: impl AsRef<[u8]>, request: Request, dialect: &Dialect) -> (String, String) {
    read_input(stored(file), request, dialect)
}

fn stored(file: impl AsRef<[u8]>) -> Input {
    Input::stored("t.csv", Cursor::new(file.as_ref().to_vec()))
}

fn read_input(input: Input, request: Request, dialect: &Dialect) -> (String, String) {
    let (sender, warnings) = mpsc::channel();
    let rows = Rows::new(input, request, dialect, move |text| sender.send(text).unwrap());
    let show = |item: <Rows as Iterator>::Item| match item {
        Ok(Ok(row)) => {
            let cells = row.cells.iter().map(f64::to_string);
            row.text.into_iter().chain(cells).collect::<Vec<_>>().join(" ")
        }
        Ok(Err(bad)) => bad.error.to_string(),
        Err(error) => format!("fatal {error}"),
    };
    let shown = match rows {
        Ok(rows) => rows.map(show).collect::<Vec<_>>().join(" | "),
        Err(error) => format!("fatal {error}"),
    };
    (shown, warnings.try_iter().collect::<Vec<_>>().join("\n"))
}

fn read(file: impl AsRef<[u8]>, request: Request) -> String {
    read_with(file, request, &Dialect::default()).0
}

fn read_for_server(file: &str, request: Request) -> String {
    read_input(stored(file).for_server(true), request, &Dialect::default()).0
}

/// How many rows a server gets.
fn sent(file: &str, request: Request, dialect: &Dialect) -> usize {
    let rows = Rows::new(stored(file).for_server(true), request, dialect, drop);
    rows.map_or(0, |rows| Lines(rows).map_while(Result::ok).count())
}

#[test]
fn saved_files_read_as_the_clean_one() {
    for file in [
        "age,debt_ratio,home\n40,0.5,café\n7,,own\n",
        "\u{feff}age,debt_ratio,home\r\n40,0.5,café\r\n7,NA,own",
        "age,debt_ratio,home\r40,5e-1,cafe\u{301}\r7,#N/A,own\r",
        "\"age\",\"debt_ratio\",\"home\"\n\"40\",\"0,5\",\"café\"\n\"7\",\"\",\"own\"\n",
        " AGE , Debt Ratio, \"home\"\n 40 , +.5, \"café\"\n7, null,own \n",
        "home;age;debt_ratio\ncafé;40;0,5\nown;7;\n",
        "age\tdebt_ratio\thome\n40\t0.5\tcafé\n7\t\\N\town\n",
        "sep=|\nage|debt_ratio|home\n40|0.5|café\n7|?|own\n",
        "\"Loans, age of\n# a comment\n,,\n\nage,debt_ratio,home\n\n40,0.5,café\n  \n7,,own\n\n",
        "# age,debt_ratio,home\n40,0.5,café\n7,nan,own\n",
        ",age,x,x,debt_ratio,home,\n0,40,5\" disk,\"a\nb\",0.5,café,\n1,7,,,,own,\n",
        "age,debt_ratio,home,\"wrapped\nname\"\n40,0.5,café,1\n7,,own,2\n",
        "age,debt_ratio,home\n40,0.5,café\nage,debt_ratio,home\n7,,own\n",
    ] {
        assert_eq!(read(file, named()), CLEAN, "{file:?}");
        assert_eq!(read_for_server(file, named()), CLEAN, "{file:?}");
    }
}

#[test]
fn encodings_go_by_mark_or_option() {
    let text = "\u{feff}age,debt_ratio,home\n40,0.5,café\n7,,own\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(&utf16, named()), CLEAN);
    assert_has(&read(&utf16[2..], named()), "--encoding");

    let latin = b"age,debt_ratio,home,note\n40,0.5,caf\xe9,\n7,,own,\xe9\n";
    assert_has(&read(latin, named()), "line 2, column 3 (\"home\"): some bytes are not text");
    assert_has(&read(latin, named()), "| 7 NaN 0");
    let dialect = Dialect { encoding: Some(encoding_rs::WINDOWS_1252), ..Dialect::default() };
    assert_eq!(read_with(latin, named(), &dialect).0, CLEAN);
}

#[test]
fn errors_name_the_line_and_column() {
    for end in ["\n", "\r\n", "\r"] {
        let file =
            "Title\n\nb,a,c\n1,2,\"x\ny\"\n\n3,oops,\n4,5\n6,7,8,9\n1,2,3\n".replace('\n', end);
        let rows = read(file, pair());
        assert_has(&rows, "2 1 | t.csv, line 7, column 2 (\"a\"): \"oops\" is not a number");
        assert_has(&rows, "t.csv, line 8, column 3 (\"c\"): the row is short");
        assert_has(&rows, "t.csv, line 9, column 4: the row is long");
        assert!(rows.ends_with("| 2 1"));
    }
}

#[test]
fn unusable_tables_are_refused() {
    for (file, cause) in [
        ("", "fatal t.csv: the file has no table"),
        ("a,c\n1,2\n", "fatal t.csv, line 1: the header lacks \"b\""),
        ("1,2\n3,4\n", "--header no"),
        ("a,b, a\n1,2,3\n", "fatal t.csv, line 1, column 3 (\"a\"): column 1 has the same name"),
        ("a,b\n1,2\nb,a\n3,4\n", "1 2 | fatal t.csv, line 3: a second, different header"),
        ("a,b,c\n1,2,\"x\n3,4,y\n", "fatal t.csv, line 2: a quote opens"),
        ("a,b,c\n1,2,\"x\n3,4,\"y\n", "fatal t.csv, line 2: a quote opens"),
    ] {
        assert_has(&read(file, pair()), cause);
        assert_has(&read_for_server(file, pair()), cause);
    }
}

#[test]
fn an_endless_row_is_refused() {
    let input = Cursor::new("a,b\n1,\"").chain(io::repeat(b'x'));
    let mut rows =
        Rows::new(Input::stored("t.csv", input), pair(), &Dialect::default(), drop).unwrap();
    assert_has(&rows.next().unwrap().err().unwrap().to_string(), "line 2: the row is longer");
    assert!(rows.next().is_none());
}

#[test]
fn names_that_differ_only_in_case_stay_apart() {
    let both = || request(["x", "X"].map(Column::numeric), Matching::ByName);
    assert_eq!(read("X,x\n1,2\n", both()), "2 1");
    assert_has(&read("X,y\n1,2\n", both()), "lacks \"x\"");
}

#[test]
fn numbers_are_read_in_one_way_or_not_at_all() {
    for (rows, expected) in [
        ("a,b\nTRUE,false\n\u{2212}1.5,1e3\n", "1 0 | -1.5 1000"),
        ("a,b\n1.234,\"1,234.5\"\n\"1,234,567\",-inf\n", "1.234 1234.5 | 1234567 -inf"),
        ("a;b\n1.234,5;1\u{a0}234,5\n", "1234.5 1234.5"),
        ("a;b\n1,234;1\n2;0,125\n", "1.234 1 | 2 0.125"),
        ("a;b\n1.234;1\n2;0.125\n", "1.234 1 | 2 0.125"),
    ] {
        assert_eq!(read(rows, pair()), expected);
    }
    for (rows, cause) in [
        ("a,b\n0.5,\"1,234\"\n", "line 2, column 2 (\"b\"): \"1,234\" is ambiguous"),
        ("a;b\n1,234;1\n", "\"1,234\" is ambiguous"),
        ("a;b\n1.234;1\n", "\"1.234\" is ambiguous"),
        ("a;b\n1.234;0,5\n", "\"1.234\" is ambiguous"),
        ("a;b\n0.5;1\n0,5;1\n", "\"0,5\" does not fit the file's decimal point"),
    ] {
        assert_has(&read(rows, pair()), cause);
    }
    for text in ["12 kg", "5%", "(3)", "3-", "-", "--3", "1 2", "1.2.3", "0x10", "1_000", "#DIV/0!"]
    {
        assert_has(&read(format!("a,b\n{text},1\n"), pair()), "is not a number");
    }
    for (mark, expected) in [(Mark::Point, "1234 1.234"), (Mark::Comma, "1.234 1234")] {
        let dialect = Dialect { decimal: Some(mark), ..Dialect::default() };
        assert_eq!(read_with("a;b\n1,234;1.234\n", pair(), &dialect).0, expected);
    }
}

#[test]
fn categories_follow_their_library() {
    let header = "age,debt_ratio,home\n";
    assert_eq!(read(format!("{header}1,None,None\n1,1,NA\n"), named()), "1 NaN 2 | 1 1 NaN");
    assert_has(&read(format!("{header}1,1,Own\n"), named()), "\"Own\" is not among");
    let codes = Dialect { category_codes: true, ..Dialect::default() };
    let file = include_bytes!("../../../../fixtures/xgb_categorical/model.json");
    let schema = Model::read_schema(file, &Options::default()).unwrap();
    let (file, by_code) =
        ("age,balance,ratio,visits,colour\n1,1,1,1,2\n", Request::features(&schema, None, &codes));
    assert_eq!(read_with(file, by_code, &codes).0, "1 1 1 1 2");

    let columns = [categorical("a", &["4", "8"], true), categorical("b", &["False", "True"], true)];
    let lenient = request(columns, Matching::ByName);
    let (rows, warnings) = read_with("a,b\n8.0,TRUE\n5,0\nx,True\n", lenient, &Dialect::default());
    assert_eq!(rows, "1 1 | NaN 0 | NaN 1");
    assert_has(&warnings, "line 3, column 1 (\"a\"): a category that the model has not seen");
    assert_eq!(warnings.lines().count(), 1);
}

#[test]
fn a_hashed_column_warns_only_of_integers_in_another_form() {
    let hashed = || request([Column::categorical("zip", &[], Unseen::Hashed)], Matching::ByName);
    assert_eq!(read_with("zip\n7\nNA\n7.5\n", hashed(), &Dialect::default()).1, "");
    let (_, warnings) = read_with("zip\n7\n7.0\n007\n", hashed(), &Dialect::default());
    assert!(warnings.contains("line 3, column 1") && warnings.lines().count() == 1, "{warnings}");
}

#[test]
fn odd_rows_are_reported() {
    let (_, warnings) = read_with("id,a,b\nx,1,2\nTotal,1,2\n", pair(), &Dialect::default());
    assert_has(&warnings, "line 3: this looks like a row of totals");

    let (rows, warnings) = read_with("a,b\n,\n1,2\n,,,\n", pair(), &Dialect::default());
    assert_eq!(rows, "NaN NaN | 1 2 | NaN NaN");
    assert_has(&warnings, "line 4: no values");

    let single = request([Column::numeric("a")], Matching::ByName);
    let (rows, warnings) = read_with("a\r\n1\r\n\"\"\r\n\r\n2\r\n", single, &Dialect::default());
    assert_eq!(rows, "1 | NaN | 2");
    assert_has(&warnings, "line 5: skipped the blank line above");
    assert_eq!(warnings.lines().count(), 2);
}

#[test]
fn a_model_without_names_goes_by_position() {
    for file in [
        "1.5,2,\n4,5,6\n",
        "x,y,z\n1.5,2,\n4,5,6\n",
        "f1,f2,f3\n1.5,2,\n4,5,6\n",
        "1,5;2;\n4;5;6\n",
        "Report,2024,\n,,\n# note\nx,y,z\n1.5,2,\n4,5,6\n",
        ",0,1,2\n0,1.5,2,\n1,4,5,6\n",
        "x,y,z,\n1.5,2,,\n4,5,6,\n",
        "1.5,2,,\n4,5,6,\n",
    ] {
        let (rows, warnings) = read_with(file, unnamed(), &Dialect::default());
        assert_eq!(rows, "1.5 2 NaN | 4 5 6", "{file:?}");
        assert_has(&warnings, "by position");
        assert_eq!(read_for_server(file, unnamed()), rows, "{file:?}");
    }
    assert_eq!(read("f2,other,f0,f1\n3,x,1,2\n", unnamed()), "1 2 3");
    let with_id = Request { text: Some("ID".into()), ..unnamed() };
    assert_eq!(read("x,id,y,z\n1,007,2,3\n", with_id), "007 1 2 3");
    let ignoring = Dialect { ignore: vec!["note".into()], ..Dialect::default() };
    assert_eq!(read_with("x,Note,y,z\n1,a,2,3\n", unnamed(), &ignoring).0, "1 2 3");

    for (file, cause) in [
        ("w,x,y,z\n1,2,3,4\n", "line 1: found 4 columns, but the model takes 3"),
        ("1,2\n1,2,3\n", "line 1: found 2 columns"),
        ("id,f0,f1\n1,2,3\n", "lacks \"f2\""),
        ("1,2,3,\n1,2,3,4\n", "line 2, column 4: the row is long"),
        ("#DIV/0!,2,3\n4,5,6\n", "line 1: this line could be a header or a row"),
        ("1,oops,3\n", "line 1: this line could be a header or a row"),
        ("0,1,2\n", "line 1: this line could be a header or a row"),
    ] {
        assert_has(&read(file, unnamed()), cause);
        assert_has(&read_for_server(file, unnamed()), cause);
    }
    for (header, expected) in [(true, "4 5 6"), (false, "0 1 2 | 4 5 6")] {
        let dialect = Dialect { header: Some(header), ..Dialect::default() };
        assert_eq!(read_with("0,1,2\n4,5,6\n", unnamed(), &dialect).0, expected);
    }
}

#[test]
fn a_row_of_a_pipe_is_given_before_the_next_arrives_even_if_it_is_ambiguous() {
    let (input, mut pipe) = io::pipe().unwrap();
    pipe.write_all(b"a;b\r\n1,234;2\r\n").unwrap();
    let input = Input { is_live: true, ..Input::stored("t.csv", input) };
    let mut rows = Rows::new(input, pair(), &Dialect::default(), drop).unwrap();
    let mut next = || rows.next().unwrap().unwrap();
    assert_has(&next().err().unwrap().error.to_string(), "is ambiguous");
    for (line, cells) in [("0,5;3\r\n", [0.5, 3.0]), ("1,234;4\r\n", [1.234, 4.0])] {
        pipe.write_all(line.as_bytes()).unwrap();
        assert_eq!(next().ok().unwrap().cells, cells);
    }
}

#[test]
fn a_quote_in_an_identifier_is_read_as_it_was_written_or_not_at_all() {
    let with_id = || Request { text: Some("id".into()), ..pair() };
    for (lines, expected) in [
        (r#""Bob \"B\" Ray",1,2"#, r#"Bob "B" Ray 1 2"#),
        ("\"5\\\"\",1,2\r\n\"a,\\\\b\",3,4\r\nc\\d,5,6", r#"5" 1 2 | a,\b 3 4 | c\d 5 6"#),
        (r#""C:\a,b\",1,2"#, r"C:\a,b\ 1 2"),
        (r#""\\host \""x\""",1,2"#, r#"\\host \"x\" 1 2"#),
        (r#"5" disk,1,2"#, r#"5" disk 1 2"#),
    ] {
        assert_eq!(read(format!("id,a,b\n{lines}\n"), with_id()), expected);
    }
    for line in [r#""Bob "B" Ray",1,2"#, r#""Bob" Ray,1,2"#] {
        assert_has(
            &read(format!("id,a,b\n{line}\n"), with_id()),
            "column 1 (\"id\"): a quote stands",
        );
    }
    let inches = || request([categorical("size", &["5\" disk"], true)], Matching::ByName);
    assert_eq!(read("size\n\"5\\\" disk\"\n", inches()), "0");
    assert_has(&read("size\n\"5\" disk\"\n", inches()), "a quote stands");
}

#[test]
fn a_refusal_names_the_real_cause() {
    for (file, cause) in [
        (&b"\xfd7zXZ\0\0"[..], "not CSV, but compressed with xz; unpack it"),
        (b"PK\x03\x04\x14\0", "a workbook"),
        (b"\"a\",\"b\"\n\"1\",0.5,2\n", "line 2, column 3: the row is long: it has one cell more"),
        (b"\"a\"\t\"b\"\n\"Fiat\"\t0.5\t2\n", "row.names = FALSE"),
        (b"\"a\" \"b\"\n\"1\" 0.5 2\n", "line 1: spaces separate the columns"),
    ] {
        assert_has(&read(file, pair()), cause);
    }
}

/// Requests that a cheating server might make of a file that may hold these cells.
fn forged_requests() -> impl Iterator<Item = Request> {
    let lists =
        ["age home", "41 own", "42 rent", "41 42", "age", "41", "1,234", "age,home", "Loans"];
    lists.into_iter().flat_map(|names| {
        let names: Vec<_> = names.split(' ').collect();
        let numeric = || names.iter().map(|&name| Column::numeric(name)).collect::<Vec<_>>();
        let with = |categories: &[&str]| {
            names.iter().map(|name| categorical(name, categories, false)).collect::<Vec<_>>()
        };
        let kinds = || [numeric(), with(&["41", "own"])];
        let by_name = kinds().map(|columns| request(columns, Matching::ByName));
        by_name.into_iter().chain(kinds().map(|columns| request(columns, Matching::ByPosition)))
    })
}

#[test]
fn no_request_makes_the_number_of_rows_sent_depend_on_a_cell() {
    let tables = [
        "41,own\n42,rent\n7,own\n",
        "42,rent\n42,rent\n41,own\n",
        "7,boat\nage,\n\"1,234\",\n",
        "7,\n,\n41,42\n",
    ];
    let headless = Dialect { header: Some(false), ..Dialect::default() };
    for (top, dialect) in [
        ("age,home\n", &Dialect::default()),
        ("Loans\n# today\nage,home\n", &Dialect::default()),
        ("Loans,2024\nage,home\n", &Dialect::default()),
        ("Loans,by age\nage,home\n", &Dialect::default()),
        ("", &Dialect::default()),
        ("", &headless),
    ] {
        let counts = |table| {
            let file = format!("{top}{table}");
            forged_requests().map(|request| sent(&file, request, dialect)).collect::<Vec<_>>()
        };
        let first = counts(tables[0]);
        assert!(first.iter().any(|&count| count >= 3));
        for table in &tables[1..] {
            assert!(counts(table) == first, "{top:?} {table:?}");
        }
    }
}

#[test]
fn a_plain_header_costs_no_padding_and_is_refused_at_once() {
    let dialect = Dialect::default();
    assert_eq!(sent("Loans\nb,a\n1,2\nb,a\n3,x\n", pair(), &dialect), 2);
    for file in ["a,c\n1,2\n", "x,y\n1,2\n", ",x,y\n0,1,2\n", "x;y\n1,5;2,5\n"] {
        assert_eq!(sent(file, pair(), &dialect), 0, "{file:?}");
    }
    assert_eq!(sent("a,b\n1,2\nb,a\n3,4\n", pair(), &dialect), 3);
}
