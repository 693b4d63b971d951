//! A scan for coins, which can resume.

mod session;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use koblitz_chain::{Job, NamedWallet, Progress, Result, Source};

use crate::Coins;
pub(crate) use session::{Reach, Session};

/// Finds the coins of some wallets: their payments, money sent again to the same keys, and spends.
#[derive(Clone)]
pub struct CoinScan {
    settings: session::Settings,
}

impl CoinScan {
    /// The job gives the heights, the threads, the back end and the way to stop.
    pub fn new(job: Job, wallets: impl IntoIterator<Item = impl Into<Arc<NamedWallet>>>) -> Self {
        let wallets = wallets.into_iter().map(Into::into).collect();
        Self { settings: session::Settings { job, wallets, is_quick: false, dust: 0, state: None } }
    }

    /// Skips the transactions that have no unspent taproot output, which an index can do. That
    /// leaves out some spent coins, and any money that is sent again to their keys.
    pub fn quick(mut self, is_quick: bool) -> Self {
        self.settings.is_quick = is_quick;
        self
    }

    /// Skips the transactions that have no taproot output of at least this many satoshis.
    pub fn dust(mut self, satoshis: u64) -> Self {
        self.settings.dust = satoshis;
        self
    }

    /// Resumes from this file, and saves to it every few seconds and at the end.
    pub fn state(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.state = Some(path.into());
        self
    }

    /// Scans what the state lacks, and gives the coins as of the last height.
    pub fn run(&self, source: &mut Source, mut progress: impl FnMut(Progress)) -> Result<Coins> {
        let mut session = self.open()?;
        let reach = session.update(source, None, &mut progress)?;
        session.save()?;
        session.coins(source, reach)
    }

    /// As [`run`](Self::run), for a sweep: the job's last height bounds the coins, but their spends
    /// are followed to the source's tip.
    pub fn spendable(&self, source: &mut Source, progress: impl FnMut(Progress)) -> Result<Coins> {
        let mut to_tip = self.clone();
        to_tip.settings.job = to_tip.settings.job.without_last_height();
        let mut coins = to_tip.run(source, progress)?;
        if let Some(to) = self.settings.job.last_height() {
            coins.all.retain(|coin| coin.block.height <= to);
            coins.notes.push(format!("only coins up to height {to} are taken"));
        }
        Ok(coins)
    }

    pub(crate) fn open(&self) -> Result<Session> {
        Session::open(self.settings.clone())
    }
}

impl fmt::Debug for CoinScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CoinScan").field("wallets", &self.settings.wallets).finish_non_exhaustive()
    }
}
