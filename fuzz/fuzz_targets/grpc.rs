//! A call in version 2 of BlindBit's protocol: a byte that picks the method, and then the body.
//! Every call must end with a status.
#![no_main]

use std::io::Read;
use std::time::Duration;

use koblitz_fuzz::server::{SERVER, send};

const METHODS: [&str; 8] = [
    "GetInfo",
    "GetBestBlockHeight",
    "GetBlockHashByHeight",
    "GetFullBlock",
    "GetSpentOutputsShort",
    "StreamBlockScanDataShort",
    "StreamComputeIndex",
    "Unknown",
];

// HTTP/2's frame types and flags.
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // A longer body would have to wait for the server's window.
    let Some((&method, body)) = data.split_first().filter(|_| data.len() < 16_000) else { return };
    let method = METHODS[usize::from(method) % METHODS.len()];
    let path = format!("/blindbit.oracle.v1.OracleService/{method}");
    // In HPACK: POST, http, and the path.
    let headers = [&[0x83, 0x86, 0x04, path.len() as u8], path.as_bytes()].concat();
    let request = [
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".into(),
        frame(SETTINGS, 0, 0, &[]),
        frame(HEADERS, END_HEADERS, 1, &headers),
        frame(DATA, END_STREAM, 1, body),
    ];
    let patience = Duration::from_secs(30);
    let mut reply = send(SERVER.config().grpc_listen[0], &request.concat(), patience);
    loop {
        let mut head = [0; 9];
        reply.read_exact(&mut head).expect("a status");
        let [high, middle, low, kind, flags, ..] = head;
        if kind == HEADERS && flags & END_STREAM != 0 {
            break;
        }
        let length = u32::from_be_bytes([0, high, middle, low]);
        reply.read_exact(&mut vec![0; length as usize]).expect("a whole frame");
    }
});
