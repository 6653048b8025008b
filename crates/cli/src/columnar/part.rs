//! One Parquet or Arrow file, as batches of some of its columns.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowBinaryType, ArrowStringType, ProjectionMask};

use super::ipc::{self, Ipc, LIMIT_MIB};
use super::panics::{damaged, decoding};
use crate::rows::{Error, Input, Problem};

pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch, Problem>> + Send>;
/// A column that a folder's name gives, as in `year=2024`, and its cell in every row below.
pub(super) type Constant = (String, Option<String>);

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Parquet,
    ArrowFile,
    ArrowStream,
}

/// A file that has not been opened.
pub struct Part {
    pub(super) name: String,
    pub(super) constants: Vec<Constant>,
    /// Whether reading may wait for a writer.
    pub(super) is_live: bool,
    format: Format,
    place: Place,
}

enum Place {
    Path(PathBuf),
    Copy(File),
    /// Until it is opened.
    Stream(Option<Box<dyn Read + Send>>),
}

/// A file whose schema has been read.
pub(super) enum Opened {
    Parquet(Box<ParquetRecordBatchReaderBuilder<File>>),
    Arrow(Ipc),
}

impl Format {
    /// The format of a file that starts with these bytes.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            // A Thrift field follows, where a CSV file's header would go on with text.
            [b'P', b'A', b'R', b'1', next, ..] if !b"\t\r\n".contains(next) && *next < b' ' => {
                Some(Self::Parquet)
            }
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => Some(Self::ArrowFile),
            _ => start.starts_with(&ipc::MARKER).then_some(Self::ArrowStream),
        }
    }
}

impl Part {
    pub fn at(path: PathBuf, format: Format, constants: Vec<Constant>) -> Self {
        let name = path.display().to_string();
        Self { name, constants, is_live: false, format, place: Place::Path(path) }
    }

    /// Only a stream can be read from its start. The others are copied to a file without a name.
    pub fn of(
        Input { name, mut bytes, is_live, .. }: Input,
        format: Format,
    ) -> Result<Self, Error> {
        let is_stream = format == Format::ArrowStream;
        let place = if is_stream {
            Place::Stream(Some(bytes))
        } else {
            let copy = tempfile::tempfile()
                .and_then(|mut copy| io::copy(&mut bytes, &mut copy).map(|_| copy));
            Place::Copy(copy.map_err(|error| Error::of_file(Problem::Io(error)).within(&name))?)
        };
        Ok(Self { name, constants: Vec::new(), is_live: is_live && is_stream, format, place })
    }

    pub(super) fn open(&mut self) -> Result<Opened, Problem> {
        let file = match &mut self.place {
            Place::Path(path) => File::open(path),
            Place::Copy(file) => file.rewind().and_then(|()| file.try_clone()),
            Place::Stream(bytes) => {
                let bytes = bytes.take().expect("only a folder's parts are opened twice");
                return decoding(|| Ipc::of_stream(bytes)).map(Opened::Arrow);
            }
        };
        let file = file.map_err(Problem::Io)?;
        decoding(|| match self.format {
            Format::ArrowFile => Ipc::of_file(file).map(Opened::Arrow),
            Format::ArrowStream => Ipc::of_stream(Box::new(file)).map(Opened::Arrow),
            Format::Parquet => {
                // Views share a dictionary's text, which copies could multiply without bound.
                let options = ArrowReaderOptions::new()
                    .with_skip_arrow_metadata(true)
                    .with_arrow_string_type(Some(ArrowStringType::Utf8View))
                    .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView));
                let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options);
                Ok(Opened::Parquet(builder.map_err(damaged)?.into()))
            }
        })
    }
}

impl Opened {
    pub fn schema(&self) -> SchemaRef {
        match self {
            Self::Parquet(builder) => builder.schema().clone(),
            Self::Arrow(ipc) => ipc.schema.clone(),
        }
    }

    /// The number of rows, if the file states it.
    pub fn rows(&self) -> Option<u64> {
        let Self::Parquet(builder) = self else { return None };
        builder.metadata().file_metadata().num_rows().try_into().ok()
    }

    /// Batches of these columns, whose places are in ascending order.
    pub fn batches(self, columns: Vec<usize>) -> Result<Batches, Problem> {
        let builder = match self {
            Self::Parquet(builder) => *builder,
            Self::Arrow(ipc) => return Ok(ipc.batches(columns)),
        };
        decoding(|| {
            let mask = ProjectionMask::roots(builder.parquet_schema(), columns);
            let groups = builder.metadata().row_groups();
            let chunks = groups.iter().flat_map(|group| group.columns().iter().enumerate());
            for (_, chunk) in chunks.filter(|(leaf, _)| mask.leaf_included(*leaf)) {
                let bytes = chunk.uncompressed_size().max(chunk.compressed_size());
                if bytes.cast_unsigned() > LIMIT_MIB << 20 {
                    return Err(Problem::LargeBlock { limit_mib: LIMIT_MIB });
                }
            }
            // Damage can end a column early without an error.
            let mut left: i64 = groups.iter().map(|group| group.num_rows()).sum();
            let mut batches = builder.with_projection(mask).build().map_err(damaged)?;
            Ok(Box::new(std::iter::from_fn(move || match batches.next() {
                None if left == 0 => None,
                None => Some(Err(damaged("it has another number of rows than it says"))),
                Some(batch) => {
                    Some(batch.inspect(|batch| left -= batch.num_rows() as i64).map_err(damaged))
                }
            })) as Batches)
        })
    }
}
