//! Version 1's errors, headers and `forward-tx`.

use std::fs;
use std::path::{Path, PathBuf};

use koblitz_chain::{Batch, Hash256, IndexWriter, Job, Network, Output, Source};
use koblitz_server::Server;
use serde_json::{Value, json};

use crate::grpc::*;
use crate::mock_node::MockNode;
use crate::replay::{Reply, regtest};
use crate::support::*;

const ROUTES: [&str; 7] = [
    "block-hash",
    "tweaks",
    "tweak-index",
    "filter/new-utxos",
    "filter/spent",
    "utxos",
    "spent-index",
];

#[test]
fn an_empty_block_and_an_unknown_one_differ() {
    let oracle = Oracle::of(vec![vec![]]);
    let ask = |path: &str| get(&oracle.server, path);
    let hash = oracle.hash(1).to_string();
    assert_eq!(ask("tweaks/1").json(), json!([]));
    assert_eq!(ask("spent-index/1").json(), json!({"block_hash": hash, "data": []}));
    let filter = json!({"block_hash": hash, "block_height": 1, "data": "00", "filter_type": 4});
    assert_eq!(ask("filter/spent/1").json(), filter);
    for route in ROUTES {
        ask(&format!("{route}/2")).assert_error(500, "height 2 is not indexed");
        ask(&format!("{route}/4294967295")).assert_error(500, "not indexed");
        for height in ["4294967296", "-1", "+1", "1.0", "0x1", "one"] {
            ask(&format!("{route}/{height}")).assert_error(400, "height");
        }
    }
    for limit in ["", "-1", "1e3", "18446744073709551616"] {
        ask(&format!("tweaks/1?dustLimit={limit}")).assert_error(400, "dustLimit");
    }
    ask("filter/basic/1").assert_error(400, "new-utxos and spent");
    ask("forward-tx").assert_error(404, "no such route");
    ask("compute-index/1").assert_error(404, "no such route");
}

#[test]
fn heights_below_the_index_and_damaged_files_are_errors() {
    let dir = tempfile::tempdir().unwrap();
    let mut source = Source::open(regtest("blocks")).unwrap();
    let job = Job::new().from_height(104);
    IndexWriter::open(dir.path()).unwrap().update(&mut source, &job, |_| {}).unwrap();
    let server = checked(config_for(dir.path()));
    let grpc = Grpc::connect(server.config().grpc_listen[0]);
    get(&server, "tweaks/103").assert_error(500, "height 103 is not indexed");
    grpc.assert_refused(SCAN_DATA, &range(103, 110), Code::NotFound, "103");

    for file in fs::read_dir(dir.path().join("rows")).unwrap().map(|entry| entry.unwrap().path()) {
        let mut bytes = fs::read(&file).unwrap();
        bytes[100] ^= 1;
        fs::write(file, bytes).unwrap();
    }
    let answer = get(&server, "tweak-index/104");
    answer.assert_error(500, "its log says why");
    assert!(!answer.json().to_string().contains("parquet"));
    grpc.assert_refused(SCAN_DATA, &range(104, 110), Code::Internal, "its log says why");
}

#[test]
fn an_index_without_spends_is_refused_with_the_remedy() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/../koblitz-chain/tests/fixtures/index-v1");
    let server = checked(config_for(Path::new(fixture)));
    for path in ROUTES.map(|route| format!("{route}/104")).iter().chain([&"info".into()]) {
        get(&server, path).assert_error(500, "koblitz index --upgrade");
    }
    let grpc = Grpc::connect(server.config().grpc_listen[0]);
    grpc.assert_refused(COMPUTE_INDEX, &range(1, 104), Code::FailedPrecondition, "--upgrade");
}

#[test]
fn heights_before_taproot_are_empty_and_a_table_after_it_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let mut batch = Batch::new();
    let output = Output::new([7; 32], None, None);
    batch.push(Hash256::default(), Some(709_632), tweak(1).serialize(), [output]);
    let mut source = Source::from_batches([Ok(batch)]);
    IndexWriter::open(dir.path()).unwrap().update(&mut source, &Job::new(), |_| {}).unwrap();
    let mut config = config_for(dir.path());
    config.network = Some(Network::Mainnet);
    let server = checked(config);
    assert_eq!(get(&server, "tweaks/709631").json(), json!([]));
    assert_eq!(get(&server, "filter/new-utxos/709631").json()["data"], "00");
    get(&server, "block-hash/709631").assert_error(500, "not indexed");
    get(&server, "tweak-index/709632").assert_error(500, "--upgrade");

    let grpc = Grpc::connect(server.config().grpc_listen[0]);
    let blocks = grpc.blocks(SCAN_DATA, range(709_000, 709_631));
    assert!(blocks.iter().all(|block| block.index.is_empty()));
    assert!(
        blocks.into_iter().map(|it| it.block_identifier.unwrap().block_height).eq(709_000..709_632)
    );
    grpc.assert_refused(SCAN_DATA, &range(709_000, 709_632), Code::FailedPrecondition, "709632");
}

#[test]
fn a_server_that_is_far_behind_names_no_tip() {
    let node = MockNode::start(104);
    let dir = tempfile::tempdir().unwrap();
    node.state().headers = Some(114);
    let mut config = config_for(dir.path());
    config.node = Some(node.replay.url());
    let server = Server::start(config).unwrap();
    wait_until(|| get(&server, "tweaks/104").status == 200);
    get(&server, "block-height").assert_error(503, "height 104 of 114");
    Grpc::connect(server.config().grpc_listen[0]).assert_refused(
        "GetInfo",
        &(),
        Code::Unavailable,
        "syncing",
    );
    node.state().tip = 108;
    wait_until(|| get(&server, "info").json()["height"] == 108);
}

