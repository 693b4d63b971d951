//! Checks the shape of a server's blocks, and turns them into rows.

use std::collections::BTreeMap;

use bytes::Bytes;
use koblitz::silent_payments::{OutputsBuf, TweaksBuf};
use prost::Message;

use super::messages::{self, BlockIdentifier};
use crate::batch::prefix;
use crate::{Batch, BlockId, Error, Hash256, OutPoint, Output, Result, Row};

const MAX_MONEY: u64 = 21_000_000 * 100_000_000;

/// A block as a stream has it.
pub(super) struct ShortBlock {
    pub height: u32,
    pub hash: Hash256,
    /// With prefixes for outputs.
    pub rows: Batch,
    /// The prefix of the key of each taproot output that it spends.
    pub spent: Vec<u64>,
}

/// A block's transactions that have a tweak.
pub(super) struct FullBlock {
    /// By txid, in wire order.
    pub transactions: BTreeMap<[u8; 32], Transaction>,
}

pub(super) struct Transaction {
    tweak: [u8; 33],
    pub outputs: Vec<Output>,
    /// The taproot outputs that it spends.
    pub inputs: Vec<OutPoint>,
}

pub(super) fn decode<M: Message + Default>(message: Bytes) -> Result<M> {
    M::decode(message).map_err(|error| Error::malformed(format!("a malformed reply: {error}")))
}

/// `None` for no bytes or all zeros, with which some servers answer for a height that they lack.
pub(super) fn block_hash(bytes: &[u8]) -> Result<Option<Hash256>> {
    let is_given = bytes.iter().any(|&byte| byte != 0);
    is_given.then(|| sized(bytes, "a block hash").map(Hash256::from_display)).transpose()
}

/// The hash of a block that must be at `height`.
fn identify(block: Option<BlockIdentifier>, height: u32) -> Result<Option<Hash256>> {
    let block = block.unwrap_or_default();
    let hash = block_hash(&block.block_hash)?;
    if hash.is_some() && block.block_height != u64::from(height) {
        let cause = format!("the server sent height {} instead", block.block_height);
        return Err(Error::incomplete(cause));
    }
    Ok(hash)
}

impl ShortBlock {
    pub fn empty(height: u32, hash: Hash256) -> Self {
        Self { height, hash, rows: Batch::new(), spent: vec![] }
    }

    pub fn id(&self) -> BlockId {
        BlockId::new(self.height, self.hash, None)
    }

    /// `None` if the server lacks the block.
    pub fn parse(message: Bytes, height: u32) -> Result<Option<Self>> {
        let message: messages::ShortBlock = decode(message)?;
        let Some(hash) = identify(message.block_identifier, height)? else { return Ok(None) };
        let count = message.index.len();
        let mut txids = Vec::with_capacity(count);
        let mut tweaks = Vec::with_capacity(count);
        let mut offsets = vec![0];
        let mut outputs = Vec::with_capacity(2 * count);
        for transaction in &message.index {
            txids.push(Hash256::from_display(sized(&transaction.txid, "a txid")?));
            tweaks.push(sized(&transaction.tweak, "a tweak")?);
            // Such rows match nothing, so a scan of them would pass for one without payments.
            if transaction.outputs_short.is_empty() {
                return Err(Error::malformed("the server lists a transaction without its outputs"));
            }
            outputs.extend(prefixes(&transaction.outputs_short)?);
            offsets.push(outputs.len() as u32);
        }
        let tweaks = TweaksBuf::Compressed(tweaks);
        let outputs = OutputsBuf::Prefixes(outputs);
        let mut rows = Batch::from_columns(tweaks, offsets, outputs);
        rows.txids = txids;
        rows.heights = vec![Some(height); count];
        Ok(Some(Self { height, hash, rows, spent: prefixes(&message.spent_outputs)?.collect() }))
    }
}

