//! The drivers. Each only moves words and launches kernels; all `unsafe` is here.

#![allow(unsafe_code)]

mod cache;
mod cuda;
#[cfg(target_os = "macos")]
mod metal;
mod nvrtc;
mod opencl;
pub mod ptx;
pub mod queue;

use crate::device::{Api, Device};
use queue::Unopened;

/// An API's devices, or why its driver is of no use.
pub fn find(api: Api) -> Result<Vec<Unopened>, String> {
    match api {
        Api::Cuda => cuda::find(),
        Api::OpenCl => opencl::find(),
        #[cfg(target_os = "macos")]
        Api::Metal => Ok(metal::find()),
        #[cfg(not(target_os = "macos"))]
        Api::Metal => Err("Metal needs macOS".into()),
    }
}

/// Every device of every driver that loads. This compiles and tests nothing.
pub fn devices() -> Vec<Device> {
    let found = Api::ALL.into_iter().flat_map(|api| find(api).unwrap_or_default());
    found.map(|found| found.device).collect()
}
