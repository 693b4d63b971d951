//! A Parquet file of any schema: its footer, and the checked bytes of its column chunks.

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::Statistics;

use super::{CHECKSUMS_KEY, Checksums};
use crate::index::folder::Folder;
use crate::index::manifest::{Stored, damaged};
use crate::{Error, Result};

const MAX_FOOTER_BYTES: u64 = 256 << 20;
/// DuckDB writes 122,880 rows to a row group, and Arrow 1,048,576.
const MAX_GROUP_ROWS: i64 = 1 << 23;
pub(super) const MAX_CHUNK_VALUES: usize = 1 << 25;
const MAX_CHUNK_BYTES: i64 = 1 << 30;

pub(in crate::index) struct Container {
    name: String,
    file: File,
    bytes: u64,
    pub(super) metadata: ParquetMetaData,
    checksums: Option<Checksums>,
}

impl Container {
    /// Opens a file of an index, given what the manifest says of it.
    pub(super) fn listed(folder: &Folder, file: &Stored, footer: u32, rows: u64) -> Result<Self> {
        let name = folder.path(&file.path).display().to_string();
        let this = Self::open(folder.open(file)?, name, Some(footer))?;
        if this.rows() != rows || this.checksums.is_none() {
            return Err(damaged("it is not the file that the manifest lists").in_file(this.name));
        }
        Ok(this)
    }

    pub(super) fn open(file: File, name: String, footer_crc32: Option<u32>) -> Result<Self> {
        let read = || {
            let bytes = file.metadata()?.len();
            let footer = read_footer(&file, bytes)?;
            if footer_crc32.is_some_and(|expected| crc32fast::hash(&footer) != expected) {
                return Err(damaged("the footer's checksum does not match"));
            }
            let metadata =
                guarded(|| ParquetMetaDataReader::decode_metadata(&footer).map_err(undecodable))?;
            check_sizes(&metadata)?;
            Ok((bytes, checksums(&metadata), metadata))
        };
        let (bytes, checksums, metadata) = read().map_err(|error| error.in_file(&name))?;
        Ok(Self { name, file, bytes, metadata, checksums })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub fn groups(&self) -> usize {
        self.metadata.num_row_groups()
    }

    pub fn group_rows(&self, group: usize) -> usize {
        self.metadata.row_group(group).num_rows() as usize
    }

    pub fn rows(&self) -> u64 {
        (0..self.groups()).map(|group| self.group_rows(group) as u64).sum()
    }

    /// The pages of a chunk that exists, checked if the file has checksums.
    pub(super) fn pages(
        &self,
        group: usize,
        column: usize,
    ) -> Result<SerializedPageReader<ColumnChunk>> {
        let metadata = self.metadata.row_group(group).column(column);
        let (start, length) = self.extent(metadata)?;
        let bytes = read_at(&self.file, start, length)?;
        if let Some(Checksums(sums)) = &self.checksums
            && sums[group][column] != crc32fast::hash(&bytes)
        {
            return Err(damaged("its checksum does not match"));
        }
        let chunk = Arc::new(ColumnChunk { start, bytes: bytes.into() });
        SerializedPageReader::new(chunk, metadata, self.group_rows(group), None)
            .map_err(undecodable)
    }

    /// As `pages`, but without checksums to check, only one page at a time is in memory. Such
    /// readers share the file's position, so only one thread at a time may use them.
    pub(super) fn page_stream(&self, group: usize, column: usize) -> Result<Box<dyn PageReader>> {
        if self.checksums.is_some() {
            return Ok(Box::new(self.pages(group, column)?));
        }
        let metadata = self.metadata.row_group(group).column(column);
        self.extent(metadata)?;
        let file = self.file.try_clone()?;
        let pages =
            SerializedPageReader::new(Arc::new(file), metadata, self.group_rows(group), None);
        Ok(Box::new(pages.map_err(undecodable)?))
    }

    /// Where a chunk starts, and its length.
    fn extent(&self, chunk: &ColumnChunkMetaData) -> Result<(u64, u64)> {
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        let start = start.cast_unsigned();
        let length = chunk.compressed_size().cast_unsigned();
        if start.saturating_add(length) > self.bytes {
            return Err(damaged("it lies outside the file"));
        }
        Ok((start, length))
    }

    /// A required column that we wrote without an encoding: `width` bytes a row, end to end.
    pub(super) fn plain(&self, group: usize, column: usize, width: usize) -> Result<Bytes> {
        let read = || {
            let mut parts = vec![];
            for page in self.pages(group, column)? {
                match page.map_err(undecodable)? {
                    Page::DataPage { buf, encoding: Encoding::PLAIN, .. } => parts.push(buf),
                    _ => return Err(damaged("it has an unexpected encoding")),
                }
            }
            let bytes = if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() };
            let is_whole = bytes.len() == width * self.group_rows(group);
            is_whole.then_some(bytes).ok_or_else(miscounted)
        };
        guarded(read).map_err(|error| self.in_chunk(group, column, error))
    }

