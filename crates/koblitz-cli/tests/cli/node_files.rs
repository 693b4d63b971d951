//! Taking the bundled node files apart, and writing them in other ways.

use std::fs;

use sha2::{Digest, Sha256};

use crate::support::*;

pub const MAGIC: [u8; 4] = [0xfa, 0xbf, 0xb5, 0xda];
pub const KEY: [u8; 8] = [0x9d, 1, 2, 3, 0x44, 5, 6, 0xf7];

pub fn sha256d(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(Sha256::digest(bytes)).into()
}

pub fn xor(bytes: &[u8], key: &[u8]) -> Vec<u8> {
    bytes.iter().zip(key.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect()
}

fn framed(body: &[u8]) -> Vec<u8> {
    [&MAGIC, &(body.len() as u32).to_le_bytes(), body].concat()
}

/// A block and its undo data, each as a whole record. `undo` is empty if there is none.
#[derive(Clone)]
pub struct Stored {
    pub height: u32,
    pub is_stale: bool,
    pub block: Vec<u8>,
    pub undo: Vec<u8>,
}

impl Stored {
    pub fn hash(&self) -> [u8; 32] {
        sha256d(&self.block[8..88])
    }

    /// Mines a child. With `spends`, it has a transaction that spends a taproot output with that key.
    pub fn child(&self, salt: u8, spends: Option<[u8; 32]>) -> Self {
        self.child_at(0, salt, spends)
    }

    pub fn child_at(&self, time: u32, salt: u8, spends: Option<[u8; 32]>) -> Self {
        let height = self.height + 1;
        let tx = |outpoint: &[u8], script: &[u8]| {
            let output = [&[0; 8][..], &[34, 0x51, 32], &[salt; 32]].concat();
            [&[2, 0, 0, 0, 1], outpoint, &[script.len() as u8], script, &[0xff; 4], &[1], &output]
                .concat()
        };
        let script = [&[3], &height.to_le_bytes()[..3], &[salt]].concat();
        let mut coinbase = tx(&[&[0; 32][..], &[0xff; 4]].concat(), &script);
        let mut rest = vec![];
        let mut undo = vec![0];
        let mut root = sha256d(&[&coinbase[..], &[0; 4]].concat());
        if let Some(key) = spends {
            let spend = tx(&[salt; 36], &[]);
            rest = [&spend[..4], &[0, 1], &spend[4..], &[1, 64], &[7; 64], &[0; 4]].concat();
            let commitment =
                sha256d(&[sha256d(&[[0; 32], sha256d(&rest)].concat()), [0; 32]].concat());
            let outputs_at = coinbase.len() - 44;
            coinbase[outputs_at] = 2;
            coinbase.extend(
                [&[0; 8][..], &[38, 0x6a, 36, 0xaa, 0x21, 0xa9, 0xed], &commitment].concat(),
            );
            root = sha256d(
                &[&coinbase, &spend].map(|tx| sha256d(&[&tx[..], &[0; 4]].concat())).concat(),
            );
            coinbase = [&coinbase[..4], &[0, 1], &coinbase[4..], &[1, 32], &[0; 32]].concat();
            undo = [&[1, 1, 2, 0, 9, 40, 0x51, 32][..], &key].concat();
        }
        let header = |nonce: u32| {
            let tail = [time, 0x207f_ffff, nonce].map(u32::to_le_bytes).concat();
            [&[0, 0, 0, 0x20][..], &self.hash(), &root, &tail].concat()
        };
        let header = (0..).map(header).find(|header| sha256d(header)[31] < 0x7f).unwrap();
        let count = [1 + u8::from(spends.is_some())];
        let block = framed(&[&header[..], &count, &coinbase, &[0; 4], &rest].concat());
        let checksum = sha256d(&[&self.hash()[..], &undo].concat());
        Self { height, is_stale: false, block, undo: [&framed(&undo)[..], &checksum].concat() }
    }
}

fn split(name: &str, trailer: usize) -> Vec<Vec<u8>> {
    let read = |name: &str| fs::read(regtest("blocks").join(name)).unwrap();
    let mut bytes = xor(&read(name), &read("xor.dat"));
    let mut records = vec![];
    while !bytes.is_empty() {
        let len = 8 + u32::from_le_bytes(bytes[4..8].try_into().unwrap()) as usize + trailer;
        records.push(bytes.drain(..len).collect());
    }
    records
}

/// The 117 bundled blocks, in the order in which the node connected them.
pub fn bundled() -> Vec<Stored> {
    let blocks = split("blk00000.dat", 0);
    let chain = text(regtest("chain.csv"));
    let undo = [vec![]].into_iter().chain(split("rev00000.dat", 32));
    let stored = records(&chain).into_iter().zip(undo).map(|(row, undo)| {
        let mut hash = const_hex::decode(row["block_hash"]).unwrap();
        hash.reverse();
        let block = blocks.iter().find(|block| sha256d(&block[8..88])[..] == hash).unwrap().clone();
        Stored {
            height: row["height"].parse().unwrap(),
            is_stale: row["branch"] == "stale",
            block,
            undo,
        }
    });
    stored.collect()
}

/// The place of the main-chain block at `height`.
pub fn at(blocks: &[Stored], height: u32) -> usize {
    blocks.iter().position(|block| block.height == height && !block.is_stale).unwrap()
}

/// Writes an obfuscated folder with `per_file` blocks to a file, and a live node's zero tails.
pub fn folder(blocks: &[Stored], per_file: usize) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("xor.dat", KEY);
    for (number, part) in blocks.chunks(per_file).enumerate() {
        let blk: Vec<_> = part.iter().flat_map(|stored| stored.block.clone()).collect();
        let rev: Vec<_> = part.iter().flat_map(|stored| stored.undo.clone()).collect();
        for (stem, bytes) in [("blk", blk), ("rev", rev)] {
            scratch.write(
                &format!("{stem}{number:05}.dat"),
                [xor(&bytes, &KEY), vec![0; 3001]].concat(),
            );
        }
    }
    scratch
}
