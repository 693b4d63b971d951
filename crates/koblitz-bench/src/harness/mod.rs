//! How rows are chosen, timed and checked. A group needs only [`Suite`], [`Race`] and [`Label`].

#[path = "../../../koblitz-server/tests/light/grpc.rs"]
pub mod grpc;
mod heap;
pub mod os;
pub mod process;
mod profile;
mod race;
mod record;
pub mod serve;
mod side;
mod suite;
mod timing;

pub use race::Race;
pub use record::{Measured, Outcome, Peer, Record};
pub use side::{Label, Side, Timing};
pub use suite::{Filters, Group, Mode, Settings, Suite};
pub use timing::{Samples, interleave};
