//! Hashes, outpoints and integers.

use koblitz::hash::tagged_sha256;

use crate::ffi::{Blobs, DataChunk, Integers, Lists, Values};
use crate::{Result, points};

const OUTPOINT_BYTES: usize = 36;

pub fn tagged_hash(chunk: &DataChunk) -> Result<Values> {
    let (tags, messages): (Blobs, Blobs) = (chunk.column(0)?, chunk.column(1)?);
    let hash = |row| Some(tagged_sha256(tags.get(row)?, messages.get(row)?));
    Ok(Values::blobs(chunk.rows().map(hash)))
}

pub fn outpoint(chunk: &DataChunk) -> Result<Values> {
    let (txids, indexes): (Blobs, Integers) = (chunk.column(0)?, chunk.column(1)?);
    let outpoint = |row| {
        let mut txid: [u8; 32] = txids.get(row)?.try_into().ok()?;
        txid.reverse();
        Some([&txid[..], &(indexes.get(row)? as i32).to_le_bytes()].concat())
    };
    Ok(Values::blobs(chunk.rows().map(outpoint)))
}

pub fn min_outpoint(chunk: &DataChunk) -> Result<Values> {
    let lists: Lists<Blobs> = chunk.column(0)?;
    let min = |row| lists.get(row)?.iter().flatten().filter(|o| o.len() == OUTPOINT_BYTES).min();
    Ok(Values::blobs(chunk.rows().map(min)))
}

pub fn prefix(chunk: &DataChunk) -> Result<Values> {
    let (blobs, offsets): (Blobs, Integers) = (chunk.column(0)?, chunk.column(1)?);
    let prefix = |row| points::prefix(blobs.get(row)?, offsets.get(row)?.try_into().ok()?);
    Ok(Values::BigInts(chunk.rows().map(prefix).collect()))
}

pub fn big_endian(chunk: &DataChunk) -> Result<Values> {
    let integers: Integers = chunk.column(0)?;
    Ok(Values::blobs(chunk.rows().map(|row| Some((integers.get(row)? as i32).to_be_bytes()))))
}
