//! The answer to `server.features`.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::protocol::{NAME, Version};
use super::wire::message::{Answer, RpcError, UNAVAILABLE};
use crate::state::State;

pub fn ours(state: &State) -> Value {
    let config = &state.config;
    let mut hosts = json!({});
    if let Some(host) = &config.host {
        let port = |addresses: &[SocketAddr]| {
            let public = addresses.iter().find(|address| !address.ip().is_loopback());
            public.map(SocketAddr::port)
        };
        hosts[host] =
            json!({"tcp_port": port(&config.listen), "ssl_port": port(&config.tls_listen)});
    }
    json!({
        "hosts": hosts,
        "genesis_hash": state.followed.network.genesis().to_string(),
        "hash_function": "sha256",
        "server_version": NAME,
        "protocol_min": Version::MIN.to_string(),
        "protocol_max": Version::MAX.to_string(),
        "silent_payments": [0],
    })
}

/// Upstream's features, with ours where they differ. Its failure to give any must not hide ours.
pub fn merge(ours: Value, theirs: Option<Value>) -> Answer {
    let Some(mut merged) = theirs.filter(Value::is_object) else { return ours.into() };
    if merged.get("genesis_hash").is_some_and(|genesis| *genesis != ours["genesis_hash"]) {
        let cause = "the upstream Electrum server is on another network than the index";
        tracing::error!("{cause}");
        return RpcError::new(UNAVAILABLE, cause).into();
    }
    let is_lower = Version::parse(&merged["protocol_max"]).is_some_and(|max| max < Version::MAX);
    for (name, value) in ours.as_object().into_iter().flatten() {
        if !(name == "protocol_max" && is_lower) {
            merged[name] = value.clone();
        }
    }
    merged.into()
}
