use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::{Cancel, SourceOptions};

const WARMING_UP: &str = r#"{"result":null,"error":{"code":-28,"message":"Loading"},"id":1}"#;
const BLOCK_105: &str = "57c5dc25c243dab4aeaa358e7da19760c7d382912dac027f9f3ec8f10578eb91";
const DENIED: ErrorKind = ErrorKind::Io(std::io::ErrorKind::PermissionDenied);

#[test]
fn a_node_is_a_source_for_scans() {
    let replay = Replay::start(AfterReorg, Rest::Full);
    assert_pays(&scan(Source::open(replay.url()).unwrap()).unwrap(), AfterReorg);
    replay.settings().rest = Rest::Off;
    let options = SourceOptions::new().node(NodeOptions::new().password("user", "password"));
    let rows =
        read_rows(options.open(replay.url()).unwrap(), &Job::new().from_height(104).to_height(106));
    assert_eq!(rows.unwrap(), rows_at(AfterReorg, 104..=106));
}

#[test]
fn each_passing_fault_is_retried() {
    for rest in [Rest::Full, Rest::Off] {
        let (replay, (dir, mut writer)) = (Replay::start(AfterReorg, rest), new_index());
        let mut failed = HashSet::new();
        let mut turn = 0;
        replay.hook(move |request, reply, _| {
            let is_rpc = !request.starts_with('/');
            let is_used = is_rpc || rest == Rest::Full;
            if !is_used || !failed.insert(request.to_owned()) || failed.len() % 5 != 1 {
                return reply;
            }
            turn += 1;
            match turn % 6 {
                1 if is_rpc => Reply::text(500, WARMING_UP),
                2 => Reply::HangUp,
                3 => Reply::CutShort(reply.body()),
                4 => Reply::text(500, "I/O error"),
                5 if turn == 5 => Reply::Silence,
                _ => Reply::text(503, "Work queue depth exceeded"),
            }
        });
        let retries = Arc::new(AtomicUsize::new(0));
        let counter = retries.clone();
        let options =
            NodeOptions::new().password("user", "password").timeout(Duration::from_secs(1));
        let options = options.on_retry(move |_| _ = counter.fetch_add(1, Ordering::Relaxed));
        writer.sync(&Node::new(&replay.url(), options).unwrap(), &Job::new(), quiet).unwrap();
        assert_complete(&dir, AfterReorg);
        assert!(retries.load(Ordering::Relaxed) > 30);
    }
}

#[test]
fn a_restart_with_a_new_cookie_is_survived() {
    let (replay, (dir, mut writer)) = (Replay::start(AfterReorg, Rest::Off), new_index());
    let home = TempDir::new().unwrap();
    let cookie = home.path().join(".cookie");
    fs::write(&cookie, "user:password").unwrap();
    let node = Node::new(&replay.url(), NodeOptions::new().cookie(&cookie)).unwrap();
    let mut calls = 0;
    replay.hook(move |request, reply, settings| {
        calls += 1;
        match calls {
            // Bitcoin Core drops its routes first, then its cookie and its port.
            100..102 => return Reply::text(404, ""),
            102 => fs::remove_file(&cookie).unwrap(),
            103 => return Reply::HangUp,
            105 => settings.credentials = "__cookie__:new".into(),
            106 => fs::write(&cookie, "user:password").unwrap(),
            109 => fs::write(&cookie, "__cookie__:new").unwrap(),
            110..113 if !request.starts_with('/') => return Reply::text(500, WARMING_UP),
            _ => {}
        }
        reply
    });
    writer.sync(&node, &Job::new().threads(1), quiet).unwrap();
    assert_complete(&dir, AfterReorg);
}

