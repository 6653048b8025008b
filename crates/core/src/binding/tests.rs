use super::Cell::{Integer, Missing, Number, Text, Truth};
use super::*;
use crate::output::Output;
use crate::schema::{Feature, Schema, Unseen};

fn strings(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

/// Each cell's value, or `!` if it cannot be read.
fn read(column: &Column, spelling: Spelling, cells: &[Cell]) -> String {
    let show = |&cell| column.read(cell, &spelling).map_or("!".into(), |r| r.value.to_string());
    cells.iter().map(show).collect::<Vec<_>>().join(" ")
}

fn codes(names: &[&str], cells: &[Cell]) -> String {
    let loose = Spelling { loose_names: true, ..Spelling::default() };
    read(&Column::categorical("c", &strings(names), Unseen::Refused), loose, cells)
}

fn schema() -> Schema {
    let home = Feature::categorical("home", strings(&["own", "rent"]), Unseen::Missing);
    let features = vec![Feature { required: true, ..Feature::numeric("age") }, home];
    Schema { features, named: true, ..Schema::numeric(2, Output::identity(1)) }
}

#[test]
fn the_spellings_of_files_are_the_callers_choice() {
    let cells =
        [Text(" 1.5"), Text("0,5"), Text("NA"), Text(""), Text("TRUE"), Integer(3), Missing];
    let column = Column::numeric("x");
    assert_eq!(read(&column, Spelling::default(), &cells), "1.5 ! ! ! 1 3 NaN");
    let files = Spelling::of_files(Notation::new(None, b','));
    assert_eq!(read(&column, files, &cells), "1.5 0.5 NaN NaN 1 3 NaN");
}

#[test]
fn a_name_is_matched_exactly_before_it_is_tidied() {
    let cells = [Text("a"), Text(" a"), Text("a "), Text(" b "), Text("NA"), Text(""), Missing];
    assert_eq!(codes(&["a", " a", "b", "NA", ""], &cells), "0 1 ! 2 3 4 NaN");
}

#[test]
fn a_programs_text_is_a_name_only_if_it_is_the_same() {
    let column = Column::categorical("c", &strings(&["1", "8"]), Unseen::Missing);
    let cells = [Text("8"), Text("8 "), Text("08"), Text("8.0"), Number(8.0)];
    assert_eq!(read(&column, Spelling::default(), &cells), "1 NaN NaN NaN 1");
}

#[test]
fn a_hashed_name_is_never_tidied_nor_taken_for_missing() {
    let column = Column::of(&Feature::categorical("c", Vec::new(), Unseen::Hashed), true);
    let cells = [Text(" a"), Text("NA"), Integer(-7), Number(7.0), Truth(true)];
    let hashes = [" a", "NA", "-7", "7", "1"].map(|name| crate::key::from_name(name).to_string());
    let files = Spelling::of_files(Notation::new(None, b','));
    assert_eq!(read(&column, files, &cells), hashes.join(" "));
    assert_eq!(read(&column, files, &[Text(""), Missing, Number(0.5)]), "NaN NaN !");
}

#[test]
fn typed_cells_find_the_names_that_spell_them() {
    let cells = [Integer(8), Number(8.0), Number(-0.0), Number(2.5), Truth(true), Number(f64::NAN)];
    assert_eq!(codes(&["0", "1", "2.5", "8.0"], &cells), "3 3 0 2 1 NaN");
    assert_eq!(codes(&["other", "8", "08", "True", "1"], &cells), "1 1 ! ! 3 NaN");
}

#[test]
fn large_integers_stay_apart() {
    let (even, odd) = ("9007199254740992", "9007199254740993");
    let cells = [Integer(1 << 53), Integer((1 << 53) + 1), Text("9007199254740993.0"), Text(even)];
    assert_eq!(codes(&[even, odd], &cells), "0 1 1 0");
    assert_eq!(codes(&[odd], &cells), "! 0 0 !");
}

#[test]
fn float32_categories_match_their_short_form_and_merge_nothing() {
    let cells = [Text("1.6"), Number(1.6), Number(1.6f32.into()), Text("2"), Text("1.6000002")];
    assert_eq!(codes(&["1.600000023841858", "2.0"], &cells), "0 0 0 1 !");
    assert_eq!(codes(&["1.600000023841858", "1.6"], &cells), "1 1 0 ! !");
    assert_eq!(codes(&["0.5", "2.0"], &[Text("2.00000001")]), "!");
    assert_eq!(codes(&["1073741824"], &[Number(1073741825.0)]), "!");
}

#[test]
fn other_names_take_the_code_after_the_last() {
    let cells = [Text("b"), Text("z"), Integer(1), Missing];
    let other = |names| Column::categorical("c", &strings(names), Unseen::Other);
    assert_eq!(read(&other(&["a", "b"]), Spelling::default(), &cells), "1 2 2 NaN");
    assert_eq!(read(&other(&[]), Spelling::default(), &cells), "0 0 0 NaN");
}

#[test]
fn an_unreadable_row_keeps_its_place_and_gets_no_result() {
    let schema = schema();
    let mut table = Table::named(&schema, &["Home", "note", "age"]).unwrap();
    table.push(&[Text("rent"), Text("unread"), Integer(40)]);
    table.push(&[Text("own"), Missing, Missing]);
    table.push(&[Text("own"), Missing, Text("forty")]);
    table.push(&[Text("own")]);
    table.push(&[Text("boat"), Missing, Number(7.0)]);
    let rows = "[[40.0, 1.0], [NaN, NaN], [NaN, NaN], [NaN, NaN], [7.0, NaN]]";
    assert_eq!(format!("{:?}", table.rows()), rows);
    assert_eq!(table.unseen().collect::<Vec<_>>(), [("home", 4)]);

    let results = table.results(table.rows().iter().map(|_| schema.output.predict(vec![0.0])));
    assert_eq!(
        Vec::from_iter(results.iter().map(Result::is_ok)),
        [true, false, false, false, true]
    );
    assert_eq!(table.unreadable()[0].problem, Problem::Required);
    let bad = &table.unreadable()[1];
    assert!(bad.to_string().starts_with("row 2, column \"age\": \"forty\" is not a number"));
    assert!(!format!("{bad:?}").contains("forty"));
}

#[test]
fn columns_go_by_name_or_else_by_a_position_that_no_name_contradicts() {
    let places = |schema: &Schema, names: &[&str]| match Table::named(schema, names) {
        Ok(table) => format!("{:?}", table.places().collect::<Vec<_>>()),
        Err(error) => error.to_string(),
    };
    let unnamed = Schema::numeric(2, Output::identity(1));
    for (schema, names, expected) in [
        (&schema(), &["age", "x"][..], "the table lacks \"home\""),
        (&schema(), &["age", "home", "age "], "the table has two columns named \"age\""),
        (&unnamed, &["x", "y"], "[0, 1]"),
        (&unnamed, &["f1", "x", "f0"], "[2, 0]"),
        (&unnamed, &["id", "f0"], "the table lacks \"f1\""),
        (&unnamed, &["x", "y", "z"], "found 3 columns"),
    ] {
        assert!(places(schema, names).starts_with(expected), "{names:?}");
    }
}

#[test]
fn names_that_lightgbm_saved_with_underscores_are_found() {
    let saved = ["_height", "height", "weight_", "_body_mass_"];
    let found = Matches::of(&["height", " height", "weight ", "Body Mass"], saved);
    assert_eq!((found.places, found.duplicate), ([1, 0, 2, 3].map(Some).to_vec(), None));
}

#[test]
fn records_that_all_lack_a_feature_are_still_sent() {
    let mut table = Table::of_records(&schema(), &["age"]);
    table.push(&[Integer(40)]);
    assert_eq!(table.rows().len(), 1);
    assert!(table.rows()[0].iter().all(|cell| cell.is_nan()));
    assert!(table.unreadable()[0].problem.to_string().contains("lacks"));
}

#[test]
fn a_server_cannot_make_an_unreadable_row_large() {
    let long = |at| format!("{at}{}", "\u{1}".repeat(4000));
    let feature = Feature::categorical(long(0), (0..8).map(long).collect(), Unseen::Refused);
    let schema = Schema { features: vec![feature], ..schema() };
    let mut table = Table::positional(&schema, 1).unwrap();
    table.push(&[Text("other")]);
    assert!(table.unreadable()[0].to_string().len() < 1000);
}
