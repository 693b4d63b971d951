//! What `coins`, `watch` and `sweep` share: their options, and the scan.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use koblitz_chain::{Cancel, Error, ErrorKind, Job, NamedWallet, Progress, Result};
use koblitz_wallet::{CoinScan, Coins};

use crate::args::{LabelArgs, SourceArgs};
use crate::gpu::Accelerator;
use crate::progress::Bar;
use crate::signals::cancel_on_signal;
use crate::summary::{count, note, say};

#[derive(clap::Args)]
pub struct WalletArgs {
    /// A wallet file: sp(...) descriptors, an spscan key, or a wallet's JSON or TOML. May be
    /// repeated, or name a folder of them
    #[arg(long, value_name = "FILE", required = true)]
    wallet: Vec<PathBuf>,
    #[command(flatten)]
    labels: LabelArgs,
}

pub struct Wallets {
    pub all: Vec<Arc<NamedWallet>>,
    are_named: bool,
}

impl WalletArgs {
    pub fn load(&self) -> Result<Wallets> {
        let all = self.labels.load_all(&self.wallet)?.into_iter().map(Arc::new).collect();
        Ok(Wallets { all, are_named: self.wallet.len() > 1 || self.wallet[0].is_dir() })
    }
}

impl Wallets {
    /// Their names, or none if the user gave one file.
    pub fn names(&self) -> Vec<&str> {
        self.all.iter().filter(|_| self.are_named).map(|named| named.name()).collect()
    }
}

#[derive(clap::Args)]
pub struct CoinArgs {
    #[command(flatten)]
    pub source: SourceArgs,
    /// Save progress in this file, and resume from it
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// On an index, skip the transactions that have no unspent taproot output
    #[arg(long)]
    quick: bool,
    /// On an index, skip the transactions that have no taproot output of at least N sat
    #[arg(long, value_name = "N")]
    dust: Option<u64>,
}

impl CoinArgs {
    pub fn scan(&self, job: Job, wallets: &[Arc<NamedWallet>]) -> CoinScan {
        let scan =
            CoinScan::new(job, wallets.to_vec()).quick(self.quick).dust(self.dust.unwrap_or(0));
        self.state.iter().fold(scan, CoinScan::state)
    }
}

/// Lets `run` scan with a progress bar, and prints the notes.
pub fn find_coins(
    args: &CoinArgs,
    wallets: &[Arc<NamedWallet>],
    run: impl FnOnce(&CoinScan, &dyn Fn(Progress)) -> Result<Coins>,
) -> Result<Coins> {
    let started = Instant::now();
    let bar = Bar::new();
    let accelerator = Accelerator::open(args.source.hardware(), &bar)?;
    // Without a state there is nothing to save, so a signal may end the process at once.
    let cancel = if args.state.is_some() { cancel_on_signal()? } else { Cancel::new() };
    let job = accelerator.attach(args.source.cpu_job()).cancel(cancel);
    let coins = run(&args.scan(job, wallets), &|progress| bar.update(progress));
    drop(bar);
    let coins = coins.map_err(|error| match error.kind() {
        kind @ ErrorKind::Cancelled => Error::new(kind, "interrupted; the same command resumes"),
        _ => error,
    })?;
    coins.notes.iter().for_each(|text| note(text));
    accelerator.report(started.elapsed());
    Ok(coins)
}

pub fn report_coverage(coins: &Coins, started: Instant) {
    say(&format!(
        "Covered {}heights {} to {}, ending with {} (scanned {} in {:.2} s).",
        coins.network.map_or(String::new(), |network| format!("{network} ")),
        coins.first_height,
        coins.tip.height,
        coins.tip.hash,
        count(coins.rows, "tweak row"),
        started.elapsed().as_secs_f64(),
    ));
}
