//! The follower's events, against one-off reads of the same blocks.

use std::time::Duration;

use koblitz_chain::{
    Batch, ChainEvent, Changes, Error, ErrorKind, Follower, Hash256, IndexWriter, Job, Network,
    Node, NodeOptions, Source,
};
use serde_json::Value;

use crate::mock_node::{MockNode, hash_at};
use crate::replay::regtest;

fn hash(height: u32, is_on_stale_branch: bool) -> Hash256 {
    hash_at(height, is_on_stale_branch).parse().unwrap()
}

pub fn txid(tx: &Value) -> Hash256 {
    tx["txid"].as_str().unwrap().parse().unwrap()
}

/// One line for each row, other output and spend, without heights.
fn lines(changes: &Changes) -> Vec<String> {
    let rows = changes.rows.rows().map(|row| {
        let outputs: Vec<_> = row.outputs().unwrap().collect();
        format!("row {} {:?} {outputs:?}", row.txid(), row.tweak())
    });
    let others = changes.others.iter().filter(|other| !other.is_coinbase);
    let others = others.map(|other| format!("other {} {:?}", other.outpoint, other.key));
    let spends =
        changes.spends.iter().map(|s| format!("spend {} {} {}", s.outpoint, s.prefix, s.txid));
    rows.chain(others).chain(spends).collect()
}

#[derive(Debug, Default, PartialEq)]
pub struct Round {
    pub disconnected: Option<u32>,
    pub connected: Vec<Hash256>,
    pub removed: Vec<Hash256>,
    pub added: Vec<String>,
}

pub fn poll(follower: &mut Follower) -> Round {
    let mut round = Round::default();
    let record = |event: ChainEvent| {
        match event {
            ChainEvent::Disconnected { from } => round.disconnected = Some(from),
            ChainEvent::Connected(changes) => {
                assert!(round.removed.is_empty(), "a block comes before what it confirms");
                round.connected.extend(changes.blocks().iter().map(|block| block.hash));
            }
            ChainEvent::MempoolRemoved(txids) => round.removed.extend(txids),
            ChainEvent::MempoolAdded(changes) => round.added.extend(lines(changes)),
            _ => {}
        }
        Ok(())
    };
    follower.poll(record).unwrap();
    round
}

#[test]
fn a_reorg_disconnects_from_the_fork_whether_it_runs_or_resumes() {
    let node = MockNode::start(110);
    node.state().is_on_stale_branch = true;
    let follow = |known: &[(u32, Hash256)]| {
        Follower::of_node(node.client(), &Job::new()).with_changes(100, known.to_vec())
    };
    let mut running = follow(&[]);
    assert_eq!(poll(&mut running).connected, Vec::from_iter((100..=110).map(|h| hash(h, true))));
    assert_eq!(poll(&mut running), Round::default());

    node.state().is_on_stale_branch = false;
    let replaced = |from| Round {
        disconnected: Some(from),
        connected: (from..=110).map(|height| hash(height, false)).collect(),
        ..Round::default()
    };
    let before = running.view().chain.clone();
    assert_eq!(poll(&mut running), replaced(109));
    let chain = &running.view().chain;
    assert_eq!((chain.fork_with(&before), chain.height_of(hash(110, true))), (Some(109), None));
    assert_eq!(before.height_of(hash(110, true)), Some(110));

    let stale = (110, hash(110, true));
    assert_eq!(poll(&mut follow(&[stale, (105, hash(105, true))])), replaced(106));
    assert_eq!(poll(&mut follow(&[stale])), replaced(100));
    node.state().tip = 107;
    assert_eq!(poll(&mut running), Round::default());
    assert_eq!(poll(&mut follow(&[(110, hash(110, false))])), Round::default());
}

