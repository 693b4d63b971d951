//! Scans for coins, fresh and resumed.

use std::fs;

use koblitz_chain::{Cancel, ErrorKind, Job, NamedWallet, Result, Source, SourceOptions};
use koblitz_wallet::{CoinScan, Coins};
use serde_json::{Value, json};

use crate::assert_fails;
use crate::model::*;

fn scan_of(ask: Ask, job: Job) -> CoinScan {
    CoinScan::new(job.from_height(ask.from), [wallet(ask.labels)])
        .quick(ask.is_quick)
        .dust(ask.dust)
}

fn resume(model: &Model, scan: CoinScan, mut source: Source) -> Result<Coins> {
    scan.state(model.path("state")).run(&mut source, |_| {})
}

fn random_ask(model: &mut Model, can_skip: bool) -> Ask {
    Ask {
        from: model.below(2) * model.below(model.tip()),
        labels: model.below(LABELS + 1),
        is_quick: can_skip && model.below(2) == 0,
        dust: if can_skip { u64::from(model.below(2) * 600) } else { 0 },
    }
}

#[test]
fn a_fresh_scan_finds_exactly_what_the_model_does() {
    let mut model = Model::new(1);
    (0..60).for_each(|_| model.mine_at_random());
    let all = model.coins(EVERYTHING);
    assert!(all.iter().any(|coin| coin.is_reused && coin.spent.is_some()));
    for round in 0..24 {
        let can_skip = round % 3 > 0;
        let ask = if round < 2 { EVERYTHING } else { random_ask(&mut model, can_skip) };
        let mut source = if can_skip { model.index() } else { model.source() };
        let coins = scan_of(ask, job().threads(1 + round % 2)).run(&mut source, |_| {}).unwrap();
        assert_eq!(facts(&coins), model.coins(ask), "{ask:?}");
    }
}

#[test]
fn a_state_loses_and_invents_nothing_through_reorgs_interruptions_and_changing_options() {
    for seed in 0..6 {
        let mut model = Model::new(seed);
        (0..10).for_each(|_| model.mine_at_random());
        for round in 0..25 {
            let height = model.tip();
            if model.below(3) == 0 {
                model.reorg(6);
            }
            while model.tip() < height || model.below(2) == 0 {
                model.mine_at_random();
            }
            let can_skip = model.below(2) == 0;
            let ask = if round % 8 == 7 { EVERYTHING } else { random_ask(&mut model, can_skip) };
            let mut source = if can_skip { model.index() } else { model.source() };
            let cancel = Cancel::new();
            let mut patience = model.below(2 * model.tip());
            let scan = scan_of(ask, job().cancel(cancel.clone())).state(model.path("state"));
            let result = scan.run(&mut source, |_| match patience.checked_sub(1) {
                Some(less) => patience = less,
                None => cancel.cancel(),
            });
            match result.map(|coins| facts(&coins)) {
                Ok(found) => {
                    assert!(found.is_superset(&model.coins(ask)), "seed {seed}, round {round}");
                    assert!(
                        found.is_subset(&model.coins(EVERYTHING)),
                        "seed {seed}, round {round}"
                    );
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::Cancelled, "{error}"),
            }
        }
    }
}

/// One payment in each block.
fn steady(blocks: u32) -> Model {
    let mut model = Model::new(7);
    for _ in 0..blocks {
        let payment = model.payment(Some(1), &[1000]);
        model.mine([payment]);
    }
    model
}

#[test]
fn a_run_scans_only_what_is_missing() {
    let model = steady(20);
    let rows = |ask, to| {
        let coins = resume(&model, scan_of(ask, job().to_height(to)), model.index()).unwrap();
        assert_eq!(coins.tip.height, to);
        coins.rows
    };
    let narrow = Ask { from: 11, labels: 1, is_quick: true, dust: 500 };
    assert_eq!([15, 15, 20].map(|to| rows(narrow, to)), [5, 0, 5]);
    assert_eq!(rows(Ask { from: 8, ..narrow }, 20), 3);
    for wider in
        [Ask { dust: 0, ..narrow }, Ask { labels: 2, ..narrow }, Ask { is_quick: false, ..narrow }]
    {
        assert_eq!([rows(wider, 20), rows(wider, 20), rows(narrow, 20)], [10, 0, 0]);
    }

    let cancel = Cancel::new();
    let stopping = scan_of(EVERYTHING, job().cancel(cancel.clone())).state(model.path("state"));
    let stopped =
        stopping.run(&mut model.source(), |at| _ = (at.rows == 6).then(|| cancel.cancel()));
    assert_fails(stopped, "cancelled");
    assert_eq!([rows(EVERYTHING, 20), rows(EVERYTHING, 12)], [14, 0]);
}

#[test]
fn a_lower_last_height_shows_the_coins_as_they_were() {
    let mut model = steady(3);
    let spend = model.spend(&model.blocks[0].1[0].clone(), 0);
    model.mine([spend]);
    let at = |to| resume(&model, scan_of(EVERYTHING, job().to_height(to)), model.source());
    assert_eq!([4, 3, 1].map(|to| at(to).unwrap().balance()), [2000, 3000, 1000]);
    assert_fails(at(5), "no block at height 5");
}

