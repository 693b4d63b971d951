//! A Parquet file outside an index, as a source. It is a table: nothing says what it leaves out.

use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::column::{Column, Stretch};
use super::decoder::Decoder;
use super::{Field, RowFile, group};
use crate::Result;
use crate::reader::{Columns, Request};
use crate::tabular::{Locate, Part, Rows, Table};

/// A part has fewer rows where they have so many outputs.
const MOST_OUTPUTS: u64 = 1 << 18;

pub(crate) struct LoneFile(RowFile);

impl LoneFile {
    /// `None` unless `path` is a plain file that starts as Parquet does.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let Some(Ok(mut file)) = path.is_file().then(|| File::open(path)) else { return Ok(None) };
        let mut magic = [0; 4];
        if file.read_exact(&mut magic).is_err() || magic != *b"PAR1" {
            return Ok(None);
        }
        Ok(Some(Self(RowFile::open(file, path.display().to_string(), None)?)))
    }
}

impl Table for LoneFile {
    /// Rows count from 1.
    const LOCATE: Locate = |error, row| error.about(format!("row {row}"));

    fn cut(
        self,
        request: &Request,
    ) -> Result<(impl Iterator<Item = Result<Part>> + Send + use<>, Option<u64>)> {
        let file = self.0;
        let wanted = request.from.unwrap_or(0)..=request.to.unwrap_or(u32::MAX);
        let mut groups = file.groups_at(&wanted);
        groups.retain(|&group| file.group_rows(group) > 0);
        let weight = groups.iter().map(|&group| file.group_rows(group) as u64).sum();
        let mut before = 0;
        let mut counted = 0;
        let part_rows = request.share(weight);

        let mut groups = groups.into_iter();
        let mut current = None::<GroupReader>;
        let parts = std::iter::from_fn(move || {
            if current.as_ref().is_none_or(|reader| reader.next == file.group_rows(reader.group)) {
                let group = groups.next()?;
                before += (counted..group).map(|group| file.group_rows(group) as u64).sum::<u64>();
                counted = group;
                current =
                    Some(GroupReader { group, before, next: 0, decoders: Default::default() });
            }
            Some(current.as_mut()?.read(&file, part_rows))
        });
        Ok((parts, Some(weight)))
    }
}

/// A row group may be far larger than a batch, and can only be decoded from its start. So one
/// thread at a time decodes the next part, while the others scan.
struct GroupReader {
    group: usize,
    /// The rows in earlier groups.
    before: u64,
    next: usize,
    /// For each of [`Field::ALL`].
    decoders: [RefCell<Option<Decoder>>; 7],
}

impl GroupReader {
    fn read(&mut self, file: &RowFile, part_rows: usize) -> Result<Part> {
        let group = self.group;
        let first = self.next;
        let total = file.group_rows(self.group);
        let outputs = file.chunk(group, Field::Prefixes).map_or(0, |chunk| chunk.num_values());
        let fitting = MOST_OUTPUTS * total as u64 / outputs.max(1) as u64;
        let rows = part_rows.min(fitting.max(1) as usize).min(total - first);
        self.next += rows;

        let stretch = |field| {
            let decoder = &self.decoders[field as usize];
            Stretch { column: Column { file, group, field }, first, rows, decoder }
        };
        let batch = group::read(rows, Columns::All, stretch)?;
        let decoded = Rows::numbered(batch, self.before + first as u64 + 1);
        Ok(Part { weight: rows as u64, decode: Box::new(|| Ok(vec![decoded])) })
    }
}
