//! The records in one `blk*.dat` or `rev*.dat` file, and whatever lies between them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use crate::block::{LEAD, MAX_BLOCK, MAX_SPENT};
use crate::{Error, Result};

/// A file with this many places of debris is damaged, whatever they hold.
pub(super) const MAX_DEBRIS: usize = 32;
/// The magic and the length in front of each record.
pub(super) const FRAME: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Blocks,
    Undo,
}

/// Where a record's frame starts, and the length of its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Record {
    pub offset: u32,
    pub len: u32,
}

/// Written bytes that lie in no record.
#[derive(Clone, Copy)]
pub(super) struct Debris {
    pub offset: u64,
    /// Bytes that are zero on disk look unwritten, so the true end may be a little later.
    pub end: u64,
    /// Where the next record starts.
    pub next: Option<u64>,
    /// It starts as a record does, with a length that reaches beyond the file.
    has_frame: bool,
}

impl Debris {
    /// Whether it is what a node leaves while it writes the file's last record.
    pub fn looks_half_written(self) -> bool {
        self.next.is_none() && (self.has_frame || self.end <= self.offset + FRAME)
    }

    pub fn damage(self, file: &DataFile) -> Error {
        let cause = match self.has_frame {
            true => "the record's length is damaged, or the file is cut short",
            false => "no record starts here, so the file is damaged",
        };
        file.at(self.offset, Error::malformed(cause))
    }
}

pub(super) struct DataFile {
    file: File,
    path: PathBuf,
    len: u64,
    kind: Kind,
    magic: [u8; 4],
    key: [u8; 8],
}

impl DataFile {
    pub fn open(path: PathBuf, kind: Kind, magic: [u8; 4], key: [u8; 8]) -> Result<Self> {
        let opened = File::open(&path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (len, file) = opened.map_err(|error| Error::from(error).in_file(path.display()))?;
        if len > u32::MAX.into() {
            return Err(Error::limit("it is over 4 GiB").in_file(path.display()));
        }
        Ok(Self { file, path, len, kind, magic, key })
    }

    pub fn at(&self, offset: impl Into<u64>, error: Error) -> Error {
        error.in_file(self.path.display()).at_offset(offset.into())
    }

    /// What follows a body, and is not counted in its length: an undo record's checksum.
    fn trailer(&self) -> u64 {
        if self.kind == Kind::Undo { 32 } else { 0 }
    }

    fn end(&self, record: Record) -> u64 {
        u64::from(record.offset) + FRAME + u64::from(record.len) + self.trailer()
    }

    /// Up to `len` bytes, with the key removed.
    pub fn read_some(&mut self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.len.saturating_sub(offset).min(len as u64) as usize];
        let read =
            self.file.seek(SeekFrom::Start(offset)).and_then(|_| self.file.read_exact(&mut bytes));
        read.map_err(|error| self.at(offset, error.into()))?;
        let mut key = self.key;
        key.rotate_left((offset % 8) as usize);
        let (words, tail) = bytes.as_chunks_mut::<8>();
        for word in words {
            *word = (u64::from_ne_bytes(*word) ^ u64::from_ne_bytes(key)).to_ne_bytes();
        }
        tail.iter_mut().zip(key).for_each(|(byte, mask)| *byte ^= mask);
        Ok(bytes)
    }

    /// The first `len` bytes after the frame.
    pub fn read_start(&mut self, record: Record, len: usize) -> Result<Vec<u8>> {
        let bytes = self.read_some(u64::from(record.offset) + FRAME, len)?;
        if bytes.len() < len {
            return Err(self.at(record.offset, Error::incomplete("the file has been cut short")));
        }
        Ok(bytes)
    }

    /// The body, and the checksum if there is one.
    pub fn read(&mut self, record: Record) -> Result<Vec<u8>> {
        self.read_start(record, record.len as usize + self.trailer() as usize)
    }

    /// Whether `byte`, as read from `offset`, is preallocated space: zero on disk.
    fn is_unwritten(&self, offset: u64, byte: u8) -> bool {
        byte == self.key[(offset % 8) as usize]
    }

    /// Whether the node has yet to write this record's last bytes.
    pub fn is_half_written(&mut self, record: Record) -> Result<bool> {
        let from = self.end(record) - 4;
        let bytes = self.read_some(from, 4 + FRAME as usize)?;
        Ok((from..).zip(bytes).all(|(offset, byte)| self.is_unwritten(offset, byte)))
    }

    /// The length in the frame at the start of `bytes`, if it is a frame.
    fn framed_len(&self, bytes: &[u8]) -> Option<u32> {
        let len = u32::from_le_bytes(*bytes.strip_prefix(&self.magic)?.first_chunk()?);
        let sizes = if self.kind == Kind::Blocks { 81..=MAX_BLOCK } else { 1..=MAX_SPENT };
        sizes.contains(&(len as usize)).then_some(len)
    }

    /// Visits each record with the first bytes of its body, and seeks over the rest. Returns the
    /// written bytes that lie in no record, up to [`MAX_DEBRIS`] places.
    ///
    /// Records overlap where one was cut short and others were written after the cut.
    pub fn walk(&mut self, mut visit: impl FnMut(Record, &[u8])) -> Result<Vec<Debris>> {
        let mut offset = 0;
        let mut previous = None;
        let mut debris = vec![];
        loop {
            let start = self.read_some(offset, FRAME as usize + LEAD)?;
            let framed = self.framed_len(&start).map(|len| Record { offset: offset as u32, len });
            if let Some(record) = framed.filter(|&record| self.end(record) <= self.len) {
                let body = &start[FRAME as usize..];
                visit(record, &body[..body.len().min(record.len as usize)]);
                (offset, previous) = (self.end(record), Some(record));
                continue;
            }
            let (next, end) = self.find_frame(offset)?;
            if let Some(record) = previous.take()
                && (end > offset || self.kind == Kind::Undo && self.is_half_written(record)?)
                && let (Some(inside), _) = self.find_frame(record.offset.into())?
                && inside < offset
            {
                offset = inside;
                continue;
            }
            if end > offset && debris.len() < MAX_DEBRIS {
                debris.push(Debris { offset, end, next, has_frame: framed.is_some() });
            }
            match next {
                Some(next) => offset = next,
                None => return Ok(debris),
            }
        }
    }

    /// The first frame after `start`, and the end of the written bytes before it.
    pub fn find_frame(&mut self, start: u64) -> Result<(Option<u64>, u64)> {
        const STEP: usize = 16 << 10;
        let mut written_end = start;
        for base in (start..self.len).step_by(STEP) {
            let bytes = self.read_some(base, STEP + FRAME as usize)?;
            let frame = memchr::memmem::find_iter(&bytes, &self.magic).find(|&at| {
                base + at as u64 > start && at < STEP && self.framed_len(&bytes[at..]).is_some()
            });
            let before = &bytes[..frame.unwrap_or(STEP.min(bytes.len()))];
            let last =
                (0..before.len()).rfind(|&at| !self.is_unwritten(base + at as u64, before[at]));
            written_end = last.map_or(written_end, |at| base + at as u64 + 1);
            if let Some(at) = frame {
                return Ok((Some(base + at as u64), written_end));
            }
        }
        Ok((None, written_end))
    }
}
