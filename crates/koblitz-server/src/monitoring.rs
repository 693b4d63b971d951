//! The page of metrics, in Prometheus's text format.

use std::fmt::Write;
use std::io;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::state::State;

/// Answers one HTTP request.
pub async fn serve(stream: TcpStream, state: Arc<State>) -> io::Result<()> {
    let Some(_place) = state.quotas.brief_connection() else { return Ok(()) };
    timeout(state.config.limits.stall(), answer(stream, &state)).await?
}

async fn answer(mut stream: TcpStream, state: &State) -> io::Result<()> {
    let mut head = BufReader::new((&mut stream).take(16 << 10)).lines();
    let request = head.next_line().await?.unwrap_or_default();
    while head.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let (status, body) = match request.split([' ', '?']).take(2).eq(["GET", "/metrics"]) {
        true => ("200 OK", page(state)),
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

fn page(state: &State) -> String {
    let State { metrics, quotas, .. } = state;
    let view = state.followed.view();
    let index_end = view.chain.end();
    let index_rows = view.chain.index().map_or(0, |index| index.rows());
    let mempool_rows = view.mempool.count(view.mempool.numbers()) as u64;
    let upstream_end = metrics.upstream_end.get();
    let upstream_lag = if upstream_end > 0 { index_end.saturating_sub(upstream_end) } else { 0 };
    let index_lag = upstream_end.saturating_sub(index_end);
    let series = [
        ("connections", quotas.connections.get(), "Open connections."),
        ("subscriptions", quotas.subscriptions.get(), "Silent-payment subscriptions."),
        ("scans", metrics.scans.get(), "Scans that are waiting or running."),
        ("index_height", index_end.saturating_sub(1), "The last indexed height."),
        ("index_rows", index_rows, "Rows in the index."),
        ("index_lag_blocks", index_lag, "How far the index is behind the upstream server."),
        ("synced", view.is_synced.into(), "1 if the index has reached the node's tip."),
        ("node_up", view.is_node_up.into(), "1 if the node answered the last poll."),
        ("mempool_up", view.is_mempool_up.into(), "1 if the last reading of the mempool worked."),
        ("mempool_rows", mempool_rows, "Mempool transactions that could be payments."),
        ("upstream_up", metrics.upstream_up.get(), "1 if the upstream server answers."),
        ("upstream_lag_blocks", upstream_lag, "How far the upstream server is behind the index."),
        ("requests_total", metrics.requests.get(), "Requests received."),
        ("refusals_total", metrics.refusals.get(), "Connections and requests refused at a limit."),
        ("rows_total", metrics.rows.get(), "Rows scanned, once for each pass."),
        ("wallet_rows_total", metrics.wallet_rows.get(), "Rows scanned, once for each wallet."),
        ("failed_scans_total", metrics.failed_scans.get(), "Scans that ended in a fault."),
        ("reorgs_total", view.chain.reorgs() as u64, "Times that indexed blocks were replaced."),
        ("zmq_messages_total", metrics.zmq_messages.get(), "Messages from the node's ZMQ feed."),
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
