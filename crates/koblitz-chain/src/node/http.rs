//! Single REST and JSON-RPC exchanges, and the rule for which faults are retried.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use ureq::http::Uri;
use ureq::{Agent, Timeout};

use super::options::NodeOptions;
use crate::retry::{Attempt, Failure};
use crate::text::printable;
use crate::{Cancel, Error, ErrorKind, Hint, Result};

/// Requests in flight. Bitcoin Core before version 29 turns away more than 20.
const CONNECTIONS: usize = 8;
/// The JSON of the most verbose blocks is under 100 MB.
const MAX_REPLY_BYTES: u64 = 256 << 20;
const WARMING_UP: i64 = -28;

/// The outcome of a JSON-RPC call that the node understood.
pub(super) type Answer = Result<Box<RawValue>, RpcError>;

/// A JSON-RPC error from the node.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[non_exhaustive]
pub struct RpcError {
    /// Bitcoin Core's error code.
    pub code: i64,
    /// Its explanation.
    pub message: String,
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (error {})", excerpt(self.message.as_bytes()), self.code)
    }
}

impl std::error::Error for RpcError {}

/// The outcome of a REST request.
pub(super) enum Rest {
    Found(Vec<u8>),
    /// The node serves this route, but lacks the item. The text is its explanation.
    Missing(String),
    /// The node does not serve this route, and RPC can be asked in its place.
    NotOffered,
}

/// Something that has to work for a request to succeed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Service {
    Http,
    Rpc,
    Rest(&'static str),
}

pub(super) struct Client {
    url: String,
    agent: Agent,
    options: NodeOptions,
    /// A refusal from a service that has worked is a restart; from any other, a wrong setting.
    has_worked: Mutex<HashSet<Service>>,
    in_flight: Mutex<usize>,
    vacancy: Condvar,
}

#[derive(Deserialize)]
struct Envelope {
    id: Option<usize>,
    result: Option<Box<RawValue>>,
    error: Option<RpcError>,
}

impl Client {
    pub fn new(url: &str, options: NodeOptions) -> Result<Self> {
        // A refused URL is never quoted: it may hold a password.
        let url = check_url(url).map_err(|error| error.in_file("node URL"))?;
        let agent = Agent::config_builder()
            .http_status_as_error(false)
            // Credentials go to the node that was named and nowhere else.
            .proxy(None)
            .max_redirects(0)
            .max_idle_connections(CONNECTIONS)
            .max_idle_connections_per_host(CONNECTIONS)
            .timeout_connect(Some(options.retry.timeout.min(Duration::from_secs(10))))
            .timeout_per_read(Some(options.retry.timeout))
            .timeout_per_write(Some(options.retry.timeout))
            .build()
            .new_agent();
        Ok(Self {
            url,
            agent,
            options,
            has_worked: Mutex::default(),
            in_flight: Mutex::default(),
            vacancy: Condvar::new(),
        })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn has_credentials(&self) -> bool {
        self.options.credentials.is_some()
    }

    /// Repeats `attempt` through passing faults, until patience runs out.
    pub fn retry<T>(&self, cancel: &Cancel, attempt: impl Fn() -> Attempt<T>) -> Result<T> {
        self.options.retry.run(&self.url, cancel, attempt)
    }

    /// Gets `/rest/{route}{rest}`.
    pub fn rest(&self, route: &'static str, rest: &str) -> Attempt<Rest> {
        let url = format!("{}/rest/{route}{rest}", self.url);
        let (status, body) = self.exchange(|| self.agent.get(&url).call())?;
        let text = excerpt(&body);
        let from_core = ["out of range", " not found", " not available"];
        match status {
            200 => {
                lock(&self.has_worked).insert(Service::Rest(route));
                Ok(Rest::Found(body))
            }
            404 if from_core.iter().any(|words| text.contains(words)) && !text.contains('<') => {
                Ok(Rest::Missing(text))
            }
            _ if is_busy(status) => Err(passing(format!("HTTP {status} {text}"))),
            _ if self.options.credentials.is_some() => Ok(Rest::NotOffered),
            _ => Err(self.refusal(
                Service::Rest(route),
                Error::mismatch(format!(
                    "the node does not offer /rest/{route} (HTTP {status}); run Bitcoin Core 30 \
                     or later with -rest, or give RPC credentials with <hint>"
                ))
                .with_hint(Hint::Cookie),
            )),
        }
    }

    pub fn rpc(&self, method: &str, params: &[Value]) -> Attempt<Answer> {
        answer(self.post(method, &request(1, method, params))?)
    }

    /// Calls `method` once for each list of parameters, in one request.
    pub fn rpc_batch<'a>(
        &self,
        method: &str,
        calls: impl ExactSizeIterator<Item = &'a [Value]>,
    ) -> Attempt<Vec<Answer>> {
        let count = calls.len();
        let calls = calls.enumerate().map(|(id, params)| request(id, method, params));
        let mut replies: Vec<Envelope> = self.post(method, &calls.collect())?;
        replies.sort_by_key(|reply| reply.id);
        if !replies.iter().map(|reply| reply.id).eq((0..count).map(Some)) {
            return Err(Error::malformed(format!("{method}: replies are missing")).into());
        }
        replies.into_iter().map(answer).collect()
    }

