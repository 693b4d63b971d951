//! Version 1: JSON over HTTP, one block a request. Dana speaks it.

use std::io::Write;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::Response;
use axum::routing::{get, post};
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::stream;
use serde_json::{Value, json};

use super::block::Block;
use super::filter::{filter, spent_identifier};
use super::forward::forward;
use super::oracle::Snapshot;
use super::refusal::Refusal;
use super::reply::{Reply, Visit};

/// The number that the protocol gives both its filters.
const FILTER_TYPE: u8 = 4;
/// A block this far below the tip is taken to stay.
const SETTLED_DEPTH: u32 = 100;

/// What can be asked about a block.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Hash,
    Tweaks,
    TweakIndex,
    NewOutputsFilter,
    SpentFilter,
    Utxos,
    SpentIndex,
}

const BLOCK_ROUTES: [(&str, Route); 7] = [
    ("block-hash", Route::Hash),
    ("tweaks", Route::Tweaks),
    ("tweak-index", Route::TweakIndex),
    ("filter/new-utxos", Route::NewOutputsFilter),
    ("filter/spent", Route::SpentFilter),
    ("utxos", Route::Utxos),
    ("spent-index", Route::SpentIndex),
];

/// `base` is empty, or starts with a slash and ends without one. Each request must carry its `Visit`.
pub fn router(base: &str) -> Router {
    let send = |request: Request| async move {
        let txid = forward(&visit_of(&request), request.into_body()).await;
        txid.map_or_else(refuse, |txid| fresh(StatusCode::OK, &txid.into()))
    };
    let bad_filter = async || refuse(bad("the filters are new-utxos and spent"));
    let mut router = Router::new()
        .route(&format!("{base}/info"), get(async |request: Request| of_tip(&request, info)))
        .route(&format!("{base}/block-height"), get(async |request: Request| of_tip(&request, tip)))
        .route(&format!("{base}/forward-tx"), post(send))
        .route(&format!("{base}/filter/{{name}}/{{height}}"), get(bad_filter))
        .fallback(async || refuse(Refusal::NoSuchRoute));
    for (name, route) in BLOCK_ROUTES {
        let answer =
            move |request| async move { of_block(route, request).await.unwrap_or_else(refuse) };
        router = router.route(&format!("{base}/{name}/{{height}}"), get(answer));
    }
    router.method_not_allowed_fallback(async || refuse(Refusal::NoSuchRoute))
}

/// Answers a browser's question whether it may send a request.
pub fn preflight<B>(request: &Request<B>) -> Option<Response> {
    (request.method() == Method::OPTIONS).then(|| {
        let response = Response::builder()
            .status(StatusCode::NO_CONTENT)
            .header(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST")
            .header(header::ACCESS_CONTROL_ALLOW_HEADERS, "Content-Type, If-None-Match")
            .header(header::ACCESS_CONTROL_MAX_AGE, 86_400);
        response.body(Body::empty()).expect("valid headers")
    })
}

/// All that is served is public, so any web page may read it.
pub fn allow_any_origin(mut response: Response) -> Response {
    let any = HeaderValue::from_static("*");
    response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, any);
    response
}

pub fn refuse(refusal: Refusal) -> Response {
    let status = match refusal {
        Refusal::BadRequest(_) => StatusCode::BAD_REQUEST,
        Refusal::NoSuchRoute => StatusCode::NOT_FOUND,
        Refusal::OverLimit(_) => StatusCode::TOO_MANY_REQUESTS,
        Refusal::NotReady(_) | Refusal::Syncing { .. } => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    fresh(status, &json!({"error": refusal.to_string()}))
}

/// A short reply that no cache may keep.
fn fresh(status: StatusCode, body: &Value) -> Response {
    let response = Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::CACHE_CONTROL, "no-store");
    response.body(body.to_string().into()).expect("valid headers")
}

