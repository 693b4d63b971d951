//! Following a chain as it grows.

mod sync;
