//! Parquet tables whose columns are all required, of fixed width and without an encoding.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use parquet::data_type::{FixedLenByteArrayType, Int32Type, Int64Type};
use parquet::errors::ParquetError;

use super::container::{Container, height_bounds};
use super::encoder::{Encoder, GroupWriter, blobs, column, properties};
use crate::batch::prefix;
use crate::index::folder::{Folder, Reserved};
use crate::index::manifest::{Table, damaged};
use crate::{Hash256, OtherOutput, OutPoint, Result, Spend};

/// A row of such a table. Its first columns are its height and the prefix of a key.
pub(in crate::index) trait Record: Copy {
    const SCHEMA: &str;
    /// The bytes of each column: 4 and 8 are little-endian integers, and 32 is a blob.
    const WIDTHS: &[usize];

    fn height(&self) -> Option<u32>;
    fn prefix(&self) -> u64;
    /// Appends to the columns after the first two.
    fn write(&self, columns: &mut [Vec<u8>]);
    /// From the columns after the first two.
    fn read(height: u32, prefix: u64, columns: &[&[u8]], row: usize) -> Self;
}

fn cell<const N: usize>(column: &[u8], row: usize) -> [u8; N] {
    column.as_chunks().0[row]
}

fn write_outpoint(outpoint: OutPoint, columns: &mut [Vec<u8>]) {
    columns[0].extend(outpoint.txid.to_display());
    columns[1].extend(outpoint.vout.to_le_bytes());
}

fn read_outpoint(columns: &[&[u8]], row: usize) -> OutPoint {
    let txid = Hash256::from_display(cell(columns[0], row));
    OutPoint { txid, vout: u32::from_le_bytes(cell(columns[1], row)) }
}

impl Record for Spend {
    const SCHEMA: &str = "message spend {
        required int32 height;
        required int64 prefix;
        required fixed_len_byte_array(32) txid;
        required int32 vout;
        required fixed_len_byte_array(32) spent_txid;
    }";
    const WIDTHS: &[usize] = &[4, 8, 32, 4, 32];

    fn height(&self) -> Option<u32> {
        self.height
    }

    fn prefix(&self) -> u64 {
        self.prefix
    }

    fn write(&self, columns: &mut [Vec<u8>]) {
        write_outpoint(self.outpoint, columns);
        columns[2].extend(self.txid.to_display());
    }

    fn read(height: u32, prefix: u64, columns: &[&[u8]], row: usize) -> Self {
        let outpoint = read_outpoint(columns, row);
        let txid = Hash256::from_display(cell(columns[2], row));
        Self { outpoint, prefix, txid, height: Some(height), coin_height: None }
    }
}

impl Record for OtherOutput {
    const SCHEMA: &str = "message other_output {
        required int32 height;
        required int64 prefix;
        required fixed_len_byte_array(32) txid;
        required int32 vout;
        required fixed_len_byte_array(32) output_key;
        required int64 value;
        required int32 is_coinbase;
    }";
    const WIDTHS: &[usize] = &[4, 8, 32, 4, 32, 8, 4];

    fn height(&self) -> Option<u32> {
        self.height
    }

    fn prefix(&self) -> u64 {
        prefix(&self.key)
    }

    fn write(&self, columns: &mut [Vec<u8>]) {
        write_outpoint(self.outpoint, columns);
        columns[2].extend(self.key);
        columns[3].extend(self.value.to_le_bytes());
        columns[4].extend(u32::from(self.is_coinbase).to_le_bytes());
    }

    fn read(height: u32, _: u64, columns: &[&[u8]], row: usize) -> Self {
        Self {
            outpoint: read_outpoint(columns, row),
            key: cell(columns[2], row),
            value: u64::from_le_bytes(cell(columns[3], row)),
            height: Some(height),
            is_coinbase: cell(columns[4], row) != [0; 4],
        }
    }
}

/// Makes its file only once there is a record.
pub(in crate::index) struct FlatWriter<T> {
    file: Reserved,
    encoder: Option<Encoder>,
    columns: Vec<Vec<u8>>,
    group_rows: usize,
    rows: u64,
    record: PhantomData<T>,
}

