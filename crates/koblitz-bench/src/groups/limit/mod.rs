//! How close the scan is to what the CPU's multiplier can do.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod counter;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod multiplier;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod rows;

use crate::harness::Group;

pub const GROUP: Group = Group {
    name: "limit",
    about: "the multiplier's throughput, and the scan's count of multiplications",
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    rows: rows::rows,
    #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
    rows: |suite| {
        suite.skip("multiplier", "it needs Linux on x86-64");
        Ok(())
    },
};
