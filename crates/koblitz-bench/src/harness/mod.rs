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
mod settings;
mod side;
mod suite;
mod timing;

pub use race::Race;
pub use record::{LIBSECP, Measured, Outcome, Peer, Record};
pub use settings::{Mode, Settings};
pub use side::{Label, Side, Timing};
pub use suite::{Filters, Group, Suite};
pub use timing::{Samples, interleave};
