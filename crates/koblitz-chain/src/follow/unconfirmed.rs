//! Fetches unconfirmed transactions, with the scripts that they spend.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::block::{ChangeBuilder, Loose};
use crate::{Error, Hash256, Node, OutPoint, Result};

/// Gathers one round's new transactions, so that their curve work is done at once.
pub(super) struct Arrivals {
    pub changes: ChangeBuilder,
    /// The transactions that were read in full.
    pub txids: Vec<Hash256>,
    /// The bytes of those with taproot outputs.
    pub bytes: HashMap<Hash256, Arc<[u8]>>,
    wants_spends: bool,
}

impl Arrivals {
    pub fn new(wants_spends: bool) -> Self {
        let changes =
            if wants_spends { ChangeBuilder::default() } else { ChangeBuilder::rows_only() };
        Self { changes, txids: vec![], bytes: HashMap::new(), wants_spends }
    }

    /// Adds these transactions, in about three requests. One that vanishes meanwhile, or whose
    /// parent does, is left out. `is_unconfirmed` only saves look-ups, and may miss some.
    pub fn fetch(
        &mut self,
        node: &Node,
        txids: &[Hash256],
        is_unconfirmed: impl Fn(Hash256) -> bool,
    ) -> Result<()> {
        let raw = node.raw_transactions(txids)?;
        let transactions = parse(txids, &raw)?;
        let wants_spends = self.wants_spends;
        let matters =
            |tx: &Loose| tx.has_taproot_outputs() || wants_spends && tx.may_spend_taproot();
        let spending = transactions.iter().filter(|(tx, _)| matters(tx));
        let mut spent = SpentScripts::new(spending.flat_map(|(tx, _)| tx.outpoints()));

        spent.take_from(&transactions);
        let confirmed: Vec<_> = spent.missing().filter(|at| !is_unconfirmed(at.txid)).collect();
        let scripts = node.confirmed_scripts(&confirmed)?;
        spent.0.extend(confirmed.into_iter().zip(scripts));
        let parents: HashSet<_> = spent.missing().map(|at| at.txid).collect();
        let parents = Vec::from_iter(parents);
        spent.take_from(&parse(&parents, &node.raw_transactions(&parents)?)?);

        for (tx, bytes) in &transactions {
            if matters(tx) {
                let scripts = tx.outpoints().map(|at| spent.0[&at].as_deref());
                let Some(scripts) = scripts.collect::<Option<Vec<_>>>() else { continue };
                tx.walk(&scripts, &mut self.changes)?;
            }
            if tx.has_taproot_outputs() {
                self.bytes.insert(tx.txid(), Arc::from(*bytes));
            }
            self.txids.push(tx.txid());
        }
        Ok(())
    }
}

/// The outputs that are wanted, each with its script once that is known.
struct SpentScripts(HashMap<OutPoint, Option<Vec<u8>>>);

impl SpentScripts {
    fn new(wanted: impl Iterator<Item = OutPoint>) -> Self {
        Self(wanted.map(|at| (at, None)).collect())
    }

    fn missing(&self) -> impl Iterator<Item = OutPoint> {
        self.0.iter().filter(|(_, script)| script.is_none()).map(|(at, _)| *at)
    }

    fn take_from(&mut self, parents: &[(Loose, &[u8])]) {
        for (parent, _) in parents {
            for (vout, script) in (0..).zip(parent.scripts()) {
                if let Some(slot) = self.0.get_mut(&OutPoint { txid: parent.txid(), vout }) {
                    *slot = Some(script.into());
                }
            }
        }
    }
}

/// The transactions that the node still had, each with its bytes.
fn parse<'a>(txids: &[Hash256], raw: &'a [Option<Vec<u8>>]) -> Result<Vec<(Loose<'a>, &'a [u8])>> {
    let mut transactions = vec![];
    for (&txid, bytes) in txids.iter().zip(raw) {
        let Some(bytes) = bytes else { continue };
        let tx = Loose::parse(bytes).map_err(|error| error.about(format!("transaction {txid}")))?;
        if tx.txid() != txid {
            return Err(Error::malformed(format!("the node sent {} for {txid}", tx.txid())));
        }
        transactions.push((tx, &bytes[..]));
    }
    Ok(transactions)
}