#[test]
fn the_index_never_passes_a_block_that_fails() {
    let faults = [
        (Reply::text(503, ""), ErrorKind::Unavailable, "gave up"),
        (Reply::text(404, "undo not available"), ErrorKind::Incomplete, "lacks block 105"),
        (Reply::text(200, "<html>a proxy's page</html>"), ErrorKind::Malformed, "block 105"),
    ];
    for (fault, kind, words) in faults {
        let (replay, (dir, mut writer)) = (Replay::start(AfterReorg, Rest::Full), new_index());
        replay.hook(
            move |request, reply, _| {
                if request.contains(BLOCK_105) { fault.clone() } else { reply }
            },
        );
        assert_fails(writer.sync(&impatient(&replay), &Job::new().threads(8), quiet), kind, words);
        assert_eq!(Index::open(&dir).unwrap().heights(), Some(0..=104));
        assert_fails(scan(impatient(&replay).source().unwrap()), kind, words);
        replay.hook(|_, reply, _| reply);
        sync(&mut writer, &replay).unwrap();
        assert_complete(&dir, AfterReorg);
    }
}

#[test]
fn json_without_spent_outputs_is_an_error() {
    let (replay, (_dir, mut writer)) = (Replay::start(AfterReorg, Rest::Off), new_index());
    replay.hook(|_, reply, _| reply.replace(r#""prevout""#, r#""other""#));
    assert_fails(sync(&mut writer, &replay), ErrorKind::Incomplete, "prevout");
    assert_eq!(writer.index().heights(), Some(0..=101));
}

#[test]
fn a_reorg_at_any_moment_of_a_sync_is_followed() {
    let replay = Replay::start(BeforeReorg, Rest::Full);
    for moment in 0..24 {
        let (_dir, mut writer) = new_index();
        let mut requests = 0..;
        replay.settings().stage = BeforeReorg;
        replay.hook(move |_, reply, settings| {
            if requests.next() == Some(moment) {
                settings.stage = AfterReorg;
            }
            reply
        });
        let node = node_at(&replay.url());
        let job = Job::new().from_height(107).threads(1);
        writer.sync(&node, &job, quiet).unwrap();
        assert!([BeforeReorg, AfterReorg].iter().any(|&s| holds_part_of(writer.index(), s)));
        replay.settings().stage = AfterReorg;
        writer.sync(&node, &job, quiet).unwrap();
        assert!(writer.index().heights() == Some(107..=114));
        assert!(holds_part_of(writer.index(), AfterReorg));
    }
}

#[test]
fn following_waits_for_the_node_and_takes_the_reorg() {
    let (replay, (dir, mut writer)) = (Replay::start(BeforeReorg, Rest::Full), new_index());
    replay.hook(|_, _, _| Reply::HangUp);
    let cancel = Cancel::new();
    let mut seen = vec![];
    let react = |event: IndexEvent| match event {
        IndexEvent::Waiting(_) => {
            seen.push("waiting".to_owned());
            replay.hook(|_, reply, _| reply);
        }
        IndexEvent::CaughtUp(index) => {
            let tip = *index.heights().unwrap().end();
            seen.push(tip.to_string());
            replay.settings().stage = AfterReorg;
            if tip == 110 { replay.hook(|_, _, _| Reply::HangUp) } else { cancel.cancel() }
        }
        _ => {}
    };
    writer.follow(&impatient(&replay), &Job::new().cancel(cancel.clone()), react).unwrap();
    assert_eq!(seen, ["waiting", "110", "waiting", "114"]);
    assert_complete(&dir, AfterReorg);
}

#[test]
fn a_pruned_node_serves_only_an_index_that_has_passed_its_pruned_blocks() {
    let (replay, (dir, mut writer)) = (Replay::start(AfterReorg, Rest::Full), new_index());
    replay.hook(|_, reply, _| {
        reply.replace(r#""pruned":false"#, r#""pruned":true,"pruneheight":105"#)
    });
    assert_fails(sync(&mut writer, &replay), ErrorKind::Incomplete, "pruned");
    assert_fails(scan(Source::open(replay.url()).unwrap()), ErrorKind::Incomplete, "pruned");
    writer.update(&mut block_files(), &Job::new().to_height(103), quiet).unwrap();
    assert_fails(sync(&mut writer, &replay), ErrorKind::Incomplete, "needs block 104");
    writer.update(&mut block_files(), &Job::new().to_height(104), quiet).unwrap();
    sync(&mut writer, &replay).unwrap();
    assert_complete(&dir, AfterReorg);
}

#[test]
fn another_network_is_refused() {
    let (replay, (dir, mut writer)) = (Replay::start(BeforeReorg, Rest::Full), whole_index());
    replay.hook(|_, reply, _| reply.replace("regtest", "signet"));
    let result = writer.follow(&impatient(&replay), &Job::new(), quiet);
    assert_fails(result, ErrorKind::Mismatch, "on signet, but the index is on regtest");
    assert_complete(&dir, AfterReorg);
}

#[test]
fn wrong_settings_fail_at_once_and_show_no_password() {
    let replay = Replay::start(AfterReorg, Rest::Off);
    let open = |options| Node::new(&replay.url(), options).and_then(|node| node.source());
    assert_fails(open(NodeOptions::new()), ErrorKind::Mismatch, "cookie file");
    let options = NodeOptions::new().password("user", "hunter2");
    let error = assert_fails(open(options.clone()), DENIED, "rejected the RPC credentials");
    assert!(!format!("{error:?} {options:?}").contains("hunter2"));
    assert_eq!(replay.count("getblockchaininfo"), 1);

    let home = TempDir::new().unwrap();
    let cookie = home.path().join("cookie");
    let absent = ErrorKind::Io(std::io::ErrorKind::NotFound);
    assert_fails(open(NodeOptions::new().cookie(&cookie)), absent, "cookie");
    for wrong in ["", "hunter2", "a:hunter2\nb:c", &"a:".repeat(3000)] {
        fs::write(&cookie, wrong).unwrap();
        let result = open(NodeOptions::new().cookie(&cookie));
        let error = assert_fails(result, ErrorKind::Malformed, "user:password");
        assert!(!error.to_string().contains("hunter2"));
    }
    fs::write(&cookie, "\u{feff}user:password\r\n").unwrap();
    open(NodeOptions::new().cookie(&cookie)).unwrap();

    replay.settings().rest = Rest::NoSpentOutputs;
    assert_fails(scan(open(NodeOptions::new()).unwrap()), ErrorKind::Mismatch, "spenttxouts");
    replay.hook(|_, _, _| Reply::text(200, "\x1b[2Jnot a node"));
    assert_fails(open(NodeOptions::new()), ErrorKind::Malformed, "not Bitcoin Core's");
    replay.hook(|_, _, _| Reply::HangUp);
    assert_fails(open(NodeOptions::new()), ErrorKind::Unavailable, "cannot reach the node");
}

#[test]
fn bad_urls_are_refused_without_being_quoted() {
    for (url, words) in [
        ("http://user:hunter2@127.0.0.1:1", "cookie file"),
        ("http://user:hunter2/x@127.0.0.1:1", "cookie file"),
        ("https://127.0.0.1:1/hunter2", "tunnel"),
        ("http://127.0.0.1:hunter2", "HOST:PORT"),
        ("http://127.0.0.1:1?hunter2", "HOST:PORT"),
        ("ftp://127.0.0.1/hunter2", "HOST:PORT"),
        ("http://", "HOST:PORT"),
    ] {
        let error = assert_fails(Node::new(url, NodeOptions::new()), ErrorKind::Malformed, words);
        assert!(!error.to_string().contains("hunter2"));
    }
}

#[test]
fn calls_tell_results_from_the_nodes_errors() {
    let replay = Replay::start(AfterReorg, Rest::Off);
    let node = node_at(&replay.url());
    assert_eq!(node.sync_target().unwrap(), 114);
    assert_eq!(node.call::<u32>("getblockcount", &[]).unwrap(), Ok(114));
    assert_eq!(node.call::<String>("getblockhash", &[115.into()]).unwrap().unwrap_err().code, -8);
}
