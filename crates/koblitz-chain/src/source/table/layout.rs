//! Finding a table's header, and reading rows by it.

use memchr::{memchr, memchr2};

use super::records::{Dialect, Records};
use super::values::{self, trim};
use crate::text::field_name;
use crate::{Error, Hash256, Output, Result, hex};

const COLUMNS: [&str; 4] = ["txid", "tweak", "taproot_outputs", "height"];
const MAX_TITLE_LINES: u64 = 100;

pub(super) struct Layout {
    pub dialect: Dialect,
    names: Vec<String>,
    txid: usize,
    tweak: usize,
    outputs: usize,
    height: Option<usize>,
}

pub(super) struct Parsed {
    pub txid: Hash256,
    pub height: Option<u32>,
    pub tweak: [u8; 33],
    /// If not, only the first eight bytes of each output's key are known.
    pub has_keys: bool,
}

impl Layout {
    /// Finds the header in the first bytes of a file, and where it ends.
    pub fn find(head: &[u8], is_whole_file: bool) -> Result<(Self, usize)> {
        let mut start = 0;
        let mut near_miss = None;
        for line in 1..=MAX_TITLE_LINES {
            let text = &head[start..];
            let after = &text[memchr2(b'\n', b'\r', text).unwrap_or(text.len())..];
            let is_lone_cr = after.first() == Some(&b'\r')
                && after.iter().find(|&&byte| byte != b'\r') != Some(&b'\n');
            let line_end = if is_lone_cr { b'\r' } else { b'\n' };
            for delimiter in *b",;\t|" {
                let dialect = Dialect { delimiter, line_end };
                let mut records = Records::new(text, dialect);
                let mut cells = vec![];
                let is_read = records.read(&mut cells).is_ok();
                if !is_read || (records.position() == text.len() && !is_whole_file) {
                    continue;
                }
                match Self::from_header(&cells, dialect) {
                    Ok(Some(layout)) => return Ok((layout, start + records.position())),
                    Ok(None) => {}
                    Err(error) => near_miss = near_miss.or(Some(error.at_line(line))),
                }
            }
            let Some(len) = memchr(line_end, text) else { break };
            // A row above the header would be lost without a word.
            if holds_tweak(&text[..len]) {
                break;
            }
            start += len + 1;
        }
        Err(near_miss.unwrap_or_else(|| {
            Error::malformed(
                "not a known source: it is no block and no `getblock` JSON, and no header with \
                 the columns txid, tweak and taproot_outputs comes before its rows",
            )
        }))
    }

    /// `None` if the cells name fewer than two of our columns.
    fn from_header(cells: &[&[u8]], dialect: Dialect) -> Result<Option<Self>> {
        let names: Vec<_> = cells.iter().map(|cell| field_name(cell)).collect();
        let places = COLUMNS.map(|column| {
            let column = field_name(column.as_bytes());
            (0..names.len()).filter(|&at| names[at] == column).collect::<Vec<_>>()
        });
        if places.iter().filter(|found| !found.is_empty()).count() < 2 {
            return Ok(None);
        }
        for (column, found) in COLUMNS.iter().zip(&places) {
            if found.len() > 1 {
                return Err(Error::malformed(format!("the header has two `{column}` columns")));
            } else if found.is_empty() && *column != "height" {
                return Err(Error::malformed(format!("the header has no `{column}` column")));
            }
        }
        let [txid, tweak, outputs, height] = places;
        let txid = txid[0];
        let tweak = tweak[0];
        let outputs = outputs[0];
        let height = height.first().copied();
        Ok(Some(Self { dialect, names, txid, tweak, outputs, height }))
    }

    pub fn has_heights(&self) -> bool {
        self.height.is_some()
    }

    /// Reads a record, with its outputs into `outputs`. `None` is a blank row or the header again.
    #[inline]
    pub fn parse(&self, cells: &[&[u8]], outputs: &mut Vec<Output>) -> Result<Option<Parsed>> {
        match self.parse_row(cells, outputs) {
            Ok(row) => Ok(Some(row)),
            Err(_) if cells.iter().all(|cell| trim(cell).is_empty()) => Ok(None),
            Err(_) if cells.iter().map(|cell| field_name(cell)).eq(self.names.iter().cloned()) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    #[inline]
    fn parse_row(&self, cells: &[&[u8]], outputs: &mut Vec<Output>) -> Result<Parsed> {
        let width = self.names.len();
        if cells.iter().skip(width).any(|cell| !trim(cell).is_empty()) {
            let cause = format!("the row has {} cells, and the header {width}", cells.len());
            return Err(Error::malformed(cause));
        }
        for (at, cell) in cells.iter().enumerate() {
            if cell.trim_ascii_start().first() == Some(&b'"') && at != self.outputs {
                self.check_hides_no_row(cell)?;
            }
        }
        let cell = |at: usize| cells.get(at).map_or(&[][..], |cell| trim(cell));
        let txid = hex::array(cell(self.txid)).map_err(|error| error.about("txid"))?;
        let tweak = values::tweak(cell(self.tweak)).map_err(|error| error.about("tweak"))?;
        let height = self.height.map_or(Ok(None), |at| values::height(cell(at)))?;
        let has_keys =
            values::outputs(cell(self.outputs), outputs).map_err(|e| e.about("taproot_outputs"))?;
        Ok(Parsed { txid: Hash256::from_display(txid), height, tweak, has_keys })
    }

    /// Two stray quotes in a column that we ignore would swallow the rows between them.
    fn check_hides_no_row(&self, cell: &[u8]) -> Result<()> {
        let Some(at) = memchr(self.dialect.line_end, cell) else { return Ok(()) };
        if holds_tweak(&cell[at..]) {
            return Err(Error::malformed("a quote that opens here runs on over other rows"));
        }
        Ok(())
    }
}

fn holds_tweak(text: &[u8]) -> bool {
    text.split(|c| !c.is_ascii_hexdigit()).any(|run| run.len() == 66)
}
