//! `explain` on a node's mempool.

use std::io::Cursor;

use koblitz_chain::{Explanation, Job, NamedWallet, Node, NodeOptions, Result, Source};
use serde_json::{Value, json};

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

#[test]
fn a_mempool_that_could_not_be_searched_is_not_called_empty() {
    let node = MockNode::start(106);
    let [mut parent, child, other] = node.transactions(107).try_into().unwrap();
    parent["hex"] = other["hex"].clone();
    node.state().mempool = vec![parent, child.clone()];
    let error = explain(Job::new().from_height(106), node.client().source().unwrap(), &child);
    let message = error.unwrap_err().to_string();
    assert!(message.contains("could not be searched (the node sent"), "{message}");
}

#[test]
fn a_row_is_found_early_in_a_long_table_and_may_have_only_prefixes() {
    let tweak = "02cb9c5dd0ea7e4f0c15653eae7d1cb9cb8b3861b71cec58c6e52ea38e82f5a4d6";
    let rows = (0..3000).map(|n| format!("{n:064x},{tweak},{:016x}\n", n + 7));
    let table = "txid,tweak,taproot_outputs\n".to_owned() + &rows.collect::<String>();
    let search = |n: u32| {
        let source = Source::from_reader("table", Cursor::new(table.clone())).unwrap();
        explain(Job::new(), source, &json!({"txid": format!("{n:064x}")}))
    };
    assert_eq!(search(0).unwrap().prefixes, [7]);
    // What is given as a txid may be a key.
    assert!(!search(0xabcdef).unwrap_err().to_string().contains("abcdef"));
}
