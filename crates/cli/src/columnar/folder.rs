//! The parts in a folder, as Spark, Hive and pyarrow lay them out.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::part::{Constant, Format, Part};
use crate::rows::{Error, Problem};

/// How a folder's name says that its column is null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// Table formats keep files that are no longer part of the table.
const TABLE_LOGS: [&str; 3] = ["_delta_log", ".hoodie", "_spark_metadata"];

const NOT_A_PART: &str = "a folder's parts must be Parquet or Arrow, and this is neither; move it out, or write it again";
const NO_PARTS: &str =
    "the folder has no parts; name a file, or a folder of Parquet or Arrow files";
const HAS_HISTORY: &str = "the folder is a table of Delta, Hudi or Spark's streaming, whose files may hold deleted rows; \
    write it out as plain Parquet, or score it on Spark";

/// The parts in the order of their names, with `part-2` before `part-10`.
pub fn parts_in(folder: &Path) -> Result<Vec<Part>, Error> {
    let mut parts = Vec::new();
    collect(folder, &[], &mut parts)?;
    if parts.is_empty() { Err(fault(folder, Problem::Folder(NO_PARTS))) } else { Ok(parts) }
}

fn collect(folder: &Path, constants: &[Constant], parts: &mut Vec<Part>) -> Result<(), Error> {
    if TABLE_LOGS.iter().any(|log| folder.join(log).exists()) {
        return Err(fault(folder, Problem::Folder(HAS_HISTORY)));
    }
    for (name, path) in entries(folder).map_err(|error| fault(folder, Problem::Io(error)))? {
        // Such as `_SUCCESS` and `.part-0.crc`.
        if name.starts_with('.') || name.starts_with('_') && !name.contains('=') {
            continue;
        }
        if path.is_dir() {
            let constants = Vec::from_iter(constants.iter().cloned().chain(constant(&name)));
            collect(&path, &constants, parts)?;
            continue;
        }
        let mut start = Vec::new();
        let read = File::open(&path).and_then(|file| file.take(8).read_to_end(&mut start));
        read.map_err(|error| fault(&path, Problem::Io(error)))?;
        let format = Format::of(&start).ok_or_else(|| fault(&path, Problem::Folder(NOT_A_PART)))?;
        parts.push(Part::at(path, format, constants.to_vec()));
    }
    Ok(())
}

fn entries(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into(), entry.path());
    let mut entries: Vec<(String, _)> =
        fs::read_dir(folder)?.map(|entry| entry.map(named)).collect::<Result<_, _>>()?;
    entries.sort_by_cached_key(|(name, _)| {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        Vec::from_iter(runs.map(|run| (run.len(), run.to_vec())))
    });
    Ok(entries)
}

fn constant(folder: &str) -> Option<Constant> {
    let (column, cell) = folder.split_once('=')?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decoded(column), (cell != NULL).then(|| decoded(cell))))
}

fn fault(path: &Path, problem: Problem) -> Error {
    Error::of_file(problem).within(&path.display().to_string())
}
