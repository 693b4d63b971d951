//! Why a transaction could not be scanned or signed.

use core::fmt;

use bitcoin::OutPoint;

/// Why a transaction could not be scanned or signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransactionError {
    /// The output that an input spends was not found.
    UnknownSpent(OutPoint),
    /// The input that spends this outpoint lacks its witness or scriptSig, so payments would go unseen.
    Unsigned(OutPoint),
    /// The spent outputs are not one for each input, in the inputs' order.
    SpentMismatch,
    /// No input spends the coin.
    NotAnInput(OutPoint),
    /// The secret spend key is not that of the wallet that found the coin.
    WrongSpendKey,
}

impl fmt::Display for TransactionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownSpent(outpoint) => write!(f, "the spent output {outpoint} is unknown"),
            Self::Unsigned(outpoint) => write!(
                f,
                "the input that spends {outpoint} has no signature: \
                 the transaction is unsigned or stripped"
            ),
            Self::SpentMismatch => {
                f.write_str("the spent outputs must be one for each input, in the inputs' order")
            }
            Self::NotAnInput(outpoint) => write!(f, "no input spends {outpoint}"),
            Self::WrongSpendKey => f.write_str("the secret spend key does not belong to this coin"),
        }
    }
}

impl core::error::Error for TransactionError {}
