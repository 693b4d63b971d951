//! A stand-in for Bitcoin Core on loopback, which replays `examples/regtest/replies.jsonl.zst`.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

/// A file of the bundled chain. The packages that include this module lie at different depths.
pub fn regtest(name: &str) -> PathBuf {
    let above = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let folder = above.map(|folder| folder.join("examples/regtest")).find(|path| path.is_dir());
    folder.unwrap().join(name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    /// The tip is the stale block 110.
    BeforeReorg,
    /// Blocks 109 and 110 have been replaced, and the tip is 114.
    AfterReorg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Full,
    /// As before Bitcoin Core 30.
    NoSpentOutputs,
    Off,
}

#[derive(Clone, Debug)]
pub enum Reply {
    Http(u16, Vec<u8>),
    /// Closes the connection halfway through the body.
    CutShort(Vec<u8>),
    /// Closes the connection at once.
    HangUp,
    /// Says nothing until the client gives up.
    Silence,
}

impl Reply {
    pub fn text(status: u16, body: &str) -> Self {
        Self::Http(status, body.into())
    }

    pub fn body(&self) -> Vec<u8> {
        let Self::Http(_, body) = self else { panic!("no body in {self:?}") };
        body.clone()
    }

    /// The same reply with `from` replaced in its text.
    pub fn replace(self, from: &str, to: &str) -> Self {
        let Self::Http(status, body) = &self else { return self };
        str::from_utf8(body)
            .map_or(self.clone(), |text| Self::text(*status, &text.replace(from, to)))
    }
}

/// May change the reply to a request, which is a REST path or an RPC method and its parameters.
type Hook = Box<dyn FnMut(&str, Reply, &mut Settings) -> Reply + Send>;

pub struct Settings {
    pub stage: Stage,
    pub rest: Rest,
    /// The `user:password` that RPC accepts.
    pub credentials: String,
    pub requests: Vec<String>,
    /// The JSON of the RPC call or batch that is being answered, or null.
    pub call: Value,
    hook: Option<Hook>,
    closed: bool,
}

pub struct Replay {
    address: SocketAddr,
    settings: Arc<Mutex<Settings>>,
}

impl Replay {
    /// RPC accepts the user `user` with the password `password`.
    pub fn start(stage: Stage, rest: Rest) -> Self {
        LazyLock::force(&RECORDED);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let credentials = "user:password".into();
        let requests = vec![];
        let settings = Settings {
            stage,
            rest,
            credentials,
            requests,
            call: Value::Null,
            hook: None,
            closed: false,
        };
        let settings = Arc::new(Mutex::new(settings));
        let replay = Self { address: listener.local_addr().unwrap(), settings: settings.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if settings.lock().unwrap().closed {
                    break;
                }
                let settings = settings.clone();
                thread::spawn(move || serve(&stream, &settings));
            }
        });
        replay
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn settings(&self) -> MutexGuard<'_, Settings> {
        self.settings.lock().unwrap()
    }

    pub fn hook(&self, hook: impl FnMut(&str, Reply, &mut Settings) -> Reply + Send + 'static) {
        self.settings().hook = Some(Box::new(hook));
    }

    /// How many requests so far have contained `text`.
    pub fn count(&self, text: &str) -> usize {
        self.settings().requests.iter().filter(|request| request.contains(text)).count()
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        if let Ok(mut settings) = self.settings.lock() {
            settings.closed = true;
        }
        let _ = TcpStream::connect(self.address);
    }
}

static RECORDED: LazyLock<HashMap<(Stage, String), Reply>> = LazyLock::new(|| {
    let file = std::fs::File::open(regtest("replies.jsonl.zst")).unwrap();
    let lines = BufReader::new(zstd::Decoder::new(file).unwrap()).lines();
    let exchanges = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let entry = |exchange: Value| {
        let before = exchange["stage"] == "before_reorg";
        let request = match exchange["request"].as_str() {
            Some(call) => describe(&serde_json::from_str(call).unwrap()),
            None => exchange["path"].as_str().unwrap().into(),
        };
        let body = match exchange["body_hex"].as_str() {
            Some(hex) => const_hex::decode(hex).unwrap(),
            None => exchange["body"].as_str().unwrap().into(),
        };
        let reply = Reply::Http(exchange["status"].as_u64().unwrap() as u16, body);
        ((if before { Stage::BeforeReorg } else { Stage::AfterReorg }, request), reply)
    };
    exchanges.map(entry).collect()
});

