//! The scripts that a block's inputs spend, in Bitcoin Core's two encodings.

use ripemd::Ripemd160;
use sha2::{Digest, Sha256};

use super::cursor::Cursor;
use super::transactions::Transactions;
use crate::{Error, Hash256, Result};

/// No valid block spends more: 25,000 inputs, each with a script of 10,000 bytes.
pub(crate) const MAX_SPENT: usize = 256 << 20;

/// Serialized spent outputs.
#[derive(Clone, Copy)]
pub(crate) enum Spent<'a> {
    /// A reply to `/rest/spenttxouts`.
    Rest(&'a [u8]),
    /// The body of a record in a `rev*.dat` file.
    Undo(&'a [u8]),
}

/// What follows the body of an undo record, and ties it to the parent of its block.
pub(crate) fn undo_checksum(previous: Hash256, body: &[u8]) -> [u8; 32] {
    Hash256::of(&[&previous.0, body]).0
}

/// The length of the undo data that `bytes` start with, if they do.
pub(crate) fn undo_len(bytes: &[u8]) -> Option<usize> {
    Prevouts::read(Spent::Undo(bytes)).ok().map(|(_, cursor)| cursor.position())
}

/// An output that an input spends.
pub(super) struct Prevout<'a> {
    /// In three parts, because undo data leaves out the fixed ends of the common scripts.
    pub script: [&'a [u8]; 3],
    /// The height of the block that made it, if known.
    pub height: Option<u32>,
}

/// The spent outputs of each transaction. A coinbase has none.
pub(crate) struct Prevouts<'a> {
    outputs: Vec<Prevout<'a>>,
    /// Transaction `i` has `outputs[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<usize>,
}

impl<'a> Prevouts<'a> {
    pub fn parse(spent: Spent<'a>) -> Result<Self> {
        let whole = |(prevouts, cursor): (Self, Cursor)| cursor.finish().map(|()| prevouts);
        Self::read(spent).and_then(whole).map_err(|error| error.about("spent outputs"))
    }

    /// Also returns the cursor after them.
    fn read(spent: Spent<'a>) -> Result<(Self, Cursor<'a>)> {
        let (bytes, offsets, script): (_, _, fn(&mut Cursor<'a>) -> Result<Prevout<'a>>) =
            match spent {
                Spent::Rest(bytes) => (bytes, vec![0], plain_script),
                // Undo data has no entry for the coinbase.
                Spent::Undo(bytes) => (bytes, vec![0, 0], compressed_script),
            };
        let mut cursor = Cursor::new(bytes);
        let mut prevouts = Self { outputs: vec![], offsets };
        for _ in 0..cursor.count()? {
            for _ in 0..cursor.count()? {
                prevouts.outputs.push(script(&mut cursor)?);
                // An input takes 41 bytes or more of its transaction.
                if prevouts.outputs.len() > 1 << 20 {
                    return Err(cursor.fault("there are more than a million"));
                }
            }
            prevouts.offsets.push(prevouts.outputs.len());
            if prevouts.offsets.len() > 1 << 20 {
                return Err(cursor.fault("there are more than a million transactions"));
            }
        }
        Ok((prevouts, cursor))
    }

    /// For a list of one transaction, whose inputs spend these scripts.
    pub(super) fn of_one(scripts: &[&'a [u8]]) -> Self {
        let prevout = |&script| Prevout { script: [&[], script, &[]], height: None };
        Self { outputs: scripts.iter().map(prevout).collect(), offsets: vec![0, scripts.len()] }
    }

    /// Adds the height of each output, in order.
    pub(super) fn with_heights(mut self, heights: &[Option<u32>]) -> Self {
        for (output, &height) in self.outputs.iter_mut().zip(heights) {
            output.height = height;
        }
        self
    }

    pub(super) fn of(&self, tx: usize) -> &[Prevout<'a>] {
        &self.outputs[self.offsets[tx]..self.offsets[tx + 1]]
    }

    /// Fails unless there is exactly one script for each input.
    pub(super) fn check_shape(&self, list: &Transactions) -> Result<()> {
        let ours = self.offsets.len() - 1;
        let theirs = list.txs.len();
        if ours != theirs {
            return Err(misfit(format!("they are for {ours} transactions, not {theirs}")));
        }
        for (index, tx) in list.txs.iter().enumerate() {
            let scripts = self.of(index).len();
            let inputs = tx.inputs.len();
            if scripts != if tx.is_coinbase { 0 } else { inputs } {
                return Err(misfit(format!("{scripts} for the {inputs} inputs of {}", tx.txid)));
            }
        }
        Ok(())
    }

    /// For when nothing else ties these scripts to `list`: checks the shape, and that each
    /// witness answers its script as far as hashes can tell.
    pub fn check_belongs_to(&self, list: &Transactions) -> Result<()> {
        self.check_shape(list)?;
        for (index, tx) in list.txs.iter().enumerate() {
            for (prevout, input) in self.of(index).iter().zip(&list.inputs[tx.inputs.clone()]) {
                let Some(last) = input.witness().last() else { continue };
                let hash160 = |data: &[u8]| Ripemd160::digest(Sha256::digest(data));
                let fits = match (&prevout.script.concat()[..], input.script_sig) {
                    ([0, 20, hash @ ..], []) => hash160(last)[..] == *hash,
                    ([0, 32, hash @ ..], []) => Sha256::digest(last)[..] == *hash,
                    ([0xa9, 20, hash @ .., 0x87], [_, redeem @ ..]) => hash160(redeem)[..] == *hash,
                    ([0x51..=0x60, ..], script_sig) => script_sig.is_empty(),
                    _ => false,
                };
                if !fits {
                    return Err(misfit(format!("an input of {} spends another script", tx.txid)));
                }
            }
        }
        Ok(())
    }
}

fn misfit(detail: String) -> Error {
    Error::mismatch(format!("the spent outputs belong to another block: {detail}"))
}

fn plain_script<'a>(cursor: &mut Cursor<'a>) -> Result<Prevout<'a>> {
    cursor.take(8)?;
    Ok(Prevout { script: [&[], cursor.counted()?, &[]], height: None })
}

fn compressed_script<'a>(cursor: &mut Cursor<'a>) -> Result<Prevout<'a>> {
    let height = cursor.varint()? / 2;
    if height > 0 {
        cursor.varint()?;
    }
    let _amount = cursor.varint()?;
    let script: [&[u8]; 3] = match cursor.varint()? {
        0 => [&[0x76, 0xa9, 20], cursor.take(20)?, &[0x88, 0xac]],
        1 => [&[0xa9, 20], cursor.take(20)?, &[0x87]],
        // Pay-to-pubkey never counts, so the keys of kinds 4 and 5 are left compressed.
        2 | 4 => [&[33, 2], cursor.take(32)?, &[0xac]],
        3 | 5 => [&[33, 3], cursor.take(32)?, &[0xac]],
        kind => [&[], cursor.take(usize::try_from(kind - 6).unwrap_or(usize::MAX))?, &[]],
    };
    Ok(Prevout { script, height: height.try_into().ok() })
}
