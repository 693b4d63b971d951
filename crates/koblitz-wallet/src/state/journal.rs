//! What a watch has told its consumer, and the events that bring that up to date.
//!
//! Events are the difference between two pictures of the wallet. So a rescan, a restart or a reorg
//! that is undone again tells the consumer nothing twice.

use std::collections::HashMap;

use koblitz_chain::{BlockId, Error, ErrorKind, Hash256, Result};
use serde::{Deserialize, Serialize};

use super::events::{Deposit, Event, EventKind, Reason, Undoes};
use crate::coin::Coin;

/// The events that are kept for replays, beside the newest batch.
const KEPT: usize = 10_000;

/// Where one coin stands. A block of `None` is the mempool.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub deposit: Deposit,
    pub block: Option<BlockId>,
    pub spend: Option<Spending>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Spending {
    pub txid: Option<Hash256>,
    pub block: Option<BlockId>,
    pub is_uncertain: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Journal {
    /// What all events so far add up to.
    picture: Vec<Standing>,
    tip: Option<BlockId>,
    /// The last events, with consecutive numbers. Empty only before the first.
    events: Vec<Event>,
}

impl Journal {
    pub fn is_sound(&self, wallets: usize) -> bool {
        let told = self.picture.iter().map(|standing| standing.deposit);
        let mut deposits = told.chain(self.events.iter().filter_map(|event| event.deposit));
        deposits.all(|deposit| deposit.wallet < wallets)
            && self.events.iter().all(|event| (1..1 << 53).contains(&event.number))
            && self.events.is_sorted_by(|a, b| a.number + 1 == b.number)
    }

    /// 0 before the first event.
    pub fn last_number(&self) -> u64 {
        self.events.last().map_or(0, |event| event.number)
    }

    /// All events above `number`.
    pub fn after(&self, number: u64) -> Result<&[Event]> {
        let last = self.last_number();
        let Some(wanted) = last.checked_sub(number) else {
            let cause = format!("event {number} has not happened here: the last one is {last}");
            return Err(Error::new(ErrorKind::Mismatch, cause));
        };
        let kept = self.events.len() as u64;
        if wanted > kept {
            let next = number + 1;
            let oldest = last - kept + 1;
            let cause = format!("event {next} is no longer kept: the oldest one is {oldest}");
            return Err(Error::new(ErrorKind::Incomplete, cause));
        }
        Ok(&self.events[(kept - wanted) as usize..])
    }

    /// Adds the events that lead to `picture`: withdrawals, then the rest in chain order, then the
    /// tip. `why_gone` is asked about unconfirmed transactions. After an error nothing has changed.
    pub fn publish(
        &mut self,
        picture: Vec<Standing>,
        tip: Option<BlockId>,
        why_gone: impl Fn(Hash256) -> Result<Reason>,
    ) -> Result<()> {
        let new: HashMap<_, _> = picture.iter().map(|now| (now.deposit.outpoint, now)).collect();
        let mut events = vec![];
        let mut remaining = HashMap::new();
        for old in self.picture.iter().rev() {
            let outpoint = old.deposit.outpoint;
            let left = old.withdraw(new.get(&outpoint).copied(), &why_gone, &mut events)?;
            remaining.extend(left.map(|left| (outpoint, left)));
        }

        let mut additions = vec![];
        for now in &picture {
            now.announce(remaining.get(&now.deposit.outpoint), &mut additions);
        }
        additions.sort_by_key(|event| {
            (event.block.map_or(u32::MAX, |block| block.height), event.kind == EventKind::Spent)
        });
        events.extend(additions);
        if hash(tip) != hash(self.tip) {
            events.push(event(EventKind::Tip, None, tip));
        }

        let numbered = (self.last_number() + 1..).zip(events);
        let numbered: Vec<_> = numbered.map(|(number, event)| Event { number, ..event }).collect();
        if !numbered.is_empty() {
            self.events.drain(..self.events.len().saturating_sub(KEPT));
            self.events.extend(numbered);
        }
        (self.picture, self.tip) = (picture, tip);
        Ok(())
    }
}

impl From<&Coin> for Standing {
    fn from(coin: &Coin) -> Self {
        let Coin { wallet, outpoint, value, label, is_reused, is_coinbase, .. } = *coin;
        Self {
            deposit: Deposit { wallet, outpoint, value, label, is_reused, is_coinbase },
            block: Some(coin.block),
            spend: coin.spent.map(|spent| Spending {
                txid: spent.txid,
                block: Some(spent.block),
                is_uncertain: spent.is_uncertain,
            }),
        }
    }
}

impl Standing {
    /// Adds a withdrawal for all that does not hold `now`, and returns the rest.
    fn withdraw(
        &self,
        now: Option<&Self>,
        why_gone: impl Fn(Hash256) -> Result<Reason>,
        events: &mut Vec<Event>,
    ) -> Result<Option<Self>> {
        let now = now.filter(|now| now.deposit == self.deposit && holds(self.block, now.block));
        let payment_reason = match (now, self.block) {
            (Some(_), _) => None,
            (None, Some(_)) => Some(Reason::Reorged),
            (None, None) => Some(why_gone(self.deposit.outpoint.txid)?),
        };
        let mut left = *self;
        let is_undone = |old: &mut Spending| {
            !now.and_then(|now| now.spend).is_some_and(|new| {
                holds(old.block, new.block) && (old.block.is_some() || old.txid == new.txid)
            })
        };
        if let Some(spend) = left.spend.take_if(is_undone) {
            let reason = match (spend.block, spend.txid, payment_reason) {
                (None, _, Some(reason)) => reason,
                (None, Some(txid), None) => why_gone(txid)?,
                _ => Reason::Reorged,
            };
            events.push(self.spend_event(EventKind::Withdrawn(Undoes::Spend, reason), spend));
        }
        let Some(reason) = payment_reason else { return Ok(Some(left)) };
        let kind = EventKind::Withdrawn(Undoes::Payment, reason);
        events.push(event(kind, Some(self.deposit), self.block));
        Ok(None)
    }

    /// Adds an event for all that is new since `told`, of which nothing has been undone.
    fn announce(&self, told: Option<&Self>, events: &mut Vec<Event>) {
        if told.is_none_or(|told| hash(told.block) != hash(self.block)) {
            let kind = if self.block.is_some() { EventKind::Confirmed } else { EventKind::Seen };
            events.push(event(kind, Some(self.deposit), self.block));
        }
        let facts = |spend: Spending| (spend.txid, hash(spend.block), spend.is_uncertain);
        let told = told.and_then(|told| told.spend).map(facts);
        if let Some(spend) = self.spend.filter(|&spend| Some(facts(spend)) != told) {
            events.push(self.spend_event(EventKind::Spent, spend));
        }
    }

    fn spend_event(&self, kind: EventKind, spend: Spending) -> Event {
        let Spending { txid: spent_txid, block, is_uncertain } = spend;
        Event { spent_txid, is_uncertain, ..event(kind, Some(self.deposit), block) }
    }
}

fn event(kind: EventKind, deposit: Option<Deposit>, block: Option<BlockId>) -> Event {
    Event { number: 0, kind, deposit, spent_txid: None, is_uncertain: false, block }
}

fn hash(block: Option<BlockId>) -> Option<Hash256> {
    block.map(|block| block.hash)
}

/// A transaction can move from the mempool into a block, but out of a block only by a reorg.
fn holds(old: Option<BlockId>, new: Option<BlockId>) -> bool {
    old.is_none() || hash(old) == hash(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replay_is_whole_or_refused() {
        let mut journal = Journal::default();
        for height in 1..=KEPT as u32 + 5 {
            let mut hash = [0; 32];
            hash[..4].copy_from_slice(&height.to_le_bytes());
            let tip = BlockId::new(height, Hash256::from_wire(hash), None);
            journal.publish(vec![], Some(tip), |_| unreachable!()).unwrap();
        }
        let last = journal.last_number();
        assert_eq!(journal.after(4).unwrap()[0].number, 5);
        assert_eq!(journal.after(last).unwrap(), []);
        assert!(journal.after(3).unwrap_err().to_string().contains("event 4 is no longer kept"));
        assert!(journal.after(last + 1).unwrap_err().to_string().contains("has not happened"));
    }
}
