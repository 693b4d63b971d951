//! Counters, and their page in Prometheus's text format.

use std::fmt::Write;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::server::Shared;

#[derive(Clone, Default)]
pub struct Count(Arc<AtomicU64>);

impl Count {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn set(&self, value: bool) {
        self.0.store(value.into(), Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Raises the count for as long as the result lives.
    pub fn hold(&self, amount: usize) -> Held {
        self.add(amount as u64);
        Held(self.clone(), amount as u64)
    }
}

pub struct Held(Count, u64);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, Relaxed);
    }
}

#[derive(Default)]
pub struct Metrics {
    pub connections: Count,
    pub subscriptions: Count,
    pub scans: Count,
    pub node_up: Count,
    pub mempool_up: Count,
    pub requests: Count,
    pub refusals: Count,
    pub rows: Count,
    pub wallet_rows: Count,
    pub failed_scans: Count,
    pub reorgs: Count,
    pub upstream_failures: Count,
}

fn page(shared: &Shared) -> String {
    let (metrics, view) = (&shared.metrics, shared.view.borrow().clone());
    let height = view.chain.end().saturating_sub(1);
    let series = [
        ("connections", metrics.connections.get(), "Open connections."),
        ("subscriptions", metrics.subscriptions.get(), "Silent-payment subscriptions."),
        ("scans", metrics.scans.get(), "Scans that are waiting or running."),
        ("index_height", height, "The last indexed height."),
        ("index_rows", view.chain.index.rows(), "Rows in the index."),
        ("synced", view.status.is_synced.into(), "1 if the index has reached the node's tip."),
        ("node_up", metrics.node_up.get(), "1 if the node answered the last poll."),
        ("mempool_up", metrics.mempool_up.get(), "1 if the last reading of the mempool worked."),
        ("mempool_rows", view.pool.len() as u64, "Mempool transactions that could be payments."),
        ("requests_total", metrics.requests.get(), "Requests received."),
        ("refusals_total", metrics.refusals.get(), "Connections and requests refused at a limit."),
        ("rows_total", metrics.rows.get(), "Rows scanned, once for each pass."),
        ("wallet_rows_total", metrics.wallet_rows.get(), "Rows scanned, once for each wallet."),
        ("failed_scans_total", metrics.failed_scans.get(), "Scans that ended in a fault."),
        ("reorgs_total", metrics.reorgs.get(), "Times that indexed blocks were replaced."),
        ("upstream_failures_total", metrics.upstream_failures.get(), "Upstream links that failed."),
    ];
    let mut page = String::new();
    for (name, value, help) in series {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let name = format!("koblitz_{name}");
        _ = writeln!(page, "# HELP {name} {help}\n# TYPE {name} {kind}\n{name} {value}");
    }
    page
}

/// Answers one HTTP request.
pub async fn answer(mut stream: TcpStream, shared: &Shared) -> io::Result<()> {
    let mut head = BufReader::new((&mut stream).take(16 << 10)).lines();
    let request = head.next_line().await?.unwrap_or_default();
    while head.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let (status, body) = match request.split([' ', '?']).take(2).eq(["GET", "/metrics"]) {
        true => ("200 OK", page(shared)),
        false => ("404 Not Found", "Try GET /metrics\n".into()),
    };
    let reply = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(reply.as_bytes()).await?;
    stream.shutdown().await
}
