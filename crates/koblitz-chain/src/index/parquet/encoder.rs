//! Writes a Parquet file of any schema, with a checksum for each column chunk.

use std::mem::take;
use std::sync::Arc;

use bytes::Bytes;
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use super::{CHECKSUMS_KEY, CREATED_BY, Checksums};
use crate::index::folder::Staged;
use crate::index::manifest::Stored;
use crate::{Error, Result};

pub(super) type GroupWriter<'a> = SerializedRowGroupWriter<'a, Vec<u8>>;

/// Hashes and points neither compress nor have useful bounds. Heights have bounds.
pub(super) fn properties() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_created_by(CREATED_BY.into())
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_column_statistics_enabled("height".into(), EnabledStatistics::Chunk)
}

pub(super) struct Encoder {
    file: Staged,
    /// Encodes into memory, where each row group is summed before it goes to `file`.
    encoder: SerializedFileWriter<Vec<u8>>,
    checksums: Checksums,
}

impl Encoder {
    pub fn new(file: Staged, schema: &str, properties: WriterPropertiesBuilder) -> Self {
        let schema = Arc::new(parse_message_type(schema).expect("a constant"));
        let encoder = SerializedFileWriter::new(vec![], schema, Arc::new(properties.build()))
            .expect("a sound schema, written to memory");
        Self { file, encoder, checksums: Checksums::default() }
    }

    pub fn write_group(
        &mut self,
        encode: impl FnOnce(&mut GroupWriter) -> Result<(), ParquetError>,
    ) -> Result<()> {
        let mut group = self.encoder.next_row_group().map_err(encoding)?;
        encode(&mut group).map_err(encoding)?;
        let metadata = group.close().map_err(encoding)?;
        self.encoder.flush()?;
        let bytes = take(self.encoder.inner_mut());
        let offset = self.encoder.bytes_written() - bytes.len();
        let chunks = metadata.columns().iter().map(|column| {
            let (start, length) = column.byte_range();
            crc32fast::hash(&bytes[start as usize - offset..][..length as usize])
        });
        self.checksums.0.push(chunks.collect());
        self.file.write(&bytes)
    }

    /// Ends the file, and gives the CRC-32 of its footer.
    pub fn finish(mut self, first: u32, last: u32) -> Result<(Stored, u32)> {
        let checksums = serde_json::to_string(&self.checksums).expect("plain data");
        self.encoder.append_key_value_metadata(KeyValue::new(CHECKSUMS_KEY.into(), checksums));
        let tail = self.encoder.into_inner().map_err(encoding)?;
        self.file.write(&tail)?;
        // A file ends with its footer, the footer's length and four letters.
        let (rest, trailer) = tail.split_last_chunk::<8>().expect("a trailer");
        let length = u32::from_le_bytes(*trailer.first_chunk().expect("4 of 8 bytes"));
        Ok((self.file.finish(first, last)?, crc32fast::hash(&rest[rest.len() - length as usize..])))
    }
}

fn encoding(error: ParquetError) -> Error {
    Error::malformed(error).about("cannot encode the rows")
}

pub(super) fn column<T: DataType>(
    group: &mut GroupWriter,
    values: &[T::T],
    levels: Option<&Levels>,
) -> Result<(), ParquetError> {
    let mut column = group.next_column()?.expect("a column of the schema");
    let (definition, repetition) = levels.map(|l| (&l.definition[..], &l.repetition[..])).unzip();
    column.typed::<T>().write_batch(values, definition, repetition)?;
    column.close()
}

pub(super) fn blobs<T: From<ByteArray>>(values: &[u8], width: usize) -> Vec<T> {
    let bytes = Bytes::copy_from_slice(values);
    let value = |i| ByteArray::from(bytes.slice(i * width..(i + 1) * width)).into();
    (0..values.len() / width).map(value).collect()
}

/// Parquet's description of where lists start and what is null.
pub(super) struct Levels {
    pub definition: Vec<i16>,
    pub repetition: Vec<i16>,
}