#[test]
fn a_refused_event_ends_the_run_and_comes_again() {
    let node = MockNode::start(103);
    let mut follower = Follower::of_node(node.client(), &Job::new()).with_changes(103, []);
    let refuse = |event: ChainEvent| match event {
        ChainEvent::Connected(_) => Err(Error::new(ErrorKind::Incomplete, "the disk is full")),
        _ => Ok(()),
    };
    assert_eq!(follower.run(refuse).unwrap_err().to_string(), "the disk is full");
    assert_eq!(poll(&mut follower).connected, [hash(103, false)]);
}

#[test]
fn a_refusal_is_not_taken_for_a_reorg_and_repeats_no_block() {
    let node = MockNode::start(113);
    let mut follower = Follower::of_node(node.client(), &Job::new()).with_changes(0, []);
    let mut heights = vec![];
    let refuse_the_second = |event: ChainEvent| {
        match event {
            ChainEvent::Connected(changes) if heights.is_empty() || node.state().tip == 114 => {
                heights.extend(changes.blocks().iter().map(|block| block.height));
            }
            ChainEvent::Connected(_) => {
                node.state().tip = 114;
                return Err(Error::new(ErrorKind::Incomplete, "the disk is full"));
            }
            _ => {}
        }
        Ok(())
    };
    assert!(follower.poll(refuse_the_second).is_err());
    let rest = heights.len() as u32..=114;
    assert_eq!(poll(&mut follower).connected, Vec::from_iter(rest.map(|h| hash(h, false))));
}

#[test]
fn a_reorg_in_the_middle_of_a_round_leaves_no_mixed_chain() {
    for is_between_headers in [true, false] {
        let node = MockNode::start(109);
        node.state().is_on_stale_branch = true;
        let mut follower = Follower::of_node(node.client(), &Job::new()).with_changes(108, []);
        poll(&mut follower);
        node.state().tip = 110;
        if is_between_headers {
            node.state().trigger = Some(("/headers/", |state| state.is_on_stale_branch = false));
        }
        let mut undone = vec![];
        let events = |event: ChainEvent| {
            match event {
                // The blocks of these headers have yet to be read.
                ChainEvent::View(view) if view.chain.end() == 111 => {
                    node.state().is_on_stale_branch = false;
                }
                ChainEvent::Disconnected { from } => undone.push(from),
                ChainEvent::Connected(_) => assert_eq!(undone, [109]),
                _ => {}
            }
            Ok(())
        };
        follower.poll(events).unwrap();
        let chain = &follower.view().chain;
        assert_eq!([109, 110].map(|h| chain.height_of(hash(h, false))), [Some(109), Some(110)]);
    }
}

#[test]
fn a_view_says_when_it_is_not_current() {
    let node = MockNode::start(103);
    let client = Node::new(&node.replay.url(), NodeOptions::new().patience(Duration::ZERO));
    let mut follower = Follower::of_node(client.unwrap(), &Job::new());
    poll(&mut follower);
    node.state().tip = 105;
    let check = |event: ChainEvent| {
        if let ChainEvent::View(view) = event {
            assert!(!view.is_synced || view.chain.end() == 106);
        }
        Ok(())
    };
    follower.poll(check).unwrap();
    assert!(follower.view().is_synced && follower.view().is_node_up);

    node.state().headers = Some(200);
    poll(&mut follower);
    assert!(!follower.view().is_synced);
    node.state().is_down = true;
    assert!(follower.poll(|_| Ok(())).is_err() && !follower.view().is_node_up);
}

#[test]
fn another_network_or_a_failed_update_is_an_error() {
    let node = MockNode::start(103);
    let mut foreign = Follower::of_node(node.client(), &Job::new()).on_network(Network::Signet);
    assert_eq!(foreign.poll(|_| Ok(())).unwrap_err().kind(), ErrorKind::Mismatch);

    let dir = tempfile::tempdir().unwrap();
    let writer = IndexWriter::open(&dir).unwrap();
    let rest_only = Node::new(&node.replay.url(), NodeOptions::new()).unwrap();
    let mut follower = Follower::indexing(rest_only, writer, &Job::new()).unwrap();
    node.state().refuses = Some("/rest/block/");
    assert!(follower.poll(|_| Ok(())).is_err() && !follower.view().is_synced);
}

