//! A file or standard input as plain bytes: decompressed, and without UTF-16 or a byte-order mark.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Result};

/// How much is read ahead to recognise the content.
pub(super) const HEAD: usize = 256 << 10;

type Bytes = Box<dyn Read + Send>;

pub(crate) struct Stream {
    pub name: String,
    /// Read, but not yet taken. At first it holds `HEAD` bytes, or all that there are.
    pub buffer: Vec<u8>,
    pub at_end: bool,
    /// The size as stored.
    pub stored_size: Option<u64>,
    is_transformed: bool,
    rest: Bytes,
    stored_read: Arc<AtomicU64>,
    stored_weighed: u64,
}

impl Stream {
    pub fn open(path: &Path) -> Result<Self> {
        if path == "-" {
            return Self::new("standard input".into(), Box::new(io::stdin()), None);
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| match may_be_secret(&name) {
            true => {
                Error::from(error).about("a source is a path or an http:// URL, without secrets")
            }
            false => Error::from(error).in_file(&name),
        })?;
        let size = file.metadata().ok().filter(|meta| meta.is_file()).map(|meta| meta.len());
        Self::new(name, Box::new(file), size)
    }

    pub fn new(name: String, bytes: Bytes, stored_size: Option<u64>) -> Result<Self> {
        let stored_read = Arc::default();
        let rest = Box::new(Counted { bytes, count: Arc::clone(&stored_read) });
        let mut stream = Self {
            name,
            buffer: vec![],
            at_end: false,
            stored_size,
            is_transformed: false,
            rest,
            stored_read,
            stored_weighed: 0,
        };
        stream.read_more(4)?;
        // A frame, or the skippable frame that parallel compressors put first.
        if let [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] = stream.buffer[..] {
            stream.transform(0, |bytes| Ok(Box::new(zstd::Decoder::new(bytes)?)))?;
        }
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = stream.buffer[..] {
            let low = usize::from(stream.buffer[0] == 0xfe);
            stream.transform(2, |bytes| Ok(Box::new(Utf16 { bytes, low })))?;
        }
        if stream.buffer.starts_with("\u{feff}".as_bytes()) {
            stream.buffer.drain(..3);
        }
        stream.read_more(HEAD)?;
        Ok(stream)
    }

    /// Passes all but the first `skip` bytes through a decoder.
    fn transform(&mut self, skip: usize, f: impl FnOnce(Bytes) -> io::Result<Bytes>) -> Result<()> {
        let seen = io::Cursor::new(self.buffer.split_off(skip));
        let rest = std::mem::replace(&mut self.rest, Box::new(io::empty()));
        self.rest = f(Box::new(seen.chain(rest)))?;
        (self.buffer, self.at_end, self.is_transformed) = (vec![], false, true);
        self.read_more(4)
    }

    /// Appends `len` bytes to the buffer, or all that are left.
    pub fn read_more(&mut self, len: usize) -> Result<()> {
        if !self.at_end {
            self.buffer.reserve(len);
            let read = (&mut self.rest).take(len as u64).read_to_end(&mut self.buffer);
            self.at_end = read.map_err(|error| self.fault(error))? < len;
        }
        Ok(())
    }

    fn fault(&self, error: io::Error) -> Error {
        let error = match error.raw_os_error() {
            None if self.is_transformed => Error::malformed(error).about("it cannot be decoded"),
            _ => error.into(),
        };
        error.in_file(&self.name).at_offset(self.stored_read.load(Ordering::Relaxed))
    }

    /// Takes the first `len` bytes of the buffer.
    pub fn take(&mut self, len: usize) -> Vec<u8> {
        let rest = self.buffer.split_off(len);
        std::mem::replace(&mut self.buffer, rest)
    }

    /// The stored bytes that have been read since the last call.
    pub fn weigh(&mut self) -> u64 {
        let read = self.stored_read.load(Ordering::Relaxed);
        read - std::mem::replace(&mut self.stored_weighed, read)
    }

    /// The size of the content, if known. Valid until something is taken.
    pub fn size(&self) -> Option<u64> {
        match self.at_end {
            true => Some(self.buffer.len() as u64),
            false => self.stored_size.filter(|_| !self.is_transformed),
        }
    }

    pub fn read_all(&mut self, limit: usize) -> Result<Vec<u8>> {
        while !self.at_end && self.buffer.len() <= limit {
            self.read_more(1 << 20)?;
        }
        if self.buffer.len() > limit {
            return Err(Error::limit(format!("it is over {} MiB", limit >> 20)).in_file(&self.name));
        }
        Ok(std::mem::take(&mut self.buffer))
    }
}

/// A descriptor, a bare key or `user:password@host`, given by mistake, should not reach a log.
fn may_be_secret(name: &str) -> bool {
    name.contains("sp(")
        || name.len() >= 50 && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
        || name.split_once(':').is_some_and(|(_, rest)| rest.contains('@'))
}

struct Counted {
    bytes: Bytes,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.bytes.read(buffer)?;
        self.count.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

/// UTF-16 to ASCII, which is all that our formats give meaning to. The rest becomes `?`.
struct Utf16 {
    bytes: Bytes,
    /// Which byte of each pair is the low one.
    low: usize,
}

impl Read for Utf16 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut pairs = Vec::new();
        (&mut self.bytes).take(2 * buffer.len() as u64).read_to_end(&mut pairs)?;
        if pairs.len() % 2 == 1 {
            return Err(io::Error::other("the UTF-16 text ends inside a character"));
        }
        for (byte, pair) in buffer.iter_mut().zip(pairs.chunks(2)) {
            *byte = match u16::from_le_bytes([pair[self.low], pair[1 - self.low]]) {
                ascii @ 0..0x80 => ascii as u8,
                0xa0 | 0x202f | 0xfeff => b' ',
                _ => b'?',
            };
        }
        Ok(pairs.len() / 2)
    }
}
