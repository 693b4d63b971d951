//! Version 1's `forward-tx`. A transaction goes to our own node, and nowhere else.

use axum::body::{Body, to_bytes};
use serde::Deserialize;
use tokio::time::timeout;

use super::refusal::Refusal;
use super::reply::Visit;

/// The largest standard transaction takes 800 kB in hex.
const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Submission {
    data: String,
}

/// Gives the txid, once the node has accepted the transaction.
pub async fn forward(visit: &Visit, body: Body) -> Result<String, Refusal> {
    let oracle = visit.shared.oracle.clone();
    let config = &oracle.state.config;
    let node = oracle.state.followed.node.clone().filter(|_| config.cookie.is_some());
    let node = node.ok_or(Refusal::NotReady("this server has no node to send it to"))?;
    let place = visit.shared.peers.send(&visit.peer)?;

    let body = timeout(config.limits.stall(), to_bytes(body, MAX_BODY_BYTES)).await;
    let Ok(Ok(body)) = body else {
        let cause = format!("the body is incomplete, or longer than {MAX_BODY_BYTES} bytes");
        return Err(Refusal::BadRequest(cause));
    };
    let submission = serde_json::from_slice::<Submission>(&body).ok();
    let Some(Submission { data }) = submission.filter(|it| const_hex::check_raw(&it.data)) else {
        return Err(Refusal::BadRequest(r#"expected {"data": a transaction in hex}"#.into()));
    };
    // Not on a worker, which a slow node would keep from serving blocks.
    let send = move || {
        let _place = place;
        match node.call::<String>("sendrawtransaction", &[data.into()]) {
            Ok(Ok(txid)) => Ok(txid),
            Ok(Err(why)) => Err(Refusal::BadRequest(format!("the node refuses it: {why}"))),
            Err(error) => {
                oracle.fault(error);
                Err(Refusal::NotReady("the node cannot be reached"))
            }
        }
    };
    tokio::task::spawn_blocking(send).await.unwrap_or(Err(Refusal::Fault))
}
