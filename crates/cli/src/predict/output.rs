//! Where the results go: CSV line by line, or Parquet if the file's name says so.

use std::path::Path;

use anyhow::Result;
use arrow_schema::DataType;
use indicatif::ProgressBar;
use silentwood::ClassType;

use crate::columnar::ParquetWriter;
use crate::results::{Format, Writer};

pub enum Output {
    Csv(Box<Writer>),
    Parquet(Box<ParquetWriter>),
}

pub fn is_parquet(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("parquet"))
}

impl Output {
    /// The identifier keeps the type that it had in the input.
    pub fn parquet(path: &Path, format: &Format, id: DataType, label: ClassType) -> Result<Self> {
        let of_output = |name: &str| match (name, label) {
            ("label", ClassType::Integer) => DataType::Int64,
            ("label", ClassType::Float) => DataType::Float64,
            ("label", ClassType::Truth) => DataType::Boolean,
            _ if name == "label" || name.starts_with("reason_") => DataType::Utf8,
            _ => DataType::Float64,
        };
        let mut id = format.has_id().then_some(id);
        let columns = format.header().into_iter().map(|name| {
            let kind = id.take().unwrap_or_else(|| of_output(&name));
            (name, kind)
        });
        Ok(Self::Parquet(ParquetWriter::create(path, columns)?.into()))
    }

    /// An empty cell stands for none, unless it is an identifier and the row has one.
    pub fn write(&mut self, line: &[String], has_id: bool, progress: &ProgressBar) -> Result<()> {
        match self {
            Self::Csv(writer) if writer.is_terminal() => progress.suspend(|| writer.write(line)),
            Self::Csv(writer) => writer.write(line),
            Self::Parquet(writer) => writer.write(line.iter().enumerate().map(|(place, cell)| {
                Some(cell.as_str()).filter(|cell| !cell.is_empty() || place == 0 && has_id)
            })),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::Csv(_) => Ok(()),
            Self::Parquet(writer) => writer.finish(),
        }
    }
}
