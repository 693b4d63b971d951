//! The unconfirmed transactions that concern the wallets.

use std::collections::{HashMap, HashSet};

use koblitz_chain::internals::{Activity, Watched};
use koblitz_chain::{Hash256, OutPoint, Result};
use serde::{Deserialize, Serialize};

use super::events::Deposit;
use super::journal::{Spending, Standing};
use super::ledger::Ledger;

/// In order of arrival.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Mempool(Vec<Unconfirmed>);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Unconfirmed {
    txid: Hash256,
    /// All that it spends, by which a replacement is told from an eviction.
    pub inputs: Vec<OutPoint>,
    outputs: Vec<Output>,
    /// Those of its inputs that may be coins.
    spends: Vec<OutPoint>,
    /// It has left the mempool, which has yet to be published.
    pub is_gone: bool,
}

/// An output to a watched key.
#[derive(Serialize, Deserialize)]
struct Output {
    vout: u32,
    #[serde(with = "const_hex")]
    key: [u8; 32],
    value: u64,
    /// The wallet and the label, if it is a silent payment.
    pays: Option<(usize, Option<u32>)>,
}

impl Mempool {
    pub fn is_sound(&self, wallets: usize) -> bool {
        let outputs = self.0.iter().flat_map(|tx| &tx.outputs);
        outputs.filter_map(|output| output.pays).all(|(wallet, _)| wallet < wallets)
    }

    pub fn txids(&self) -> Vec<Hash256> {
        self.0.iter().map(|tx| tx.txid).collect()
    }

    pub fn get(&self, txid: Hash256) -> Option<&Unconfirmed> {
        self.0.iter().find(|tx| tx.txid == txid)
    }

    /// The keys of confirmed and unconfirmed coins.
    pub fn watched(&self, ledger: &Ledger) -> Watched {
        let mut watched = ledger.watched();
        for Unconfirmed { txid, outputs, .. } in &self.0 {
            for output in outputs {
                watched.insert(OutPoint { txid: *txid, vout: output.vout }, &output.key);
            }
        }
        watched
    }

    /// Takes in new transactions, and says whether there were any.
    pub fn add(
        &mut self,
        activity: &Activity,
        inputs_of: impl FnOnce(&[Hash256]) -> Result<Vec<Vec<OutPoint>>>,
    ) -> Result<bool> {
        let mut pays = HashMap::new();
        for found in &activity.found {
            let payment = found.payment.as_ref();
            pays.extend(payment.map(|p| ((found.txid, p.output.key), (found.wallet, p.label))));
        }
        let mut new = Self::default();
        for output in &activity.mentions.outputs {
            let OutPoint { txid, vout } = output.outpoint;
            let pays = pays.get(&(txid, output.key)).copied();
            new.entry(txid).outputs.push(Output {
                vout,
                key: output.key,
                value: output.value,
                pays,
            });
        }
        for spend in &activity.mentions.spends {
            new.entry(spend.txid).spends.push(spend.outpoint);
        }
        let txids = new.txids();
        for (tx, inputs) in new.0.iter_mut().zip(inputs_of(&txids)?) {
            tx.inputs = inputs;
        }
        let txids = HashSet::<_>::from_iter(txids);
        self.0.retain(|tx| !txids.contains(&tx.txid));
        self.0.extend(new.0);
        Ok(!txids.is_empty())
    }

    fn entry(&mut self, txid: Hash256) -> &mut Unconfirmed {
        let place = self.0.iter().rposition(|tx| tx.txid == txid).unwrap_or_else(|| {
            self.0.push(Unconfirmed { txid, ..Unconfirmed::default() });
            self.0.len() - 1
        });
        &mut self.0[place]
    }

    /// Marks these transactions as gone, and says whether it had any of them.
    pub fn remove(&mut self, txids: &[Hash256]) -> bool {
        let txids = HashSet::<_>::from_iter(txids);
        let ours = self.0.iter_mut().filter(|tx| txids.contains(&tx.txid));
        ours.map(|tx| tx.is_gone = true).count() > 0
    }

    pub fn forget_gone(&mut self) {
        self.0.retain(|tx| !tx.is_gone);
    }

    /// Where every coin stands. A block overrules the mempool.
    pub fn picture(&self, ledger: &Ledger) -> Vec<Standing> {
        let present = || self.0.iter().filter(|tx| !tx.is_gone);
        let mut picture: Vec<_> = ledger.coins().iter().map(Standing::from).collect();
        let confirmed: HashSet<_> = ledger.coins().iter().map(|coin| coin.outpoint).collect();
        let deposits = present().flat_map(|tx| tx.deposits(ledger));
        let deposits = deposits.filter(|deposit| !confirmed.contains(&deposit.outpoint));
        picture.extend(deposits.map(|deposit| Standing { deposit, block: None, spend: None }));

        let spenders = present().flat_map(|tx| tx.spends.iter().map(|spent| (*spent, tx.txid)));
        let spenders: HashMap<_, _> = spenders.collect();
        for standing in &mut picture {
            let txid = spenders.get(&standing.deposit.outpoint).copied();
            let unconfirmed = txid.map(|_| Spending { txid, block: None, is_uncertain: false });
            standing.spend = standing.spend.or(unconfirmed);
        }
        picture
    }
}

impl Unconfirmed {
    /// Money sent again to a key counts once the key's own payment is confirmed. Mined before
    /// that, it would be no coin that a scan finds.
    fn deposits(&self, ledger: &Ledger) -> impl Iterator<Item = Deposit> {
        let mut keys = HashSet::new();
        self.outputs.iter().filter_map(move |output| {
            let origin = || ledger.origin(&output.key).map(|coin| (coin.wallet, coin.label));
            let (wallet, label) = output.pays.or_else(origin)?;
            let is_reused = output.pays.is_none() || !keys.insert(output.key);
            let outpoint = OutPoint { txid: self.txid, vout: output.vout };
            Some(Deposit {
                wallet,
                outpoint,
                value: output.value,
                label,
                is_reused,
                is_coinbase: false,
            })
        })
    }
}
