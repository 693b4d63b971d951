//! Builds `examples/consumer.rs` outside the workspace, and has it scan in its own process.

use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::binary::{cargo_build_with, target_folder};
use crate::data::crowd::Crowd;
use crate::files::{workspace, write};
use crate::harness::process::{Running, spawn};
use crate::harness::{Label, Side};
use crate::peers::libsecp;

/// A build of the example, with Cargo's default release profile and none of our settings.
pub struct Consumer(PathBuf);

impl Consumer {
    /// Builds it in the folder `name`, on the `koblitz` crate of the checkout `source`.
    pub fn build(name: &str, source: &Path, variables: &[(&str, &str)]) -> Result<Self> {
        let example = workspace().join("crates/koblitz-bench/examples/consumer.rs");
        let example = serde_json::to_string(&example)?;
        let core = serde_json::to_string(&source.join("crates/koblitz"))?;
        let manifest = format!(
            "[package]\nname = \"consumer\"\nedition = \"2024\"\n\n[workspace]\n\n\
             [[bin]]\nname = \"consumer\"\npath = {example}\n\n\
             [dependencies]\nkoblitz = {{ path = {core} }}\n"
        );
        let folder = target_folder()?.join(name);
        std::fs::create_dir_all(&folder)?;
        write(&folder.join("Cargo.toml"), manifest)?;
        std::fs::copy(source.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        cargo_build_with(&folder.join("Cargo.toml"), "consumer", &folder, variables)?;
        Ok(Self(folder.join("release/consumer")))
    }

    /// Each call asks the other process to scan `size` rows for the whole crowd.
    pub fn side(
        &self,
        label: Label,
        backend: &str,
        crowd: &Crowd,
        size: usize,
    ) -> Result<Side<'static>> {
        let mut child = Running(spawn(Command::new(&self.0).arg(backend).stdin(Stdio::piped()))?);
        let mut requests = child.0.stdin.take().expect("piped");
        let mut replies = BufReader::new(child.0.stdout.take().expect("piped")).lines();
        let number = |number: usize| (number as u32).to_le_bytes();

        requests.write_all(&number(crowd.wallets.len()))?;
        for wallet in &crowd.wallets {
            requests.write_all(&wallet.scan)?;
            requests.write_all(&libsecp::serialize(&wallet.spend))?;
        }
        requests.write_all(&number(crowd.rows()))?;
        requests.write_all(crowd.columns.tweaks.as_flattened())?;
        let prefixes = crowd.columns.prefixes.iter().flat_map(|prefix| prefix.to_le_bytes());
        requests.write_all(&prefixes.collect::<Vec<_>>())?;

        let run = move |range: Range<usize>| {
            let _alive = &child;
            requests.write_all([range.start, range.end].map(number).as_flattened())?;
            Ok(replies.next().context("the consumer ended")??)
        };
        let hits = |lines: &[String]| {
            let words = lines.iter().flat_map(|line| line.split_whitespace());
            let numbers = words.map(str::parse).collect::<Result<Vec<usize>, _>>()?;
            Ok(Crowd::encode(numbers.as_chunks().0.to_vec()))
        };
        let side = label.batch().chunks(crowd.rows(), size, run, hits);
        Ok(side.weight(crowd.wallets.len()).expects(crowd.expected()).outside())
    }
}
