//! Following a node.

use koblitz_server::Server;

use crate::support::*;

/// Blocks 103 to 107 have every kind of input, and a child of an unconfirmed parent.
#[test]
fn a_payment_is_announced_from_the_mempool_and_not_again_when_it_confirms() {
    let node = MockNode::start(102);
    let home = tempfile::tempdir().unwrap();
    let server = Server::start(following(&node, home.path())).unwrap();
    let mut client = Client::new(&server);
    let (subscription, history) = client.scan(wallet(0));
    assert!(history.is_empty());

    let mempool = (103..=107).flat_map(|height| node.transactions(height)).collect();
    node.state().mempool = mempool;
    let waiting = unconfirmed(paid("main", 103..=107));
    assert_eq!(client.live(&subscription, waiting.len()), waiting);
    assert_eq!(Client::new(&server).scan(wallet(0)).1, waiting);

    let mut state = node.state();
    (state.tip, state.mempool) = (109, vec![]);
    drop(state);
    assert_eq!(client.live(&subscription, 1), paid("main", 109..=109));
    wait_until(|| metric(&server, "mempool_rows") == 0);
    assert_eq!(Client::new(&server).scan(wallet(0)).1, paid("main", 0..=109));
}

#[test]
fn a_reorg_at_equal_height_is_rescanned_from_the_fork() {
    let node = MockNode::start(110);
    let home = tempfile::tempdir().unwrap();
    node.state().is_on_stale_branch = true;
    let server = Server::start(following(&node, home.path())).unwrap();
    let mut client = Client::new(&server);
    let (subscription, history) = client.scan(wallet(0));
    assert_eq!(history, [paid("main", 0..=108), paid("stale", 109..=110)].concat());

    node.state().is_on_stale_branch = false;
    assert_eq!(client.live(&subscription, 2), paid("main", 109..=110));
    assert_eq!(Client::new(&server).scan(wallet(0)).1, paid("main", 0..=110));
    assert_eq!(metric(&server, "reorgs_total"), 1);
}

#[test]
fn it_serves_through_a_restart_of_the_node() {
    let node = MockNode::start(106);
    let home = tempfile::tempdir().unwrap();
    let server = Server::start(following(&node, home.path())).unwrap();
    let later = node.transactions(111);
    let mut client = Client::new(&server);
    let (subscription, _) = client.scan(wallet(0));

    node.state().is_down = true;
    wait_until(|| metric(&server, "node_up") == 0);
    assert_eq!(Client::new(&server).scan(wallet(0)).1, paid("main", 0..=106));

    node.replay.settings().credentials = "__cookie__:new".into();
    std::fs::write(home.path().join("cookie"), "__cookie__:new").unwrap();
    let mut state = node.state();
    (state.tip, state.mempool, state.is_down) = (107, later, false);
    drop(state);
    // The block and the mempool are scanned side by side, so either may be announced first.
    let mut news = client.live(&subscription, 4);
    news.sort_by_key(|entry| entry["height"].as_u64());
    assert_eq!(news, [unconfirmed(paid("main", 111..=111)), paid("main", 107..=107)].concat());
}

#[test]
fn a_scan_is_not_complete_before_its_range_is_indexed() {
    let node = MockNode::start(104);
    let home = tempfile::tempdir().unwrap();
    node.state().headers = Some(114);
    let server = Server::start(following(&node, home.path())).unwrap();
    wait_until(|| metric(&server, "index_height") == 104);
    let mut open_ended = Client::new(&server);
    let mut ranged = Client::new(&server);
    let all = open_ended.call(SUBSCRIBE, wallet(0));
    let part = ranged.call(SUBSCRIBE, wallet("105-106"));
    assert_eq!(Client::new(&server).scan(wallet("0-104")).1, paid("main", 0..=104));

    let early = open_ended.notification()["params"].take();
    assert!((0.9..0.92).contains(&early[1].as_f64().unwrap()), "{early}");
    assert_eq!(metric(&server, "synced"), 0);

    node.state().tip = 114;
    assert_eq!(open_ended.history(&all), paid("main", 0..=114));
    assert_eq!(ranged.history(&part), paid("main", 105..=106));
}

#[test]
fn an_old_index_is_not_complete_until_the_node_has_answered() {
    let node = MockNode::start(114);
    let home = tempfile::tempdir().unwrap();
    index_into(&home.path().join("index"), koblitz_chain::Job::new().to_height(105));
    node.state().is_down = true;
    let server = Server::start(following(&node, home.path())).unwrap();
    let mut client = Client::new(&server);
    let subscription = client.call(SUBSCRIBE, wallet(0));
    wait_until(|| metric(&server, "rows_total") > 0);
    node.state().is_down = false;
    assert_eq!(client.history(&subscription), paid("main", 0..=114));
}

#[test]
fn stopping_closes_connections_and_frees_the_index() {
    let node = MockNode::start(114);
    let home = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let server = Server::start(following(&node, home.path())).unwrap();
        let mut client = Client::new(&server);
        assert_eq!(client.scan(wallet(0)).1, paid("main", 0..=114));
        assert!(server.is_running());
        drop(server);
        assert!(client.rest().is_empty());
    }
}

#[test]
fn a_range_waits_for_the_node_to_confirm_an_old_index() {
    let node = MockNode::start(110);
    let home = tempfile::tempdir().unwrap();
    node.state().is_on_stale_branch = true;
    let server = Server::start(following(&node, home.path())).unwrap();
    wait_until(|| metric(&server, "index_height") == 110);
    drop(server);

    let mut state = node.state();
    (state.is_on_stale_branch, state.is_down) = (false, true);
    drop(state);
    let server = Server::start(following(&node, home.path())).unwrap();
    let mut client = Client::new(&server);
    let subscription = client.call(SUBSCRIBE, wallet("109-110"));
    wait_until(|| metric(&server, "rows_total") > 0);
    node.state().is_down = false;
    assert!(client.history(&subscription).ends_with(&paid("main", 109..=110)));
}

#[test]
fn a_range_leaves_the_live_subscription_alone_and_frees_its_place() {
    let node = MockNode::start(106);
    let home = tempfile::tempdir().unwrap();
    let server = Server::start(following(&node, home.path())).unwrap();
    let mut client = Client::new(&server);
    let (subscription, _) = client.scan(wallet(106));
    assert_eq!(client.scan(wallet("103-104")).1, paid("main", 103..=104));
    wait_until(|| metric(&server, "subscriptions") == 1);
    node.state().tip = 107;
    assert_eq!(client.live(&subscription, 3), paid("main", 107..=107));
}

#[test]
fn a_refused_cookie_shows_in_the_metrics() {
    let node = MockNode::start(106);
    let home = tempfile::tempdir().unwrap();
    let server = Server::start(following(&node, home.path())).unwrap();
    wait_until(|| metric(&server, "mempool_up") == 1);
    node.replay.settings().credentials = "__cookie__:new".into();
    wait_until(|| metric(&server, "mempool_up") == 0);
}
