//! A CSV table of tweak rows. One thread at a time cuts it between records; the workers parse.

mod layout;
mod records;
mod values;

use std::sync::Arc;

use memchr::memchr_iter;

use self::layout::Layout;
use self::records::Records;
use super::stream::Stream;
use crate::reader::{Plan, Read, Reader, Request, Source, Unit, take_once};
use crate::{Batch, Error, Hint, Result};

/// A transaction that fills a block with taproot outputs takes 2 MiB.
const MAX_RECORD: usize = 4 << 20;
/// The rows in each of the first units of a stream of unknown length, which may be short.
const FIRST_UNIT_ROWS: usize = 256;

pub(crate) fn open(stream: Stream) -> Result<Source> {
    let (layout, header_end) =
        Layout::find(&stream.buffer, stream.at_end).map_err(|error| error.in_file(&stream.name))?;
    Ok(Source::new(stream.name.clone(), Table(Some((stream, layout, header_end)))))
}

struct Table(Option<(Stream, Layout, usize)>);

impl Reader for Table {
    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let (mut stream, layout, header_end) = take_once(&mut self.0)?;
        if !layout.has_heights() && request.from.or(request.to).is_some() {
            return Err(Error::mismatch("<hint> need a `height` column").with_hint(Hint::Range));
        }
        let lines = |text: &[u8]| memchr_iter(layout.dialect.line_end, text).count();
        let (size, weight) = (stream.size(), stream.stored_size);
        let line = 1 + lines(&stream.take(header_end)) as u64;
        // Bounded, so that a few long rows at the top do not make every unit large.
        let row_bytes = (stream.buffer.len() / (lines(&stream.buffer) + 1)).clamp(150, 400);
        let unit_rows = size.map(|size| request.share(size.div_ceil(row_bytes as u64)));

        let shared = Arc::new((layout, request.clone()));
        let mut cutter = Cutter { stream, shared, line };
        let (threads, most) = (request.threads, request.unit_rows);
        let units = (0..).map_while(move |index: usize| {
            let growing = most.min(FIRST_UNIT_ROWS << (index / threads).min(16));
            cutter.cut(unit_rows.unwrap_or(growing) * row_bytes).transpose()
        });
        Ok(Plan::new(units, weight))
    }
}

struct Cutter {
    stream: Stream,
    shared: Arc<(Layout, Request)>,
    /// Of the start of the buffer.
    line: u64,
}

impl Cutter {
    /// Takes whole records, of about `target` bytes together.
    fn cut(&mut self, mut target: usize) -> Result<Option<Chunk>> {
        let dialect = self.shared.0.dialect;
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
        let (text, line, weight) = (self.stream.take(len), self.line, self.stream.weigh());
        self.line += memchr_iter(dialect.line_end, &text).count() as u64;
        Ok(Some(Chunk { text, line, weight, shared: self.shared.clone(), starts: vec![] }))
    }
}

struct Chunk {
    text: Vec<u8>,
    /// Of the start of `text`.
    line: u64,
    weight: u64,
    shared: Arc<(Layout, Request)>,
    /// Where in `text` each row of the batch starts.
    starts: Vec<usize>,
}

impl Chunk {
    fn at(&self, offset: usize, error: Error) -> Error {
        let lines = memchr_iter(self.shared.0.dialect.line_end, &self.text[..offset]).count();
        error.at_line(self.line + lines as u64)
    }
}

impl Unit for Chunk {
    fn weight(&self) -> u64 {
        self.weight
    }

    fn read(&mut self, _: &Read) -> Result<Batch> {
        let (layout, request) = &*self.shared;
        let mut records = Records::new(&self.text, layout.dialect);
        let (mut batch, mut cells, mut outputs) = (Batch::new(), vec![], vec![]);
        while records.position() < self.text.len() {
            let start = records.position();
            let mut add = || {
                records.read(&mut cells)?;
                match layout.parse(&cells, &mut outputs)? {
                    Some(row) if request.admits_row(row.height)? => {
                        batch.push(row.txid, row.height, row.tweak, outputs.drain(..));
                        self.starts.push(start);
                    }
                    _ => {}
                }
                Ok(())
            };
            add().map_err(|error| self.at(start, error))?;
        }
        Ok(batch)
    }

    fn locate(&self, row: usize, error: Error) -> Error {
        self.at(self.starts[row], error)
    }
}
