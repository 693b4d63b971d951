//! JSON-RPC over a stream, one value a line.

pub mod lines;
pub mod message;
pub mod outbox;
