//! The Electrum protocol: silent payments are scanned here, and the rest goes to an upstream server.
//!
//! Sparrow takes a header notification to mean "scanned to here", and fetches an announced payment
//! at once. So each connection is shown one consistent chain:
//!
//! - `agreement` finds how much of our chain that connection's upstream server has too;
//! - a `subscription` announces only what lies within that, and notes its progress in the `ledger`;
//! - `headers` gives no tip beyond either, nor far beyond a payment that has yet to be fetched;
//! - `statuses` waits for the ledger too.

mod agreement;
mod connection;
mod endpoint;
mod features;
mod fetch;
mod headers;
mod ledger;
mod link;
mod notifier;
mod params;
mod protocol;
mod replies;
mod service;
mod session;
mod statuses;
mod subscription;
mod upstream;
mod wire;

pub use connection::serve;
pub use endpoint::Endpoint;
pub use link::watch_upstream;
pub use service::Service;
