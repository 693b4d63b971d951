//! Arguments that several commands share.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ValueHint, value_parser};
use koblitz::Backend;
use koblitz_chain::{Job, NamedWallet, Node, NodeOptions, Result, Source, SourceOptions};
pub use koblitz_gpu::Hardware;

use crate::summary::note;

/// What to read, which part of it, and with what.
#[derive(clap::Args)]
pub struct SourceArgs {
    /// An index, a node's URL, a BlindBit server as grpc://HOST:PORT or grpcs://HOST,
    /// a Bitcoin Core data or blocks folder, a raw block,
    /// `getblock <hash> 3` JSON, or a tweak table in CSV or Parquet. Files other than Parquet may
    /// be zstd-compressed; `-` is standard input
    #[arg(value_hint = ValueHint::AnyPath)]
    source: OsString,
    /// The outputs that a raw block spends, from /rest/spenttxouts or as an undo record
    #[arg(long, value_name = "FILE")]
    spent: Option<PathBuf>,
    /// A file with the node's RPC `user:password`, such as its .cookie [default: the variables
    /// KOBLITZ_RPC_USER and KOBLITZ_RPC_PASSWORD]
    #[arg(long, value_name = "FILE")]
    cookie: Option<PathBuf>,
    /// The first height
    #[arg(long, value_name = "H")]
    from: Option<u32>,
    /// The last height [default: the tip]
    #[arg(long, value_name = "H")]
    to: Option<u32>,
    /// Worker threads [default: all cores]
    #[arg(long, value_name = "N", value_parser = threads_parser())]
    threads: Option<u16>,
    /// The arithmetic to use. `auto` and `cpu` are the fastest that this CPU has. `gpu`, `cuda`,
    /// `opencl` and `metal` send the scan keys to a GPU, where constant time is not promised
    #[arg(long, value_name = "NAME", default_value = "auto", value_parser = backend_parser())]
    backend: Hardware,
}

pub fn threads_parser() -> impl TypedValueParser<Value = u16> {
    value_parser!(u16).range(1..=Job::MAX_THREADS as i64)
}

pub fn backend_parser() -> impl TypedValueParser<Value = Hardware> {
    PossibleValuesParser::new(Hardware::names()).try_map(|name| name.parse::<Hardware>())
}

impl SourceArgs {
    pub fn open(&self) -> Result<Source> {
        self.options().open(&self.source)
    }

    /// The source, if it is a node.
    pub fn node(&self) -> Result<Option<Node>> {
        self.options().node_at(&self.source)
    }

    pub fn location(&self) -> &OsStr {
        &self.source
    }

    pub fn options(&self) -> SourceOptions {
        let node = NodeOptions::new().on_retry(|fault| note(&format!("{fault}; retrying")));
        let login = ["KOBLITZ_RPC_USER", "KOBLITZ_RPC_PASSWORD"].map(std::env::var);
        let mut options = SourceOptions::new().node(match (&self.cookie, login) {
            (Some(cookie), _) => node.cookie(cookie),
            (None, [Ok(user), Ok(password)]) => node.password(&user, &password),
            _ => node,
        });
        if let Some(spent) = &self.spent {
            options = options.spent(spent);
        }
        options
    }

    pub fn first_height(&self) -> Option<u32> {
        self.from
    }

    pub fn hardware(&self) -> Hardware {
        self.backend
    }

    /// The CPU's back end, which also works beside a GPU.
    pub fn backend(&self) -> Backend {
        self.backend.backend()
    }

    /// The job of a command that has no work for a GPU.
    pub fn job(&self) -> Job {
        if let Hardware::Gpu(selection) = self.backend {
            note(&format!("only scans use the back end {selection}; this runs on the CPU"));
        }
        self.cpu_job()
    }

    pub fn cpu_job(&self) -> Job {
        let mut job = Job::new().backend(self.backend());
        if let Some(height) = self.from {
            job = job.from_height(height);
        }
        if let Some(height) = self.to {
            job = job.to_height(height);
        }
        if let Some(threads) = self.threads {
            job = job.threads(threads.into());
        }
        job
    }
}

/// Labels beyond those in a wallet's file.
#[derive(clap::Args)]
pub struct LabelArgs {
    /// Look for labels 0 to N too, on top of the wallet file's
    #[arg(long, value_name = "N")]
    labels: Option<u32>,
}

impl LabelArgs {
    pub fn load(&self, path: &Path) -> Result<NamedWallet> {
        NamedWallet::from_file(path, 0..=self.labels.unwrap_or(0))
    }

    /// The wallets in these files and folders.
    pub fn load_all(&self, given: &[PathBuf]) -> Result<Vec<NamedWallet>> {
        let mut paths = vec![];
        for path in given {
            paths.extend(if path.is_dir() {
                NamedWallet::files_in(path)?
            } else {
                vec![path.clone()]
            });
        }
        NamedWallet::from_files(&paths, 0..=self.labels.unwrap_or(0))
    }

    pub fn is_given(&self) -> bool {
        self.labels.is_some()
    }
}
