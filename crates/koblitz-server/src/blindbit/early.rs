//! The hashes of the blocks before taproot, which an index seldom holds. They never change.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use koblitz_chain::{Error, ErrorKind, Hash256, Node, Result};

use crate::lock::lock;

/// What the node gives in one reply.
const RUN: u32 = 2000;

/// All of mainnet's take 23 MB.
pub struct EarlyHashes {
    /// The first height that is not early.
    end: u32,
    runs: Mutex<HashMap<u32, Vec<Hash256>>>,
    /// Keeps many requests for one run from all going to the node.
    turn: tokio::sync::Mutex<()>,
}

impl EarlyHashes {
    pub fn new(end: u32) -> Self {
        Self { end, runs: Mutex::default(), turn: tokio::sync::Mutex::default() }
    }

    /// `None` unless it has been fetched.
    pub fn get(&self, height: u32) -> Option<Hash256> {
        lock(&self.runs).get(&(height / RUN))?.get((height % RUN) as usize).copied()
    }

    /// Waits for the node, but not on a worker: that would hold up other clients.
    pub async fn fetch(&self, node: &Node, heights: RangeInclusive<u32>) -> Result<()> {
        for height in heights.take_while(|&height| height < self.end) {
            if self.get(height).is_some() {
                continue;
            }
            let _turn = self.turn.lock().await;
            if self.get(height).is_none() {
                let node = node.clone();
                let first = height / RUN * RUN;
                let run = first..=self.end.min(first + RUN) - 1;
                let hashes = tokio::task::spawn_blocking(move || node.hashes(run)).await;
                let hashes =
                    hashes.map_err(|panic| Error::new(ErrorKind::Unavailable, panic))??;
                lock(&self.runs).insert(height / RUN, hashes);
            }
        }
        Ok(())
    }
}

#[path = "../../../koblitz-chain/tests/support/replay.rs"]
#[cfg(test)]
mod replay;

#[cfg(test)]
mod tests {
    use koblitz_chain::NodeOptions;

    use super::replay::{Replay, Rest, Stage, regtest};
    use super::*;

    #[tokio::test]
    async fn the_node_is_asked_once_for_a_run() {
        let replay = Replay::start(Stage::AfterReorg, Rest::Full);
        let node = Node::new(&replay.url(), NodeOptions::new()).unwrap();
        let early = EarlyHashes::new(100);
        early.fetch(&node, 5..=5).await.unwrap();
        let requests = replay.count("");
        early.fetch(&node, 0..=110).await.unwrap();
        assert_eq!(replay.count(""), requests);

        let chain = std::fs::read_to_string(regtest("chain.csv")).unwrap();
        assert!(chain.contains(&format!("\n99,{},", early.get(99).unwrap())));
        assert_eq!(early.get(100), None);
    }
}
