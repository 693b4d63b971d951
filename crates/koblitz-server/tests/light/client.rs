//! Our client, on our server and on one with the habits and faults of others.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use koblitz_chain::internals::blindbit::{
    BlockHash, BlockHeight, FullBlock, Info, RangeRequest, ShortBlock,
};
use koblitz_chain::internals::fuzz_remote;
use koblitz_chain::{
    Cancel, ErrorKind, Found, IndexWriter, Job, NamedWallet, NodeOptions, Result, Source,
    SourceOptions, Summary,
};
use prost::Message;

use crate::grpc::*;
use crate::relay::{Exchange, relay};
use crate::replay::regtest;
use crate::support::*;

fn open(url: &str, patience: Duration) -> Result<Source> {
    SourceOptions::new().node(NodeOptions::new().patience(patience)).open(url)
}

fn scan_for(wallet: &NamedWallet, job: Job, mut source: Source) -> Result<(Vec<Found>, Summary)> {
    let mut all = vec![];
    let summary = job.scan(&mut source, &[wallet], |found, _| {
        all.extend_from_slice(found);
        Ok(())
    })?;
    all.sort_by_key(|found| (found.height, found.txid.to_wire()));
    Ok((all, summary))
}

fn scan(url: &str) -> Result<(Vec<Found>, Summary)> {
    scan_for(&WALLET, Job::new(), open(url, Duration::from_secs(60))?)
}

/// The error of a scan that gives up soon.
fn failure(url: &str) -> String {
    let source = open(url, Duration::from_millis(50));
    source.and_then(|source| scan_for(&WALLET, Job::new(), source)).unwrap_err().to_string()
}

fn heights(found: &[Found]) -> Vec<u32> {
    found.iter().map(|found| found.height.unwrap()).collect()
}

/// Pays the wallet at heights 2, 5 and 8 of 9.
fn paying_chain() -> Oracle {
    let mut blocks = filler(9, 2);
    for height in [2, 5, 8] {
        blocks[height as usize - 1].push(payment(height, &[1000]));
    }
    Oracle::of(blocks)
}

#[test]
fn a_remote_scan_equals_a_local_one() {
    let dir = tempfile::tempdir().unwrap();
    let local = || Source::open(regtest("blocks")).unwrap();
    IndexWriter::open(dir.path()).unwrap().update(&mut local(), &Job::new(), |_| {}).unwrap();
    let server = checked(config_for(dir.path()));
    let remote = || Source::open(format!("grpc://{}", server.config().grpc_listen[0])).unwrap();
    // So many labels that whole keys are fetched throughout.
    let many = NamedWallet::from_file(regtest("wallet.json"), 0..2000).unwrap();
    for wallet in [&*WALLET, &many] {
        for job in [Job::new().threads(1), Job::new().threads(4).from_height(104).to_height(111)] {
            let (found, summary) = scan_for(wallet, job.clone(), remote()).unwrap();
            let (expected, mut local) = scan_for(wallet, job, local()).unwrap();
            local.notes.clone_from(&summary.notes);
            assert!(found.len() > 5);
            assert_eq!((found, summary), (expected, local));
        }
    }
    let notes = scan_for(&WALLET, Job::new(), remote()).unwrap().1.notes;
    assert!(notes[0].contains("the server's tip is height 114"));
    let error = scan_for(&WALLET, Job::new().to_height(115), remote()).unwrap_err();
    assert!(error.to_string().contains("the server may be lagging: it holds heights 0 to 114"));

    let other = tempfile::tempdir().unwrap();
    let indexed =
        IndexWriter::open(other.path()).unwrap().update(&mut remote(), &Job::new(), |_| {});
    assert_eq!(indexed.unwrap_err().kind(), ErrorKind::Mismatch);
}

#[test]
fn it_asks_for_everything_and_fetches_only_the_blocks_that_hit() {
    let oracle = paying_chain();
    let fetched = Arc::new(Mutex::new(vec![]));
    let log = fetched.clone();
    let url = relay(oracle.grpc(), move |call| match &*call.method {
        "GetFullBlock" => {
            log.lock().unwrap().push(BlockHeight::decode(&call.request[..]).unwrap().block_height);
        }
        COMPUTE_INDEX => assert_eq!(RangeRequest::decode(&call.request[..]).unwrap(), range(1, 9)),
        _ => {}
    });
    assert_eq!(heights(&scan(&url).unwrap().0), [2, 5, 8]);
    fetched.lock().unwrap().sort_unstable();
    assert_eq!(*fetched.lock().unwrap(), [2, 5, 8]);
}

