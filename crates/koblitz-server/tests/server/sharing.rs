//! Long scans: sharing, fairness, cancellation and failure.

use koblitz::silent_payments::ScanError;
use serde_json::json;

use crate::support::*;

#[test]
fn late_arrivals_ride_along_and_still_get_their_history_in_order() {
    let table = Table::long();
    let (server, gate) = table.serve();
    gate.close_after(40_000);
    let mut riders = vec![];
    for wallet in 0..4 {
        let mut client = Client::new(&server);
        riders.push((client.call(SUBSCRIBE, keys(wallet, wallet)), client));
        gate.wait_until_it_holds(2);
    }
    wait_until(|| metric(&server, "scans") == 4);
    gate.open(None);
    for (wallet, (subscription, client)) in (0..).zip(&mut riders) {
        assert_eq!(client.history(subscription), table.history(wallet, wallet.into()..260));
    }
    // One pass, and then the start again for the three that missed it.
    let rows = metric(&server, "rows_total");
    let all = u64::from(table.rows);
    assert!((all..all + 100_000).contains(&rows), "{rows}");
    assert!(metric(&server, "wallet_rows_total") >= 4 * all - 6000);
}

#[test]
fn a_catch_up_does_not_wait_for_a_long_scan_which_reports_its_progress() {
    let table = Table::long();
    let (server, gate) = table.serve();
    gate.close_after(100_000);
    let mut slow = Client::new(&server);
    slow.call(SUBSCRIBE, keys(0, 0));
    gate.wait_until_it_holds(2);
    assert_eq!(Client::new(&server).scan(keys(1, 255)).1, table.history(1, 255..260));

    let progress = std::iter::repeat_with(|| slow.notification()["params"][1].as_f64().unwrap());
    assert!(progress.take(24).find(|&progress| progress > 0.2).unwrap() < 0.5);
    gate.open(None);
}

#[test]
fn leaving_cancels_the_work() {
    for by_disconnecting in [true, false] {
        let (server, gate) = Table::long().serve();
        gate.close_after(0);
        let mut client = Some(Client::new(&server));
        let keys = keys(0, 0);
        client.as_mut().unwrap().call(SUBSCRIBE, keys.clone());
        gate.wait_until_it_holds(2);
        match by_disconnecting {
            true => client = None,
            false => _ = client.as_mut().unwrap().call(UNSUBSCRIBE, json!([keys[0], keys[1]])),
        }
        wait_until(|| metric(&server, "scans") + metric(&server, "subscriptions") == 0);
        gate.open(None);
        // A whole scan after it leaves the cancelled one every chance to go on.
        Client::new(&server).scan(crate::support::keys(9, 0));
        assert_eq!(metric(&server, "wallet_rows_total"), 260_000);
        drop(client);
    }
}

fn assert_fails_without_completing(client: Client) {
    let mut said = client.rest();
    assert_error(&said.pop().unwrap(), -32603, "incomplete");
    assert!(said.iter().all(|notification| notification["params"][1].as_f64().unwrap() < 1.0));
}

#[test]
fn a_matcher_that_fails_or_panics_in_mid_scan_never_gives_progress_one() {
    let table = Table::long();
    let fails = || ScanError::Failed("lost".into());
    let panics = || panic!("lost");
    for fault in [fails as fn() -> ScanError, panics] {
        let (server, gate) = table.serve();
        gate.close_after(150_000);
        let mut client = Client::new(&server);
        client.call(SUBSCRIBE, keys(0, 0));
        gate.wait_until_it_holds(2);
        gate.open(Some(fault));
        assert_fails_without_completing(client);
        assert_eq!(metric(&server, "failed_scans_total"), 1);
        assert_eq!(Client::new(&server).scan(keys(2, 0)).1, table.history(2, 0..260));
    }
}

#[test]
fn a_store_that_fails_in_mid_scan_never_gives_progress_one() {
    let dir = tempfile::tempdir().unwrap();
    let (server, gate) = Table::new(dir.path(), 40_000, 241).serve();
    gate.close_after(1);
    let mut client = Client::new(&server);
    client.call(SUBSCRIBE, keys(0, 0));
    gate.wait_until_it_holds(2);
    for file in std::fs::read_dir(dir.path().join("rows")).unwrap() {
        std::fs::write(file.unwrap().path(), "gone").unwrap();
    }
    gate.open(None);
    assert_fails_without_completing(client);
}

#[test]
fn a_history_larger_than_the_server_holds_at_once_comes_whole() {
    let dir = tempfile::tempdir().unwrap();
    let table = Table::new(dir.path(), 20_000, 1);
    let (server, _) = table.serve();
    assert_eq!(Client::new(&server).scan(keys(1, 0)).1, table.history(1, 0..20));
}

#[test]
fn a_new_block_does_not_wait_for_catch_ups() {
    let dir = tempfile::tempdir().unwrap();
    let table = Table::new(dir.path(), 20_000, 241);
    let (server, gate) = table.serve();
    let mut live = Client::new(&server);
    let (subscription, _) = live.scan(keys(1, 0));
    gate.close_after(0);
    let mut late = Client::new(&server);
    let catch_up = late.call(SUBSCRIBE, keys(0, 0));
    gate.wait_until_it_holds(2);

    let entry = table.pay_wallet_1();
    assert_eq!(live.live(&subscription, 1), [entry]);
    gate.open(None);
    assert_eq!(late.history(&catch_up), table.history(0, 0..20));
}
