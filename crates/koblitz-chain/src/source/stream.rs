//! A file or standard input as plain bytes: decompressed, and without UTF-16 or a byte-order mark.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::secret::may_be_secret;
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
    is_compressed: bool,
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
            is_compressed: false,
            rest,
            stored_read,
            stored_weighed: 0,
        };
        stream.read_more(4)?;
        // A frame, or the skippable frame that parallel compressors put first.
        if let [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] = stream.buffer[..] {
            stream.transform(|bytes| Ok(Box::new(zstd::Decoder::new(bytes)?)))?;
            stream.is_compressed = true;
        }
        // Without a byte-order mark, the bytes pass unchanged.
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.utf8_passthru(true).strip_bom(true);
        stream.transform(|bytes| Ok(Box::new(decoder.build(bytes))))?;
        stream.read_more(HEAD)?;
        Ok(stream)
    }

    /// Passes the bytes through a decoder, from the start.
    fn transform(&mut self, f: impl FnOnce(Bytes) -> io::Result<Bytes>) -> Result<()> {
        let seen = io::Cursor::new(std::mem::take(&mut self.buffer));
        let rest = std::mem::replace(&mut self.rest, Box::new(io::empty()));
        self.rest = f(Box::new(seen.chain(rest)))?;
        self.at_end = false;
        Ok(())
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
            None if self.is_compressed => Error::malformed(error).about("it cannot be decoded"),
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

    /// About the size of the content, if known. Valid until something is taken.
    pub fn size(&self) -> Option<u64> {
        match self.at_end {
            true => Some(self.buffer.len() as u64),
            false => self.stored_size.filter(|_| !self.is_compressed),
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
