//! A client that hides nothing.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use koblitz_server::Server;
use serde_json::{Value, json};

use super::{PATIENCE, SUBSCRIBE};

pub struct Client<S = TcpStream> {
    stream: BufReader<S>,
    /// Notifications that came while a response was awaited.
    pub early: VecDeque<Value>,
}

impl Client {
    pub fn socket(address: SocketAddr) -> TcpStream {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    /// Has sent nothing.
    pub fn silent(server: &Server) -> Self {
        Self::over(Self::socket(server.tcp_addresses()[0]))
    }

    pub fn new(server: &Server) -> Self {
        Self::silent(server).greet()
    }
}

impl<S: Read + Write> Client<S> {
    pub fn over(stream: S) -> Self {
        Self { stream: BufReader::new(stream), early: VecDeque::new() }
    }

    pub fn greet(mut self) -> Self {
        self.call("server.version", json!(["Sparrow", ["1.3", "1.4.2"]]));
        self
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        self.stream.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// `None` once the server has closed the connection.
    pub fn read(&mut self) -> Option<Value> {
        let mut line = String::new();
        (self.stream.read_line(&mut line).unwrap() > 0)
            .then(|| serde_json::from_str(&line).unwrap())
    }

    pub fn exchange(&mut self, line: impl std::fmt::Display) -> Value {
        self.send(line);
        loop {
            match self.read().expect("closed") {
                notification if notification.get("method").is_some() => {
                    self.early.push_back(notification)
                }
                response => return response,
            }
        }
    }

    /// The whole response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.exchange(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let response = self.request(method, params);
        assert!(response.get("error").is_none(), "{response}");
        response["result"].clone()
    }

    pub fn notification(&mut self) -> Value {
        self.early.pop_front().or_else(|| self.read()).expect("closed")
    }

    /// The entries up to the first progress of 1.0, from well-formed notifications.
    pub fn history(&mut self, subscription: &Value) -> Vec<Value> {
        let mut entries = vec![];
        let mut last = 0.0;
        while last < 1.0 {
            let notification = self.notification();
            let params = &notification["params"];
            assert_eq!((&notification["method"], &params[0]), (&json!(SUBSCRIBE), subscription));
            let progress = params[1].as_f64().unwrap();
            let page = params[2].as_array().unwrap();
            assert!((last..=1.0).contains(&progress) && page.len() <= 100, "{notification}");
            entries.extend_from_slice(page);
            last = progress;
        }
        entries
    }

    /// The entries of live notifications, until there are `count`.
    pub fn live(&mut self, subscription: &Value, count: usize) -> Vec<Value> {
        let mut entries = vec![];
        while entries.len() < count {
            entries.extend(self.history(subscription));
        }
        entries
    }

    /// The subscription and its history.
    pub fn scan(&mut self, params: Value) -> (Value, Vec<Value>) {
        let subscription = self.call(SUBSCRIBE, params);
        let history = self.history(&subscription);
        (subscription, history)
    }

    /// All that the server says before it closes the connection.
    pub fn rest(mut self) -> Vec<Value> {
        std::iter::from_fn(|| self.early.pop_front().or_else(|| self.read())).collect()
    }
}
