mod client;
mod electrum;
mod synthetic;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use koblitz::silent_payments::{Address, Network};
use koblitz_chain::{IndexWriter, Job, Source};
use koblitz_server::{Config, Server};
use serde_json::{Value, json};

pub use crate::mock_node::MockNode;
use crate::replay::regtest;
pub use client::Client;
pub use electrum::{Electrum, header, tip};
pub use synthetic::{Table, keys};

pub const PATIENCE: Duration = Duration::from_secs(120);
pub const SUBSCRIBE: &str = "blockchain.silentpayments.subscribe";
pub const UNSUBSCRIBE: &str = "blockchain.silentpayments.unsubscribe";

pub const HEADERS: &str = "blockchain.headers.subscribe";
pub const WATCH: &str = "blockchain.scripthash.subscribe";

pub static WALLET: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_slice(&fs::read(regtest("wallet.json")).unwrap()).unwrap());

/// The bundled wallet's parameters, with all its labels.
pub fn wallet(start: impl Into<Value>) -> Value {
    json!([WALLET["scan_priv_key"], WALLET["spend_pub_key"], start.into(), [1, 1001337]])
}

fn records(name: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(regtest(name)).unwrap();
    text.lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
}

/// The bundled wallet's history at these heights of a branch, from the reference's tables.
pub fn paid(branch: &str, heights: std::ops::RangeInclusive<u32>) -> Vec<Value> {
    let matches = records("matches.csv");
    let rows = records("tweaks.csv").into_iter().filter(|row| {
        let pays = matches.iter().any(|found| found[1] == row[1] && found[3] == row[4]);
        pays && row[2] == branch && heights.contains(&row[0].parse().unwrap())
    });
    let entry = |row: Vec<String>| json!({"height": row[0].parse::<u32>().unwrap(), "tx_hash": row[4], "tweak_key": row[5]});
    rows.map(entry).collect()
}

pub fn unconfirmed(mut entries: Vec<Value>) -> Vec<Value> {
    entries.iter_mut().for_each(|entry| entry["height"] = json!(0));
    entries
}

/// The bundled wallet's address as Sparrow writes it on regtest.
pub fn address() -> Value {
    let tsp: Address = WALLET["address"].as_str().unwrap().parse().unwrap();
    let sprt = Address::new(Network::Regtest, tsp.scan_key(), tsp.spend_key()).to_string();
    assert!(sprt.starts_with("sprt1"));
    sprt.into()
}

/// A new folder for an index that lives as long as the tests.
fn lasting_folder(name: &str) -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("server-{name}"));
    _ = fs::remove_dir_all(&dir);
    dir
}

/// Indexes the bundled chain.
pub fn index_into(dir: &Path, job: Job) {
    let mut source = Source::open(regtest("blocks")).unwrap();
    IndexWriter::open(dir).unwrap().update(&mut source, &job, |_| {}).unwrap();
}

pub fn config_for(index: &Path) -> Config {
    let mut config = Config::default();
    let any_port = ([127, 0, 0, 1], 0).into();
    (config.listen, config.metrics) = (vec![any_port], Some(any_port));
    (config.index, config.threads) = (Some(index.into()), Some(2));
    config.limits.stall_seconds = PATIENCE.as_secs() as usize;
    config.header_hold_seconds = PATIENCE.as_secs() as u32;
    config
}

/// Follows the node, with the index and the cookie in `home`.
pub fn following(node: &MockNode, home: &Path) -> Config {
    fs::write(home.join("cookie"), "user:password").unwrap();
    let mut config = config_for(&home.join("index"));
    (config.node, config.cookie) = (Some(node.replay.url()), Some(home.join("cookie")));
    config
}

/// Serves the whole bundled chain.
pub fn bundled() -> Config {
    static INDEX: LazyLock<PathBuf> = LazyLock::new(|| {
        let dir = lasting_folder("bundled");
        index_into(&dir, Job::new());
        dir
    });
    config_for(&INDEX)
}

pub fn serve(change: impl FnOnce(&mut Config)) -> Server {
    let mut config = bundled();
    change(&mut config);
    Server::start(config).unwrap()
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "timed out");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn metric(server: &Server, name: &str) -> u64 {
    let mut stream = TcpStream::connect(server.metrics_address().unwrap()).unwrap();
    let mut page = String::new();
    stream.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    stream.read_to_string(&mut page).unwrap();
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("koblitz_{name} ")));
    value.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
}

#[track_caller]
pub fn assert_error(response: &Value, code: i32, words: &str) {
    let error = &response["error"];
    assert!(
        error["code"] == code && error["message"].as_str().unwrap().contains(words),
        "{response}"
    );
}
