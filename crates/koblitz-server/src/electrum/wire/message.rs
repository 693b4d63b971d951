//! Requests, parsed in place so that no key is copied, and responses.
//!
//! No fault quotes the request: any part of it may be a scan key.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::config::Limits;
use crate::quota::OverLimit;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const UNKNOWN_METHOD: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;
pub const UNAVAILABLE: i32 = -32000;
pub const UNSUPPORTED_VERSION: i32 = -32003;
pub const OVER_LIMIT: i32 = -32005;

const MAX_ID_BYTES: usize = 128;

/// A JSON-RPC error.
#[derive(Clone, Debug)]
pub struct RpcError {
    code: i32,
    message: String,
    pub is_limit: bool,
}

impl RpcError {
    pub fn new(code: i32, message: impl fmt::Display) -> Self {
        Self { code, message: message.to_string(), is_limit: false }
    }

    pub fn params(message: impl fmt::Display) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub fn limit(code: i32, limit: usize, what: &'static str) -> Self {
        Self { is_limit: true, ..Self::new(code, OverLimit { limit, what }) }
    }

    pub fn unavailable() -> Self {
        Self::new(UNAVAILABLE, "the upstream Electrum server is unavailable")
    }

    /// As the answer to no request in particular.
    pub fn line(self) -> String {
        Answer::from(self).response("null")
    }
}

/// The JSON of a result or of an error.
pub struct Answer(pub Result<Box<str>, Box<str>>);

impl Answer {
    pub fn response(&self, id: &str) -> String {
        let (Ok(json) | Err(json)) = &self.0;
        let name = if self.0.is_ok() { "result" } else { "error" };
        format!(r#"{{"jsonrpc":"2.0","id":{id},"{name}":{json}}}"#)
    }

    pub fn result(&self) -> Option<Value> {
        serde_json::from_str(self.0.as_ref().ok()?).ok()
    }
}

impl From<Value> for Answer {
    fn from(result: Value) -> Self {
        Self(Ok(result.to_string().into()))
    }
}

impl From<RpcError> for Answer {
    fn from(RpcError { code, message, .. }: RpcError) -> Self {
        Self(Err(json!({"code": code, "message": message}).to_string().into()))
    }
}

pub fn request(id: u64, method: &str, params: &str) -> String {
    let method = Value::from(method);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{method},"params":{params}}}"#)
}

pub fn notification(method: &str, params: impl fmt::Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params}}}"#)
}

/// The requests on a line, and whether they are a batch.
pub fn split<'a>(line: &'a [u8], limits: &Limits) -> Result<(Vec<&'a RawValue>, bool), RpcError> {
    if depth(line) > limits.nesting {
        return Err(RpcError::limit(OVER_LIMIT, limits.nesting, "levels of nesting"));
    }
    let invalid = |error: serde_json::Error| {
        RpcError::new(PARSE_ERROR, format!("invalid JSON at column {}", error.column()))
    };
    if !line.trim_ascii_start().starts_with(b"[") {
        return Ok((vec![serde_json::from_slice(line).map_err(invalid)?], false));
    }
    let batch: Vec<_> = serde_json::from_slice(line).map_err(invalid)?;
    match batch.len() {
        0 => Err(RpcError::new(INVALID_REQUEST, "the batch is empty")),
        n if n > limits.batch => {
            Err(RpcError::limit(OVER_LIMIT, limits.batch, "requests in a batch"))
        }
        _ => Ok((batch, true)),
    }
}

fn depth(json: &[u8]) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut in_string = false;
    let mut is_escaped = false;
    for &byte in json {
        let was_escaped = std::mem::take(&mut is_escaped);
        match (in_string, byte) {
            _ if was_escaped => {}
            (true, b'\\') => is_escaped = true,
            (_, b'"') => in_string = !in_string,
            (false, b'[' | b'{') => depth += 1,
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Tells a null from an absent field.
pub fn present<'de, D: Deserializer<'de>>(json: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(json).map(Some)
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow, default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

pub struct Request<'a> {
    pub method: String,
    pub params: Params<'a>,
}

/// The JSON of the id to answer to, unless no answer is wanted, and the request.
pub fn parse(json: &RawValue) -> (Option<&str>, Result<Request<'_>, RpcError>) {
    let invalid = |id, cause| (Some(id), Err(RpcError::new(INVALID_REQUEST, cause)));
    let envelope = serde_json::from_str(json.get()).ok().filter(|_| json.get().starts_with('{'));
    let Some(Envelope { id, method, params }) = envelope else {
        return invalid("null", "a request must be an object, with no name twice");
    };
    let id = id.map(RawValue::get);
    let params = params.map_or("[]", RawValue::get);
    if id.is_some_and(|id| id.len() > MAX_ID_BYTES || id.starts_with(['[', '{', 't', 'f'])) {
        return invalid("null", "an id must be a number or a string, of at most 128 bytes");
    }
    match method.and_then(|method| serde_json::from_str(method.get()).ok()) {
        None => invalid(id.unwrap_or("null"), "the method must be a string"),
        Some(method) if params.starts_with(['[', '{']) => {
            (id, Ok(Request { method, params: Params(params) }))
        }
        Some(_) => invalid(id.unwrap_or("null"), "params must be an array or an object"),
    }
}

/// The JSON of an array or an object.
#[derive(Clone, Copy)]
pub struct Params<'a>(pub &'a str);

impl<'a> Params<'a> {
    pub fn is_named(self) -> bool {
        self.0.starts_with('{')
    }

    /// The JSON of each parameter, by name or position. Null counts as absent.
    pub fn get<const N: usize>(self, names: [&str; N]) -> Result<[Option<&'a str>; N], RpcError> {
        let unknown = || RpcError::params(format!("the parameters are {}", names.join(", ")));
        let mut values: [Option<&RawValue>; N] = [None; N];
        if self.is_named() {
            let given: BTreeMap<String, _> = serde_json::from_str(self.0).map_err(|_| unknown())?;
            for (name, value) in given {
                values[names.iter().position(|known| *known == name).ok_or_else(unknown)?] = value;
            }
        } else {
            let given: Vec<_> = serde_json::from_str(self.0).map_err(|_| unknown())?;
            values.get_mut(..given.len()).ok_or_else(unknown)?.copy_from_slice(&given);
        }
        Ok(values.map(|value| value.map(RawValue::get)))
    }
}
