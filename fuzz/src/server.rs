//! A real server on loopback, over the regtest index, and a stand-in for its upstream server.
//!
//! A panic on any of the server's threads ends the process, so it is a finding like any other.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use koblitz_chain::{Chain, Follower, Job};
use koblitz_server::{Config, Server};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use socket2::SockRef;

use crate::INDEX;

/// An input may leave the server waiting for more, or for a reconnection. That is no finding.
pub const BRIEFLY: Duration = Duration::from_millis(20);
/// Goes upstream, and replies from there keep their order: so its reply ends a conversation.
const LAST_CALL: &str = r#"{"id": "the last call", "method": "last"}"#;

/// What the upstream server says before its replies to the first line that has the word beside it.
pub static INTERJECTIONS: Mutex<Vec<(&str, Vec<u8>)>> = Mutex::new(vec![]);

pub static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
    let upstream = TcpListener::bind(any_port).unwrap();
    let mut config = Config::default();
    config.index = Some(INDEX.into());
    config.electrum = Some(upstream.local_addr().unwrap().to_string());
    config.listen = vec![any_port];
    config.http_listen = vec![any_port];
    config.grpc_listen = vec![any_port];
    config.threads = Some(1);
    config.first_notification_ms = 0;
    config.header_hold_seconds = 0;

    let chain = Follower::of_index(INDEX, &Job::new()).unwrap().view().chain.clone();
    thread::spawn(move || {
        for stream in upstream.incoming().flatten() {
            let chain = chain.clone();
            thread::spawn(move || serve_upstream(&stream, &chain));
        }
    });
    Server::start(config).unwrap()
});

/// Sends `request`. A read from the result fails after `patience`.
pub fn send(address: SocketAddr, request: &[u8], patience: Duration) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(address).unwrap();
    // Orderly closes would use up the machine's ports within a minute.
    SockRef::from(&stream).set_linger(Some(Duration::ZERO)).unwrap();
    stream.set_read_timeout(Some(patience)).unwrap();
    // The server may refuse it halfway.
    _ = stream.write_all(request);
    BufReader::new(stream)
}

/// Sends lines to the Electrum server. All that comes back must be JSON, one message a line.
pub fn converse(lines: &[u8]) {
    let request = [lines, b"\n", LAST_CALL.as_bytes(), b"\n"].concat();
    let replies = send(SERVER.tcp_addresses()[0], &request, BRIEFLY);
    for line in replies.split(b'\n').map_while(Result::ok) {
        let text = String::from_utf8(line).unwrap();
        assert!(serde_json::from_str::<&RawValue>(&text).is_ok(), "{text}");
        if text.contains("the last call") {
            break;
        }
    }
}

fn serve_upstream(mut stream: &TcpStream, chain: &Chain) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(stream).set_linger(Some(Duration::ZERO))?;
    for line in BufReader::new(stream).lines() {
        let line = line?;
        let is_due = |(word, _): &mut (&str, _)| line.contains(*word);
        let due = Vec::from_iter(INTERJECTIONS.lock().unwrap().extract_if(.., is_due));
        for (_, text) in due {
            stream.write_all(&[&text[..], b"\n"].concat())?;
        }
        // Whatever a client writes, it cannot break the framing of what is sent on for it.
        assert!(serde_json::from_str::<&RawValue>(&line).is_ok(), "{line}");
        let reply = match serde_json::from_str(&line).unwrap_or_default() {
            Value::Array(calls) => calls.iter().map(|call| answer(call, chain)).collect(),
            call => answer(&call, chain),
        };
        stream.write_all(format!("{reply}\n").as_bytes())?;
    }
    Ok(())
}

fn answer(call: &Value, chain: &Chain) -> Value {
    let header = |height: u64| chain.header(height as u32).map(const_hex::encode);
    let tip = chain.end() - 1;
    let result = match call["method"].as_str().unwrap_or_default() {
        "server.version" => json!(["stand-in", call["params"][1][1]]),
        "blockchain.headers.subscribe" => json!({"height": tip, "hex": header(tip)}),
        "blockchain.block.header" => json!(call["params"][0].as_u64().and_then(header)),
        _ => Value::Null,
    };
    json!({"id": call["id"], "result": result})
}
