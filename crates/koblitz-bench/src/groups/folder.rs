//! Keeping an index up to date from a long folder of block files.

use std::path::PathBuf;

use anyhow::{Context, Result};
use koblitz_chain::{Index, IndexWriter, Job, Source};
use tempfile::TempDir;

use crate::data::folder;
use crate::harness::Timing::Variable;
use crate::harness::{Group, Label, Race, Side, Suite};
use crate::peers::ours;
use crate::text::counted;

pub const GROUP: Group = Group {
    name: "folder",
    about: "adding one block to an index from folders of 100,000 and a million blocks",
    rows,
};

/// A folder, and an index of all but its last `spare` blocks.
struct Setup {
    scratch: TempDir,
    tip: u32,
    spare: u32,
}

impl Setup {
    fn new(blocks: usize, spare: u32) -> Result<Self> {
        let this = Self { scratch: TempDir::new()?, tip: blocks as u32, spare };
        folder::write(&this.path("blocks"), blocks)?;
        this.update(Job::new().from_height(1).to_height(this.tip - spare))?;
        Ok(this)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// All that `koblitz index` does, from opening both folders to the commit. Returns the last
    /// height of the index.
    fn update(&self, job: Job) -> Result<u32> {
        let mut source = Source::open(self.path("blocks"))?;
        IndexWriter::open(self.path("index"))?.update(&mut source, &job, |_| {})?;
        Ok(*Index::open(self.path("index"))?.heights().context("the index is empty")?.end())
    }

    /// Each call adds the next block, and its result is the number of blocks that were added.
    fn side(self, label: Label) -> Side<'static> {
        let mut last = self.tip - self.spare;
        let add_one = move |_| {
            let reached = self.update(Job::new().to_height(last + 1))?;
            Ok((reached - std::mem::replace(&mut last, reached)) as u8)
        };
        label.chunks(1, 1, add_one, |added| Ok(added.to_vec())).expects(vec![1])
    }
}

fn rows(suite: &mut Suite) -> Result<()> {
    /// More than the harness makes calls.
    const SPARE: u32 = 300;
    let short = suite.size(100_000, 4_000);
    let long = suite.size(1_000_000, 8_000);
    let peer = format!("koblitz, from {}", counted(short, "block"));
    suite.table("One block");
    suite.race(&format!("from a folder of {}", counted(long, "block")), || {
        let ours = Setup::new(long, SPARE)?.side(ours(Variable));
        let shorter = Setup::new(short, SPARE)?.side(Label::new(&peer, Variable));
        Ok(Race::new(ours).peer(shorter).then(|row, _| _ = row.goal_cost(&peer, 1.25)))
    })
}