#[test]
fn what_another_process_drops_from_an_index_is_a_reorg() {
    let dir = tempfile::tempdir().unwrap();
    let blocks = || Source::open(regtest("blocks")).unwrap();
    let mut writer = IndexWriter::open(&dir).unwrap();
    let mut follower = Follower::of_index(&dir, &Job::new()).unwrap();
    assert!(!follower.view().is_synced);
    let mut chains = vec![];
    for dropped in [105, 110] {
        writer.update(&mut blocks(), &Job::new(), |_| {}).unwrap();
        poll(&mut follower);
        chains.push(follower.view().chain.clone());
        writer.rewind(dropped).unwrap();
        poll(&mut follower);
    }
    let last = follower.view().chain.clone();
    assert_eq!((last.heights(), last.fork_with(&chains[1])), (Some(0..=109), Some(110)));
    assert_eq!([last.fork_with(&chains[0]), chains[0].fork_with(&last)], [Some(105); 2]);

    drop(writer);
    std::fs::remove_dir_all(&dir).unwrap();
    let late = Job::new().from_height(100);
    IndexWriter::open(&dir).unwrap().update(&mut blocks(), &late, |_| {}).unwrap();
    poll(&mut follower);
    assert_eq!(follower.view().chain.height_of(hash(100, false)), Some(100));
}

/// An index of heights 0 to 113 from a table, which has no headers, and its follower.
fn follow_a_table(dir: &tempfile::TempDir) -> (IndexWriter, Follower) {
    let mut table = Batch::new();
    let copy = |batch: &Batch, _| {
        for row in batch.rows() {
            table.push(row.txid(), row.height(), row.tweak(), row.outputs().unwrap());
        }
        Ok(())
    };
    Job::new().tweaks(&mut Source::open(regtest("blocks")).unwrap(), copy).unwrap();
    let mut writer = IndexWriter::open(dir).unwrap();
    let mut table = Source::from_batches([Ok(table)]);
    writer.update(&mut table, &Job::new().from_height(0), |_| {}).unwrap();
    let mut follower = Follower::of_index(dir, &Job::new()).unwrap();
    poll(&mut follower);
    let chain = &follower.view().chain;
    assert_eq!((chain.heights(), chain.header(50)), (Some(0..=113), None));
    (writer, follower)
}

#[test]
fn a_tables_heights_gain_their_headers_without_a_reorg() {
    let dir = tempfile::tempdir().unwrap();
    let (mut writer, mut follower) = follow_a_table(&dir);
    let before = follower.view().chain.clone();
    writer.update(&mut Source::open(regtest("blocks")).unwrap(), &Job::new(), |_| {}).unwrap();
    poll(&mut follower);
    let chain = &follower.view().chain;
    let heights = [0, 50, 113, 114];
    assert_eq!(heights.map(|height| chain.height_of(hash(height, false))), heights.map(Some));
    assert_eq!(chain.fork_with(&before), None);
}

#[test]
fn dropping_a_tables_heights_is_a_reorg() {
    let dir = tempfile::tempdir().unwrap();
    let (mut writer, mut follower) = follow_a_table(&dir);
    let before = follower.view().chain.clone();
    writer.rewind(108).unwrap();
    poll(&mut follower);
    let chain = &follower.view().chain;
    assert_eq!((chain.heights(), chain.fork_with(&before)), (Some(0..=107), Some(108)));
}

