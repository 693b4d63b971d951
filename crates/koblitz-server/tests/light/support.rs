//! A made-up chain with a server on it.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use koblitz::silent_payments::Scanner;
use koblitz::{PublicKey, SecretKey};
pub use koblitz_chain::internals::MadeUpTransaction as Tx;
use koblitz_chain::internals::made_up_chain;
use koblitz_chain::{Hash256, Index, IndexWriter, Job, NamedWallet, OutPoint};
use koblitz_server::{Config, Server};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::grpc::Grpc;
use crate::replay::regtest;

pub static WALLET: LazyLock<NamedWallet> =
    LazyLock::new(|| NamedWallet::from_file(regtest("wallet.json"), []).unwrap());

/// Random-looking bytes that depend only on `seed`.
pub fn bytes(seed: impl std::fmt::Debug) -> [u8; 32] {
    Sha256::digest(format!("{seed:?}")).into()
}

pub fn tweak(seed: u32) -> PublicKey {
    SecretKey::from_secret_bytes(bytes(("tweak", seed))).unwrap().public_key()
}

/// A transaction whose outputs, for k = 0 and up, pay the bundled wallet.
pub fn payment(seed: u32, values: &[u64]) -> Tx {
    let tweak = tweak(seed);
    let key =
        |k| Scanner::default().expected_outputs(WALLET.wallet().keys(), &tweak, k)[0].unwrap();
    let outputs = (0..).zip(values).map(|(k, &value)| (key(k), value)).collect();
    Tx { txid: Hash256::from_wire(bytes(seed)), tweak: Some(tweak), outputs, ..Tx::default() }
}

/// A transaction without taproot outputs that spends an output of `of`.
pub fn spend(of: &Tx, vout: u32) -> Tx {
    let spends = vec![(outpoint(of, vout), of.outputs[vout as usize].0)];
    Tx { txid: Hash256::from_wire(bytes(&spends)), spends, ..Tx::default() }
}

/// As `spend`, but with a tweak and a taproot output.
pub fn eligible_spend(of: &Tx, vout: u32) -> Tx {
    Tx { tweak: Some(tweak(0)), outputs: vec![([7; 32], 1000)], ..spend(of, vout) }
}

pub fn outpoint(of: &Tx, vout: u32) -> OutPoint {
    OutPoint { txid: of.txid, vout }
}

/// Blocks of `rows` transactions that pay nobody.
pub fn filler(blocks: u32, rows: u32) -> Vec<Vec<Tx>> {
    let tweak = Some(tweak(0));
    let row = move |height: u32, row: u32| {
        let id = bytes((height, row));
        Tx { txid: Hash256::from_wire(id), tweak, outputs: vec![(id, 1000)], ..Tx::default() }
    };
    (0..blocks).map(|height| (0..rows).map(|at| row(height, at)).collect()).collect()
}

pub fn config_for(index: &Path) -> Config {
    let any_port = ([127, 0, 0, 1], 0).into();
    let mut config = Config::default();
    config.listen = vec![];
    config.http_listen = vec![any_port];
    config.grpc_listen = vec![any_port];
    config.metrics = Some(any_port);
    config.index = Some(index.into());
    config.threads = Some(2);
    config
}

pub struct Oracle {
    pub server: Server,
    /// The blocks from height 1 on.
    pub blocks: Vec<Vec<Tx>>,
    nonces: Vec<u32>,
    pub dir: TempDir,
}

impl Oracle {
    pub fn of(blocks: Vec<Vec<Tx>>) -> Self {
        Self::with(blocks, |_| {})
    }

    pub fn with(blocks: Vec<Vec<Tx>>, change: impl FnOnce(&mut Config)) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let nonces = vec![0; blocks.len()];
        index(dir.path(), &nonces, &blocks);
        let mut config = config_for(dir.path());
        change(&mut config);
        Self { server: checked(config), blocks, nonces, dir }
    }

    pub fn tip(&self) -> u32 {
        self.blocks.len() as u32
    }

    pub fn hash(&self, height: u32) -> Hash256 {
        Index::open(self.dir.path()).unwrap().blocks(height..=height).unwrap().unwrap()[0].hash
    }

    /// Puts `blocks` at heights from `from` on, and waits until the server has them.
    pub fn replace(&mut self, from: u32, blocks: Vec<Vec<Tx>>) {
        let nonce = self.nonces.iter().max().unwrap() + 1;
        self.blocks.splice(from as usize - 1.., blocks);
        self.nonces.truncate(from as usize - 1);
        self.nonces.resize(self.blocks.len(), nonce);
        index(self.dir.path(), &self.nonces, &self.blocks);
        let path = format!("block-hash/{}", self.tip());
        let hash = self.hash(self.tip()).to_string();
        wait_until(|| get(&self.server, &path).json()["block_hash"] == hash);
    }

    pub fn mine(&mut self, block: Vec<Tx>) {
        self.replace(self.tip() + 1, vec![block]);
    }

    pub fn spent(&self) -> HashSet<OutPoint> {
        self.blocks.iter().flatten().flat_map(|tx| &tx.spends).map(|spend| spend.0).collect()
    }

    pub fn grpc(&self) -> Grpc {
        Grpc::connect(self.server.config().grpc_listen[0])
    }
}

fn index(dir: &Path, nonces: &[u32], blocks: &[Vec<Tx>]) {
    let blocks = blocks.to_vec();
    let mut source = made_up_chain(nonces.to_vec(), move |at| blocks[at as usize - 1].clone());
    IndexWriter::open(dir).unwrap().update(&mut source, &Job::new(), |_| {}).unwrap();
}

/// A server that has finished its first look at the chain.
pub fn checked(config: Config) -> Server {
    let server = Server::start(config).unwrap();
    wait_until(|| get(&server, "block-height").status != 503);
    server
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "timed out");
        thread::sleep(Duration::from_millis(10));
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    /// No longer compressed.
    pub body: Vec<u8>,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, words: &str) {
        let body = self.json();
        assert!(self.status == status && body["error"].as_str().unwrap().contains(words), "{body}");
        assert_eq!(self.header("cache-control"), "no-store");
    }
}

pub fn url(server: &Server, path: &str) -> String {
    let config = server.config();
    let base = config.http_base_path.as_deref().unwrap_or("").trim_end_matches('/');
    format!("http://{}{base}/{path}", config.http_listen[0])
}

pub fn get(server: &Server, path: &str) -> Answer {
    request("GET", &url(server, path), &[("accept-encoding", "gzip")], "")
}

pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Answer {
    let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build();
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let response = match body {
        "" => agent.new_agent().run(request.body(()).unwrap()),
        _ => agent.new_agent().run(request.body(body).unwrap()),
    };
    let (head, mut body) = response.unwrap().into_parts();
    let mut answer = Answer {
        status: head.status.as_u16(),
        headers: head.headers,
        body: body.read_to_vec().unwrap(),
    };
    if answer.header("content-encoding") == "gzip" {
        let packed = std::mem::take(&mut answer.body);
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut answer.body).unwrap();
    }
    answer
}

pub fn metric(server: &Server, name: &str) -> u64 {
    let url = format!("http://{}/metrics", server.metrics_address().unwrap());
    let page = String::from_utf8(request("GET", &url, &[], "").body).unwrap();
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("koblitz_{name} ")));
    value.unwrap().parse().unwrap()
}
