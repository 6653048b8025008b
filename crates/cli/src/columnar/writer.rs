//! Writes results as Parquet.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_array::builder::StringBuilder;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::files;

const BATCH_CELLS: usize = 1 << 16;
/// A row group is held in memory until it is full.
const ROW_GROUP_BYTES: usize = 8 << 20;

/// Takes each row as text, in which numbers lose nothing.
pub struct ParquetWriter {
    path: PathBuf,
    schema: SchemaRef,
    file: ArrowWriter<File>,
    columns: Vec<StringBuilder>,
    cells: usize,
}

impl ParquetWriter {
    pub fn create(path: &Path, columns: impl Iterator<Item = (String, DataType)>) -> Result<Self> {
        let fields = Vec::from_iter(columns.map(|(name, kind)| Field::new(name, kind, true)));
        let columns = fields.iter().map(|_| StringBuilder::with_capacity(0, 0)).collect();
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
        let schema = SchemaRef::new(Schema::new(fields));
        let file =
            ArrowWriter::try_new(files::create(path)?, schema.clone(), Some(properties.build()));
        let file = file.with_context(|| files::cannot_write(path))?;
        Ok(Self { path: path.to_owned(), schema, file, columns, cells: 0 })
    }

    pub fn write<'a>(&mut self, row: impl Iterator<Item = Option<&'a str>>) -> Result<()> {
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.append_option(cell);
        }
        self.cells += self.columns.len();
        if self.cells >= BATCH_CELLS {
            self.write_batch().with_context(|| files::cannot_write(&self.path))?;
        }
        Ok(())
    }

    /// Writes the footer, without which nothing of the file can be read.
    pub fn finish(mut self) -> Result<()> {
        let outcome = self.write_batch().and_then(|()| Ok(self.file.finish().map(drop)?));
        outcome.with_context(|| files::cannot_write(&self.path))
    }

    fn write_batch(&mut self) -> Result<()> {
        self.cells = 0;
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        let columns = self.columns.iter_mut().zip(self.schema.fields());
        let typed = columns
            .map(|(text, field)| cast_with_options(&text.finish(), field.data_type(), &strictly));
        let batch = RecordBatch::try_new(self.schema.clone(), typed.collect::<Result<_, _>>()?)?;
        Ok(self.file.write(&batch)?)
    }
}