#[test]
fn quick_scans_of_old_heights_come_to_an_end() {
    let mut model = steady(1);
    let quick = |model: &Model, job| {
        resume(model, CoinScan::new(job, [wallet(LABELS)]).quick(true), model.index())
    };
    for _ in 0..2 {
        (0..200).for_each(|_| model.mine([]));
        quick(&model, job()).unwrap();
    }
    assert_eq!(quick(&model, job().to_height(150)).unwrap().balance(), 1000);

    fs::remove_dir_all(model.path("index")).unwrap();
    model.blocks.truncate(100);
    assert_fails(quick(&model, job().to_height(120)), "no block at height 120");
}

#[test]
fn a_source_that_is_merely_behind_undoes_nothing() {
    let mut model = steady(200);
    let all = facts(&resume(&model, scan(), model.source()).unwrap());
    for height in [199, 20] {
        model.blocks.truncate(height);
        let coins = resume(&model, scan(), model.source()).unwrap();
        assert_eq!((facts(&coins), coins.tip.height, coins.rows), (all.clone(), 200, 0));
        assert!(coins.notes[0].contains("behind the state"));
    }
    // Deeper than the blocks that the state remembers one by one.
    (0..200).for_each(|_| model.mine([]));
    assert_eq!(resume(&model, scan(), model.source()).unwrap().balance(), 20_000);
}

#[test]
fn a_reorg_revives_a_transaction_that_a_quick_scan_skipped() {
    for was_interrupted in [false, true] {
        let mut model = steady(1);
        let spend = model.spend(&model.blocks[0].1[0].clone(), 0);
        model.mine([]);
        model.mine([spend]);
        assert_eq!(resume(&model, scan().quick(true), model.index()).unwrap().all, []);
        if was_interrupted {
            edit_state(&model, |state| {
                state["ledger"]["blocks"].as_object_mut().unwrap().remove("3");
                state["coverage"][0]["last"] = json!(2);
            });
        }
        model.blocks.pop();
        model.mine([]);
        assert_eq!(resume(&model, scan().quick(true), model.index()).unwrap().balance(), 1000);
    }
}

fn edit_state(model: &Model, edit: impl FnOnce(&mut Value)) {
    let mut state = serde_json::from_slice(&fs::read(model.path("state")).unwrap()).unwrap();
    edit(&mut state);
    fs::write(model.path("state"), state.to_string()).unwrap();
}

#[test]
fn several_wallets_share_a_state_in_any_order() {
    let model = steady(2);
    let owners = |scans: &[u8]| {
        let scan = CoinScan::new(job(), scans.iter().map(|&scan| wallet_of(scan, LABELS)));
        resume(&model, scan, model.source()).map(|coins| coins.balance_by_label())
    };
    assert_eq!(owners(&[1, 5]).unwrap(), [((0, Some(1)), 2000)].into());
    assert_eq!(owners(&[5, 1]).unwrap(), [((1, Some(1)), 2000)].into());
    for others in [&[1][..], &[1, 6], &[1, 5, 6]] {
        assert_fails(owners(others), "belongs to another wallet");
    }
    assert_fails(owners(&[1, 1]), "the same wallet");
}

#[test]
fn a_state_is_private_locked_and_checked() {
    let model = steady(2);
    let run = || resume(&model, scan(), model.index());
    run().unwrap();
    let text = fs::read_to_string(model.path("state")).unwrap();
    for key in [secret(1), secret(2)] {
        assert!(!text.contains(&const_hex::encode(key.to_secret_bytes())));
        assert!(!text.contains(&const_hex::encode(key.public_key().serialize())));
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(fs::metadata(model.path("state")).unwrap().mode() & 0o777, 0o600);
    }

    let holder = scan().state(model.path("state"));
    let watch = holder.watch(&SourceOptions::new(), model.path("index"), None).unwrap();
    assert_fails(run(), "another process is using");
    drop(watch);

    let edits = [
        ("/network", json!("signet"), "is for signet, but the source is on regtest"),
        ("/version", json!(2), "upgrade koblitz"),
        ("/ledger/coins/0/wallet", json!(1), "damaged"),
        ("/coverage/0/last", json!(9), "damaged"),
        ("/format", json!("other"), "not a koblitz state"),
    ];
    for (place, value, words) in edits {
        fs::write(model.path("state"), &text).unwrap();
        edit_state(&model, |state| *state.pointer_mut(place).unwrap() = value);
        let before = fs::read(model.path("state")).unwrap();
        assert_fails(run(), words);
        assert_eq!(fs::read(model.path("state")).unwrap(), before);
    }
}

/// The fixture is never written again: every later release must resume from it.
#[test]
fn the_version_1_fixture_resumes_and_replays() {
    let root = env!("CARGO_MANIFEST_DIR");
    let model = Model::new(0);
    fs::copy(format!("{root}/tests/fixtures/state-v1.json"), model.path("state")).unwrap();
    let example = format!("{root}/../../examples/regtest");
    let wallet = NamedWallet::from_file(format!("{example}/wallet.json"), []).unwrap();
    let scan = CoinScan::new(job(), [wallet]);
    let open = || Source::open(format!("{example}/blocks")).unwrap();

    let resumed = resume(&model, scan.clone(), open()).unwrap();
    let fresh = scan.run(&mut open(), |_| {}).unwrap();
    assert!(resumed.all == fresh.all && resumed.rows < fresh.rows);

    let index = format!("{root}/../koblitz-chain/tests/fixtures/index-v2");
    let mut watch = scan.state(model.path("state")).watch(&SourceOptions::new(), index, Some(0));
    let replayed = watch.as_mut().unwrap().poll(|_| {}).unwrap();
    assert_eq!(replayed.last().unwrap().block.unwrap().height, 109);
}