/// Blocks 103 to 107 have every kind of input, and a child of an unconfirmed parent.
#[test]
fn the_mempool_gives_the_same_changes_as_the_blocks_that_confirm_it() {
    let node = MockNode::start(107);
    let mut expected = vec![];
    let job = Job::new().from_height(103).to_height(107);
    let gather = |changes: &Changes, _| {
        expected.extend(lines(changes));
        Ok(())
    };
    job.changes(&mut node.client().source().unwrap(), gather).unwrap();
    let mempool: Vec<_> = (103..=107).flat_map(|height| node.transactions(height)).collect();
    node.state().tip = 102;
    node.state().mempool = mempool.clone();

    let forgotten = hash(1, false);
    let follower = Follower::of_node(node.client(), &Job::new()).with_changes(103, []);
    let mut follower = follower.with_mempool([forgotten, txid(&mempool[0])]);
    let mut round = poll(&mut follower);
    round.added.sort();
    expected.sort();
    assert!(
        ["row", "other", "spend"].iter().all(|kind| expected.iter().any(|l| l.starts_with(kind)))
    );
    assert_eq!((round.added, round.removed), (expected, vec![forgotten]));
    assert!(node.replay.count("batch") <= 3);

    assert_eq!(poll(&mut follower), Round::default());
    assert_eq!(node.replay.count("getrawmempool"), 1);
    node.state().tip = 107;
    node.state().mempool.clear();
    let round = poll(&mut follower);
    assert_eq!((round.connected.len(), round.removed.len()), (5, mempool.len()));
    assert!(follower.view().mempool.numbers().is_empty());
}

#[test]
fn notices_replace_listings_until_a_gap_or_a_refresh() {
    let node = MockNode::start(102);
    let txs = node.transactions(103);
    node.state().hides_changes = true;
    let mut follower = Follower::of_node(node.client(), &Job::new()).with_mempool([]);
    let handle = follower.handle();
    let notice = |tx: &Value, letter: u8, number: u32| {
        let body = [&txid(tx).to_display()[..], &[letter], &[0; 8]].concat();
        handle.sequence(&body, &number.to_le_bytes());
    };
    let holds = |follower: &mut Follower, tx: &Value| {
        poll(follower);
        let is_held = follower.view().mempool.number_of(txid(tx)).is_some();
        (is_held, node.replay.count("getrawmempool"))
    };
    notice(&txs[0], b'R', 6);
    assert_eq!(holds(&mut follower, &txs[0]), (false, 1));
    node.state().mempool = txs[..2].into();
    notice(&txs[0], b'A', 7);
    assert_eq!(holds(&mut follower, &txs[0]), (true, 1));
    assert_eq!(holds(&mut follower, &txs[1]), (false, 1));
    node.state().mempool.remove(0);
    notice(&txs[0], b'R', 9);
    assert_eq!(holds(&mut follower, &txs[1]), (true, 2));
    assert_eq!(holds(&mut follower, &txs[0]), (false, 2));

    node.state().mempool.clear();
    let ticket = handle.refresh();
    assert!(follower.view().refreshed < ticket);
    assert_eq!(holds(&mut follower, &txs[1]), (false, 3));
    assert_eq!(follower.view().refreshed, ticket);
}

#[test]
fn a_known_transaction_that_leaves_before_it_is_fetched_is_reported_as_removed() {
    let node = MockNode::start(102);
    let mut tx = node.transactions(103).remove(0);
    tx["hex"] = Value::Null;
    node.state().mempool = vec![tx.clone()];
    let mut follower = Follower::of_node(node.client(), &Job::new()).with_mempool([txid(&tx)]);
    assert_eq!(poll(&mut follower), Round::default());
    node.state().mempool.clear();
    follower.handle().refresh();
    assert_eq!(poll(&mut follower).removed, [txid(&tx)]);
}

#[test]
fn a_node_that_falls_behind_has_no_mempool_to_wait_for() {
    let node = MockNode::start(104);
    let mut follower = Follower::of_node(node.client(), &Job::new()).with_mempool_rows();
    assert!(follower.view().is_mempool_loading);
    poll(&mut follower);
    assert!(follower.view().is_mempool_up && !follower.view().is_mempool_loading);
    node.state().tip = 103;
    let ticket = follower.handle().refresh();
    poll(&mut follower);
    assert_eq!((follower.view().is_mempool_up, follower.view().refreshed), (false, ticket));
}
