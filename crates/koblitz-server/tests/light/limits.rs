//! Connections, rates and slow readers.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use koblitz_chain::internals::blindbit::{RangeRequest, ShortBlock};
use prost::Message;

use crate::grpc::*;
use crate::support::*;

fn send(oracle: &Oracle, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(oracle.server.config().http_listen[0]).unwrap();
    stream.write_all(format!("GET /{path} HTTP/1.1\r\nHost: a\r\n\r\n").as_bytes()).unwrap();
    stream
}

fn status(stream: &mut TcpStream) -> String {
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    str::from_utf8(&line[9..]).unwrap().into()
}

fn wait_for_connections(oracle: &Oracle, count: u64) {
    wait_until(|| metric(&oracle.server, "light_connections") == count);
}

#[test]
fn two_hundred_requests_fit_and_one_more_than_the_limit_is_told() {
    let oracle = Oracle::with(filler(200, 3), |config| {
        config.limits.light_connections_per_address = Some(200);
    });
    wait_for_connections(&oracle, 0);
    let mut open: Vec<_> = (1..=200).map(|at| send(&oracle, &format!("tweaks/{at}"))).collect();
    assert!(open.iter_mut().all(|stream| status(stream) == "200"));
    get(&oracle.server, "info").assert_error(429, "200 connections from one address");
    oracle.grpc().assert_refused("GetInfo", &(), Code::ResourceExhausted, "200 connections");
    open.pop();
    wait_for_connections(&oracle, 199);
    assert_eq!(get(&oracle.server, "info").status, 200);
}

#[test]
fn streams_count_as_requests_in_flight() {
    let oracle = Oracle::with(filler(10, 500), |config| config.limits.light_connections = 3);
    let grpc = oracle.grpc();
    let mut open: Vec<_> = (0..3).map(|_| grpc.start(SCAN_DATA, &range(1, 10))).collect();
    grpc.assert_refused("GetInfo", &(), Code::ResourceExhausted, "3 requests in flight");
    open.pop();
    wait_until(|| grpc.start("GetInfo", &()).next().is_some());
}

#[test]
fn requests_over_the_rate_wait_and_are_answered() {
    let start = Instant::now();
    let oracle = Oracle::with(filler(1, 1), |config| {
        config.limits.light_requests_per_second = Some(5);
    });
    assert!((0..60).all(|_| get(&oracle.server, "info").status == 200));
    assert!(start.elapsed() >= Duration::from_secs(2));
}

#[test]
fn slow_readers_get_the_same_bytes_though_nothing_is_kept_for_them() {
    let mut oracle = Oracle::with(filler(6, 900), |config| {
        config.limits.light_queued_bytes = 1;
        config.threads = Some(1);
    });
    let request = RangeRequest { cut_through: true, ..range(1, 6) };
    let expected = oracle.grpc().blocks(SCAN_DATA, request);
    assert_eq!(metric(&oracle.server, "light_rerenders_total"), 0);

    let mut slow: Vec<_> = (0..5).map(|_| oracle.grpc().start(SCAN_DATA, &request)).collect();
    assert_eq!(oracle.grpc().blocks(SCAN_DATA, request), expected);
    oracle.mine(oracle.blocks.iter().map(|block| spend(&block[0], 0)).collect());
    for block in expected {
        for call in &mut slow {
            assert!(ShortBlock::decode(&call.next().unwrap()[..]).unwrap() == block);
        }
    }
    assert!(metric(&oracle.server, "light_rerenders_total") > 0);
}

#[test]
fn a_client_that_neither_asks_nor_reads_is_dropped() {
    let oracle = Oracle::with(filler(10, 500), |config| config.limits.light_idle_seconds = 2);
    let mut silent = TcpStream::connect(oracle.server.config().http_listen[0]).unwrap();
    let mut stalled = oracle.grpc().start(SCAN_DATA, &range(1, 10));
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    wait_for_connections(&oracle, 0);
    assert!(stalled.by_ref().count() < 10);
    assert_eq!(stalled.code(), None);
}

#[test]
fn a_kept_connection_is_closed_sooner_than_a_slow_reader() {
    let oracle = Oracle::with(filler(1, 1), |config| {
        (config.limits.stall_seconds, config.limits.light_idle_seconds) = (2, 86_400);
    });
    let mut kept = send(&oracle, "info");
    kept.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    assert_eq!(status(&mut kept), "200");
    kept.read_to_end(&mut vec![]).unwrap();
}
