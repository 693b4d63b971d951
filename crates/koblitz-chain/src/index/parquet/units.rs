//! Cuts Parquet files into units of work, passing over row groups outside the wanted heights.
//!
//! Units follow the engine's batch size, not the file's: several may share one row group, which
//! the first of them decodes, and one may span several.

use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

use koblitz::silent_payments::{OutputsBuf, TweaksBuf};

use super::RowFile;
use crate::reader::{Columns, Read, Unit};
use crate::{Batch, Error, Result};

/// Which rows of a file are wanted, and in what portions.
#[derive(Clone)]
pub(in crate::index) struct Units {
    /// `None` admits rows without a height too.
    pub heights: Option<RangeInclusive<u32>>,
    pub unit_rows: usize,
}

impl Units {
    /// The rows in the row groups that will be read, which is the sum of the units' weights.
    pub fn weight(&self, file: &RowFile) -> u64 {
        self.groups(file).map(|(group, _)| file.group_rows(group) as u64).sum()
    }

    pub fn of(&self, file: Arc<RowFile>) -> impl Iterator<Item = Box<dyn Unit>> + Send + use<> {
        // Other files' row groups may differ in form, so they are never joined.
        let unit_rows = self.unit_rows.max(1);
        let uniform = file.has_keys.is_some();
        let groups: Vec<_> = self.groups(&file).collect();
        let mut groups = groups.into_iter().map(move |(index, filter)| {
            let rows = 0..file.group_rows(index);
            let group = Group {
                file: file.clone(),
                index,
                filter,
                heights: Default::default(),
                first_read: Default::default(),
                full: Default::default(),
            };
            Piece { group: Arc::new(group), rows }
        });
        let mut rest: Option<Piece> = None;
        std::iter::from_fn(move || {
            let mut pieces = vec![];
            let mut room = unit_rows;
            while room > 0 && (uniform || pieces.is_empty()) {
                let Some(mut piece) = rest.take().or_else(|| groups.next()) else { break };
                if piece.rows.len() > room {
                    let cut = piece.rows.start + room;
                    rest = Some(Piece { group: piece.group.clone(), rows: cut..piece.rows.end });
                    piece.rows.end = cut;
                }
                room -= piece.rows.len();
                pieces.push(piece);
            }
            let weight = (unit_rows - room) as u64;
            (weight > 0).then(|| Box::new(Portion { pieces, weight }) as Box<dyn Unit>)
        })
    }

    /// The row groups to read, each with the heights to keep if it may have others.
    fn groups(&self, file: &RowFile) -> impl Iterator<Item = (usize, Option<RangeInclusive<u32>>)> {
        (0..file.groups()).filter(|&group| file.group_rows(group) > 0).filter_map(|group| {
            let Some(wanted) = &self.heights else { return Some((group, None)) };
            match file.group_heights(group).map(RangeInclusive::into_inner) {
                Some((min, max)) if max < *wanted.start() || min > *wanted.end() => None,
                Some((min, max)) if wanted.contains(&min) && wanted.contains(&max) => {
                    Some((group, None))
                }
                _ => Some((group, Some(wanted.clone()))),
            }
        })
    }
}

/// A row group, decoded at most once in each of its forms and freed with its last unit.
struct Group {
    file: Arc<RowFile>,
    index: usize,
    filter: Option<RangeInclusive<u32>>,
    heights: OnceLock<Result<Vec<Option<u32>>>>,
    /// Lean, with the columns that the plan's consumer asked for.
    first_read: OnceLock<Result<Batch>>,
    full: OnceLock<Result<Batch>>,
}

impl Group {
    fn batch(&self, columns: Columns) -> Result<&Batch> {
        let columns = match (columns, self.file.has_keys) {
            // Only the keys themselves can tell whether there are any.
            (Columns::Prefixes, None) => Columns::Keys,
            _ => columns,
        };
        let cell = if columns == Columns::All { &self.full } else { &self.first_read };
        cell.get_or_init(|| self.file.read_group(self.index, columns))
            .as_ref()
            .map_err(Error::clone)
    }
}

struct Piece {
    group: Arc<Group>,
    rows: Range<usize>,
}

impl Piece {
    /// Adds the runs of rows that pass the group's filter to `kept`.
    fn filter(self, kept: &mut Vec<Piece>) -> Result<()> {
        let group = &self.group;
        let Some(wanted) = &group.filter else {
            kept.push(self);
            return Ok(());
        };
        let heights = group.heights.get_or_init(|| group.file.read_heights(group.index));
        let heights = &heights.as_ref().map_err(Error::clone)?[self.rows.clone()];
        if let Some(at) = heights.iter().position(Option::is_none) {
            let error = Error::mismatch("it has no height, so a range of heights cannot apply");
            return Err(group.file.locate(group.index, self.rows.start + at, error));
        }
        let admits = |height: &Option<u32>| height.is_some_and(|height| wanted.contains(&height));
        let mut start = self.rows.start;
        for run in heights.chunk_by(|a, b| admits(a) == admits(b)) {
            if admits(&run[0]) {
                kept.push(Piece { group: group.clone(), rows: start..start + run.len() });
            }
            start += run.len();
        }
        Ok(())
    }
}

/// An empty batch that takes so many of an index's usual rows without moving.
fn with_room(rows: usize) -> Batch {
    let mut offsets = Vec::with_capacity(rows + 1);
    offsets.push(0);
    let tweaks = TweaksBuf::Raw(Vec::with_capacity(rows));
    Batch::from_columns(tweaks, offsets, OutputsBuf::Prefixes(Vec::with_capacity(3 * rows)))
}

struct Portion {
    /// After `read`, exactly the rows of the batch that it gave.
    pieces: Vec<Piece>,
    weight: u64,
}

impl Portion {
    /// The group and the place in it of each of these ascending rows of the batch.
    fn find(&self, rows: &[usize]) -> impl Iterator<Item = (&Group, usize)> {
        let mut piece = 0;
        let mut before = 0;
        rows.iter().map(move |&row| {
            while row >= before + self.pieces[piece].rows.len() {
                before += self.pieces[piece].rows.len();
                piece += 1;
            }
            (&*self.pieces[piece].group, self.pieces[piece].rows.start + row - before)
        })
    }
}

impl Unit for Portion {
    fn weight(&self) -> u64 {
        self.weight
    }

    fn read(&mut self, read: &Read) -> Result<Batch> {
        for piece in std::mem::take(&mut self.pieces) {
            piece.filter(&mut self.pieces)?;
        }
        let mut batch = Batch::new();
        for Piece { group, rows } in &self.pieces {
            let reads_whole = group.file.reads_whole(read.columns);
            if reads_whole && batch.is_empty() {
                batch = with_room(self.weight as usize);
            }
            // No other unit needs a group that is all ours, so it need not be kept.
            if reads_whole && rows.len() == group.file.group_rows(group.index) {
                group.file.append_whole(group.index, &mut batch.lean)?;
            } else {
                batch.append(group.batch(read.columns)?, rows.clone());
            }
        }
        Ok(batch)
    }

    fn read_rows(&mut self, rows: &[usize]) -> Result<Batch> {
        let mut batch = Batch::new();
        for (group, row) in self.find(rows) {
            batch.append(group.batch(Columns::All)?, row..row + 1);
        }
        Ok(batch)
    }

    fn has_keys(&self) -> bool {
        self.pieces.iter().all(|piece| piece.group.file.has_keys == Some(true))
    }

    fn locate(&self, row: usize, error: Error) -> Error {
        self.find(&[row])
            .fold(error, |error, (group, row)| group.file.locate(group.index, row, error))
    }
}
