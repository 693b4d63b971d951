//! A transaction outside any block, as a mempool holds it.

use super::cursor::Cursor;
use super::spent::Prevouts;
use super::transactions::Transactions;
use super::visit::Visitor;
use crate::{Hash256, OutPoint, Result};

/// One parsed transaction, whose spent scripts have to be looked up.
pub(crate) struct Loose<'a>(Transactions<'a>);

impl<'a> Loose<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        let mut list = Transactions::default();
        list.push(&mut cursor)?;
        cursor.finish()?;
        Ok(Self(list))
    }

    pub fn txid(&self) -> Hash256 {
        self.0.txs[0].txid
    }

    pub fn outpoints(&self) -> impl Iterator<Item = OutPoint> {
        self.0.inputs.iter().map(|input| OutPoint::from_wire(input.outpoint))
    }

    pub fn has_taproot_outputs(&self) -> bool {
        !self.0.taproot.is_empty()
    }

    /// False only if it surely does not: no witness program is spent with a script.
    pub fn may_spend_taproot(&self) -> bool {
        self.0.inputs.iter().any(|input| input.script_sig.is_empty())
    }

    /// The scripts of all its outputs, in order.
    pub fn scripts(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut cursor = Cursor::new(self.0.txs[0].outputs);
        let count = cursor.count().unwrap_or(0);
        (0..count).map_while(move |_| cursor.take(8).and_then(|_| cursor.counted()).ok())
    }

    /// Shows it to `visitor`, given the script that each input spends.
    pub fn walk(&self, spent: &[&[u8]], visitor: &mut dyn Visitor) -> Result<()> {
        self.0.walk(&Prevouts::of_one(spent), None, visitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_or_padded_transaction_is_refused_and_no_changed_byte_gives_a_panic() {
        let input = [&[1][..], &[9; 36], &[0], &[0xff; 4]].concat();
        let outputs = [&[2][..], &[0; 8], &[34, 0x51, 32], &[7; 32], &[0; 8], &[1, 0x6a]].concat();
        let whole = [&[2, 0, 0, 0, 0, 1][..], &input, &outputs, &[1, 1, 5], &[0; 4]].concat();
        let lengths = |tx: Loose| Vec::from_iter(tx.scripts().map(<[u8]>::len));
        assert_eq!(lengths(Loose::parse(&whole).unwrap()), [34, 1]);
        assert!(Loose::parse(&[&whole[..], &[0]].concat()).is_err());
        for at in 0..whole.len() {
            assert!(Loose::parse(&whole[..at]).is_err());
            for byte in 0..=255 {
                let mut changed = whole.clone();
                changed[at] = byte;
                _ = Loose::parse(&changed).map(lengths);
            }
        }
    }
}