fn visit_of(request: &Request) -> Arc<Visit> {
    request.extensions().get().cloned().expect("the connection adds it")
}

fn bad(cause: &str) -> Refusal {
    Refusal::BadRequest(cause.into())
}

fn of_tip(request: &Request, answer: fn(&Snapshot) -> Result<Value, Refusal>) -> Response {
    let body = visit_of(request).shared.oracle.snapshot().and_then(|snapshot| answer(&snapshot));
    body.map_or_else(refuse, |body| fresh(StatusCode::OK, &body))
}

fn info(snapshot: &Snapshot) -> Result<Value, Refusal> {
    let info = snapshot.info()?;
    Ok(json!({
        "network": info.network,
        "height": info.height,
        "tweaks_only": info.tweaks_only,
        "tweaks_full_basic": info.tweaks_full_basic,
        "tweaks_full_with_dust_filter": info.tweaks_full_with_dust_filter,
        "tweaks_cut_through_with_dust_filter": info.tweaks_cut_through_with_dust_filter,
    }))
}

fn tip(snapshot: &Snapshot) -> Result<Value, Refusal> {
    Ok(json!({"block_height": snapshot.info()?.height}))
}

async fn of_block(route: Route, request: Request) -> Result<Response, Refusal> {
    let visit = visit_of(&request);
    let height = request.uri().path().rsplit('/').next().and_then(decimal::<u32>);
    let height = height.ok_or_else(|| bad("the height must be a decimal number of 32 bits"))?;
    let dust = dust_limit(request.uri().query())?;
    let snapshot = visit.shared.oracle.snapshot()?;
    snapshot.height(height.into())?;
    // The other routes give bare arrays, which name no block when they are empty.
    if !matches!(route, Route::Tweaks | Route::TweakIndex | Route::Utxos) {
        snapshot.fetch_early_hashes(height..=height).await?;
    }

    // An answer is fixed by the hash of its block or, if it tells what is spent, by that of the tip.
    let is_as_of_tip = matches!(route, Route::Tweaks | Route::Utxos) && !snapshot.is_early(height);
    let fixed_at = if is_as_of_tip { snapshot.tip()? } else { height };
    let tag = snapshot.indexed_hash(fixed_at).map(|hash| format!("W/\"{hash}\""));
    let is_settled =
        tag.is_some() && snapshot.tip().is_ok_and(|tip| fixed_at + SETTLED_DEPTH <= tip);
    let mut response = Response::builder()
        .header(
            header::CACHE_CONTROL,
            if is_settled { "public, max-age=86400" } else { "no-cache" },
        )
        .header(header::VARY, "Accept-Encoding");
    if let Some(tag) = tag {
        response = response.header(header::ETAG, &tag);
        if listed(request.headers(), header::IF_NONE_MATCH).any(|known| known == tag) {
            let response = response.status(StatusCode::NOT_MODIFIED);
            return Ok(response.body(Body::empty()).expect("valid headers"));
        }
    }

    let is_gzip = accepts_gzip(request.headers());
    let render = move || {
        let json = render(&snapshot, route, height, dust)?;
        Ok(if is_gzip { gzip(&json) } else { json })
    };
    let reply = Reply::render(visit, render).await?;
    if is_gzip {
        response = response.header(header::CONTENT_ENCODING, "gzip");
    }
    let response = response
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::CONTENT_LENGTH, reply.length());
    let pieces = stream::try_unfold(reply, |mut reply| async move {
        Ok::<_, Refusal>(reply.next_piece().await?.map(|piece| (piece, reply)))
    });
    Ok(response.body(Body::from_stream(pieces)).expect("valid headers"))
}

fn decimal<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn dust_limit(query: Option<&str>) -> Result<u64, Refusal> {
    let mut pairs = query.unwrap_or_default().split('&');
    let limit = pairs.find_map(|pair| pair.strip_prefix("dustLimit=")).map_or(Some(0), decimal);
    limit.ok_or_else(|| bad("dustLimit must be a decimal number of satoshis"))
}

