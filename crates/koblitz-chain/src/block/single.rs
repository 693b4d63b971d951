//! One serialized transaction, on its own.

use koblitz::PublicKey;
use koblitz::silent_payments::{self, Input};

use super::{Cursor, Prevouts, Transaction, Transactions, Visitor};
use crate::{BlockInfo, Error, Hash256, Output, Result};

/// What a scan needs of one transaction.
#[derive(Debug, Default)]
pub struct SingleTransaction {
    /// Its id.
    pub txid: Hash256,
    /// `None` if it can hold no silent payment.
    pub tweak: Option<PublicKey>,
    /// Its taproot outputs.
    pub outputs: Vec<Output>,
    stripped_input: Option<usize>,
}

impl SingleTransaction {
    /// Parses a signed transaction. `spent` holds the script that each input spends, in order.
    pub fn parse(bytes: &[u8], spent: &[&[u8]]) -> Result<Self> {
        let mut list = Transactions::default();
        let mut cursor = Cursor::new(bytes);
        let parsed = list.push(&mut cursor).and_then(|()| cursor.finish());
        parsed.map_err(|error| error.about("the transaction"))?;
        let inputs = list.inputs.len();
        let scripts = spent.len();
        let spent = if list.txs[0].is_coinbase {
            &[]
        } else if inputs == scripts {
            spent
        } else {
            return Err(Error::mismatch(format!("{scripts} spent scripts for {inputs} inputs")));
        };
        let prevouts = Prevouts::of_one(spent);
        prevouts.check_belongs_to(&list).map_err(|_| {
            Error::mismatch(
                "a witness does not fit its spent script: give them in the inputs' order",
            )
        })?;

        let mut single = Self::default();
        list.walk(&prevouts, None, &mut single)?;
        match single.stripped_input {
            None => Ok(single),
            Some(input) => Err(Error::incomplete(format!(
                "input {input} has no signature: the transaction is unsigned or stripped"
            ))),
        }
    }
}

impl Visitor for SingleTransaction {
    fn transaction(&mut self, tx: &Transaction) {
        (self.txid, self.outputs) = (tx.txid, tx.outputs.to_vec());
        if !tx.outputs.is_empty() {
            tx.with_inputs(|inputs| {
                self.stripped_input = inputs.iter().position(Input::is_unsigned);
                self.tweak = silent_payments::tweak(inputs).ok();
            });
        }
    }

    fn block(&mut self, _: BlockInfo) {}
}
