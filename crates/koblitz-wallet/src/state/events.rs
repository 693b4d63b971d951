//! What a watch reports.

use koblitz_chain::{BlockId, Hash256, OutPoint};
use serde::{Deserialize, Serialize};

/// A change to a wallet, or a new tip. Its number always means the same event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// Counts up from 1, without gaps.
    pub number: u64,
    /// What happened.
    pub kind: EventKind,
    /// The coin that it happened to. A tip has none.
    pub deposit: Option<Deposit>,
    /// The transaction that spends it, for a spend or its withdrawal, if the source can tell.
    pub spent_txid: Option<Hash256>,
    /// Whether that spend may be of another coin with the same key.
    pub is_uncertain: bool,
    /// The block that has, or had, the payment or the spend, or the new tip. `None` is the mempool.
    pub block: Option<BlockId>,
}

/// What an [`Event`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EventKind {
    /// A payment is in the mempool.
    Seen,
    /// A payment is in a block.
    Confirmed,
    /// A coin is spent, in the mempool or in a block.
    Spent,
    /// What earlier events said of a payment, or of a spend, no longer holds.
    Withdrawn(Undoes, Reason),
    /// The events so far are all that there is up to this block.
    Tip,
}

/// What a withdrawal takes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Undoes {
    /// The coin is gone.
    Payment,
    /// The coin is unspent again.
    Spend,
}

/// Why something was withdrawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reason {
    /// The transaction has left the mempool, and one of its inputs is no longer to be had.
    Replaced,
    /// It has left the mempool, but could still be mined.
    Evicted,
    /// Its block has left the chain, or the block of a coin that it depends on.
    Reorged,
}

/// An output to a wallet, confirmed or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Deposit {
    /// The wallet's place in the watched list.
    pub wallet: usize,
    /// The output.
    pub outpoint: OutPoint,
    /// Its amount in satoshis.
    pub value: u64,
    /// The label that was paid; 0 is change.
    pub label: Option<u32>,
    /// Whether it was sent to the key of another coin, not derived from the address.
    pub is_reused: bool,
    /// Whether a coinbase made it, so that it takes 100 confirmations to be spent.
    pub is_coinbase: bool,
}

/// An event's JSON object, in the order of its members. A part that is `None` adds none.
#[derive(Serialize)]
struct Line<'a> {
    number: u64,
    event: &'static str,
    #[serde(flatten)]
    withdrawal: Option<WithdrawalPart>,
    #[serde(flatten)]
    coin: Option<CoinPart<'a>>,
    #[serde(flatten)]
    spend: Option<SpendPart>,
    height: Option<u32>,
    block_hash: Option<Hash256>,
    time: Option<u32>,
}

#[derive(Serialize)]
struct WithdrawalPart {
    undoes: Undoes,
    reason: Reason,
}

#[derive(Serialize)]
struct CoinPart<'a> {
    outpoint: String,
    value: u64,
    label: Option<u32>,
    reused: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    coinbase: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    wallet: Option<&'a str>,
}

#[derive(Serialize)]
struct SpendPart {
    spent_txid: Option<Hash256>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    uncertain: bool,
}

impl Event {
    /// One line of JSON. If `wallets` has the wallet's name, that is a member too.
    pub fn to_json(&self, wallets: &[&str]) -> String {
        let (event, withdrawal) = match self.kind {
            EventKind::Seen => ("seen", None),
            EventKind::Confirmed => ("confirmed", None),
            EventKind::Spent => ("spent", None),
            EventKind::Withdrawn(undoes, reason) => {
                ("withdrawn", Some(WithdrawalPart { undoes, reason }))
            }
            EventKind::Tip => ("tip", None),
        };
        let is_spend =
            matches!(self.kind, EventKind::Spent | EventKind::Withdrawn(Undoes::Spend, _));
        let spend = SpendPart { spent_txid: self.spent_txid, uncertain: self.is_uncertain };
        let line = Line {
            number: self.number,
            event,
            withdrawal,
            coin: self.deposit.map(|deposit| CoinPart {
                outpoint: deposit.outpoint.to_string(),
                value: deposit.value,
                label: deposit.label,
                reused: deposit.is_reused,
                coinbase: deposit.is_coinbase,
                wallet: wallets.get(deposit.wallet).copied(),
            }),
            spend: is_spend.then_some(spend),
            height: self.block.map(|block| block.height),
            block_hash: self.block.map(|block| block.hash),
            time: self.block.and_then(|block| block.time),
        };
        serde_json::to_string(&line).expect("plain data")
    }
}