#[test]
fn a_stream_that_keeps_breaking_is_resumed() {
    let oracle = paying_chain();
    for code in [None, Some(Code::Ok), Some(Code::Aborted), Some(Code::NotFound)] {
        let starts = Arc::new(Mutex::new(vec![]));
        let log = starts.clone();
        let mut has_failed = false;
        let url = relay(oracle.grpc(), move |call| {
            if call.method == COMPUTE_INDEX {
                log.lock().unwrap().push(RangeRequest::decode(&call.request[..]).unwrap().start);
                call.replies.truncate(3);
                call.code = code;
            } else if call.method == "GetFullBlock" && !std::mem::replace(&mut has_failed, true) {
                call.code = Some(Code::Internal);
            }
        });
        let (found, summary) = scan(&url).unwrap();
        assert_eq!((heights(&found), summary.rows), (vec![2, 5, 8], 21));
        if code.is_some() {
            assert_eq!(*starts.lock().unwrap(), [1, 4, 7]);
        }
    }
}

#[test]
fn streams_shrink_to_a_servers_limit() {
    let oracle =
        Oracle::with(paying_chain().blocks, |config| config.limits.light_stream_blocks = 2);
    let (found, summary) = scan(&relay(oracle.grpc(), |_| {})).unwrap();
    assert_eq!((heights(&found), summary.rows), (vec![2, 5, 8], 21));
}

#[test]
fn a_stream_from_a_stale_replica_is_not_continued() {
    let oracle = paying_chain();
    let mut stale = paying_chain();
    stale.replace(5, filler(5, 0));
    let url = relay(oracle.grpc(), move |call| {
        if call.method == COMPUTE_INDEX && call.replies.len() == 9 {
            call.replies = stale.grpc().start(COMPUTE_INDEX, &range(1, 6)).collect();
        }
    });
    assert!(scan(&url).unwrap_err().to_string().contains("block 6 was replaced"));
}

#[test]
fn a_wrong_stream_is_an_error_that_says_why() {
    let oracle = paying_chain();
    type Fault = fn(&mut Exchange);
    fn blocks(call: &mut Exchange, change: fn(&mut ShortBlock)) {
        call.edit(change);
    }
    let faults: [(&str, Fault, &str); 15] = [
        (
            COMPUTE_INDEX,
            |call| blocks(call, |it| it.index[0].outputs_short.clear()),
            "without its outputs",
        ),
        (
            COMPUTE_INDEX,
            |call| {
                blocks(call, |it| {
                    it.block_identifier.as_mut().unwrap().block_hash = vec![0; 32].into()
                })
            },
            "lacks block 1",
        ),
        ("GetInfo", |call| call.edit(|it: &mut Info| it.network = "main".into()), "before taproot"),
        (COMPUTE_INDEX, |call| drop(call.replies.remove(3)), "block 4: the server sent height 5"),
        (COMPUTE_INDEX, |call| call.replies.swap(1, 2), "block 2: the server sent height 3"),
        (COMPUTE_INDEX, |call| call.replies.clear(), "ended early"),
        (COMPUTE_INDEX, |call| call.replies[0].truncate(50), "block 1: a malformed reply"),
        (COMPUTE_INDEX, |call| blocks(call, |it| it.block_identifier = None), "lacks block 1"),
        (COMPUTE_INDEX, |call| blocks(call, |it| it.index[0].tweak.truncate(32)), "a tweak of 32"),
        (COMPUTE_INDEX, |call| blocks(call, |it| it.index[0].outputs_short.truncate(7)), "7 bytes"),
        (
            COMPUTE_INDEX,
            |call| blocks(call, |it| it.index[1].tweak = vec![9; 33].into()),
            "block 1: transaction ",
        ),
        ("GetFullBlock", |call| call.edit(|it: &mut FullBlock| it.index.clear()), "disagree"),
        (
            "GetInfo",
            |call| call.edit(|it: &mut Info| it.height += 10),
            "lagging: it lacks block 19",
        ),
        ("GetInfo", |call| call.edit(|it: &mut Info| it.network = "x".into()), "unknown network"),
        ("GetInfo", |call| call.code = Some(Code::Unimplemented), "does not speak"),
    ];
    for (method, fault, words) in faults {
        let url = relay(oracle.grpc(), move |call| {
            if call.method == method {
                fault(call);
            }
        });
        let error = failure(&url);
        assert!(error.starts_with(&url) && error.contains(words), "{error}");
    }
}

