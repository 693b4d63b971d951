//! The page of metrics, in Prometheus's text format.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus::core::Collector;
use prometheus::{IntCounter, IntGauge, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::http;
use crate::state::State;

/// Answers one HTTP request.
pub async fn serve(stream: TcpStream, state: Arc<State>) -> io::Result<()> {
    let Some(_place) = state.quotas.brief_connection() else { return Ok(()) };
    let stall = state.config.limits.stall();
    let metrics = move || std::future::ready(([(header::CONTENT_TYPE, TEXT_FORMAT)], page(&state)));
    let router = Router::new()
        .route("/metrics", get(metrics))
        .fallback((StatusCode::NOT_FOUND, "Try GET /metrics\n"));
    let answer = move |request| Box::pin(http::route(&router, request)) as _;
    timeout(stall, http::serve(Box::new(stream), None, Box::new(answer))).await?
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
        ("light_connections", quotas.light_connections.get(), "Light wallets' connections."),
        ("light_requests_total", metrics.light_requests.get(), "Light wallets' requests."),
        (
            "light_rerenders_total",
            metrics.light_rerenders.get(),
            "Replies made again for slow readers.",
        ),
    ];
    let families = series.into_iter().flat_map(|(name, value, help)| {
        let name = format!("koblitz_{name}");
        if name.ends_with("_total") {
            let counter = IntCounter::new(name, help).expect("a valid name");
            counter.inc_by(value);
            counter.collect()
        } else {
            let gauge = IntGauge::new(name, help).expect("a valid name");
            gauge.set(value.cast_signed());
            gauge.collect()
        }
    });
    TextEncoder::new().encode_to_string(&families.collect::<Vec<_>>()).expect("each has a value")
}
