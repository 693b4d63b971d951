//! Watching an index. `scripts/test-watch.py` does the same with a real node and its mempool.

use std::collections::{HashMap, HashSet};

use koblitz_chain::{OutPoint, SourceOptions};
use koblitz_wallet::{CoinScan, Event, EventKind, Reason, Undoes, Watch};

use crate::assert_fails;
use crate::model::*;

fn start(model: &Model, scan: CoinScan, after: Option<u64>) -> Watch {
    model.index();
    let scan = scan.state(model.path("state"));
    scan.watch(&SourceOptions::new(), model.path("index"), after).unwrap()
}

fn drain(watch: &mut Watch) -> Vec<Event> {
    (0..3).flat_map(|_| watch.poll(|_| {}).unwrap()).collect()
}

/// Fails if anything is told twice, or withdrawn that was not told.
fn replay(events: &[Event]) -> HashSet<Fact> {
    let mut coins: HashMap<OutPoint, Fact> = HashMap::new();
    for (number, event) in (1..).zip(events) {
        assert_eq!(event.number, number);
        let Some(deposit) = event.deposit else { continue };
        let outpoint = deposit.outpoint;
        let height = event.block.unwrap().height;
        let value = deposit.value;
        let label = deposit.label;
        let is_reused = deposit.is_reused;
        let fact = Fact { outpoint, height, value, label, is_reused, spent: None };
        let spend = event.spent_txid.map(|txid| (txid, height));
        match event.kind {
            EventKind::Confirmed => assert_eq!(coins.insert(outpoint, fact), None),
            EventKind::Spent => {
                assert_eq!(coins.get_mut(&outpoint).unwrap().spent.replace(spend.unwrap()), None);
            }
            EventKind::Withdrawn(Undoes::Spend, Reason::Reorged) => {
                assert_eq!(coins.get_mut(&outpoint).unwrap().spent.take(), spend);
            }
            EventKind::Withdrawn(Undoes::Payment, Reason::Reorged) => {
                assert_eq!(coins.remove(&outpoint), Some(fact));
            }
            other => panic!("an index cannot give {other:?}"),
        }
    }
    coins.into_values().collect()
}

#[test]
fn events_add_up_to_the_coins_through_reorgs_restarts_and_other_runs() {
    let mut model = Model::new(3);
    model.mine_at_random();
    let mut watch = start(&model, scan(), None);
    let mut events = vec![];
    for _ in 0..60 {
        let height = model.tip();
        if model.below(3) == 0 {
            model.reorg(4);
        }
        while model.tip() <= height {
            model.mine_at_random();
        }
        model.index();
        if model.below(4) == 0 {
            drop(watch);
            if model.below(2) == 0 {
                scan().state(model.path("state")).run(&mut model.source(), |_| {}).unwrap();
            }
            let lost = events.split_off(model.below(events.len() as u32 + 1) as usize);
            watch = start(&model, scan(), Some(events.len() as u64));
            let again = drain(&mut watch);
            assert_eq!(again[..lost.len()], lost);
            events.extend(again);
        }
        events.extend(drain(&mut watch));
        assert_eq!(replay(&events), model.coins(EVERYTHING));
        let last = events.last().unwrap();
        assert_eq!((last.kind, last.block.unwrap().height), (EventKind::Tip, model.tip()));
    }
    for undoes in [Undoes::Payment, Undoes::Spend] {
        assert!(events.iter().any(|e| e.kind == EventKind::Withdrawn(undoes, Reason::Reorged)));
    }
}

#[test]
fn more_labels_add_only_their_own_events() {
    let mut model = Model::new(4);
    (0..30).for_each(|_| model.mine_at_random());
    let mut events = drain(&mut start(&model, CoinScan::new(job(), [wallet(0)]), None));
    assert_eq!(replay(&events), model.coins(Ask { labels: 0, ..EVERYTHING }));
    events.extend(drain(&mut start(&model, scan(), None)));
    assert_eq!(replay(&events), model.coins(EVERYTHING));
    assert!(!events.iter().any(|event| matches!(event.kind, EventKind::Withdrawn(..))));

    let scan = scan().state(model.path("state"));
    let beyond =
        scan.watch(&SourceOptions::new(), model.path("index"), Some(events.len() as u64 + 1));
    assert_fails(beyond, "has not happened");
}
