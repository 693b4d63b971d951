//! A CSV table of tweak rows. One thread at a time cuts it between records; the workers parse.

mod layout;
mod records;
mod values;

use std::sync::Arc;

use koblitz::silent_payments::{OutputsBuf, TweaksBuf};
use memchr::memchr_iter;

use self::layout::{Layout, Parsed};
use self::records::Records;
use super::stream::Stream;
use crate::reader::{Request, Source};
use crate::tabular::{self, Locate, Part, Rows, Table};
use crate::{Batch, Error, Hint, Result};

/// A transaction that fills a block with taproot outputs takes 2 MiB.
const MAX_RECORD: usize = 4 << 20;
/// The rows in each of the first units of a stream of unknown length, which may be short.
const FIRST_UNIT_ROWS: usize = 256;

pub(crate) fn open(stream: Stream) -> Result<Source> {
    let (layout, header_end) =
        Layout::find(&stream.buffer, stream.at_end).map_err(|error| error.in_file(&stream.name))?;
    Ok(tabular::source(stream.name.clone(), Csv { stream, layout, header_end }))
}

struct Csv {
    stream: Stream,
    layout: Layout,
    header_end: usize,
}

impl Table for Csv {
    const LOCATE: Locate = Error::at_line;

    fn cut(
        self,
        request: &Request,
    ) -> Result<(impl Iterator<Item = Result<Part>> + Send + use<>, Option<u64>)> {
        let Self { mut stream, layout, header_end } = self;
        if !layout.has_heights() && request.from.or(request.to).is_some() {
            return Err(Error::mismatch("<hint> need a `height` column").with_hint(Hint::Range));
        }
        let lines = |text: &[u8]| memchr_iter(layout.dialect.line_end, text).count();
        let size = stream.size();
        let weight = stream.stored_size;
        let line = 1 + lines(&stream.take(header_end)) as u64;
        // Bounded, so that a few long rows at the top do not make every unit large.
        let row_bytes = (stream.buffer.len() / (lines(&stream.buffer) + 1)).clamp(150, 400);
        let unit_rows = size.map(|size| request.share(size.div_ceil(row_bytes as u64)));

        let mut cutter = Cutter { stream, layout: Arc::new(layout), line };
        let threads = request.threads;
        let most = request.unit_rows;
        let parts = (0..).map_while(move |index: usize| {
            let growing = most.min(FIRST_UNIT_ROWS << (index / threads).min(16));
            cutter.cut(unit_rows.unwrap_or(growing) * row_bytes).transpose()
        });
        Ok((parts, weight))
    }
}

struct Cutter {
    stream: Stream,
    layout: Arc<Layout>,
    /// Of the start of the buffer.
    line: u64,
}

impl Cutter {
    /// Takes whole records, of about `target` bytes together.
    fn cut(&mut self, mut target: usize) -> Result<Option<Part>> {
        let dialect = self.layout.dialect;
        let len = loop {
            // Room for the record that straddles the target.
            let window = target + 1024;
            self.stream.read_more(window.saturating_sub(self.stream.buffer.len()))?;
            let buffer = &self.stream.buffer;
            if self.stream.at_end && buffer.len() <= window {
                break buffer.len();
            }
            match dialect.whole_records(&buffer[..window]) {
                0 if target >= MAX_RECORD => {
                    let cause = "the row is over 4 MiB long, or a quote in it is never closed";
                    return Err(Error::limit(cause).at_line(self.line));
                }
                0 => target = MAX_RECORD.min(2 * target),
                len => break len,
            }
        };
        if len == 0 {
            return Ok(None);
        }
        let text = self.stream.take(len);
        let line = self.line;
        let weight = self.stream.weigh();
        self.line += memchr_iter(dialect.line_end, &text).count() as u64;
        let layout = self.layout.clone();
        Ok(Some(Part { weight, decode: Box::new(move || decode(&layout, &text, line)) }))
    }
}

/// Parses whole records, the first of which is on `line`.
fn decode(layout: &Layout, text: &[u8], mut line: u64) -> Result<Vec<Rows>> {
    let mut records = Records::new(text, layout.dialect);
    let mut all = Vec::<Rows>::new();
    let mut cells = vec![];
    let mut outputs = vec![];
    while records.position() < text.len() {
        let start = records.position();
        let parsed = records.read(&mut cells).and_then(|()| layout.parse(&cells, &mut outputs));
        if let Some(Parsed { txid, height, tweak, has_keys }) =
            parsed.map_err(|error| error.at_line(line))?
        {
            if all.last().is_none_or(|rows| rows.batch.has_keys() != has_keys) {
                let mut rows = Rows::default();
                if !has_keys {
                    let tweaks = TweaksBuf::Compressed(vec![]);
                    let outputs = OutputsBuf::Prefixes(vec![]);
                    rows.batch = Batch::from_columns(tweaks, vec![0], outputs);
                }
                all.push(rows);
            }
            let rows = all.last_mut().expect("one was added");
            rows.batch.push(txid, height, tweak, outputs.drain(..));
            rows.places.push(line);
        }
        line +=
            memchr_iter(layout.dialect.line_end, &text[start..records.position()]).count() as u64;
    }
    Ok(all)
}
