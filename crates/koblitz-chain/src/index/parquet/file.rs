//! An open Parquet file: its footer, which columns it has, and their bytes.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;

use super::{CHECKSUMS_KEY, Checksums, Field};
use crate::index::folder::Folder;
use crate::index::manifest::{Segment, damaged};
use crate::{Error, Result};

const MAX_FOOTER_BYTES: u64 = 256 << 20;
/// A row group is decoded whole. DuckDB writes 122,880 rows to one, and Arrow 1,048,576.
const MAX_GROUP_ROWS: i64 = 1 << 23;
pub(super) const MAX_CHUNK_VALUES: usize = 1 << 25;
const MAX_CHUNK_BYTES: i64 = 1 << 30;

pub(in crate::index) struct RowFile {
    name: String,
    file: Mutex<File>,
    bytes: u64,
    metadata: ParquetMetaData,
    /// Where each of [`Field::ALL`] is.
    columns: [Option<usize>; 7],
    checksums: Option<Checksums>,
    /// Whether the rows have whole keys, if the manifest says that of all of them or of none.
    pub(super) has_keys: Option<bool>,
}

impl RowFile {
    pub fn of_segment(folder: &Folder, segment: &Segment) -> Result<Self> {
        let name = folder.path(&segment.file.path).display().to_string();
        let mut file = Self::open(folder.open(&segment.file)?, name, Some(segment.footer_crc32))?;
        if file.rows() != segment.rows || file.checksums.is_none() {
            return Err(damaged("it is not the file that the manifest lists").in_file(file.name));
        }
        let uniform = [0, segment.rows].contains(&segment.prefix_rows);
        file.has_keys = uniform.then_some(segment.prefix_rows == 0);
        Ok(file)
    }

    pub(super) fn open(mut file: File, name: String, footer_crc32: Option<u32>) -> Result<Self> {
        let mut read = || {
            let bytes = file.metadata()?.len();
            let footer = read_footer(&mut file, bytes)?;
            if footer_crc32.is_some_and(|expected| crc32fast::hash(&footer) != expected) {
                return Err(damaged("the footer's checksum does not match"));
            }
            let metadata =
                guarded(|| ParquetMetaDataReader::decode_metadata(&footer).map_err(undecodable))?;
            check_sizes(&metadata)?;
            Ok((bytes, find_columns(&metadata)?, checksums(&metadata), metadata))
        };
        let (bytes, columns, checksums, metadata) = read().map_err(|error| error.in_file(&name))?;
        let file = Mutex::new(file);
        Ok(Self { name, file, bytes, metadata, columns, checksums, has_keys: None })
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

    /// The lowest and highest height in a row group, if the footer says and none is null.
    pub fn group_heights(&self, group: usize) -> Option<RangeInclusive<u32>> {
        let chunk = self.chunk(group, Field::Height)?;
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

    pub(super) fn chunk(&self, group: usize, field: Field) -> Option<&ColumnChunkMetaData> {
        self.metadata.row_group(group).columns().get(self.columns[field as usize]?)
    }

    /// The bytes of a chunk that exists, checked if the file has checksums.
    pub(super) fn chunk_bytes(&self, group: usize, field: Field) -> Result<Vec<u8>> {
        let column = self.columns[field as usize].expect("a column that exists");
        let chunk = self.metadata.row_group(group).column(column);
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        let (start, length) = (start.cast_unsigned(), chunk.compressed_size().cast_unsigned());
        if start.saturating_add(length) > self.bytes {
            return Err(damaged("it lies outside the file"));
        }
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = read_at(&mut file, start, length)?;
        drop(file);
        match &self.checksums {
            Some(Checksums(sums)) if sums[group][column] != crc32fast::hash(&bytes) => {
                Err(damaged("its checksum does not match"))
            }
            _ => Ok(bytes),
        }
    }
}

fn read_at(file: &mut File, start: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(start))?;
    if file.take(length).read_to_end(&mut bytes)? as u64 != length {
        return Err(damaged("the file has been cut short"));
    }
    Ok(bytes)
}

fn read_footer(file: &mut File, bytes: u64) -> Result<Vec<u8>> {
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

fn find_columns(metadata: &ParquetMetaData) -> Result<[Option<usize>; 7]> {
    let schema = metadata.file_metadata().schema_descr();
    let mut found = [None; 7];
    for field in Field::ALL {
        let name = field.name();
        let mut named = schema.columns().iter().enumerate().filter(|(_, column)| {
            column.path().parts().first().is_some_and(|top| top.eq_ignore_ascii_case(name))
        });
        match (named.next(), named.next()) {
            (Some((at, column)), None) if has_type(field, column) => {
                found[field as usize] = Some(at)
            }
            (None, _) if !matches!(field, Field::Txid | Field::Tweak | Field::Prefixes) => {}
            (None, _) => return Err(Error::malformed(format!("it has no column `{name}`"))),
            _ => {
                let cause = format!("expected one column `{name}`, of type {}", sql_type(field));
                return Err(Error::malformed(cause));
            }
        }
    }
    Ok(found)
}

fn has_type(field: Field, column: &ColumnDescriptor) -> bool {
    let is_list = !matches!(field, Field::Txid | Field::Height | Field::Tweak);
    let allowed: &[Type] = match field {
        Field::Txid | Field::Tweak | Field::Keys => &[Type::BYTE_ARRAY, Type::FIXED_LEN_BYTE_ARRAY],
        Field::Prefixes => &[Type::INT64],
        Field::Height | Field::Indexes | Field::Values => &[Type::INT32, Type::INT64],
    };
    column.max_rep_level() == i16::from(is_list) && allowed.contains(&column.physical_type())
}

fn sql_type(field: Field) -> &'static str {
    match field {
        Field::Txid | Field::Tweak => "BLOB",
        Field::Height => "INTEGER",
        Field::Keys => "BLOB[]",
        Field::Indexes => "INTEGER[]",
        Field::Prefixes | Field::Values => "BIGINT[]",
    }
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
