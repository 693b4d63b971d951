//! A connection's output. The queue is short, so a slow reader holds up only its own tasks.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::message::RpcError;
use crate::count::Held;

const QUEUED_LINES: usize = 8;

#[derive(Default)]
pub struct Line {
    pub text: String,
    /// Told once the line has gone out.
    pub receipts: Vec<oneshot::Sender<()>>,
    /// Its share of the limit on queued bytes.
    pub charges: Vec<Held>,
    /// Whether the connection ends with it.
    pub is_last: bool,
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

#[derive(Clone)]
pub struct Outbox(mpsc::Sender<Line>);

impl Outbox {
    pub fn new() -> (Self, mpsc::Receiver<Line>) {
        let (sender, receiver) = mpsc::channel(QUEUED_LINES);
        (Self(sender), receiver)
    }

    /// Waits for room. If the connection has ended, the caller is about to be dropped.
    pub async fn send(&self, line: impl Into<Line>) {
        _ = self.0.send(line.into()).await;
    }

    /// Waits for room, and then sends what `line` gives. Nothing can come between the two.
    pub async fn send_if(&self, line: impl FnOnce() -> Option<String>) {
        if let Ok(room) = self.0.reserve().await
            && let Some(line) = line()
        {
            room.send(line.into());
        }
    }

    /// Ends the connection, and tells the client why.
    pub async fn close(&self, fault: RpcError) {
        self.send(Line { is_last: true, ..fault.line().into() }).await;
    }
}

/// Writes lines up to the last. Fails with `TimedOut` if the client takes nothing for `stall`.
pub async fn deliver(
    mut lines: mpsc::Receiver<Line>,
    mut stream: impl AsyncWrite + Unpin,
    stall: Duration,
) -> io::Result<()> {
    while let Some(mut line) = lines.recv().await {
        if !line.text.is_empty() {
            line.text.push('\n');
        }
        for part in line.text.as_bytes().chunks(16 << 10) {
            timeout(stall, stream.write_all(part)).await??;
        }
        timeout(stall, stream.flush()).await??;
        line.receipts.into_iter().for_each(|receipt| _ = receipt.send(()));
        drop(line.charges);
        if line.is_last {
            break;
        }
    }
    timeout(stall, stream.shutdown()).await?
}
