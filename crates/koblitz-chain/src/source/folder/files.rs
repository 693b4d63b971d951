//! A node's `blk*.dat` and `rev*.dat` files, and the records in them.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::block::{Header, LEAD, MAX_BLOCK, MAX_SPENT, coinbase_height};
use crate::{Error, Network, Result};

/// The magic and the length in front of each record.
const FRAME: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Blocks,
    Undo,
}

/// A `blocks` folder as it was when listed.
pub(super) struct Files {
    pub path: PathBuf,
    pub network: Network,
    /// The numbers of the block files, ascending.
    pub blocks: Vec<u32>,
    /// Those of the undo files.
    pub undo: Vec<u32>,
    magic: [u8; 4],
    key: [u8; 8],
}

impl Files {
    /// Takes a `blocks` folder, or a data folder with one network in it.
    pub fn open(given: &Path) -> Result<Self> {
        let path = locate(given).map_err(|error| error.in_file(given.display()))?;
        let key_path = path.join("xor.dat");
        let key = read_key(&key_path).map_err(|error| error.in_file(key_path.display()))?;
        // Undo files first: a node creates a block file before its undo file.
        let undo = numbers(&path, "rev")?;
        let blocks = numbers(&path, "blk")?;
        let mut files = Self { path, network: Network::Signet, blocks, undo, magic: [0; 4], key };
        (files.magic, files.network) = files.identify()?;
        Ok(files)
    }

    fn identify(&self) -> Result<([u8; 4], Network)> {
        for &number in self.blocks.iter().take(4) {
            let start = self.file(Kind::Blocks, number)?.read_some(0, 88)?;
            let (Some(&magic), Some(header)) = (start.first_chunk(), start.last_chunk()) else {
                continue;
            };
            // Every custom signet has its own magic. 0x1e0377ae is their easiest target.
            let header = Header::parse(header);
            let is_signet = header.work().is_some() && header.bits <= 0x1e03_77ae;
            if let Some(network) =
                Network::from_magic(magic).or(is_signet.then_some(Network::Signet))
            {
                return Ok((magic, network));
            }
        }
        let cause = "no block starts here: the file is damaged, or xor.dat is missing or wrong";
        let first = self.name(Kind::Blocks, self.blocks.first().copied().unwrap_or(0));
        Err(Error::malformed(cause).in_file(first.display()).at_offset(0))
    }

    pub fn name(&self, kind: Kind, number: u32) -> PathBuf {
        let stem = if kind == Kind::Blocks { "blk" } else { "rev" };
        self.path.join(format!("{stem}{number:05}.dat"))
    }

    pub fn file(&self, kind: Kind, number: u32) -> Result<DataFile> {
        let path = self.name(kind, number);
        let opened = File::open(&path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (len, file) = opened.map_err(|error| Error::from(error).in_file(path.display()))?;
        if len > u32::MAX.into() {
            return Err(Error::limit("it is over 4 GiB").in_file(path.display()));
        }
        Ok(DataFile { file, path, len, kind, magic: self.magic, key: self.key })
    }

    /// The height that the block at `offset` states.
    pub fn stated_height(&self, number: u32, offset: u32) -> Result<Option<u32>> {
        let lead = self.file(Kind::Blocks, number)?.read_some(u64::from(offset) + FRAME, LEAD)?;
        Ok(coinbase_height(&lead))
    }
}

fn locate(given: &Path) -> Result<PathBuf> {
    for path in [given.into(), given.join("blocks")] {
        if path.is_dir() && !numbers(&path, "blk")?.is_empty() {
            return Ok(path);
        }
    }
    let mut found = vec![];
    for network in Network::ALL {
        let path = given.join(network.name()).join("blocks");
        if path.is_dir() && !numbers(&path, "blk")?.is_empty() {
            found.push((network.name(), path));
        }
    }
    match &found[..] {
        [(_, path)] => Ok(path.clone()),
        [] => Err(Error::malformed("the folder holds no block files (blk*.dat) and no index")),
        _ => {
            let names: Vec<_> = found.iter().map(|(name, _)| *name).collect();
            Err(Error::mismatch(format!("give one of its subfolders: {}", names.join(", "))))
        }
    }
}

fn numbers(folder: &Path, stem: &str) -> Result<Vec<u32>> {
    let number = |name: &str| {
        let number = name.strip_prefix(stem)?.strip_suffix(".dat")?.parse::<u32>().ok()?;
        (name == format!("{stem}{number:05}.dat")).then_some(number)
    };
    let list = || {
        let mut numbers = vec![];
        for entry in fs::read_dir(folder)? {
            numbers.extend(entry?.file_name().to_str().and_then(number));
        }
        numbers.sort_unstable();
        Ok(numbers)
    };
    list().map_err(|error: io::Error| Error::from(error).in_file(folder.display()))
}

fn read_key(path: &Path) -> Result<[u8; 8]> {
    let mut key = vec![];
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok([0; 8]),
        file => file?.take(9).read_to_end(&mut key)?,
    };
    key.try_into().map_err(|_| Error::malformed("the key is not 8 bytes long"))
}

