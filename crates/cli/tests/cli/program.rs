//! Runs the binary in a scratch folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A scratch folder, which is the program's working directory.
pub struct Folder(TempDir);

/// What one run gave.
pub struct Run {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures")
}

impl Folder {
    /// A folder with a copy of the files in `case`, which is relative to the fixtures.
    pub fn of(case: impl AsRef<Path>) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for entry in fs::read_dir(fixtures().join(case)).unwrap().map(Result::unwrap) {
            folder.write(entry.file_name(), fs::read(entry.path()).unwrap());
        }
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// Keeps the header and this many rows of `rows.csv` and `expected.csv`.
    pub fn first_rows(self, count: usize) -> Self {
        for name in ["rows.csv", "expected.csv"] {
            self.write(name, head(&self.read(name), count + 1));
        }
        self
    }

    /// The program with these arguments, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_silentwood"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        let output = self.command(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Run { status: output.status.code(), out, err }
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> Run {
        self.exits(0, arguments, "")
    }

    /// Expects this status, and `message` on standard error.
    #[track_caller]
    pub fn exits(&self, status: i32, arguments: &str, message: &str) -> Run {
        let run = self.run(arguments);
        assert_eq!(run.status, Some(status), "{arguments}: {}", run.err);
        assert_has(&run.err, message);
        run
    }
}

pub fn head(text: &str, lines: usize) -> String {
    text.split_inclusive('\n').take(lines).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

pub fn table(text: &str) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.into_deserialize().map(Result::unwrap).collect()
}

/// The results without their scores, if they have labels.
pub fn label_column(results: &str) -> Option<String> {
    let (lines, mut labels) = (table(results), csv::Writer::from_writer(Vec::new()));
    let column = lines[0].iter().position(|name| name == "label")?;
    lines.iter().for_each(|line| labels.write_record([&line[column]]).unwrap());
    String::from_utf8(labels.into_inner().unwrap()).ok()
}

/// Expects the same columns and labels, and numbers within the promised tolerance.
#[track_caller]
pub fn assert_results(found: &str, expected: &str) {
    let (found, expected) = (table(found), table(expected));
    assert_eq!((found.first(), found.len()), (expected.first(), expected.len()));
    for (line, (row, wanted)) in (1..).zip(found.iter().zip(&expected)) {
        for (name, (cell, wanted)) in expected[0].iter().zip(row.iter().zip(wanted)) {
            let agrees = match (cell.parse::<f64>(), wanted.parse::<f64>()) {
                (Ok(a), Ok(b)) if name != "label" => {
                    a == b || (a - b).abs() <= 1e-5 + 1e-5 * b.abs()
                }
                _ => cell == wanted,
            };
            assert!(agrees, "line {line}: {name} is {cell}, not {wanted}");
        }
    }
}
