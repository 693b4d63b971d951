//! The drivers. Each only moves words and launches kernels; all `unsafe` is here.

#![allow(unsafe_code)]

mod cuda;
#[cfg(target_os = "macos")]
mod metal;
pub mod nvrtc;
mod opencl;

use crate::error::Fault;
use crate::plan::Plan;
use crate::{Api, Device};

/// An in-order stream of work on one device, with its own memory there and a staging copy here.
///
/// No call returns while the device may still touch the staging memory.
pub trait Queue: Send {
    /// Makes room for this many words on each side. Contents are lost.
    fn reserve(&mut self, staging: usize, device: usize) -> Result<(), Fault>;

    fn staging(&mut self) -> &mut [u32];

    /// Uploads, launches, downloads and waits. Words have the same position on both sides, and
    /// the plan must fit what was reserved.
    fn execute(&mut self, plan: &Plan) -> Result<(), Fault>;

    /// Zeroes this many words from the start of the device's memory, which may be the staging too.
    fn wipe(&mut self, words: usize) -> Result<(), Fault>;
}

pub type Queues = Result<Vec<Box<dyn Queue>>, Fault>;

/// A device that has not been opened.
pub struct Found {
    pub device: Device,
    /// Compiles the kernels, uploads the tables and makes this many queues.
    pub open: Box<dyn Fn(usize) -> Queues>,
}

/// An API's devices, or why its driver is of no use.
pub fn find(api: Api) -> Result<Vec<Found>, String> {
    match api {
        Api::Cuda => cuda::find(),
        Api::OpenCl => opencl::find(),
        #[cfg(target_os = "macos")]
        Api::Metal => Ok(metal::find()),
        #[cfg(not(target_os = "macos"))]
        Api::Metal => Err("Metal needs macOS".into()),
    }
}

/// What to allocate for a need of `words`, so that batches of similar sizes share one allocation.
fn with_slack(words: usize) -> usize {
    words + words / 4
}
