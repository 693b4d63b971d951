//! End-to-end tests over loopback sockets. They wait for events, never for a set time.

mod config;
mod consistency;
mod history;
mod limits;
mod live;
#[path = "../../../koblitz-chain/tests/support/mock_node.rs"]
mod mock_node;
mod protocol;
#[path = "../../../koblitz-chain/tests/support/replay.rs"]
mod replay;
mod sharing;
mod support;
mod tls;
mod upstream;
