//! Silent-payment tweaks and scans over Bitcoin blocks, nodes, tables and indexes.
//!
//! Open a [`Source`], and let a [`Job`] work through it on all cores:
//!
//! ```
//! use koblitz_chain::{Job, NamedWallet, Source};
//!
//! # let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/regtest");
//! let wallet = NamedWallet::from_file(format!("{example}/wallet.json"), [])?;
//! let mut source = Source::open(format!("{example}/blocks"))?;
//! let mut payments = vec![];
//! let summary = Job::new().scan(&mut source, &[wallet], |found, _progress| {
//!     payments.extend_from_slice(found);
//!     Ok(())
//! })?;
//! assert_eq!((payments.len(), summary.heights), (37, Some(0..=114)));
//! # Ok::<(), koblitz_chain::Error>(())
//! ```

mod activity;
mod batch;
mod block;
mod changes;
mod error;
mod explain;
mod follow;
mod hash;
mod hex;
mod hint;
mod index;
mod job;
mod network;
mod node;
mod open;
mod outpoint;
mod pipeline;
mod reader;
#[cfg(feature = "remote")]
mod remote;
mod retry;
mod scan;
mod secret;
mod source;
mod summary;
mod tabular;
mod text;
mod wallet;
mod watched;

pub use batch::{Batch, BlockId, BlockInfo, Output, Row};
pub use changes::{Changes, OtherOutput, Spend};
pub use error::{Error, ErrorKind, Result};
pub use explain::{Expected, ExplainedInput, Explanation};
pub use follow::{Chain, ChainEvent, Follower, FollowerHandle, Mempool, View};
pub use hash::Hash256;
pub use hint::Hint;
pub use index::{Index, IndexEvent, IndexWriter};
pub use job::Job;
pub use network::Network;
pub use node::{Node, NodeOptions};
pub use open::SourceOptions;
pub use outpoint::OutPoint;
pub use pipeline::Cancel;
pub use reader::Source;
pub use scan::{Found, Payment};
pub use summary::{Progress, Summary};
pub use wallet::NamedWallet;

/// What our other crates need. Exempt from every compatibility promise.
#[doc(hidden)]
pub mod internals {
    pub use crate::activity::{Activity, Extent};
    pub use crate::block::{SingleTransaction, compact_size};
    pub use crate::index::memory::{Array, Chunk, Visit, source};
    pub use crate::index::{BlockReader, NumberedRows, SpentOutputs, split};
    pub use crate::node::RpcError;
    pub use crate::reader::{Skip, SourceKind};
    #[cfg(feature = "remote")]
    pub use crate::remote::fuzz as fuzz_remote;
    #[cfg(feature = "remote")]
    pub use crate::remote::messages as blindbit;
    pub use crate::secret::hide_secrets;
    #[cfg(any(test, feature = "made-up"))]
    pub use crate::source::made_up::{MadeUpTransaction, made_up_chain};
    pub use crate::text::{decode_text, printable};
    pub use crate::wallet::read_text;
    pub use crate::watched::{KeySpend, Mentions, Watched};
}