#[test]
fn a_server_that_starts_higher_says_so_with_an_empty_hash() {
    let oracle = paying_chain();
    let url = relay(oracle.grpc(), |call| {
        if call.method == "GetBlockHashByHeight"
            && BlockHeight::decode(&call.request[..]).unwrap().block_height < 4
        {
            call.edit(|reply: &mut BlockHash| reply.block_hash.clear());
        }
    });
    assert!(failure(&url).contains("the server starts above height 1"));
    let source = Source::open(&url).unwrap();
    assert_eq!(heights(&scan_for(&WALLET, Job::new().from_height(4), source).unwrap().0), [5, 8]);
}

#[test]
fn a_stream_that_runs_on_through_a_reorg_is_caught() {
    for old_blocks in [7, 9] {
        let mut oracle = paying_chain();
        let url = relay(oracle.grpc(), move |call| {
            if call.method == COMPUTE_INDEX {
                oracle.replace(7, filler(3, 0));
                call.replies.truncate(old_blocks);
                call.replies
                    .extend(oracle.grpc().start(COMPUTE_INDEX, &range(old_blocks as u32 + 1, 9)));
            }
        });
        assert!(failure(&url).contains("block 7 was replaced during the scan"));
    }
}

#[test]
fn a_reorg_above_what_has_arrived_only_delays_the_scan() {
    let mut oracle = paying_chain();
    let url = relay(oracle.grpc(), move |call| {
        if call.method == COMPUTE_INDEX && call.replies.len() == 9 {
            oracle.replace(7, vec![vec![payment(70, &[1000])], vec![], vec![]]);
            call.replies.truncate(6);
            call.code = Some(Code::Aborted);
        }
    });
    assert_eq!(heights(&scan(&url).unwrap().0), [2, 5, 7]);
}

#[test]
fn a_silent_server_times_out_and_a_wait_can_be_cancelled() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hasty = SourceOptions::new().node(NodeOptions::new().timeout(Duration::from_millis(50)));
    let error = hasty.open(format!("grpc://{}", silent.local_addr().unwrap())).unwrap_err();
    assert!(error.to_string().contains("no reply in 50ms"), "{error}");

    let oracle = paying_chain();
    let cancel = Cancel::new();
    let (flag, (release, released)) = (cancel.clone(), std::sync::mpsc::channel::<()>());
    let url = relay(oracle.grpc(), move |call| {
        if call.method == COMPUTE_INDEX {
            flag.cancel();
            _ = released.recv();
        }
    });
    let error =
        scan_for(&WALLET, Job::new().cancel(cancel), Source::open(url).unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    drop(release);
}

#[test]
fn no_cut_or_changed_byte_makes_the_parser_panic() {
    let paid = payment(1, &[1000, 2000]);
    let oracle = Oracle::of(vec![vec![paid.clone(), eligible_spend(&paid, 1)]]);
    let short = oracle.grpc().start(SCAN_DATA, &range(1, 1));
    let messages = short.chain(oracle.grpc().start("GetFullBlock", &at(1u32))).collect::<Vec<_>>();
    assert_eq!(messages.len(), 2);
    for (kind, message) in messages.iter().enumerate() {
        assert!(fuzz_remote(message)[kind].is_ok());
        let mut refused = 0;
        for at in 0..message.len() {
            let changed =
                (0..=255).map(|byte| [&message[..at], &[byte], &message[at + 1..]].concat());
            for input in changed.chain([message[..at].to_vec()]) {
                refused += usize::from(fuzz_remote(&input)[kind].is_err());
            }
        }
        assert!(refused > 1000);
    }
}
