//! Parquet, Arrow and gzip. python/tests/test_files.py has the files of other libraries.

use std::fs::{self, File};
use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Float64Array, Int32Array, RecordBatch, StringArray};
use arrow_cast::cast;
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::DataType;
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::program::{Folder, assert_has, assert_results, head, table};
use crate::service::replica::Replica;

const PREDICT: &str = "--model model.json";

/// Six rows, with `id` counting from 7 and a colour that is named `NA`.
fn setting() -> (Folder, RecordBatch) {
    let folder = Folder::of("xgb_categorical").first_rows(6);
    let lines = table(&folder.read("rows.csv"));
    let column = |(place, name): (usize, &String)| {
        let cells =
            lines[1..].iter().map(|line| Some(&line[place]).filter(|cell| !cell.is_empty()));
        let words = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
        let kind = if name == "colour" { words } else { DataType::Float64 };
        (name.clone(), cast(&StringArray::from_iter(cells), &kind).unwrap())
    };
    let id = ("id".to_owned(), Arc::new(Int32Array::from_iter_values(7..13)) as ArrayRef);
    let batch =
        RecordBatch::try_from_iter(lines[0].iter().enumerate().rev().map(column).chain([id]));
    (folder, batch.unwrap())
}

fn with(batch: &RecordBatch, name: &str, cells: ArrayRef) -> RecordBatch {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let others = columns.map(|(field, cells)| (field.name().as_str(), cells.clone()));
    RecordBatch::try_from_iter(others.filter(|(other, _)| *other != name).chain([(name, cells)]))
        .unwrap()
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_file(batch: &RecordBatch) -> Vec<u8> {
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD));
    let mut writer =
        FileWriter::try_new_with_options(Vec::new(), &batch.schema(), options.unwrap()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_stream(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    [0, 3].into_iter().for_each(|first| writer.write(&batch.slice(first, 3)).unwrap());
    writer.into_inner().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn read_parquet(folder: &Folder, name: &str) -> RecordBatch {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(folder.path(name)).unwrap());
    builder.unwrap().build().unwrap().next().unwrap().unwrap()
}

#[test]
fn each_format_is_told_by_its_content_in_a_file_and_on_standard_input() {
    let (folder, batch) = setting();
    let (replica, csv) = (Replica::start(&folder, "model.json"), folder.read("rows.csv"));
    let (first, rest) = csv.as_bytes().split_at(50);
    let members = [gzip(first), gzip(rest)].concat();
    for file in [parquet(&batch), arrow_file(&batch), arrow_stream(&batch), members] {
        folder.write("rows.csv", file);
        assert_results(&folder.succeeds(&replica.predict("")).out, &folder.read("expected.csv"));
        let mut piped = folder.command("predict - --dry-run --model model.json");
        let said =
            piped.stdin(File::open(folder.path("rows.csv")).unwrap()).output().unwrap().stderr;
        assert_has(&String::from_utf8(said).unwrap(), "6 rows can be scored");
    }
}

#[test]
fn a_folders_parts_go_in_order_and_its_names_give_cells() {
    let (folder, mut batch) = setting();
    let colours = Vec::from_iter(
        table(&folder.read("rows.csv")).into_iter().skip(1).map(|line| line[4].clone()),
    );
    batch.remove_column(0);
    for (row, colour) in colours.iter().enumerate() {
        let part = format!("rows/day={}/colour={}", 8 + row, colour.replace('e', "%65"));
        fs::create_dir_all(folder.path(&part)).unwrap();
        folder.write(part + "/part-0", parquet(&batch.slice(row, 1)));
    }
    ["rows/_SUCCESS", "rows/.part-0.crc"].into_iter().for_each(|name| folder.write(name, ""));
    folder.succeeds("verify model.json rows --expected expected.csv");

    folder.write("rows/part-1", &parquet(&batch)[..200]);
    folder.exits(2, &format!("predict rows {PREDICT} -o rows/part-1"), "would destroy");
    let run = folder.exits(1, &format!("predict rows {PREDICT}"), "part-1: the file is damaged");
    assert_eq!(run.out, "");
    fs::create_dir(folder.path("rows/_delta_log")).unwrap();
    folder.exits(1, &format!("predict rows {PREDICT}"), "may hold deleted rows");
}

#[test]
fn results_in_parquet_have_types_and_outlast_a_refusal() {
    let (folder, batch) = setting();
    folder.write("rows.parquet", parquet(&batch));
    let replica = Replica::start(&folder, "model.json --rows-per-hour 4");
    let predict =
        format!("predict rows.parquet --server {} --id id -o out.parquet", replica.address);
    folder.exits(1, &predict, "4 rows an hour");

    let found = read_parquet(&folder, "out.parquet");
    assert_eq!(&found["id"], &batch["id"].slice(0, 4));
    let expected = table(&head(&folder.read("expected.csv"), 5));
    let column = |place: usize, kind| {
        cast(&StringArray::from_iter_values(expected[1..].iter().map(|line| &line[place])), &kind)
            .unwrap()
    };
    assert_eq!(&found["label"], &column(3, DataType::Int64));
    let [found, wanted] = [found["margin_0"].clone(), column(0, DataType::Float64)]
        .map(|cells| Float64Array::from(cells.to_data()));
    assert!(found.values().iter().zip(wanted.values()).all(|(a, b)| (a - b).abs() < 2e-5));
    folder.exits(2, &(predict + " --resume"), "cannot be continued");

    let formulas =
        with(&batch, "id", Arc::new(StringArray::from([Some("=1+1"), Some(""), None].repeat(2))));
    folder.write("rows.parquet", parquet(&formulas));
    folder.succeeds(&format!("predict rows.parquet {PREDICT} --id id -o out.parquet"));
    assert_eq!(&read_parquet(&folder, "out.parquet")["id"], &formulas["id"]);
}

#[test]
fn no_cell_changes_what_a_server_is_sent_and_a_columns_type_is_refused_first() {
    let (folder, batch) = setting();
    let (replica, long) = (Replica::start(&folder, "model.json"), vec![b'a'; 20_000]);
    let colours: [&[u8]; 6] = [b"mauve", b"\xff", &long, b"null", b"blue", b"NA"];
    folder.write(
        "rows.csv",
        parquet(&with(&batch, "colour", Arc::new(BinaryArray::from_iter_values(colours)))),
    );
    folder.succeeds(&replica.predict("--rejects bad.csv --id id"));
    assert_eq!(replica.total("rows"), 6);
    let bad = table(&folder.read("bad.csv"));
    assert_eq!(bad[0][2..], ["id", "age", "balance", "ratio", "visits", "colour"]);
    let causes = ["is not among", "not UTF-8", "longer than 16 KiB", "\"null\" is not among"];
    assert_eq!(bad.len(), 1 + causes.len());
    bad[1..].iter().zip(causes).for_each(|(line, cause)| assert_has(&line[1], cause));

    let dates = cast(&batch["id"], &DataType::Date32).unwrap();
    folder.write("rows.csv", parquet(&with(&batch, "age", dates)));
    folder.exits(1, &replica.predict(""), "(\"age\"): the column has the type Date32");
    assert_eq!(replica.total("rows"), 6);
}

#[test]
fn damage_anywhere_gives_an_error_with_the_files_name_and_never_a_panic() {
    let (folder, batch) = setting();
    for file in [parquet(&batch), arrow_file(&batch), arrow_stream(&batch)] {
        let mut refused = 0;
        for at in (8..file.len()).step_by(file.len() / 60) {
            let mut damaged = file.clone();
            damaged[at..].iter_mut().take(6).for_each(|byte| *byte ^= 0x7f);
            folder.write("damaged", damaged);
            let run = folder.run(&format!("predict damaged {PREDICT} --dry-run"));
            assert!(
                matches!(run.status, Some(0 | 1)) && !run.err.contains("panicked"),
                "{}",
                run.err
            );
            refused += usize::from(run.err.contains("error: damaged"));
        }
        assert!(refused > 5);
    }
}

#[test]
fn a_batch_that_would_unpack_to_terabytes_is_refused() {
    let (folder, batch) = setting();
    let zeros =
        RecordBatch::try_from_iter(["age", "balance", "ratio", "visits", "colour"].map(|name| {
            (name, Arc::new(Float64Array::from(vec![0.0; 1001 * batch.num_rows()])) as ArrayRef)
        }));
    let mut file = arrow_file(&zeros.unwrap());
    let size = (8 * 1001 * batch.num_rows() as u64).to_le_bytes();
    let at = file.windows(8).position(|bytes| bytes == size).unwrap();
    file[at + 5] = 1;
    folder.write("large", file);
    folder.exits(
        1,
        &format!("predict large {PREDICT}"),
        "large: a block of its rows takes more than",
    );
}