#[test]
fn caches_may_keep_only_what_cannot_change() {
    let paid = payment(1, &[1000]);
    let mut oracle = Oracle::of([vec![vec![paid.clone()]], filler(100, 0)].concat());
    let policy = |path| get(&oracle.server, path).header("cache-control").to_owned();
    assert_eq!(policy("filter/spent/1"), "public, max-age=86400");
    assert_eq!(["filter/spent/2", "tweaks/1", "utxos/1"].map(policy), ["no-cache"; 3]);
    assert_eq!(["info", "block-height"].map(policy), ["no-store"; 2]);

    let paths = ["tweak-index/1", "tweaks/1", "utxos/1", "tweak-index/101"];
    let known = paths.map(|path| (url(&oracle.server, path), get(&oracle.server, path)));
    let statuses = || {
        let again = |(url, old): &(String, Answer)| {
            request("GET", url, &[("if-none-match", old.header("etag"))], "").status
        };
        known.each_ref().map(again)
    };
    assert_eq!(statuses(), [304; 4]);
    oracle.mine(vec![spend(&paid, 0)]);
    assert_eq!(statuses(), [304, 200, 200, 304]);
    oracle.replace(101, filler(2, 0));
    assert_eq!(statuses(), [304, 200, 200, 200]);
}

#[test]
fn gzip_is_used_on_request_and_any_origin_may_ask() {
    let oracle = Oracle::of(filler(1, 1000));
    let url = url(&oracle.server, "utxos/1");
    let ask = |accepted| request("GET", &url, &[("accept-encoding", accepted)], "");
    let plain = ask("identity");
    for (accepted, used) in [("br, GZIP;q=0.5", "gzip"), ("gzip; q=0", ""), ("br", "")] {
        let answer = ask(accepted);
        assert_eq!(
            (answer.header("content-encoding"), answer.header("vary")),
            (used, "Accept-Encoding")
        );
        assert!(answer.body == plain.body);
    }
    let preflight = request("OPTIONS", &url, &[("origin", "https://wallet.example")], "");
    assert_eq!(preflight.header("access-control-allow-methods"), "GET, POST");
    for answer in [plain, preflight, get(&oracle.server, "utxos/2")] {
        assert_eq!(answer.header("access-control-allow-origin"), "*");
    }
}

#[test]
fn a_base_path_must_be_plain() {
    for path in ["/a/{b}", "/a//b", "/a b", "/..", "http://host/a"] {
        let mut config = config_for(Path::new("unused"));
        config.http_base_path = Some(path.into());
        assert!(
            Server::start(config).unwrap_err().to_string().contains("http_base_path"),
            "{path}"
        );
    }
}

#[test]
fn a_transaction_goes_to_the_node_and_its_answer_comes_back() {
    let forward =
        |server: &Server, body: &str| request("POST", &url(server, "forward-tx"), &[], body);
    forward(&Oracle::of(vec![vec![]]).server, r#"{"data":"00"}"#).assert_error(503, "no node");

    let node = MockNode::start(114);
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("cookie"), "user:password").unwrap();
    let mut config = config_for(&dir.path().join("index"));
    (config.node, config.cookie) = (Some(node.replay.url()), Some(dir.path().join("cookie")));
    let server = checked(config);
    node.replay.hook(|_, reply, settings| {
        let Value::Object(call) = &settings.call else { return reply };
        let answer =
            match call["params"][0].as_str().filter(|_| call["method"] == "sendrawtransaction") {
                Some("aa") => json!({"result": "ab".repeat(32)}),
                Some(_) => json!({"error": {"code": -22, "message": "TX decode failed"}}),
                None => return reply,
            };
        Reply::text(200, &answer.to_string())
    });
    assert_eq!(forward(&server, r#"{"data":"aa"}"#).json(), "ab".repeat(32));
    forward(&server, r#"{"data":"bb"}"#).assert_error(400, "TX decode failed");
    for body in ["aa", "{}", r#"{"data":"zz"}"#, r#"{"data":1}"#] {
        forward(&server, body).assert_error(400, "in hex");
    }
    forward(&server, &" ".repeat((1 << 20) + 1)).assert_error(400, "1048576 bytes");
}

#[test]
#[ignore = "needs outside data"]
fn replies_have_the_shapes_of_a_real_oracles() {
    fn shape(value: &Value) -> Value {
        match value {
            Value::Array(items) => json!([shape(&items[0])]),
            Value::Object(fields) => {
                fields.iter().map(|(name, it)| (name.clone(), shape(it))).collect()
            }
            Value::String(text) if [16, 64, 66, 68].contains(&text.len()) => json!(text.len()),
            other => json!([other.is_string(), other.is_u64(), other.is_boolean()]),
        }
    }
    let beside = || concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data").into();
    let data = std::env::var_os("KOBLITZ_TEST_DATA").map_or_else(beside, PathBuf::from);
    let paid = payment(1, &[1000, 1000]);
    let oracle = Oracle::of(vec![vec![paid.clone(), spend(&paid, 0)]]);
    for route in ["tweaks", "utxos", "spent-index", "filter/spent", "filter/new-utxos"] {
        let file = format!("blindbit/signet-200000/{}.json", route.replace('/', "-"));
        let real = serde_json::from_slice(&fs::read(data.join(file)).unwrap()).unwrap();
        assert_eq!(
            shape(&get(&oracle.server, &format!("{route}/1")).json()),
            shape(&real),
            "{route}"
        );
    }
}
