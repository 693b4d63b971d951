//! Turns a row group's columns into a batch.

use koblitz::PublicKey;
use koblitz::silent_payments::{OutputsBuf, TweaksBuf};

use super::Field;
use super::column::{Cells, Column};
use super::file::RowFile;
use crate::batch::prefix;
use crate::reader::Columns;
use crate::{Batch, Error, Hash256, Result};

/// The offsets and the elements of a list column.
type Lists<T> = (Vec<u32>, Vec<T>);

impl RowFile {
    /// Reads a row group. Only [`Columns::All`] gives a full batch.
    pub fn read_group(&self, group: usize, columns: Columns) -> Result<Batch> {
        if self.reads_whole(columns) {
            let mut batch = Batch::new();
            self.append_whole(group, &mut batch.lean)?;
            return Ok(batch);
        }
        let column = |field| Column { file: self, group, field };
        let mut batch = read(self.group_rows(group), columns, column)?;
        // Without a manifest, only the rows can tell a scan's summary which heights it covered.
        if batch.is_lean() && self.has_keys.is_none() {
            batch.heights = self.read_heights(group)?;
        }
        Ok(batch)
    }

    /// The prefixes of all outputs of a row group.
    pub fn read_prefixes(&self, group: usize) -> Result<Vec<u64>> {
        Ok(prefixes(Column { file: self, group, field: Field::Prefixes }, self.group_rows(group))?
            .1)
    }

    /// The value of each output of a row group, given the `offsets` of its batch.
    pub fn read_values(&self, group: usize, offsets: &[u32]) -> Result<Vec<Option<u64>>> {
        per_output(Column { file: self, group, field: Field::Values }, offsets)
    }

    pub fn read_heights(&self, group: usize) -> Result<Vec<Option<u32>>> {
        heights(Column { file: self, group, field: Field::Height }, self.group_rows(group))
    }

    /// Names a row by its number in the file, counted from 1.
    pub(super) fn locate(&self, group: usize, row: usize, error: Error) -> Error {
        let before: usize = (0..group).map(|group| self.group_rows(group)).sum();
        error.about(format!("row {}", before + row + 1)).in_file(self.name())
    }
}

pub(super) fn read<C: Cells>(
    rows: usize,
    columns: Columns,
    column: impl Fn(Field) -> C,
) -> Result<Batch> {
    let (offsets, prefixes) = prefixes(column(Field::Prefixes), rows)?;
    let outputs = match columns {
        Columns::Prefixes => OutputsBuf::Prefixes(prefixes),
        _ => keys(column(Field::Keys), &offsets, prefixes)?,
    };
    let mut batch = Batch::from_columns(tweaks(column(Field::Tweak), rows)?, offsets, outputs);
    if columns != Columns::All {
        return Ok(batch);
    }
    column(Field::Txid).blobs(|_, txid| {
        batch.txids.push(Hash256::from_display(sized(txid)?));
        Ok(())
    })?;
    batch.heights = heights(column(Field::Height), rows)?;
    if batch.has_keys() {
        batch.vouts = per_output(column(Field::Indexes), batch.offsets())?;
        batch.values = per_output(column(Field::Values), batch.offsets())?;
    }
    Ok(batch)
}

fn prefixes(column: impl Cells, rows: usize) -> Result<Lists<u64>> {
    lists(rows, |push| {
        column.integers(|row, value| {
            // As in Frigate, a null among the outputs counts for nothing.
            value.into_iter().for_each(|value| push(row, value.cast_unsigned()));
            Ok(())
        })
    })
}

fn heights(column: impl Cells, rows: usize) -> Result<Vec<Option<u32>>> {
    let mut heights = vec![None; rows];
    column.integers(|row, height| {
        heights[row] = height.map(in_range).transpose()?;
        Ok(())
    })?;
    Ok(heights)
}

fn lists<T>(
    rows: usize,
    fill: impl FnOnce(&mut dyn FnMut(usize, T)) -> Result<()>,
) -> Result<Lists<T>> {
    let mut offsets = vec![0; rows + 1];
    let mut elements = Vec::with_capacity(2 * rows);
    fill(&mut |row, element| {
        offsets[row + 1] += 1;
        elements.push(element);
    })?;
    for row in 0..rows {
        offsets[row + 1] += offsets[row];
    }
    Ok((offsets, elements))
}

