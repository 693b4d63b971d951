//! What the first bytes of a block say.

use super::Cursor;
use crate::{BlockInfo, Hash256};

/// Enough of a block's start for [`coinbase_height`].
pub(crate) const LEAD: usize = 160;

/// A block header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub bytes: [u8; 80],
    pub hash: Hash256,
    pub previous: Hash256,
    pub merkle_root: Hash256,
    pub time: u32,
    pub bits: u32,
}

impl Header {
    pub fn parse(bytes: &[u8; 80]) -> Self {
        let hash = |at: usize| Hash256(*bytes[at..].first_chunk().expect("within 80 bytes"));
        let word = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().expect("likewise"));
        Self {
            bytes: *bytes,
            hash: Hash256::of(&[bytes]),
            previous: hash(4),
            merkle_root: hash(36),
            time: word(68),
            bits: word(72),
        }
    }

    pub fn at_height(&self, height: u32) -> BlockInfo {
        let Self { hash, previous, time, bytes: header, .. } = *self;
        BlockInfo { height, hash, previous, time, header }
    }

    /// The expected number of hashes behind this header, or `None` if it misses its own target.
    pub fn work(&self) -> Option<u128> {
        let [exponent, mantissa @ ..] = self.bits.to_be_bytes();
        // Below 20 a block takes 2^104 hashes or more, so the shift below fits.
        if !(20..=32).contains(&exponent) || mantissa[0] >= 0x80 {
            return None;
        }
        let mut target = [0; 32];
        target[32 - usize::from(exponent)..][..3].copy_from_slice(&mantissa);
        let work =
            (1u128 << (280 - 8 * u32::from(exponent))).checked_div((self.bits & 0xff_ffff).into());
        work.filter(|_| self.hash.to_display() <= target)
    }
}

/// The cursor at the coinbase's script, if `lead` starts with a header and a coinbase.
fn coinbase_script(lead: &[u8]) -> Option<Cursor<'_>> {
    let mut cursor = Cursor::new(lead.get(80..)?);
    cursor.compact_size().ok()?;
    cursor.take(4).ok()?;
    if cursor.rest().starts_with(&[0, 1]) {
        cursor.take(2).ok()?;
    }
    let inputs = cursor.compact_size().ok()?;
    let outpoint = cursor.array::<36>().ok()?;
    cursor.compact_size().ok()?;
    (inputs == 1 && is_null(outpoint)).then_some(cursor)
}

pub(super) fn is_null(outpoint: &[u8; 36]) -> bool {
    outpoint[..32] == [0; 32] && outpoint[32..] == [0xff; 4]
}

pub(crate) fn starts_like_block(lead: &[u8]) -> bool {
    coinbase_script(lead).is_some()
}

/// The height that the block states in its coinbase (BIP-34). Blocks of version 1 state none.
pub(crate) fn coinbase_height(lead: &[u8]) -> Option<u32> {
    let mut script = coinbase_script(lead)?;
    if lead[4..36] == [0; 32] {
        return Some(0);
    }
    if i32::from_le_bytes(*lead.first_chunk()?) < 2 {
        return None;
    }
    match script.array::<1>().ok()?[0] {
        op @ 0x51..=0x60 => Some(u32::from(op - 0x50)),
        len @ 1..=4 => {
            let digits = script.take(len.into()).ok()?;
            let height = digits.iter().rev().fold(0, |n, &byte| n << 8 | u32::from(byte));
            (height < 1 << 31).then_some(height)
        }
        _ => None,
    }
}