fn describe(call: &Value) -> String {
    format!("{} {}", call["method"].as_str().unwrap_or("batch"), call["params"])
}

fn serve(mut stream: &TcpStream, settings: &Mutex<Settings>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
            return Ok(());
        };
        let header = |name: &str| {
            let mut fields = head.iter().filter_map(|line| line.split_once(": "));
            fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
        };
        let mut body = vec![0; header("content-length").map_or(0, |n| n.parse().unwrap())];
        reader.read_exact(&mut body)?;

        let reply = settings.lock().unwrap().answer(path, header("authorization"), &body);
        let (status, body, sent) = match &reply {
            Reply::Http(status, body) => (*status, body, body.len()),
            Reply::CutShort(body) => (200, body, body.len() / 2),
            Reply::HangUp => return Ok(()),
            Reply::Silence => return io::copy(&mut reader, &mut io::sink()).map(drop),
        };
        let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\n\r\n", body.len());
        stream.write_all(&[head.as_bytes(), &body[..sent]].concat())?;
        if sent < body.len() {
            return Ok(());
        }
    }
}

impl Settings {
    fn answer(&mut self, path: &str, authorization: Option<&str>, body: &[u8]) -> Reply {
        let expected = format!("Basic {}", BASE64_STANDARD.encode(&self.credentials));
        let (request, mut reply) = match serde_json::from_slice(body) {
            Ok(call) if authorization != Some(&expected) => (describe(&call), Reply::text(401, "")),
            Ok(call) => (describe(&call), self.rpc(&call)),
            Err(_) => (path.into(), self.rest(path)),
        };
        self.call = serde_json::from_slice(body).unwrap_or_default();
        if let Some(mut hook) = self.hook.take() {
            reply = hook(&request, reply, self);
            self.hook = Some(hook);
        }
        self.requests.push(request);
        reply
    }

    fn recorded(&self, request: &str) -> Option<Reply> {
        RECORDED.get(&(self.stage, request.into())).cloned()
    }

    fn rpc(&self, call: &Value) -> Reply {
        let Some(calls) = call.as_array() else {
            let unknown = || self.recorded("nosuchmethod []").unwrap();
            return self.recorded(&describe(call)).unwrap_or_else(unknown);
        };
        let replies = calls.iter().map(|call| {
            let mut reply: Value = serde_json::from_slice(&self.rpc(call).body()).unwrap();
            reply["id"] = call["id"].clone();
            reply
        });
        Reply::text(200, &replies.rev().collect::<Value>().to_string())
    }

    fn rest(&self, path: &str) -> Reply {
        match self.rest {
            Rest::Off => return Reply::text(404, ""),
            Rest::NoSpentOutputs if path.contains("spenttxouts") => return Reply::text(404, ""),
            _ => {}
        }
        if let Some((hash, count)) =
            path.strip_prefix("/rest/headers/").and_then(|rest| rest.split_once(".bin?count="))
        {
            // The recording has the whole chain's headers once.
            let hash_at = |height| self.recorded(&format!("/rest/blockhashbyheight/{height}.json"));
            let hashes = (0..).map_while(hash_at).map(|reply| reply.body());
            let hashes: Vec<_> = hashes.map(|body| String::from_utf8(body).unwrap()).collect();
            let genesis = hashes[0].split('"').nth(3).unwrap();
            let all = self.recorded(&format!("/rest/headers/{genesis}.bin?count=2000")).unwrap();
            let start = hashes.iter().position(|json| json.contains(hash)).unwrap_or(usize::MAX);
            let all = all.body();
            let wanted = all.chunks(80).skip(start).take(count.parse().unwrap());
            return Reply::Http(200, wanted.flatten().copied().collect());
        }
        self.recorded(path).unwrap_or_else(|| Reply::text(404, &format!("{path} not found")))
    }
}