fn tweaks(column: impl Cells, rows: usize) -> Result<TweaksBuf> {
    let mut raw = Vec::with_capacity(rows);
    let mut compressed = vec![];
    // Rows of 33 bytes, for a file that mixes the two forms.
    let mut short_rows = vec![];
    column.blobs(|row, tweak| {
        match tweak.map_or(64, <[u8]>::len) {
            64 => raw.push(sized(tweak)?),
            33 => {
                compressed.push(sized(tweak)?);
                short_rows.push(row);
            }
            n => return Err(Error::malformed(format!("expected 33 or 64 bytes, found {n}"))),
        }
        Ok(())
    })?;
    if raw.is_empty() {
        return Ok(TweaksBuf::Compressed(compressed));
    }
    if compressed.is_empty() {
        return Ok(TweaksBuf::Raw(raw));
    }
    let mut raw = raw.iter();
    let mut compressed = short_rows.into_iter().zip(compressed).peekable();
    let mixed = (0..rows).map(|row| match compressed.next_if(|&(short, _)| short == row) {
        Some((_, tweak)) => Ok(tweak),
        None => raw.next().and_then(compress).ok_or_else(|| {
            let error = Error::malformed("the tweak is not a point on the curve");
            column.at_row(row, error)
        }),
    });
    mixed.collect::<Result<_>>().map(TweaksBuf::Compressed)
}

fn compress(raw: &[u8; 64]) -> Option<[u8; 33]> {
    let mut point = [4; 65];
    point[1..].copy_from_slice(raw);
    point[1..].chunks_mut(32).for_each(<[u8]>::reverse);
    Some(PublicKey::from_slice(&point).ok()?.serialize())
}

/// Whole keys if every row has them, and else the prefixes.
fn keys(column: impl Cells, offsets: &[u32], prefixes: Vec<u64>) -> Result<OutputsBuf> {
    let (key_offsets, keys) = lists(offsets.len() - 1, |push| {
        column.blobs(|row, key| sized(key).map(|key| push(row, key)))
    })?;
    let span = |offsets: &[u32], row: usize| offsets[row] as usize..offsets[row + 1] as usize;
    let disagrees = |&row: &usize| {
        let keys = &keys[span(&key_offsets, row)];
        let stored = &prefixes[span(offsets, row)];
        !keys.is_empty() && !keys.iter().map(prefix).eq(stored.iter().copied())
    };
    if let Some(row) = (0..offsets.len() - 1).find(disagrees) {
        let error = Error::malformed("`outputs` and `output_keys` disagree");
        return Err(column.at_row(row, error));
    }
    let is_whole = key_offsets == offsets && column.exists();
    Ok(if is_whole { OutputsBuf::Keys(keys) } else { OutputsBuf::Prefixes(prefixes) })
}

/// A list column with an entry for each output. A null list means that they are all unknown.
fn per_output<T: Copy + TryFrom<i64>>(
    column: impl Cells,
    offsets: &[u32],
) -> Result<Vec<Option<T>>> {
    let mut entries = vec![None; offsets[offsets.len() - 1] as usize];
    let mut next = 0;
    column.integers(|row, entry| {
        next = next.max(offsets[row]);
        if next >= offsets[row + 1] {
            return Err(Error::malformed("more entries than the row has outputs"));
        }
        entries[next as usize] = entry.map(in_range).transpose()?;
        next += 1;
        Ok(())
    })?;
    Ok(entries)
}

fn in_range<T: TryFrom<i64>>(number: i64) -> Result<T> {
    number.try_into().map_err(|_| Error::malformed(format!("{number} is out of range")))
}

fn sized<const N: usize>(blob: Option<&[u8]>) -> Result<[u8; N]> {
    let blob = blob.ok_or_else(|| Error::malformed("the value is null"))?;
    let wrong = |_| Error::malformed(format!("expected {N} bytes, found {}", blob.len()));
    blob.try_into().map_err(wrong)
}
