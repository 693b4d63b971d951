//! Mainnet block 866342, from the outside test data, and a parser that is none of koblitz's.
//!
//! The parser trusts its input: it reads one known block.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use koblitz_chain::Output;
use sha2::{Digest, Sha256};

pub const MISSING: &str = "needs mainnet block 866342 in $KOBLITZ_TEST_DATA/blocks";

pub struct Input<'a> {
    pub outpoint: [u8; 36],
    pub spent_script: &'a [u8],
    pub script_sig: &'a [u8],
    pub witness: Vec<&'a [u8]>,
}

pub struct Transaction<'a> {
    /// The parts that the txid covers.
    legacy: [&'a [u8]; 3],
    pub inputs: Vec<Input<'a>>,
    pub taproot: Vec<Output>,
}

impl Transaction<'_> {
    /// In display order.
    pub fn txid(&self) -> [u8; 32] {
        crate::peers::reversed(double_sha256(&self.legacy))
    }
}

fn double_sha256(parts: &[&[u8]]) -> [u8; 32] {
    Sha256::digest(parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize()).into()
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len).expect("the data is whole")
    }

    fn number(&mut self, len: usize) -> u64 {
        self.take(len).iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    fn count(&mut self) -> usize {
        match self.number(1) {
            wide @ 0xfd.. => self.number(1 << (wide - 0xfc)) as usize,
            count => count as usize,
        }
    }

    fn script(&mut self) -> &'a [u8] {
        let len = self.count();
        self.take(len)
    }

    fn transaction(&mut self, spent: &mut Self) -> Transaction<'a> {
        let version = self.take(4);
        let has_witnesses = self.0[0] == 0;
        self.take(2 * usize::from(has_witnesses));
        let body = self.0;
        let is_coinbase = spent.count() == 0;
        let count = self.count();
        let input = |_| {
            let outpoint = self.take(36).try_into().expect("36 bytes");
            let script_sig = self.script();
            let _sequence = self.take(4);
            let spent_script = if is_coinbase { &[] } else { (spent.take(8), spent.script()).1 };
            Input { outpoint, spent_script, script_sig, witness: vec![] }
        };
        let mut inputs: Vec<_> = (0..count).map(input).collect();
        let mut taproot = vec![];
        for vout in 0..self.count() as u32 {
            if let (value, [0x51, 32, key @ ..]) = (self.number(8), self.script())
                && let Ok(key) = key.try_into()
            {
                taproot.push(Output::new(key, Some(vout), Some(value)));
            }
        }
        let body = &body[..body.len() - self.0.len()];
        for input in inputs.iter_mut().filter(|_| has_witnesses) {
            input.witness = (0..self.count()).map(|_| self.script()).collect();
        }
        Transaction { legacy: [version, body, self.take(4)], inputs, taproot }
    }
}

pub struct Block {
    pub bytes: Vec<u8>,
    pub(super) spent: Vec<u8>,
    /// One record of a `rev` file.
    undo: Vec<u8>,
    /// The tweaks that BIP-352's reference code gives, end to end.
    pub tweaks: Vec<u8>,
}

pub fn path(suffix: &str) -> PathBuf {
    let default = || crate::files::workspace().join("../shared/data");
    let data = std::env::var_os("KOBLITZ_TEST_DATA").map_or_else(default, PathBuf::from);
    data.join(format!("blocks/mainnet-866342.{suffix}"))
}

impl Block {
    pub fn is_there() -> bool {
        path("block.zst").exists()
    }

    pub fn load() -> Result<Self> {
        let read =
            |suffix| fs::read(path(suffix)).with_context(|| path(suffix).display().to_string());
        let unpack = |suffix| anyhow::Ok(zstd::decode_all(&read(suffix)?[..])?);
        Ok(Self {
            bytes: unpack("block.zst")?,
            spent: unpack("spent.zst")?,
            undo: unpack("rev.zst")?,
            tweaks: column(&read("tweaks.csv")?, "tweak")?,
        })
    }

    /// Those that have a taproot output, but for the coinbase.
    pub fn candidates(&self) -> Vec<Transaction<'_>> {
        let mut block = Cursor(&self.bytes[80..]);
        let mut spent = Cursor(&self.spent);
        spent.count();
        let all = (0..block.count()).map(|_| block.transaction(&mut spent));
        all.skip(1).filter(|transaction| !transaction.taproot.is_empty()).collect()
    }

    /// Writes a regtest `blocks` folder in which `copies` of this block follow the genesis block.
    pub fn write_chain(&self, folder: &Path, copies: usize) -> Result<()> {
        let example = crate::files::workspace().join("examples/regtest/blocks");
        let stored = fs::read(example.join("blk00000.dat"))?;
        let mask = fs::read(example.join("xor.dat"))?;
        let mut blk: Vec<u8> = stored.iter().zip(mask.iter().cycle()).map(|(a, b)| a ^ b).collect();
        blk.truncate(8 + Cursor(&blk[4..]).number(4) as usize);
        let genesis = blk.clone();
        let mut rev = vec![];
        let magic = &genesis[..4];
        let bits = &genesis[80..84];
        let record = |body: &[u8]| [magic, &(body.len() as u32).to_le_bytes(), body].concat();

        let mut previous = double_sha256(&[&genesis[8..88]]);
        let mut block = self.bytes.clone();
        let undo = &self.undo[8..self.undo.len() - 32];
        for _ in 0..copies {
            block[4..36].copy_from_slice(&previous);
            block[72..76].copy_from_slice(bits);
            // Every second hash meets regtest's target.
            while double_sha256(&[&block[..80]])[31] >= 0x7f {
                block[76] = block[76].wrapping_add(1);
            }
            blk.extend(record(&block));
            rev.extend(record(undo).into_iter().chain(double_sha256(&[&previous, undo])));
            previous = double_sha256(&[&block[..80]]);
        }
        fs::create_dir_all(folder)?;
        fs::write(folder.join("blk00000.dat"), blk)?;
        Ok(fs::write(folder.join("rev00000.dat"), rev)?)
    }
}

/// The bytes of one hex column of a CSV text that has no quotes.
pub fn column(csv: &[u8], name: &str) -> Result<Vec<u8>> {
    let mut lines = str::from_utf8(csv)?.lines().map(|line| line.split(','));
    let at = lines.next().and_then(|mut heads| heads.position(|head| head == name));
    let at = at.with_context(|| format!("there is no column {name}"))?;
    Ok(const_hex::decode(lines.filter_map(|mut cells| cells.nth(at)).collect::<String>())?)
}
