//! Walks the transactions of a block, each with the outputs that it spends.

use koblitz::silent_payments::{Input, taproot_key};

use super::header::coinbase_height;
use super::json::JsonBlock;
use super::spent::{Prevout, Prevouts, Spent};
use super::transactions::{Block, Transactions, TxIn};
use crate::{BlockInfo, Error, Hash256, OutPoint, Output, Result};

/// Takes transactions in chain order. What it gathered counts only if the walk ends well.
pub(crate) trait Visitor {
    fn transaction(&mut self, tx: &Transaction);

    /// Follows the block's last transaction. Loose transactions have no such call.
    fn block(&mut self, block: BlockInfo);
}

/// Leaves only the parser's checks.
impl Visitor for () {
    fn transaction(&mut self, _: &Transaction) {}

    fn block(&mut self, _: BlockInfo) {}
}

/// A transaction, reduced to what BIP-352 and a wallet's coins depend on.
pub(crate) struct Transaction<'a> {
    pub txid: Hash256,
    pub height: Option<u32>,
    pub is_coinbase: bool,
    /// Its taproot outputs, each with its index and value.
    pub outputs: &'a [Output],
    inputs: &'a [TxIn<'a>],
    /// One for each input, or none for a coinbase.
    prevouts: &'a [Prevout<'a>],
}

impl Transaction<'_> {
    /// The outputs that it spends. A coinbase spends none.
    pub fn outpoints(&self) -> impl Iterator<Item = OutPoint> {
        self.spending().map(|(input, _)| OutPoint::from_wire(input.outpoint))
    }

    /// The taproot outputs that it spends, each with its key and, if known, its height.
    pub fn taproot_spends(&self) -> impl Iterator<Item = (OutPoint, &[u8; 32], Option<u32>)> {
        self.spending().filter_map(|(input, prevout)| {
            // No encoding abbreviates a witness program.
            let [[], script, []] = prevout.script else { return None };
            Some((OutPoint::from_wire(input.outpoint), taproot_key(script)?, prevout.height))
        })
    }

    /// Calls `f` with the inputs in the form that the engine takes.
    pub fn with_inputs<T>(&self, f: impl FnOnce(&[Input]) -> T) -> T {
        let owned = self.spending().map(|(input, prevout)| {
            (input, prevout.script.concat(), input.witness().collect::<Vec<_>>())
        });
        let owned: Vec<_> = owned.collect();
        let inputs = owned.iter().map(|(input, script, witness)| {
            Input::new(*input.outpoint, script, input.script_sig, witness)
        });
        f(&inputs.collect::<Vec<_>>())
    }

    fn spending(&self) -> impl Iterator<Item = (&TxIn<'_>, &Prevout<'_>)> {
        self.inputs.iter().zip(self.prevouts)
    }
}

/// Walks a serialized block. Without a `height`, the one in its coinbase is used.
pub(crate) fn walk_bytes(
    bytes: &[u8],
    spent: Spent,
    height: Option<u32>,
    visitor: &mut dyn Visitor,
) -> Result<BlockInfo> {
    let block = Block::parse(bytes)?;
    let height = height.or_else(|| coinbase_height(bytes));
    let height = height.ok_or_else(|| Error::incomplete("the block does not state its height"))?;
    block.walk(&Prevouts::parse(spent)?, height, visitor)
}

impl JsonBlock {
    pub fn walk(&self, visitor: &mut dyn Visitor) -> Result<BlockInfo> {
        let block = Block::parse(&self.block)?;
        let prevouts = Prevouts::parse(Spent::Rest(&self.spent))?.with_heights(&self.coin_heights);
        block.walk(&prevouts, self.height, visitor)
    }
}

impl Block<'_> {
    pub fn walk(
        &self,
        prevouts: &Prevouts,
        height: u32,
        visitor: &mut dyn Visitor,
    ) -> Result<BlockInfo> {
        self.transactions.walk(prevouts, Some(height), visitor)?;
        let info = self.header.at_height(height);
        visitor.block(info);
        Ok(info)
    }
}

impl Transactions<'_> {
    pub fn walk(
        &self,
        prevouts: &Prevouts,
        height: Option<u32>,
        visitor: &mut dyn Visitor,
    ) -> Result<()> {
        prevouts.check_shape(self)?;
        for (index, tx) in self.txs.iter().enumerate() {
            visitor.transaction(&Transaction {
                txid: tx.txid,
                height,
                is_coinbase: tx.is_coinbase,
                outputs: &self.taproot[tx.taproot.clone()],
                inputs: &self.inputs[tx.inputs.clone()],
                prevouts: prevouts.of(index),
            });
        }
        Ok(())
    }
}
