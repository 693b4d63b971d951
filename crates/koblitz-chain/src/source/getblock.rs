//! The output of `getblock <hash> 3` for one block, or for several in a row or in an array.

use memchr::{memchr_iter, memchr2};

use super::stream::Stream;
use crate::block::{JsonBlock, Visitor};
use crate::reader::{Blocks, Plan, Reader, Request, Source, take_once};
use crate::{Error, Result};

/// Full blocks take 10 to 30 MiB.
const MAX_OBJECT: usize = 128 << 20;
const STEP: usize = 64 << 10;

pub(crate) fn starts_like_json(head: &[u8]) -> bool {
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{'))
    )
}

pub(crate) fn open(stream: Stream) -> Source {
    Source::new(stream.name.clone(), GetBlock(Some(stream)))
}

struct GetBlock(Option<Stream>);

impl Reader for GetBlock {
    fn streams_blocks(&self) -> bool {
        true
    }

    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let stream = take_once(&mut self.0)?;
        let weight = stream.stored_size;
        let mut objects = Objects { stream, request: request.clone(), line: 1, in_array: false };
        Ok(Plan::new(std::iter::from_fn(move || objects.cut().transpose()), weight))
    }
}

/// Cuts the stream into top-level objects without parsing them.
struct Objects {
    stream: Stream,
    request: Request,
    /// Of the start of the buffer.
    line: u64,
    in_array: bool,
}

impl Objects {
    fn cut(&mut self) -> Result<Option<Object>> {
        if !self.skip_to_object()? {
            return Ok(None);
        }
        let line = self.line;
        let len = self.object_len().map_err(|error| error.at_line(line))?;
        let text = self.take(len);
        Ok(Some(Object { text, line, weight: self.stream.weigh(), request: self.request.clone() }))
    }

    fn take(&mut self, len: usize) -> Vec<u8> {
        let text = self.stream.take(len);
        self.line += memchr_iter(b'\n', &text).count() as u64;
        text
    }

    /// Returns false at the end of the stream.
    fn skip_to_object(&mut self) -> Result<bool> {
        loop {
            let buffer = &self.stream.buffer;
            let blank =
                buffer.iter().take_while(|&&c| c.is_ascii_whitespace() || c == b',').count();
            let next = buffer.get(blank).copied();
            self.take(blank);
            let cause = match next {
                Some(b'{') => return Ok(true),
                Some(bracket @ (b'[' | b']')) if self.in_array == (bracket == b']') => {
                    self.in_array = !self.in_array;
                    self.take(1);
                    continue;
                }
                Some(_) => "expected the start of a block, `{`",
                None if !self.stream.at_end => {
                    self.stream.read_more(STEP)?;
                    continue;
                }
                None if self.in_array => "the JSON ends before its closing `]`, so it is cut short",
                None => return Ok(false),
            };
            return Err(Error::malformed(cause).at_line(self.line));
        }
    }

    fn object_len(&mut self) -> Result<usize> {
        let mut at = 0;
        let mut depth = 0usize;
        let mut in_string = false;
        loop {
            let buffer = &self.stream.buffer;
            while at < buffer.len() {
                if in_string {
                    let Some(ahead) = memchr2(b'"', b'\\', &buffer[at..]) else {
                        at = buffer.len();
                        break;
                    };
                    at += ahead;
                }
                match buffer[at] {
                    b'\\' => at += 1,
                    b'"' => in_string = !in_string,
                    b'{' => depth += 1,
                    b'}' if depth == 1 => return Ok(at + 1),
                    b'}' => depth -= 1,
                    _ => {}
                }
                at += 1;
            }
            if self.stream.at_end {
                return Err(Error::malformed("the block that starts here is cut short"));
            }
            if buffer.len() > MAX_OBJECT {
                return Err(Error::limit(format!("a block is over {} MiB", MAX_OBJECT >> 20)));
            }
            self.stream.read_more(STEP)?;
        }
    }
}

struct Object {
    text: Vec<u8>,
    line: u64,
    weight: u64,
    request: Request,
}

impl Blocks for Object {
    fn weight(&self) -> u64 {
        self.weight
    }

    fn walk(&mut self, visitor: &mut dyn Visitor) -> Result<()> {
        let walked =
            JsonBlock::parse(&std::mem::take(&mut self.text), self.line).and_then(|block| {
                if self.request.admits(block.height) {
                    block.walk(visitor)
                } else {
                    block.walk(&mut ())
                }
            });
        walked.map(drop).map_err(|error| error.at_line(self.line))
    }
}
