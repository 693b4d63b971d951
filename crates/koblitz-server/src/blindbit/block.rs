//! A block in the form that both protocols are served from.

use std::ops::{Range, RangeInclusive};

use koblitz_chain::internals::BlockReader;
use koblitz_chain::{Error, ErrorKind, Hash256, OutPoint, Result};

#[derive(Default)]
pub struct Block {
    pub height: u32,
    pub hash: Hash256,
    pub time: u32,
    /// Those with a tweak, by txid in wire order.
    pub transactions: Vec<Transaction>,
    /// Their taproot outputs, in chain order.
    pub outputs: Vec<Output>,
    /// The index's number for the first of `outputs`.
    first_output: u32,
    /// The keys of all other taproot outputs.
    pub other_keys: Vec<[u8; 32]>,
    /// In chain order.
    pub spends: Vec<Spend>,
}

pub struct Transaction {
    pub txid: Hash256,
    pub tweak: [u8; 33],
    /// Places in the block's lists.
    pub outputs: Range<usize>,
    pub spends: Range<usize>,
}

pub struct Output {
    pub key: [u8; 32],
    pub value: u64,
    pub vout: u32,
}

pub struct Spend {
    pub outpoint: OutPoint,
    /// The start of the spent key.
    pub prefix: [u8; 8],
}

impl Block {
    pub fn empty(height: u32, hash: Hash256) -> Self {
        Self { height, hash, ..Self::default() }
    }

    pub fn read(reader: &mut BlockReader, heights: RangeInclusive<u32>) -> Result<Vec<Self>> {
        let infos = reader.blocks(heights)?;
        infos.iter().map(|info| Self::read_one(reader, info.height, info.hash, info.time)).collect()
    }

    fn read_one(reader: &mut BlockReader, height: u32, hash: Hash256, time: u32) -> Result<Self> {
        let lacking = || Error::new(ErrorKind::Incomplete, format!("block {height} lacks outputs"));
        let numbered = reader.rows(height..=height)?;
        let spends = reader.spends(height..=height)?;
        let mut outputs = Vec::new();
        let mut transactions = Vec::with_capacity(numbered.rows.len());
        for row in numbered.rows.rows() {
            let start = outputs.len();
            for output in row.outputs().ok_or_else(lacking)? {
                let (value, vout) = output.value.zip(output.vout).ok_or_else(lacking)?;
                outputs.push(Output { key: output.key, value, vout });
            }
            let txid = row.txid();
            let tweak = row.tweak();
            transactions.push(Transaction {
                txid,
                tweak,
                outputs: start..outputs.len(),
                spends: 0..0,
            });
        }
        outputs.shrink_to_fit();

        // A number compares faster than 32 bytes, and nearly always decides.
        let order = |txid: Hash256| {
            let wire = txid.to_wire();
            (u64::from_be_bytes(*wire.first_chunk().expect("8 of 32 bytes")), wire)
        };
        transactions.sort_by_cached_key(|transaction| order(transaction.txid));
        let mut start = 0;
        for inputs in spends.chunk_by(|a, b| a.txid == b.txid) {
            let wanted = order(inputs[0].txid);
            if let Ok(place) = transactions.binary_search_by_key(&wanted, |tx| order(tx.txid)) {
                transactions[place].spends = start..start + inputs.len();
            }
            start += inputs.len();
        }

        let spends = spends.iter();
        let spends =
            spends.map(|it| Spend { outpoint: it.outpoint, prefix: it.prefix.to_be_bytes() });
        Ok(Self {
            height,
            hash,
            time,
            transactions,
            outputs,
            first_output: numbered.first_output,
            other_keys: reader.others(height..=height)?.iter().map(|other| other.key).collect(),
            spends: spends.collect(),
        })
    }

    /// The index's numbers for `outputs`.
    pub fn numbers(&self) -> Range<u32> {
        self.first_output..self.first_output + self.outputs.len() as u32
    }

    /// The transactions with an output that is neither dust nor marked in `is_spent`. They stay
    /// whole, since a wallet finds k = 1 only through k = 0.
    pub fn kept(&self, is_spent: &[bool], dust: u64) -> impl Iterator<Item = &Transaction> {
        let counts = move |at: usize| !is_spent[at] && self.outputs[at].value >= dust;
        self.transactions.iter().filter(move |tx| tx.outputs.clone().any(counts))
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&self.transactions[..])
            + size_of_val(&self.outputs[..])
            + size_of_val(&self.other_keys[..])
            + size_of_val(&self.spends[..])
    }
}
