//! A long chain whose blocks have the rows, outputs and spends of mainnet block 866342.
//!
//! That block has 2,241 rows with 2,704 outputs, 53 other taproot outputs and 2,373 taproot spends.

use koblitz_chain::internals::{MadeUpTransaction, made_up_chain};
use koblitz_chain::{Hash256, OutPoint, Source};

use super::derived;
use super::table::Table;

const OTHER_OUTPUTS: usize = 53;
/// How many rows later most transactions are spent: in their own block or the next.
const YOUNG: usize = 1500;

/// Of ten rows, eight are spent young, one half-way to the chain's end, and one never.
#[derive(Clone, Copy)]
pub struct Chain {
    table: &'static Table,
    pub rows: usize,
}

impl Chain {
    pub fn new(table: &'static Table, rows: usize) -> Self {
        Self { table, rows }
    }

    pub fn tip(self) -> u32 {
        Table::height(self.rows - 1) + 1
    }

    /// The row that spends all outputs of this one.
    fn spender(self, row: usize) -> Option<usize> {
        let spender = match row % 10 {
            3 => return None,
            7 => row.midpoint(self.rows),
            _ => row + YOUNG,
        };
        (row < spender && spender < self.rows).then_some(spender)
    }

    /// The keys of the wallet's unspent coins, sorted.
    pub fn unspent(self) -> Vec<[u8; 32]> {
        let rows = Table::paid(0..self.rows).filter(|&row| self.spender(row).is_none());
        let mut keys: Vec<_> = rows.map(|row| self.table.payment(row)).collect();
        keys.sort_unstable();
        keys
    }

    fn transaction(self, row: usize) -> MadeUpTransaction {
        let old = (2 * row).checked_sub(self.rows);
        let candidates = [row.checked_sub(YOUNG), old, old.map(|old| old + 1)];
        let mut spent = Vec::from_iter(candidates.into_iter().flatten());
        spent.retain(|&earlier| self.spender(earlier) == Some(row));
        spent.dedup();
        let spends = spent.into_iter().flat_map(|earlier| {
            let txid = Table::txid(earlier);
            let outputs = (0..).zip(self.table.outputs(earlier));
            outputs.map(move |(vout, output)| (OutPoint { txid, vout }, output.key))
        });
        let outputs = self.table.outputs(row).map(|output| (output.key, output.value.unwrap_or(0)));
        MadeUpTransaction {
            txid: Table::txid(row),
            tweak: Some(self.table.tweaks[row % self.table.tweaks.len()]),
            is_coinbase: false,
            outputs: outputs.collect(),
            spends: spends.collect(),
        }
    }

    pub fn source(self) -> Source {
        made_up_chain(0..self.tip(), move |height| {
            let rows = Table::rows_at(height - 1..height);
            let others = (rows.start..).take(OTHER_OUTPUTS).map(|n| (derived("other", n), 330));
            let untweaked = MadeUpTransaction {
                txid: Hash256::from_display(derived("other txid", rows.start)),
                outputs: others.collect(),
                ..MadeUpTransaction::default()
            };
            let rows = rows.start..rows.end.min(self.rows);
            rows.map(|row| self.transaction(row)).chain([untweaked]).collect()
        })
    }
}