/// Where a record's frame starts, and the length of its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Record {
    pub offset: u32,
    pub len: u32,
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
    pub fn at(&self, offset: impl Into<u64>, error: Error) -> Error {
        error.in_file(self.path.display()).at_offset(offset.into())
    }

    /// What follows a body, and is not counted in its length: an undo record's checksum.
    fn trailer(&self) -> u64 {
        if self.kind == Kind::Undo { 32 } else { 0 }
    }

    /// Up to `len` bytes, with the key removed.
    fn read_some(&mut self, offset: u64, len: usize) -> Result<Vec<u8>> {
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
        let from = u64::from(record.offset) + FRAME + u64::from(record.len) + self.trailer() - 4;
        let bytes = self.read_some(from, 4 + FRAME as usize)?;
        Ok((from..).zip(bytes).all(|(offset, byte)| self.is_unwritten(offset, byte)))
    }

    /// The length in the frame at the start of `bytes`, if it is a frame.
    fn framed_len(&self, bytes: &[u8]) -> Option<u32> {
        let len = u32::from_le_bytes(*bytes.strip_prefix(&self.magic)?.first_chunk()?);
        let sizes = if self.kind == Kind::Blocks { 81..=MAX_BLOCK } else { 1..=MAX_SPENT };
        sizes.contains(&(len as usize)).then_some(len)
    }

    /// Visits each record with the first bytes of its body, and seeks over the rest.
    ///
    /// Unwritten space and a cut-off last record are normal in a live node's files. Anything else
    /// between records is skipped, and the first such place is returned.
    pub fn walk(&mut self, mut visit: impl FnMut(Record, &[u8])) -> Result<Option<Error>> {
        let (mut offset, mut damage) = (0, None);
        while offset + FRAME <= self.len {
            let start = self.read_some(offset, FRAME as usize + LEAD)?;
            let len = self.framed_len(&start);
            if let Some(len) = len
                && let end = offset + FRAME + u64::from(len) + self.trailer()
                && end <= self.len
            {
                let body = &start[FRAME as usize..];
                visit(Record { offset: offset as u32, len }, &body[..body.len().min(len as usize)]);
                offset = end;
                continue;
            }
            let (next, written_end) = self.find_frame(offset)?;
            let is_tail = next.is_none() && (len.is_some() || written_end <= offset + FRAME);
            if !is_tail && written_end > offset {
                let cause = match len {
                    Some(_) => "the record's length is damaged",
                    None => "no record starts here, so the file is damaged",
                };
                damage.get_or_insert(self.at(offset, Error::malformed(cause)));
            }
            offset = next.unwrap_or(self.len);
        }
        Ok(damage)
    }

    /// The first frame after `start`, and the end of the written bytes before it.
    fn find_frame(&mut self, start: u64) -> Result<(Option<u64>, u64)> {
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
