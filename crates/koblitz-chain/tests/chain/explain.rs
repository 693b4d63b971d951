//! `explain` on a node's mempool.

use koblitz_chain::{Explanation, Job, NamedWallet, Node, NodeOptions, Result, Source};
use serde_json::Value;

use crate::mock_node::MockNode;
use crate::replay::regtest;

fn explain(job: Job, mut source: Source, tx: &Value) -> Result<Explanation> {
    let wallet = NamedWallet::from_file(regtest("wallet.json"), []).unwrap();
    job.explain(&mut source, &wallet, tx["txid"].as_str().unwrap().parse().unwrap(), |_| {})
}

#[test]
fn an_unconfirmed_transaction_is_explained_as_it_will_be_in_its_block() {
    let node = MockNode::start(101);
    // Those of block 102 fund the others.
    let mempool = [node.transactions(102), node.transactions(103), node.transactions(105)].concat();
    node.state().mempool = mempool.clone();
    let rest = Node::new(&node.replay.url(), NodeOptions::new()).unwrap();
    let mut payments = 0;
    for tx in &mempool {
        let confirmed = explain(Job::new(), Source::open(regtest("blocks")).unwrap(), tx).unwrap();
        assert!(!confirmed.is_unconfirmed);
        for client in [&node.client(), &rest] {
            let found = explain(Job::new(), client.source().unwrap(), tx).unwrap();
            assert_eq!((found.is_unconfirmed, found.height), (true, None));
            assert_eq!((found.tweak, &found.payments), (confirmed.tweak, &confirmed.payments));
        }
        payments += confirmed.payments.len();
    }
    assert!(payments > 3, "{payments}");
}

#[test]
fn the_chain_is_searched_when_the_mempool_lacks_it() {
    let node = MockNode::start(103);
    let job = || Job::new().from_height(103);
    let search = |job, tx: &Value| explain(job, node.client().source().unwrap(), tx);
    let mut confirmed = node.transactions(103).remove(0);
    let absent = node.transactions(105).remove(0);
    assert!(search(job(), &absent).unwrap_err().to_string().ends_with("nor in the mempool"));

    // With `-txindex`, a node gives confirmed transactions as it does unconfirmed ones.
    confirmed["blockhash"] = node.block(103)["hash"].clone();
    node.state().mempool = vec![confirmed.clone(), absent.clone()];
    assert_eq!(search(job(), &confirmed).unwrap().height, Some(103));
    assert!(search(job(), &absent).is_ok() && search(job().to_height(103), &absent).is_err());
}