impl<T: Record> FlatWriter<T> {
    pub fn new(file: Reserved, group_rows: usize) -> Self {
        let columns = vec![vec![]; T::WIDTHS.len()];
        Self { file, encoder: None, columns, group_rows, rows: 0, record: PhantomData }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Adds records of whole blocks.
    pub fn push(&mut self, records: &[T]) -> Result<()> {
        for record in records {
            self.columns[0].extend(record.height().expect("from a block").to_le_bytes());
            self.columns[1].extend(record.prefix().to_le_bytes());
            record.write(&mut self.columns[2..]);
            if self.columns[0].len() >= 4 * self.group_rows {
                self.write_group()?;
            }
        }
        self.rows += records.len() as u64;
        Ok(())
    }

    pub fn finish(mut self, first: u32, last: u32) -> Result<Option<Table>> {
        self.write_group()?;
        let Some(encoder) = self.encoder else { return Ok(None) };
        let (file, footer_crc32) = encoder.finish(first, last)?;
        Ok(Some(Table { rows: self.rows, file, footer_crc32 }))
    }

    fn write_group(&mut self) -> Result<()> {
        if self.columns[0].is_empty() {
            return Ok(());
        }
        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            none => none.insert(Encoder::new(self.file.stage()?, T::SCHEMA, properties())),
        };
        let mut columns = self.columns.iter().zip(T::WIDTHS);
        encoder.write_group(|group| {
            columns.try_for_each(|(bytes, &width)| encode(group, bytes, width))
        })?;
        self.columns.iter_mut().for_each(Vec::clear);
        Ok(())
    }
}

fn encode(group: &mut GroupWriter, bytes: &[u8], width: usize) -> Result<(), ParquetError> {
    match width {
        4 => column::<Int32Type>(group, &numbers(bytes, i32::from_le_bytes), None),
        8 => column::<Int64Type>(group, &numbers(bytes, i64::from_le_bytes), None),
        _ => column::<FixedLenByteArrayType>(group, &blobs(bytes, width), None),
    }
}

fn numbers<T, const N: usize>(bytes: &[u8], number: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(number).collect()
}

pub(in crate::index) struct FlatFile<T> {
    file: Container,
    /// The lowest and highest height of each row group.
    heights: Vec<RangeInclusive<u32>>,
    record: PhantomData<T>,
}

impl<T: Record> FlatFile<T> {
    pub fn open(folder: &Folder, table: &Table) -> Result<Self> {
        let file = Container::listed(folder, &table.file, table.footer_crc32, table.rows)?;
        let bounds = file.metadata.row_groups().iter().map(|group| {
            height_bounds(
                group.columns().first().filter(|_| group.num_columns() == T::WIDTHS.len())?,
            )
        });
        let heights = bounds.collect::<Option<_>>();
        let heights =
            heights.ok_or_else(|| damaged("it has other columns").in_file(file.name()))?;
        Ok(Self { file, heights, record: PhantomData })
    }

    /// The row groups that may have records at these heights.
    pub fn groups(&self, heights: &RangeInclusive<u32>) -> std::ops::Range<usize> {
        let end = self.heights.partition_point(|group| group.start() <= heights.end());
        self.heights[..end].partition_point(|group| group.end() < heights.start())..end
    }

    pub fn prefixes(&self, group: usize) -> Result<Vec<u64>> {
        Ok(numbers(&self.file.plain(group, 1, 8)?, u64::from_le_bytes))
    }

    pub fn read_group(&self, group: usize) -> Result<Vec<T>> {
        self.read_where(group, |_| true)
    }

    /// The records of a row group whose prefixes are wanted.
    pub fn read_where(&self, group: usize, is_wanted: impl Fn(u64) -> bool) -> Result<Vec<T>> {
        let read = |(column, &width)| self.file.plain(group, column, width);
        let columns = T::WIDTHS.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
        let columns: Vec<&[u8]> = columns.iter().map(|bytes| &bytes[..]).collect();
        let prefix = |row| u64::from_le_bytes(cell(columns[1], row));
        let record = |row| {
            let height = u32::from_le_bytes(cell(columns[0], row));
            T::read(height, prefix(row), &columns[2..], row)
        };
        let rows = (0..self.file.group_rows(group)).filter(|&row| is_wanted(prefix(row)));
        Ok(rows.map(record).collect())
    }

    /// The number of records up to this height.
    pub fn count_through(&self, height: u32) -> Result<usize> {
        let Some(last) = self.groups(&(0..=height)).last() else { return Ok(0) };
        let before: usize = (0..last).map(|group| self.file.group_rows(group)).sum();
        let heights = numbers(&self.file.plain(last, 0, 4)?, u32::from_le_bytes);
        Ok(before + heights.partition_point(|&at| at <= height))
    }

    /// Checks that every column decodes, and that the heights ascend within `range`.
    pub fn verify(&self, range: RangeInclusive<u32>) -> Result<()> {
        let mut floor = *range.start();
        for (group, stated) in self.heights.iter().enumerate() {
            let heights: Vec<u32> = self.read_group(group)?.iter().flat_map(T::height).collect();
            if !heights.is_sorted()
                || (heights.first(), heights.last()) != (Some(stated.start()), Some(stated.end()))
                || ![floor, *stated.start(), *stated.end(), *range.end()].is_sorted()
            {
                let cause = "its heights are out of order or out of range";
                return Err(damaged(cause).in_file(self.file.name()));
            }
            floor = *stated.end();
        }
        Ok(())
    }
}