/// The items of a header that is a list.
fn listed(headers: &HeaderMap, name: header::HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().flat_map(HeaderValue::to_str);
    values.flat_map(|value| value.split(',')).map(str::trim)
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    listed(headers, header::ACCEPT_ENCODING).any(|item| {
        let (name, weight) = item.split_once(';').unwrap_or((item, ""));
        let weight = weight.split_once('=').and_then(|(_, weight)| weight.parse::<f32>().ok());
        name.trim().eq_ignore_ascii_case("gzip") && weight != Some(0.0)
    })
}

/// Random bytes in hex halve at any level, so the fastest will do.
fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::with_capacity(bytes.len() * 5 / 8), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("it writes to memory")
}

fn render(snapshot: &Snapshot, route: Route, height: u32, dust: u64) -> Result<Vec<u8>, Refusal> {
    if route == Route::Hash {
        return Ok(json!({"block_hash": snapshot.hash(height)?.to_string()}).to_string().into());
    }
    let block = snapshot.block(height)?;
    let is_spent = match route {
        Route::Tweaks | Route::Utxos if !snapshot.is_early(height) => {
            snapshot.spent()?.flags(&block)
        }
        _ => vec![false; block.outputs.len()],
    };
    let identifiers = block.spends.iter().map(|spend| spent_identifier(spend.outpoint, block.hash));
    let keys = block.outputs.iter().map(|output| &output.key).chain(&block.other_keys);
    let json = match route {
        Route::Hash => unreachable!("answered above"),
        Route::Tweaks | Route::TweakIndex => {
            hex_array(block.kept(&is_spent, dust).map(|tx| tx.tweak))
        }
        Route::NewOutputsFilter => filter_json(&block, &filter(block.hash, keys)),
        Route::SpentFilter => filter_json(&block, &filter(block.hash, identifiers)),
        Route::Utxos => utxos(&block, &is_spent),
        Route::SpentIndex => {
            format!(r#"{{"block_hash":"{}","data":{}}}"#, block.hash, hex_array(identifiers))
        }
    };
    Ok(json.into())
}

// These hold only numbers and hex, which need no escaping.

fn array<T>(items: impl Iterator<Item = T>, write: impl Fn(&mut String, T)) -> String {
    let mut json = String::from("[");
    for item in items {
        if json.len() > 1 {
            json.push(',');
        }
        write(&mut json, item);
    }
    json + "]"
}

fn hex_array<const N: usize>(items: impl Iterator<Item = [u8; N]>) -> String {
    array(items, |json, item| {
        json.extend(["\"", const_hex::Buffer::<N>::new().format(&item), "\""]);
    })
}

fn filter_json(block: &Block, filter: &[u8]) -> String {
    let reply = json!({
        "block_hash": block.hash.to_string(),
        "block_height": block.height,
        "data": const_hex::encode(filter),
        "filter_type": FILTER_TYPE,
    });
    reply.to_string()
}

/// Every output of every transaction with a tweak, spent or not.
fn utxos(block: &Block, is_spent: &[bool]) -> String {
    // Dana reads the time as a signed number.
    let time = block.time.min(i32::MAX.cast_unsigned());
    let of_block = format!(
        r#""block_height":{},"block_hash":"{}","timestamp":{time}"#,
        block.height, block.hash
    );
    let outputs =
        block.transactions.iter().flat_map(|tx| tx.outputs.clone().map(|at| (tx.txid, at)));
    array(outputs, |json, (txid, at)| {
        let output = &block.outputs[at];
        let vout = output.vout;
        let value = output.value;
        let key = const_hex::encode(output.key);
        *json += &format!(
            r#"{{"txid":"{txid}","vout":{vout},"value":{value},"scriptpubkey":"5120{key}",{of_block},"spent":{}}}"#,
            is_spent[at]
        );
    })
}
