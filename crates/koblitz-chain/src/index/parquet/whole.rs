//! Reads what a scan needs from one of an index's own files, a whole column at a time.
//!
//! We store tweaks without an encoding, so the bytes of their chunk are already a matcher's column.

use koblitz::silent_payments::{Outputs, Rows, RowsBuf, Tweaks};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int64Type;

use super::Field;
use super::container::{guarded, miscounted, undecodable};
use super::file::RowFile;
use crate::Result;
use crate::reader::Columns;

impl RowFile {
    /// Whether [`append_whole`](Self::append_whole) gives these columns of this file.
    pub(super) fn reads_whole(&self, columns: Columns) -> bool {
        // Only a manifest tells `has_keys`, and it lists only files that we wrote.
        columns == Columns::Prefixes && self.has_keys.is_some()
    }

    /// Adds a row group's tweaks and prefixes to `rows`.
    pub(super) fn append_whole(&self, group: usize, rows: &mut RowsBuf) -> Result<()> {
        let column = |field| self.column(field).expect("a file has these two to be opened");
        let in_outputs = |error| self.in_chunk(group, column(Field::Prefixes), error);
        let (offsets, prefixes) =
            guarded(|| self.prefixes(group, column(Field::Prefixes))).map_err(in_outputs)?;
        let tweaks = self.plain(group, column(Field::Tweak), 64)?;
        let outputs = Outputs::Prefixes(bytemuck::cast_slice(&prefixes));
        let read = Rows::new(Tweaks::Raw(tweaks.as_chunks().0), &offsets, outputs);
        rows.extend(&read.map_err(|_| in_outputs(miscounted()))?);
        Ok(())
    }

    /// The offsets and the elements of the lists.
    fn prefixes(&self, group: usize, column: usize) -> Result<(Vec<u32>, Vec<i64>)> {
        let chunk = self.metadata.row_group(group).column(column);
        let present = chunk.column_descr().max_def_level();
        let pages = Box::new(self.pages(group, column)?);
        let mut reader = ColumnReaderImpl::<Int64Type>::new(chunk.column_descr_ptr(), pages);

        let rows = self.group_rows(group);
        let levels = chunk.num_values() as usize;
        let mut definitions = Vec::with_capacity(levels);
        let mut repetitions = Vec::with_capacity(levels);
        let mut prefixes = Vec::with_capacity(levels);
        // One more than there should be, so that a surplus shows.
        let (read, ..) = reader
            .read_records(rows + 1, Some(&mut definitions), Some(&mut repetitions), &mut prefixes)
            .map_err(undecodable)?;
        if read != rows {
            return Err(miscounted());
        }

        // A repetition level of zero starts a row. Rows' widths are random, so this does not branch.
        let mut offsets = vec![0; rows + 1];
        let mut row = 0;
        let mut end = 0;
        for (&repetition, &definition) in repetitions.iter().zip(&definitions) {
            row += usize::from(repetition == 0);
            end += u32::from(definition == present);
            *offsets.get_mut(row).ok_or_else(miscounted)? = end;
        }
        Ok((offsets, prefixes))
    }
}
