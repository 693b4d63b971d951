//! Many wallets, and rows of the standard workload that pay some of them.

use super::workload::{Columns, Workload};
use super::{derived, numbers};
use crate::peers::libsecp;
use crate::peers::scan::{Wallet, prefix};

/// The numbers of wallets that are measured.
pub const SIZES: [usize; 5] = [1, 4, 32, 256, 1000];

pub struct Crowd {
    pub wallets: Vec<Wallet>,
    pub columns: Columns,
    /// The wallet and row of each payment, in order.
    paid: Vec<[usize; 2]>,
}

impl Crowd {
    /// As many of the wallets are paid as there are rows, evenly spread, the last one among them.
    pub fn new(workload: &Workload, wallets: usize, rows: usize) -> Self {
        let wallet =
            |at| Wallet::new(derived("scan", at), libsecp::public_key(&derived("spend", at)), 0);
        let wallets: Vec<_> = (0..wallets).map(wallet).collect();
        let mut columns = Columns::new(workload.columns.tweaks[..rows].to_vec());
        let payments = wallets.len().min(rows);
        let spread = |at: usize| [wallets.len(), rows].map(|all| (at + 1) * all / payments - 1);
        let paid: Vec<_> = (0..payments).map(spread).collect();
        for &[wallet, row] in &paid {
            let output = wallets[wallet].first_output(&workload.points[row]);
            columns.prefixes[3 * row + row % 3] = prefix(&libsecp::x(&output));
        }
        Self { wallets, columns, paid }
    }

    /// A number of rows that fills a call for few wallets, and keeps it short for many.
    pub fn rows_for(wallets: usize) -> usize {
        (65_536 / wallets).next_multiple_of(8).min(1024)
    }

    pub fn rows(&self) -> usize {
        self.columns.tweaks.len()
    }

    /// What [`Self::encode`] must give for a scan of all the rows.
    pub fn expected(&self) -> Vec<u8> {
        Self::encode(self.paid.clone())
    }

    /// Encodes hits, each a wallet and a row, in any order.
    pub fn encode(mut hits: Vec<[usize; 2]>) -> Vec<u8> {
        hits.sort_unstable();
        numbers(hits.concat())
    }
}
