//! A node's `blk*.dat` and `rev*.dat` files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::records::{DataFile, FRAME, Kind};
use crate::block::{Header, LEAD, coinbase_height};
use crate::{Error, Network, Result};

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
        let (blocks, undo) = list(&path)?;
        let mut files = Self { path, network: Network::Signet, blocks, undo, magic: [0; 4], key };
        // A node creates a block file before its undo file, but a listing may see only the second.
        if let Some(&last) = files.undo.last().filter(|&last| Some(last) > files.blocks.last())
            && files.name(Kind::Blocks, last).exists()
        {
            files.blocks.push(last);
        }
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
        DataFile::open(self.name(kind, number), kind, self.magic, self.key)
    }

    /// The height that the block at `offset` states.
    pub fn stated_height(&self, number: u32, offset: u32) -> Result<Option<u32>> {
        let lead = self.file(Kind::Blocks, number)?.read_some(u64::from(offset) + FRAME, LEAD)?;
        Ok(coinbase_height(&lead))
    }
}

fn locate(given: &Path) -> Result<PathBuf> {
    for path in [given.into(), given.join("blocks")] {
        if has_block_files(&path)? {
            return Ok(path);
        }
    }
    let mut found = vec![];
    for network in Network::ALL {
        let path = given.join(network.name()).join("blocks");
        if has_block_files(&path)? {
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

fn has_block_files(folder: &Path) -> Result<bool> {
    Ok(folder.is_dir() && (folder.join("blk00000.dat").exists() || !list(folder)?.0.is_empty()))
}

/// The numbers of the block files and of the undo files, ascending.
fn list(folder: &Path) -> Result<(Vec<u32>, Vec<u32>)> {
    let number = |name: &str, stem| {
        let digits = name.strip_prefix(stem)?.strip_suffix(".dat")?;
        let is_as_written = digits.len() == 5 || digits.len() > 5 && !digits.starts_with('0');
        digits.parse::<u32>().ok().filter(|_| is_as_written && !digits.starts_with('+'))
    };
    let list = || {
        let mut blocks = vec![];
        let mut undo = vec![];
        for entry in fs::read_dir(folder)? {
            let Ok(name) = entry?.file_name().into_string() else { continue };
            blocks.extend(number(&name, "blk"));
            undo.extend(number(&name, "rev"));
        }
        blocks.sort_unstable();
        undo.sort_unstable();
        Ok((blocks, undo))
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
