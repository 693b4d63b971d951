//! `koblitz verify`

use std::path::PathBuf;

use koblitz_chain::{Index, Job, Result};

use crate::output::print;
use crate::progress::Bar;
use crate::summary::{holdings, note};

#[derive(clap::Args)]
pub struct Args {
    /// The index's folder
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let index = Index::open(&args.dir)?;
    let bar = Bar::new();
    let strays = index.verify(&Job::new(), |progress| bar.update(progress))?;
    drop(bar);
    for heights in index.unanchored() {
        let (first, last) = heights.into_inner();
        note(&format!(
            "heights {first} to {last} are unanchored: they have no block hashes to check"
        ));
    }
    for path in strays {
        note(&format!(
            "{path} is not part of the index, but other tools would read it. If a writer left it, \
             the next `koblitz index` clears it away"
        ));
    }
    print(&format!("The index is sound. It holds {}.\n", holdings(&index)))
}
