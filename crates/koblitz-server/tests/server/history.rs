//! What a subscription finds in an index.

use std::fs::read_to_string;
use std::io::Cursor;
use std::time::{Duration, Instant};

use koblitz_chain::{Index, IndexWriter, Job, Network, Source};
use koblitz_server::Server;
use serde_json::json;

use crate::replay::regtest;
use crate::support::*;

#[test]
fn sparrow_gets_the_whole_history_in_order() {
    let server = serve(|_| {});
    let (subscription, history) = Client::new(&server).scan(wallet(0));
    let expected = json!({"address": address(), "labels": [0, 1, 1001337], "start_height": 0});
    assert_eq!((subscription, history.len()), (expected, 31));
    assert_eq!(history, paid("main", 0..=114));
}

#[test]
fn a_labelled_payment_needs_its_label_but_change_does_not() {
    let server = serve(|_| {});
    let params = wallet(0);
    let (subscription, history) = Client::new(&server).scan(json!([params[0], params[1]]));
    let has =
        |txid| history.iter().any(|entry| entry["tx_hash"].as_str().unwrap().starts_with(txid));
    assert_eq!(
        (&subscription["labels"], has("cce0ae83"), has("6f478184")),
        (&json!([0]), true, false)
    );
}

#[test]
fn start_may_be_a_height_a_time_or_a_range() {
    let server = serve(|_| {});
    let index = Index::open(bundled().index.unwrap()).unwrap();
    let time = index.blocks(106..=106).unwrap().unwrap()[0].time;
    for (start, first, last) in [
        (json!(null), 0, 114),
        (json!(107), 107, 114),
        (json!(500_000_000), 500_000_000, 114),
        (json!(500_000_001), 0, 114),
        (json!(time), 106, 114),
        (json!(time - 1), 105, 114),
        (json!(u64::MAX), 114, 114),
        (json!("104-106"), 104, 106),
        (json!("114-114"), 114, 114),
    ] {
        let (subscription, history) = Client::new(&server).scan(wallet(start.clone()));
        assert_eq!(subscription["start_height"], first, "{start}");
        assert_eq!(history, paid("main", first..=last), "{start}");
    }
}

#[test]
fn subscribing_again_keeps_the_lower_start_until_unsubscribed() {
    let server = serve(|_| {});
    let mut client = Client::new(&server);
    let first = client.scan(wallet(106));
    assert_eq!(client.scan(wallet(111)), first);
    assert_eq!(metric(&server, "subscriptions"), 1);
    let keys = json!([WALLET["scan_priv_key"], WALLET["spend_pub_key"]]);
    assert_eq!(client.call(UNSUBSCRIBE, keys), address());
    assert_eq!(metric(&server, "subscriptions"), 0);
    assert_eq!(client.scan(wallet(111)).1, paid("main", 111..=114));
}

#[test]
fn named_parameters_get_named_notifications() {
    let server = serve(|_| {});
    let p = wallet(0);
    let mut client = Client::new(&server);
    let named = json!({"scan_private_key": p[0], "spend_public_key": p[1], "labels": [1001337, null, 1, 1]});
    let subscription = client.call(SUBSCRIBE, named);
    let expected =
        json!({"subscription": subscription, "progress": 1.0, "history": paid("main", 0..=114)});
    assert_eq!(client.notification()["params"], expected);
}

/// Sparrow drops a notification that arrives before it has recorded the response, some 20 ms on.
#[test]
fn the_first_notification_leaves_time_to_record_the_response() {
    let server = serve(|_| {});
    let mut client = Client::new(&server);
    let start = Instant::now();
    let subscription = client.call(SUBSCRIBE, wallet(114));
    assert!(client.early.is_empty() && client.history(&subscription).is_empty());
    assert!(start.elapsed() >= Duration::from_millis(100));
}

#[test]
fn a_partial_index_refuses_a_start_that_it_lacks() {
    let dir = tempfile::tempdir().unwrap();
    index_into(dir.path(), Job::new().from_height(105));
    let server = Server::start(config_for(dir.path())).unwrap();
    let mut client = Client::new(&server);
    for start in [104, 500_000_001] {
        assert_error(&client.request(SUBSCRIBE, wallet(start)), -32602, "starts at height 105");
    }
    assert_eq!(client.scan(wallet(105)).1, paid("main", 105..=114));
}

#[test]
fn another_process_may_extend_and_rewind_the_index() {
    let dir = tempfile::tempdir().unwrap();
    index_into(dir.path(), Job::new().to_height(106));
    let server = Server::start(config_for(dir.path())).unwrap();
    let mut client = Client::new(&server);
    let (subscription, history) = client.scan(wallet(0));
    assert_eq!(history, paid("main", 0..=106));
    index_into(dir.path(), Job::new().to_height(107));
    assert_eq!(client.live(&subscription, 3), paid("main", 107..=107));

    IndexWriter::open(dir.path()).unwrap().rewind(107).unwrap();
    wait_until(|| metric(&server, "reorgs_total") == 1);
    index_into(dir.path(), Job::new());
    assert_eq!(client.live(&subscription, 8), paid("main", 107..=114));
}

#[test]
fn a_longer_table_is_rescanned_where_it_replaces_a_shorter_one() {
    let dir = tempfile::tempdir().unwrap();
    let text = read_to_string(regtest("tweaks.csv")).unwrap();
    let import = |wanted: fn(&str) -> bool| {
        let lines = text.lines().filter(|line| line.starts_with("height") || wanted(line));
        let table = Cursor::new(lines.collect::<Vec<_>>().join("\n"));
        let mut source = Source::from_reader("", table).unwrap();
        let job = Job::new().from_height(0);
        IndexWriter::open(dir.path()).unwrap().update(&mut source, &job, |_| {}).unwrap();
    };
    import(|line| line.contains(",stale,") || line < "109");
    let mut config = config_for(dir.path());
    config.network = Some(Network::Regtest);
    let server = Server::start(config).unwrap();
    let mut client = Client::new(&server);
    let (subscription, history) = client.scan(wallet(107));
    assert_eq!(history, [paid("main", 107..=108), paid("stale", 109..=110)].concat());
    import(|line| line.contains(",main,"));
    let expected = paid("main", 109..=114);
    assert_eq!(client.live(&subscription, expected.len()), expected);
}
