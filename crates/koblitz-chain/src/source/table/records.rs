//! Splitting delimited text into records and cells, without copying.
//!
//! A general CSV parser visits every byte, and would take a tenth of a scan's time or more.

use memchr::{memchr, memchr2, memrchr};

use crate::{Error, Result};

const MAX_CELLS: usize = 20_000;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// `\n`, also for CRLF, or a lone `\r`.
    pub line_end: u8,
}

impl Dialect {
    /// The length of the records in `text` that are known to be complete.
    pub fn whole_records(self, text: &[u8]) -> usize {
        if memchr(b'"', text).is_none() {
            return memrchr(self.line_end, text).map_or(0, |at| at + 1);
        }
        let mut records = Records::new(text, self);
        let mut whole = 0;
        while let Ok((_, end)) = records.cell() {
            match end {
                End::Cell => {}
                End::Record => whole = records.at,
                End::Text => break,
            }
        }
        whole
    }
}

#[derive(PartialEq)]
enum End {
    Cell,
    Record,
    Text,
}

pub(super) struct Records<'a> {
    text: &'a [u8],
    at: usize,
    dialect: Dialect,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect) -> Self {
        Self { text, at: 0, dialect }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    /// Replaces `cells` with those of the next record, quotes and padding included.
    #[inline]
    pub fn read(&mut self, cells: &mut Vec<&'a [u8]>) -> Result<()> {
        cells.clear();
        while cells.len() < MAX_CELLS {
            let (cell, end) = self.cell()?;
            cells.push(cell);
            if end != End::Cell {
                return Ok(());
            }
        }
        Err(Error::limit(format!("the row has over {MAX_CELLS} cells")))
    }

    #[inline]
    fn cell(&mut self) -> Result<(&'a [u8], End)> {
        let rest = &self.text[self.at..];
        // A quote has meaning only at the start of a cell. Inside one, `""` closes and reopens.
        let mut from = rest.iter().take_while(|&&byte| byte == b' ').count();
        while rest.get(from) == Some(&b'"') {
            let closing = memchr(b'"', &rest[from + 1..]);
            from += 2 + closing.ok_or_else(|| Error::malformed("a quote is never closed"))?;
        }
        let Dialect { delimiter, line_end } = self.dialect;
        let Some(len) = memchr2(delimiter, line_end, &rest[from..]).map(|ahead| from + ahead)
        else {
            self.at = self.text.len();
            return Ok((rest, End::Text));
        };
        self.at += len + 1;
        Ok((&rest[..len], if rest[len] == delimiter { End::Cell } else { End::Record }))
    }
}
