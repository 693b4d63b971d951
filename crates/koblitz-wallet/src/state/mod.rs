//! All that is kept between runs, and the file that holds it.

mod coverage;
mod events;
mod file;
mod journal;
mod ledger;
mod mempool;

use koblitz_chain::{Error, ErrorKind, NamedWallet, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(crate) use coverage::{Coverage, Depth};
pub use events::{Deposit, Event, EventKind, Reason, Undoes};
pub(crate) use file::StateFile;
use journal::Journal;
pub(crate) use ledger::Ledger;
use mempool::Mempool;

const FORMAT: &str = "koblitz-state";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    format: String,
    version: u32,
    /// Unknown until a source has been read.
    pub network: Option<String>,
    /// The [`wallet_id`]s. Everything else names a wallet by its place here.
    pub wallets: Vec<String>,
    pub coverage: Coverage,
    pub ledger: Ledger,
    pub mempool: Mempool,
    pub journal: Journal,
}

impl State {
    pub fn new(wallets: Vec<String>) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            network: None,
            wallets,
            coverage: Coverage::default(),
            ledger: Ledger::default(),
            mempool: Mempool::default(),
            journal: Journal::default(),
        }
    }

    /// No error quotes the content, which may be a wallet's that was given by mistake.
    pub fn parse(json: &[u8]) -> Result<Self> {
        /// What every version will have.
        #[derive(Deserialize)]
        struct Preamble {
            format: String,
            version: u32,
        }

        let malformed = |cause| Error::new(ErrorKind::Malformed, cause);
        let preamble = serde_json::from_slice::<Preamble>(json).ok();
        let version = preamble.filter(|preamble| preamble.format == FORMAT).map(|p| p.version);
        match version {
            None => Err(malformed("not a koblitz state file, or a damaged one")),
            Some(VERSION) => {
                let state = serde_json::from_slice(json).ok().filter(Self::is_sound);
                state.ok_or_else(|| malformed("the state is damaged: remove it to scan anew"))
            }
            Some(version) => Err(Error::new(
                ErrorKind::Mismatch,
                format!(
                    "the state has version {version}, and this release reads only {VERSION}: \
                     upgrade koblitz"
                ),
            )),
        }
    }

    /// Establishes what the other methods rely on.
    fn is_sound(&self) -> bool {
        let wallets = self.wallets.len();
        self.ledger.is_sound(wallets)
            && self.coverage.is_sound(wallets, self.ledger.tip())
            && self.mempool.is_sound(wallets)
            && self.journal.is_sound(wallets)
    }

    /// Forgets the blocks from `height` on, and every scan that relied on them.
    pub fn undo(&mut self, height: u32) {
        self.ledger.undo(height);
        self.coverage.undo(height);
    }
}

/// Tells wallets apart without holding any of their keys.
pub(crate) fn wallet_id(named: &NamedWallet) -> String {
    let keys = named.wallet().keys();
    let hash = Sha256::new_with_prefix(FORMAT)
        .chain_update(keys.scan_key().public_key().serialize())
        .chain_update(keys.spend_key().serialize());
    const_hex::encode(hash.finalize())
}

/// Reads a state file's content, and works through it as a run would.
pub fn check_state(json: &[u8]) -> Result<()> {
    let mut state = State::parse(json)?;
    let middle = state.ledger.tip().map_or(0, |tip| tip.height / 2);
    state.undo(middle);
    state.journal.publish(state.mempool.picture(&state.ledger), state.ledger.tip(), |_| {
        Ok(Reason::Evicted)
    })?;
    state.journal.after(0).map(drop)
}
