//! A regtest node's `blocks` folder, of blocks with nothing but a coinbase.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use sha2::{Digest, Sha256};

/// About as many as a file of mainnet's 128 MiB holds, over the whole chain.
const BLOCKS_PER_FILE: usize = 200;
const MAGIC: [u8; 4] = [0xfa, 0xbf, 0xb5, 0xda];
const EASIEST: u32 = 0x207f_ffff;

fn sha256d(parts: &[&[u8]]) -> [u8; 32] {
    Sha256::digest(Sha256::digest(parts.concat())).into()
}

fn framed(body: &[u8]) -> Vec<u8> {
    [&MAGIC, &(body.len() as u32).to_le_bytes(), body].concat()
}

/// A block's hash, and its bytes.
fn mine(height: u32, time: u32, parent: &[u8; 32]) -> ([u8; 32], Vec<u8>) {
    let script = [&[4][..], &height.to_le_bytes()].concat();
    let input = [&[0; 32][..], &[0xff; 4], &[5], &script, &[0xff; 4]].concat();
    let coinbase = [&[2, 0, 0, 0, 1], &input[..], &[1], &[0; 8], &[1, 0x51], &[0; 4]].concat();
    let root = sha256d(&[&coinbase]);
    for nonce in 0.. {
        let rest = [time, EASIEST, nonce].map(u32::to_le_bytes);
        let header = [&[0, 0, 0, 0x20], &parent[..], &root, rest.as_flattened()].concat();
        let hash = sha256d(&[&header]);
        if hash[31] < 0x7f {
            return (hash, [&header[..], &[1], &coinbase].concat());
        }
    }
    unreachable!("every second nonce fits")
}

/// Writes the blocks from height 1 to `tip`, which has just been mined.
pub fn write(folder: &Path, tip: usize) -> Result<()> {
    fs::create_dir_all(folder)?;
    let now = UNIX_EPOCH.elapsed()?.as_secs() as u32;
    let mut parent = koblitz_chain::Network::Regtest.genesis().to_display();
    parent.reverse();
    for (number, first) in (1..=tip).step_by(BLOCKS_PER_FILE).enumerate() {
        let mut blocks = vec![];
        let mut undo = vec![];
        for height in first..=tip.min(first + BLOCKS_PER_FILE - 1) {
            let (hash, block) = mine(height as u32, now - 600 * (tip - height) as u32, &parent);
            blocks.extend(framed(&block));
            undo.extend(framed(&[0]));
            undo.extend(sha256d(&[&parent, &[0]]));
            parent = hash;
        }
        fs::write(folder.join(format!("blk{number:05}.dat")), blocks)?;
        fs::write(folder.join(format!("rev{number:05}.dat")), undo)?;
    }
    Ok(())
}