    fn post<T: DeserializeOwned>(&self, method: &str, request: &Value) -> Attempt<T> {
        let Some(credentials) = &self.options.credentials else {
            return Err(Error::mismatch(format!("{method} needs RPC credentials")).into());
        };
        let header = credentials.header().map_err(|error| self.refusal(Service::Rpc, error))?;
        let (status, body) = self.exchange(|| {
            let post = self.agent.post(format!("{}/", self.url)).content_type("application/json");
            post.header("Authorization", header.as_str()).send(request.to_string())
        })?;
        // Before version 28, errors come with HTTP 404 or 500.
        if status == 200 || matches!(status, 404 | 500) && body.starts_with(b"{") {
            lock(&self.has_worked).insert(Service::Rpc);
            return Ok(parse(method, &body)?);
        }
        if is_busy(status) {
            return Err(passing(format!("HTTP {status} {}", excerpt(&body))));
        }
        let denied = |cause| Error::new(ErrorKind::Io(io::ErrorKind::PermissionDenied), cause);
        let error = match status {
            401 => denied("the node rejected the RPC credentials"),
            403 => denied("the node forbids this request: see its rpcallowip and rpcwhitelist"),
            _ => Error::mismatch(format!("HTTP {status}: is this Bitcoin Core's RPC port?")),
        };
        Err(self.refusal(Service::Rpc, error))
    }

    fn exchange(
        &self,
        send: impl FnOnce() -> Result<ureq::http::Response<ureq::Body>, ureq::Error>,
    ) -> Attempt<(u16, Vec<u8>)> {
        let _slot = Slot::take(self);
        let reply = send().and_then(|mut response| {
            lock(&self.has_worked).insert(Service::Http);
            let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
            Ok((response.status().as_u16(), body))
        });
        reply.map_err(|error| match error {
            ureq::Error::BodyExceedsLimit(_) => {
                Error::limit(format!("a reply is larger than {MAX_REPLY_BYTES} bytes")).into()
            }
            ureq::Error::Timeout(Timeout::Connect) => self.unreachable("timed out"),
            ureq::Error::Timeout(_) => passing("the node did not answer in time"),
            ureq::Error::Io(error) => self.unreachable(error),
            error => self.unreachable(error),
        })
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Failure {
        let cause = format!("cannot reach the node: {cause}");
        self.refusal(Service::Http, Error::new(ErrorKind::Unavailable, cause))
    }

    fn refusal(&self, service: Service, error: Error) -> Failure {
        if lock(&self.has_worked).contains(&service) {
            Failure::Passing(error.with_kind(ErrorKind::Unavailable))
        } else {
            error.into()
        }
    }
}

/// One of the [`CONNECTIONS`].
struct Slot<'a>(&'a Client);

impl<'a> Slot<'a> {
    fn take(client: &'a Client) -> Self {
        let count = client.vacancy.wait_while(lock(&client.in_flight), |n| *n >= CONNECTIONS);
        *count.unwrap_or_else(PoisonError::into_inner) += 1;
        Self(client)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *lock(&self.0.in_flight) -= 1;
        self.0.vacancy.notify_one();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn check_url(url: &str) -> Result<String> {
    if url.contains('@') {
        let cause = "others may see a URL: give credentials with <hint> instead";
        return Err(Error::malformed(cause).with_hint(Hint::Cookie));
    }
    match url.trim().parse::<Uri>() {
        Ok(uri) if uri.scheme_str() == Some("https") => Err(Error::malformed(
            "https is not supported, as Bitcoin Core has none: use http through a tunnel",
        )),
        Ok(uri) if uri.scheme_str() == Some("http") && uri.query().is_none() && has_host(&uri) => {
            Ok(uri.to_string().trim_end_matches('/').into())
        }
        _ => Err(Error::malformed("expected the form http://HOST:PORT")),
    }
}

/// `Uri` passes over a port that is not a number.
fn has_host(uri: &Uri) -> bool {
    uri.authority().is_some_and(|authority| {
        let host = authority.host();
        !host.is_empty() && (authority.as_str() == host || authority.port().is_some())
    })
}

fn request(id: usize, method: &str, params: &[Value]) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn answer(reply: Envelope) -> Attempt<Answer> {
    match reply.error {
        Some(error) if error.code == WARMING_UP => Err(passing(error)),
        Some(error) => Ok(Err(error)),
        None => Ok(Ok(reply.result.unwrap_or_else(|| RawValue::NULL.to_owned()))),
    }
}

fn is_busy(status: u16) -> bool {
    matches!(status, 408 | 429 | 500 | 502..=504)
}

pub(super) fn passing(cause: impl std::fmt::Display) -> Failure {
    Failure::Passing(Error::new(ErrorKind::Unavailable, cause.to_string().trim_end()))
}

pub(super) fn parse<T: DeserializeOwned>(request: &str, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        let cause = excerpt(error.to_string().as_bytes());
        Error::malformed(format!("the reply to {request} is not Bitcoin Core's: {cause}"))
    })
}

/// The start of a text from the node, fit for a message.
pub(super) fn excerpt(text: &[u8]) -> String {
    printable(String::from_utf8_lossy(&text[..text.len().min(200)]).trim()).into_owned()
}
