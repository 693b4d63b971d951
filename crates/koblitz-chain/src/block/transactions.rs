//! Serialized transactions and blocks, parsed in place and checked against their commitments.

use std::ops::Range;

use koblitz::silent_payments::taproot_key;

use super::header::is_null;
use super::{Cursor, Header};
use crate::{Error, Hash256, Output, Result};

/// The consensus limit on a block's size.
pub(crate) const MAX_BLOCK: usize = 4_000_000;

const COMMITMENT_TAG: [u8; 6] = [0x6a, 0x24, 0xaa, 0x21, 0xa9, 0xed];

pub(super) struct TxIn<'a> {
    pub outpoint: &'a [u8; 36],
    pub script_sig: &'a [u8],
    /// Serialized, with its count; empty in a transaction without witnesses.
    witness: &'a [u8],
}

impl<'a> TxIn<'a> {
    pub fn witness(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut cursor = Cursor::new(self.witness);
        (0..cursor.count().unwrap_or(0)).map_while(move |_| cursor.counted().ok())
    }
}

pub(super) struct Tx<'a> {
    pub txid: Hash256,
    /// Into [`Transactions::inputs`].
    pub inputs: Range<usize>,
    /// Into [`Transactions::taproot`].
    pub taproot: Range<usize>,
    /// All of its outputs, serialized with their count.
    pub outputs: &'a [u8],
    pub is_coinbase: bool,
    /// All of its bytes, if it has witnesses.
    with_witnesses: Option<&'a [u8]>,
}

/// A counted list of transactions, reduced to what BIP-352 looks at.
#[derive(Default)]
pub(crate) struct Transactions<'a> {
    pub(super) txs: Vec<Tx<'a>>,
    pub(super) inputs: Vec<TxIn<'a>>,
    pub(super) taproot: Vec<Output>,
    /// The first transaction's last witness commitment (BIP-141).
    commitment: Option<&'a [u8; 32]>,
}

impl<'a> Transactions<'a> {
    /// Reads the list, which must reach exactly to the end of the data.
    pub fn parse(mut cursor: Cursor<'a>) -> Result<Self> {
        let mut list = Self::default();
        for index in 0..cursor.count()? {
            list.push(&mut cursor).map_err(|error| error.about(format!("transaction {index}")))?;
        }
        cursor.finish()?;
        Ok(list)
    }

    pub(super) fn push(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let start = cursor.position();
        let version = cursor.take(4)?;
        let has_witnesses = cursor.rest().starts_with(&[0, 1]);
        if has_witnesses {
            cursor.take(2)?;
        }

        let body_start = cursor.position();
        let first_input = self.inputs.len();
        let first_output = self.taproot.len();
        for _ in 0..cursor.count()? {
            let outpoint = cursor.array()?;
            let script_sig = cursor.counted()?;
            cursor.take(4)?;
            self.inputs.push(TxIn { outpoint, script_sig, witness: &[] });
        }
        let inputs = first_input..self.inputs.len();
        if inputs.is_empty() {
            return Err(cursor.fault("it has no inputs"));
        }
        let outputs_start = cursor.position();
        for vout in 0..cursor.count()? {
            let value = u64::from_le_bytes(*cursor.array()?);
            let script = cursor.counted()?;
            if let Some(&key) = taproot_key(script) {
                self.taproot.push(Output { vout: Some(vout as u32), key, value: Some(value) });
            } else if self.txs.is_empty() {
                let commitment = script.strip_prefix(&COMMITMENT_TAG).and_then(<[u8]>::first_chunk);
                self.commitment = commitment.or(self.commitment);
            }
        }
        let outputs = cursor.since(outputs_start);
        let body = cursor.since(body_start);

        if has_witnesses {
            for input in &mut self.inputs[inputs.clone()] {
                let witness_start = cursor.position();
                for _ in 0..cursor.count()? {
                    cursor.counted()?;
                }
                input.witness = cursor.since(witness_start);
            }
        }
        let lock_time = cursor.take(4)?;
        self.txs.push(Tx {
            txid: Hash256::of(&[version, body, lock_time]),
            is_coinbase: inputs.len() == 1 && is_null(self.inputs[first_input].outpoint),
            inputs,
            outputs,
            taproot: first_output..self.taproot.len(),
            with_witnesses: has_witnesses.then(|| cursor.since(start)),
        });
        Ok(())
    }

    /// Input keys sit in witnesses, which the merkle root does not cover.
    fn check_witnesses(&self) -> Result<()> {
        let any_witness = self.txs.iter().any(|tx| tx.with_witnesses.is_some());
        // Some blocks from before segwit carry a commitment that no rule checked.
        if !any_witness && (self.commitment.is_none() || self.taproot.is_empty()) {
            return Ok(());
        }
        let ids = self.txs.iter().map(|tx| match tx.with_witnesses {
            _ if tx.is_coinbase => Hash256::default(),
            Some(bytes) => Hash256::of(&[bytes]),
            None => tx.txid,
        });
        let nonce = self.inputs[0].witness().next().unwrap_or(&[0; 32]);
        let commitment = merkle_root(ids.collect()).map(|root| Hash256::of(&[&root.0, nonce]).0);
        if commitment.is_some() && commitment.as_ref() == self.commitment {
            Ok(())
        } else if any_witness {
            Err(Error::malformed("its witnesses do not match their commitment, so it is damaged"))
        } else {
            Err(Error::incomplete("its witnesses have been stripped, and tweaks depend on them"))
        }
    }
}

/// A block whose transactions and witnesses are those that its header commits to.
pub(crate) struct Block<'a> {
    pub header: Header,
    pub transactions: Transactions<'a>,
}

impl<'a> Block<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        let header = Header::parse(cursor.array()?);
        let checked = || {
            if bytes.len() > MAX_BLOCK {
                return Err(Error::limit(format!("it is larger than {MAX_BLOCK} bytes")));
            }
            let transactions = Transactions::parse(cursor)?;
            let root = merkle_root(transactions.txs.iter().map(|tx| tx.txid).collect());
            if root != Some(header.merkle_root) {
                let cause = "its transactions do not match its merkle root, so it is damaged";
                return Err(Error::malformed(cause));
            }
            transactions.check_witnesses()?;
            Ok(Self { header, transactions })
        };
        checked().map_err(|error| error.about(format!("block {}", header.hash)))
    }
}

/// `None` for no leaves, and for repeated ones, which can give the root of a shorter list.
fn merkle_root(mut level: Vec<Hash256>) -> Option<Hash256> {
    while level.len() > 1 {
        let parent = |pair: &[Hash256]| match pair {
            [left, right] => (left != right).then(|| Hash256::of(&[&left.0, &right.0])),
            _ => Some(Hash256::of(&[&pair[0].0, &pair[0].0])),
        };
        level = level.chunks(2).map(parent).collect::<Option<_>>()?;
    }
    level.pop()
}