impl FullBlock {
    /// The block with its hash, or `None` if the server lacks it.
    pub fn parse(message: Bytes, height: u32) -> Result<Option<(Hash256, Self)>> {
        let message: messages::FullBlock = decode(message)?;
        let Some(hash) = identify(message.block_identifier, height)? else { return Ok(None) };
        let mut transactions = BTreeMap::new();
        for transaction in &message.index {
            let txid = Hash256::from_display(sized(&transaction.txid, "a txid")?);
            if transactions.insert(txid.to_wire(), Transaction::parse(transaction)?).is_some() {
                return Err(Error::malformed(format!("the transaction {txid} is listed twice")));
            }
        }
        Ok(Some((hash, Self { transactions })))
    }

    /// The outputs of a row that the stream listed for this block.
    pub fn outputs_of(&self, row: Row) -> Result<&[Output]> {
        let agrees = |full: &&Transaction| {
            let prefixes = full.outputs.iter().map(|output| prefix(&output.key));
            full.tweak == row.tweak() && prefixes.eq(row.prefixes())
        };
        let full =
            self.transactions.get(&row.txid().to_wire()).filter(agrees).ok_or_else(|| {
                let txid = row.txid();
                Error::malformed(format!("the full block and the stream disagree about {txid}"))
            })?;
        Ok(&full.outputs)
    }
}

impl Transaction {
    fn parse(message: &messages::FullTransaction) -> Result<Self> {
        let mut outputs = vec![];
        for utxo in &message.utxos {
            if utxo.amount > MAX_MONEY {
                return Err(Error::malformed(format!("an output of {} sat", utxo.amount)));
            }
            let key = sized(&utxo.pubkey, "an output key")?;
            outputs.push(Output::new(key, Some(utxo.vout), Some(utxo.amount)));
        }
        outputs.sort_by_key(|output| output.vout);
        if outputs.windows(2).any(|pair| pair[0].vout == pair[1].vout) {
            return Err(Error::malformed("an output is listed twice"));
        }
        let inputs = joined(&message.inputs, "inputs")?.iter().map(outpoint).collect();
        Ok(Self { tweak: sized(&message.tweak, "a tweak")?, outputs, inputs })
    }
}

/// Servers differ in the byte order of `vout`. Read the wrong way round, any number from 1 to
/// 65,535 is larger than itself, and a standard transaction has far fewer outputs.
fn outpoint(bytes: &[u8; 36]) -> OutPoint {
    let OutPoint { txid, vout } = OutPoint::from_wire(bytes);
    OutPoint { txid: Hash256::from_display(txid.to_wire()), vout: vout.min(vout.swap_bytes()) }
}

fn prefixes(bytes: &[u8]) -> Result<impl Iterator<Item = u64>> {
    Ok(joined(bytes, "prefixes")?.iter().copied().map(u64::from_be_bytes))
}

fn joined<'a, const N: usize>(bytes: &'a [u8], what: &str) -> Result<&'a [[u8; N]]> {
    match bytes.as_chunks() {
        (items, []) => Ok(items),
        _ => Err(Error::malformed(format!("{} bytes of {what}, which take {N} each", bytes.len()))),
    }
}

fn sized<const N: usize>(bytes: &[u8], what: &str) -> Result<[u8; N]> {
    let wrong = |_| Error::malformed(format!("{what} of {} bytes instead of {N}", bytes.len()));
    bytes.try_into().map_err(wrong)
}

/// Reads `message` as both kinds of block at height 1, for the fuzzer.
pub fn fuzz(message: &[u8]) -> [Result<()>; 2] {
    let message = Bytes::copy_from_slice(message);
    let short = ShortBlock::parse(message.clone(), 1).map(|block| {
        block.inspect(|block| assert!(block.rows.rows().all(|row| row.prefixes().len() > 0)));
    });
    [short, FullBlock::parse(message, 1).map(drop)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_likely_vout_reads_the_same_in_both_byte_orders() {
        for vout in 0..=u32::from(u16::MAX) {
            for written in [vout.to_le_bytes(), vout.to_be_bytes()] {
                let mut bytes = [0; 36];
                bytes[32..].copy_from_slice(&written);
                assert_eq!(outpoint(&bytes).vout, vout);
            }
        }
    }
}
