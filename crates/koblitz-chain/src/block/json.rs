//! `getblock <hash> 3` back to bytes, so that it meets the same checks as any other block.
//!
//! Amounts come from each transaction's `hex`, never from the decimal fields.

use std::borrow::Cow;

use serde::Deserialize;

use super::cursor::put_compact_size;
use crate::{Error, ErrorKind, Hash256, Result, hex};

/// A serialized block, and its spent outputs in the REST layout.
pub(crate) struct JsonBlock {
    pub height: u32,
    pub(super) block: Vec<u8>,
    pub(super) spent: Vec<u8>,
    /// One for each spent output.
    pub(super) coin_heights: Vec<Option<u32>>,
}

/// A block, or a JSON-RPC reply around one.
#[derive(Deserialize)]
#[serde(expecting = "a block, as `getblock <hash> 3` prints it")]
struct Block<'a> {
    #[serde(borrow)]
    result: Option<Box<Block<'a>>>,
    error: Option<Failure>,
    hash: Option<Text<'a>>,
    height: Option<u32>,
    version: Option<i64>,
    previousblockhash: Option<Text<'a>>,
    merkleroot: Option<Text<'a>>,
    time: Option<u32>,
    bits: Option<Text<'a>>,
    nonce: Option<u32>,
    tx: Option<Vec<Transaction<'a>>>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

#[derive(Deserialize)]
#[serde(expecting = "a whole transaction, as `getblock <hash> 3` prints it")]
struct Transaction<'a> {
    #[serde(borrow)]
    hex: Text<'a>,
    vin: Vec<Input<'a>>,
}

#[derive(Deserialize)]
struct Input<'a> {
    #[serde(borrow)]
    coinbase: Option<Text<'a>>,
    prevout: Option<Prevout<'a>>,
}

#[derive(Deserialize)]
struct Prevout<'a> {
    #[serde(borrow, rename = "scriptPubKey")]
    script: Script<'a>,
    height: Option<u32>,
}

#[derive(Deserialize)]
struct Script<'a> {
    #[serde(borrow)]
    hex: Text<'a>,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Text<'_> {
    fn hash(&self, name: &str) -> Result<Hash256> {
        self.0.parse().map_err(|error: Error| error.about(format!("`{name}`")))
    }

    fn bytes(&self, tx: usize) -> Result<Vec<u8>> {
        hex::bytes(self.0.as_bytes()).map_err(|error| error.about(format!("transaction {tx}")))
    }
}

fn need<T>(field: Option<T>, name: &str) -> Result<T> {
    field.ok_or_else(|| {
        Error::malformed(format!("no `{name}`: this is not the output of `getblock <hash> 3`"))
    })
}

impl Block<'_> {
    fn header(&self) -> Result<[u8; 80]> {
        let previous = self.previousblockhash.as_ref().map(|text| text.hash("previousblockhash"));
        let bits = hex::array(need(self.bits.as_ref(), "bits")?.0.as_bytes());
        let header = [
            &(need(self.version, "version")? as u32).to_le_bytes()[..],
            &previous.transpose()?.unwrap_or_default().0,
            &need(self.merkleroot.as_ref(), "merkleroot")?.hash("merkleroot")?.0,
            &need(self.time, "time")?.to_le_bytes(),
            &u32::from_be_bytes(bits.map_err(|e| e.about("`bits`"))?).to_le_bytes(),
            &need(self.nonce, "nonce")?.to_le_bytes(),
        ]
        .concat();
        if Hash256::of(&[&header]) != need(self.hash.as_ref(), "hash")?.hash("hash")? {
            return Err(Error::malformed(
                "the header's fields do not match `hash`, so it is damaged",
            ));
        }
        Ok(header.try_into().expect("80 bytes"))
    }
}

/// The header that a result of `getblockheader` describes.
pub(crate) fn header_from_json(text: &str) -> Result<[u8; 80]> {
    serde_json::from_str::<Block>(text).map_err(|error| Error::from_json(&error, 1))?.header()
}

impl JsonBlock {
    /// Reads a block, bare or inside a JSON-RPC reply. `text` starts on `line` of its file.
    pub fn parse(text: &[u8], line: u64) -> Result<Self> {
        let outer: Block =
            serde_json::from_slice(text).map_err(|error| Error::from_json(&error, line))?;
        if let Some(Failure { message }) = outer.error {
            return Err(Error::new(
                ErrorKind::Unavailable,
                format!("the node answered: {message}"),
            ));
        }
        let json = match outer.result {
            Some(inner) => *inner,
            None => outer,
        };

        let txs = need(json.tx.as_ref(), "tx")?;
        let mut block = json.header()?.to_vec();
        let mut spent = vec![];
        let mut coin_heights = vec![];
        put_compact_size(&mut block, txs.len());
        put_compact_size(&mut spent, txs.len());
        for (index, tx) in txs.iter().enumerate() {
            block.extend(tx.hex.bytes(index)?);
            let inputs = tx.vin.iter().filter(|input| input.coinbase.is_none());
            put_compact_size(&mut spent, inputs.clone().count());
            for input in inputs {
                let Some(prevout) = &input.prevout else {
                    return Err(Error::incomplete(format!(
                        "an input of transaction {index} has no `prevout`: use `getblock <hash> 3` \
                     on a node that has the block's undo data"
                    )));
                };
                let script = prevout.script.hex.bytes(index)?;
                // Tweaks do not depend on the amount.
                spent.extend([0; 8]);
                put_compact_size(&mut spent, script.len());
                spent.extend(script);
                coin_heights.push(prevout.height);
            }
        }
        Ok(Self { block, spent, coin_heights, height: need(json.height, "height")? })
    }
}
