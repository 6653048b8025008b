//! Arrow's files and streams. Each message's sizes are checked before the arrow crate unpacks it.
//!
//! ```text
//! message   marker | length | metadata | body
//! stream    schema message | dictionaries and batches ... | marker | 0
//! file      "ARROW1" | a stream | footer, with each message's offset | its length | "ARROW1"
//! ```

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::vec;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_ipc::{Block, MessageHeader, MetadataVersion, root_as_footer, root_as_message};
use arrow_schema::SchemaRef;

use super::panics::damaged;
use super::part::Batches;
use crate::rows::Problem;

pub const MARKER: [u8; 4] = [0xff; 4];
/// The most that an Arrow batch, or one column of a Parquet row group, may take when unpacked.
pub const LIMIT_MIB: u64 = 2048;
/// The marker and the length.
const PREFIX: usize = 8;
/// The footer's length and the closing name.
const TRAILER: usize = 10;

pub struct Ipc {
    pub schema: SchemaRef,
    version: MetadataVersion,
    messages: Messages,
}

enum Messages {
    Stream(Box<dyn Read + Send>),
    /// With the offsets of the dictionaries, and then of the batches.
    File(File, vec::IntoIter<i64>),
}

struct Message {
    kind: MessageHeader,
    block: Block,
    bytes: Buffer,
}

impl Ipc {
    pub fn of_stream(bytes: Box<dyn Read + Send>) -> Result<Self, Problem> {
        let mut messages = Messages::Stream(Box::new(BufReader::new(bytes)));
        let first = messages.next()?.ok_or_else(|| damaged("it has no schema"))?;
        let metadata = root_as_message(&first.bytes[PREFIX..]).map_err(damaged)?;
        Self::new(metadata.header_as_schema(), metadata.version(), messages)
    }

    pub fn of_file(mut file: File) -> Result<Self, Problem> {
        let (mut trailer, mut footer) = ([0; TRAILER], Vec::new());
        file.seek(SeekFrom::End(-(TRAILER as i64))).map_err(damaged)?;
        file.read_exact(&mut trailer).map_err(damaged)?;
        let length = read_footer_length(trailer).map_err(damaged)?;
        file.seek(SeekFrom::End(-((TRAILER + length) as i64))).map_err(damaged)?;
        append(&mut file, length as u64, &mut footer)?;

        let footer = root_as_footer(&footer).map_err(damaged)?;
        let blocks =
            [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten();
        let offsets = Vec::from_iter(blocks.map(Block::offset));
        Self::new(footer.schema(), footer.version(), Messages::File(file, offsets.into_iter()))
    }

    fn new(
        schema: Option<arrow_ipc::Schema>,
        version: MetadataVersion,
        messages: Messages,
    ) -> Result<Self, Problem> {
        let schema = schema.filter(|schema| schema.endianness().equals_to_target_endianness());
        let schema = schema.ok_or_else(|| damaged("it has no schema in this byte order"))?;
        Ok(Self { schema: try_fb_to_schema(schema).map_err(damaged)?.into(), version, messages })
    }

    pub fn batches(self, columns: Vec<usize>) -> Batches {
        let Self { schema, version, mut messages } = self;
        let mut decoder = FileDecoder::new(schema, version).with_projection(columns);
        let mut next = move || -> Result<Option<RecordBatch>, Problem> {
            while let Some(Message { kind, block, bytes }) = messages.next()? {
                if kind == MessageHeader::DictionaryBatch {
                    decoder.read_dictionary(&block, &bytes).map_err(damaged)?;
                } else if let Some(batch) =
                    decoder.read_record_batch(&block, &bytes).map_err(damaged)?
                {
                    return Ok(Some(batch));
                }
            }
            Ok(None)
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }
}

impl Messages {
    fn next(&mut self) -> Result<Option<Message>, Problem> {
        match self {
            Self::Stream(bytes) => Message::read(bytes),
            Self::File(file, offsets) => {
                let Some(offset) = offsets.next() else { return Ok(None) };
                file.seek(SeekFrom::Start(offset.cast_unsigned())).map_err(damaged)?;
                Message::read(file)?.ok_or_else(|| damaged("a batch is missing")).map(Some)
            }
        }
    }
}

impl Message {
    /// `None` at the end of a stream, which need not be marked.
    fn read(input: &mut impl Read) -> Result<Option<Self>, Problem> {
        let mut bytes = Vec::new();
        input.take(PREFIX as u64).read_to_end(&mut bytes).map_err(Problem::Io)?;
        let length = match bytes.strip_prefix(&MARKER).and_then(|rest| rest.try_into().ok()) {
            Some(length) => u32::from_le_bytes(length),
            None if bytes.is_empty() => 0,
            None => return Err(damaged("a message lacks its marker")),
        };
        if length == 0 {
            return Ok(None);
        }
        append(input, length.into(), &mut bytes)?;
        let (start, mut whole) = (bytes.len(), bytes.clone());
        let metadata = root_as_message(&bytes[PREFIX..]).map_err(damaged)?;
        append(input, metadata.bodyLength().cast_unsigned(), &mut whole)?;

        let dictionary = || metadata.header_as_dictionary_batch()?.data();
        let batch = metadata.header_as_record_batch().or_else(dictionary);
        // A column of nulls has no bytes, however many rows it claims.
        check_size(batch.map_or(0, |batch| batch.length().cast_unsigned()))?;
        let packed = batch.filter(|batch| batch.compression().is_some());
        // A packed buffer starts with its size when unpacked, or with -1 if it was left as it is.
        let unpacked = |buffer: &arrow_ipc::Buffer| {
            let body = whole[start..].get(usize::try_from(buffer.offset()).ok()?..)?;
            let size = i64::from_le_bytes(*body.first_chunk().filter(|_| buffer.length() > 0)?);
            u64::try_from(size).ok()
        };
        let buffers = packed.and_then(|batch| batch.buffers()).into_iter().flatten();
        check_size(buffers.filter_map(unpacked).fold(0, u64::saturating_add))?;

        let block = Block::new(0, start.try_into().map_err(damaged)?, metadata.bodyLength());
        Ok(Some(Self { kind: metadata.header_type(), block, bytes: whole.into() }))
    }
}

/// Takes memory only for the bytes that are really there.
fn append(input: &mut impl Read, length: u64, bytes: &mut Vec<u8>) -> Result<(), Problem> {
    check_size(length)?;
    let found = input.take(length).read_to_end(bytes).map_err(Problem::Io)?;
    (found as u64 == length).then_some(()).ok_or_else(|| damaged("it ends inside a message"))
}

fn check_size(bytes: u64) -> Result<(), Problem> {
    (bytes <= LIMIT_MIB << 20).then_some(()).ok_or(Problem::LargeBlock { limit_mib: LIMIT_MIB })
}
