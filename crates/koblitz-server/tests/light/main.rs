//! BlindBit's two protocols and our client of the second, over loopback sockets.

mod client;
mod dana;
mod grpc;
mod limits;
#[path = "../../../koblitz-chain/tests/support/mock_node.rs"]
mod mock_node;
mod model;
mod relay;
#[path = "../../../koblitz-chain/tests/support/replay.rs"]
mod replay;
mod spends;
mod support;
mod v1;
mod v2;