    /// Adds the place of a chunk to an error about it.
    pub(super) fn in_chunk(&self, group: usize, column: usize, error: Error) -> Error {
        let path = self.metadata.row_group(group).column(column).column_path();
        let place = format!("column `{}` of row group {}", path.parts()[0], group + 1);
        error.about(place).in_file(&self.name)
    }
}

/// The lowest and highest height in a chunk, if the footer says and none is null.
pub(super) fn height_bounds(chunk: &ColumnChunkMetaData) -> Option<RangeInclusive<u32>> {
    let statistics = chunk.statistics()?;
    let (min, max): (i64, i64) = match statistics {
        Statistics::Int32(s) => ((*s.min_opt()?).into(), (*s.max_opt()?).into()),
        Statistics::Int64(s) => (*s.min_opt()?, *s.max_opt()?),
        _ => return None,
    };
    let required = chunk.column_descr().max_def_level() == 0;
    let heights = min.try_into().ok()?..=max.try_into().ok()?;
    (required || statistics.null_count_opt() == Some(0)).then_some(heights)
}

/// It relies on no position in the file, so threads that share one do not wait for each other.
pub(in crate::index) fn read_at(file: &File, start: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    match positioned_io::ReadAt::read_exact_at(file, start, &mut bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Err(damaged("the file has been cut short"))
        }
        outcome => Ok(outcome.map(|()| bytes)?),
    }
}

fn read_footer(file: &File, bytes: u64) -> Result<Vec<u8>> {
    let cut_short = || damaged("it does not end in a Parquet footer");
    let end = bytes.checked_sub(8).ok_or_else(cut_short)?;
    let [a, b, c, d, b'P', b'A', b'R', b'1'] = read_at(file, end, 8)?[..] else {
        return Err(cut_short());
    };
    let length = u32::from_le_bytes([a, b, c, d]).into();
    let start = end.checked_sub(length).ok_or_else(cut_short)?;
    if length > MAX_FOOTER_BYTES {
        return Err(Error::limit(format!("the footer is larger than {MAX_FOOTER_BYTES} bytes")));
    }
    read_at(file, start, length)
}

fn check_sizes(metadata: &ParquetMetaData) -> Result<()> {
    let fits = |chunk: &ColumnChunkMetaData| {
        (0..=MAX_CHUNK_VALUES as i64).contains(&chunk.num_values())
            && (0..=MAX_CHUNK_BYTES).contains(&chunk.compressed_size())
            && (0..=MAX_CHUNK_BYTES).contains(&chunk.uncompressed_size())
    };
    let groups = metadata.row_groups();
    if !groups.iter().all(|group| {
        (0..=MAX_GROUP_ROWS).contains(&group.num_rows()) && group.columns().iter().all(fits)
    }) {
        return Err(Error::limit(format!(
            "a row group has over {MAX_GROUP_ROWS} rows, {MAX_CHUNK_VALUES} outputs or \
             {MAX_CHUNK_BYTES} bytes in a column: write the file with smaller row groups"
        )));
    }
    if groups.iter().map(|group| group.num_rows()).sum::<i64>()
        != metadata.file_metadata().num_rows()
    {
        return Err(damaged("the row counts in its footer disagree"));
    }
    Ok(())
}

/// Tools that rewrite a file may carry its metadata over, so only our own files have checksums.
fn checksums(metadata: &ParquetMetaData) -> Option<Checksums> {
    let file = metadata.file_metadata();
    let entry = file.key_value_metadata()?.iter().find(|entry| entry.key == CHECKSUMS_KEY)?;
    let sums: Checksums = serde_json::from_str(entry.value.as_ref()?).ok()?;
    let shape = metadata.row_groups().iter().map(|group| group.num_columns());
    let ours = file.created_by() == Some(super::CREATED_BY);
    (ours && shape.eq(sums.0.iter().map(Vec::len))).then_some(sums)
}

/// Runs the `parquet` crate's decoders, which panic on some malformed files.
pub(super) fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(damaged("it does not decode")))
}

pub(super) fn undecodable(error: ParquetError) -> Error {
    Error::malformed(error)
}

pub(super) fn miscounted() -> Error {
    damaged("it has not as many rows as the footer says")
}

/// A chunk in memory, addressed by offsets in its file.
pub(super) struct ColumnChunk {
    start: u64,
    bytes: Bytes,
}

impl ColumnChunk {
    fn tail(&self, start: u64, at_least: usize) -> Result<Bytes, ParquetError> {
        let skip = start.checked_sub(self.start).and_then(|skip| usize::try_from(skip).ok());
        skip.filter(|skip| skip.saturating_add(at_least) <= self.bytes.len())
            .map(|skip| self.bytes.slice(skip..))
            .ok_or_else(|| ParquetError::EOF("a page lies outside its column chunk".into()))
    }
}

impl Length for ColumnChunk {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for ColumnChunk {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(self.tail(start, 0)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.tail(start, length)?.slice(..length))
    }
}
