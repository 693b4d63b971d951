//! A running `koblitz serve`, and its Electrum clients, over loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use koblitz::{PublicKey, SecretKey};
use koblitz_chain::Hash256;
use serde_json::{Value, json};

use super::process::{self, Running};

const PATIENCE: Duration = Duration::from_secs(600);

/// A wallet's scan and spend keys.
pub type Keys = (SecretKey, PublicKey);

pub struct Server {
    pub process: Running,
    address: String,
    metrics: String,
    light_urls: Vec<String>,
}

impl Server {
    pub fn start(program: &Path, index: &Path, options: &[String]) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(["serve", "--listen=127.0.0.1:0", "--metrics=127.0.0.1:0"]).args(options);
        command.args(["--network=regtest", "--index"]).arg(index);
        let mut process = Running(process::spawn(&mut command)?);
        let log = BufReader::new(process.0.stderr.take().expect("piped"));
        let mut log = log.lines().map_while(Result::ok);
        let mut light_urls = vec![];
        let mut after = |words: &str| {
            let found = log.find_map(|line| {
                light_urls.extend(line.split_once("light wallets at ").map(|(_, url)| url.into()));
                Some(line.split_once(words)?.1.to_string())
            });
            found.context("the server did not start")
        };
        let address = after("listening on tcp://")?;
        let metrics = after("metrics at http://")?.replace("/metrics", "");
        std::thread::spawn(|| log.for_each(drop));
        Ok(Self { process, address, metrics, light_urls })
    }

    pub fn light_url(&self, scheme: &str) -> Result<&str> {
        let url = self.light_urls.iter().find(|url| url.starts_with(scheme));
        Ok(url.with_context(|| format!("the server does not listen for {scheme}"))?)
    }

    pub fn subscribe(&self, (scan, spend): &Keys, start: u32) -> Result<Client> {
        let mut stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let scan = scan.to_secret_bytes();
        let spend = spend.serialize();
        let params = json!([const_hex::encode(scan), const_hex::encode(spend), start]);
        let batch = json!([
            {"id": 0, "method": "server.version"},
            {"id": 1, "method": "blockchain.silentpayments.subscribe", "params": params},
        ]);
        stream.write_all(format!("{batch}\n").as_bytes())?;
        let mut client = Client(BufReader::new(stream));
        let response = client.read()?;
        ensure!(response[1]["error"].is_null(), "{response}");
        Ok(client)
    }

    pub fn metric(&self, name: &str) -> Result<u64> {
        let mut stream = TcpStream::connect(&self.metrics)?;
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
        let mut page = String::new();
        stream.read_to_string(&mut page)?;
        let value = page.lines().find_map(|line| line.strip_prefix(&format!("koblitz_{name} ")));
        Ok(value.with_context(|| format!("the server has no metric {name}"))?.parse()?)
    }

    pub fn wait_for(&self, metric: &str, value: u64) -> Result<()> {
        let start = Instant::now();
        while self.metric(metric)? != value {
            ensure!(start.elapsed() < PATIENCE, "the server's {metric} never reached {value}");
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    fn read(&mut self) -> Result<Value> {
        let mut line = String::new();
        ensure!(self.0.read_line(&mut line)? > 0, "the server closed the connection");
        Ok(serde_json::from_str(&line)?)
    }

    /// The transactions that are announced up to the next progress of 1.0.
    pub fn news(&mut self) -> Result<Vec<Hash256>> {
        let mut txids = vec![];
        loop {
            let line = self.read()?;
            for entry in line["params"][2].as_array().into_iter().flatten() {
                txids.push(entry["tx_hash"].as_str().unwrap_or_default().parse()?);
            }
            if line["params"][1].as_f64().with_context(|| line.to_string())? >= 1.0 {
                return Ok(txids);
            }
        }
    }
}
