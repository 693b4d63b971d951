//! An open Parquet file of tweak rows, and which columns it has.

use std::fs::File;
use std::ops::{Deref, RangeInclusive};

use parquet::basic::Type;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::schema::types::ColumnDescriptor;

use super::Field;
use super::container::{Container, height_bounds};
use crate::index::folder::Folder;
use crate::index::manifest::Segment;
use crate::{Error, Result};

pub(in crate::index) struct RowFile {
    container: Container,
    /// Where each of [`Field::ALL`] is.
    columns: [Option<usize>; 7],
    /// Whether the rows have whole keys, if the manifest says that of all of them or of none.
    pub(super) has_keys: Option<bool>,
}

impl Deref for RowFile {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.container
    }
}

impl RowFile {
    pub fn of_segment(folder: &Folder, segment: &Segment) -> Result<Self> {
        let file = Container::listed(folder, &segment.file, segment.footer_crc32, segment.rows)?;
        let uniform = [0, segment.rows].contains(&segment.prefix_rows);
        Ok(Self { has_keys: uniform.then_some(segment.prefix_rows == 0), ..Self::new(file)? })
    }

    pub(super) fn open(file: File, name: String, footer_crc32: Option<u32>) -> Result<Self> {
        Self::new(Container::open(file, name, footer_crc32)?)
    }

    fn new(container: Container) -> Result<Self> {
        let columns = find_columns(&container.metadata);
        let columns = columns.map_err(|error| error.in_file(container.name()))?;
        Ok(Self { container, columns, has_keys: None })
    }

    /// The lowest and highest height in a row group, if the footer says and none is null.
    pub fn group_heights(&self, group: usize) -> Option<RangeInclusive<u32>> {
        height_bounds(self.chunk(group, Field::Height)?)
    }

    /// The row groups of an index's file that may have rows at these heights.
    pub fn groups_at(&self, heights: &RangeInclusive<u32>) -> Vec<usize> {
        let overlaps = |held: RangeInclusive<u32>| {
            held.start() <= heights.end() && heights.start() <= held.end()
        };
        (0..self.groups()).filter(|&group| self.group_heights(group).is_none_or(overlaps)).collect()
    }

    /// The number of outputs before each row group, where every row has some.
    pub fn output_starts(&self) -> Vec<u32> {
        let mut next = 0u32;
        let start = |group| {
            let outputs = self.chunk(group, Field::Prefixes).map_or(0, |chunk| chunk.num_values());
            let start = next;
            next = next.saturating_add(outputs as u32);
            start
        };
        (0..self.groups()).map(start).collect()
    }

    pub(super) fn column(&self, field: Field) -> Option<usize> {
        self.columns[field as usize]
    }

    pub(super) fn chunk(&self, group: usize, field: Field) -> Option<&ColumnChunkMetaData> {
        self.metadata.row_group(group).columns().get(self.column(field)?)
    }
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
