//! The kernels as PTX, which NVIDIA's driver compiles without a toolkit.

use std::io::Read;
use std::path::Path;

use koblitz::hash::sha256;
use ruzstd::decoding::StreamingDecoder;

use crate::device::Api;
use crate::source::source;

/// `REMAKE_PTX=1 .ci/run gpu` remakes it after a change to the kernels.
const BUILT_IN: &[u8] = include_bytes!("../../kernels/compute_70.ptx.zst");

/// The PTX that this crate carries, with a final zero byte.
pub fn built_in() -> Result<Vec<u8>, String> {
    let mut text = vec![];
    let mut decoder = StreamingDecoder::new(BUILT_IN).map_err(|error| error.to_string())?;
    decoder.read_to_end(&mut text).map_err(|error| error.to_string())?;
    checked(text)
}

/// The PTX in a file that `koblitz-gpu-check ptx` made, with a final zero byte.
pub fn saved(path: &Path) -> Result<Vec<u8>, String> {
    checked(std::fs::read(path).map_err(|error| error.to_string())?)
}

/// The kernels as PTX for this architecture and later ones. It needs NVRTC, but no device.
///
/// # Errors
/// If there is no NVRTC, or it does not know the architecture.
#[cfg(feature = "internals")]
pub fn compile(architecture: u32) -> Result<String, String> {
    let text = super::nvrtc::ptx(architecture)?;
    Ok(stamp() + "\n" + String::from_utf8_lossy(&text).trim_end_matches('\0'))
}

/// A comment that ties PTX to the source that it was made from.
fn stamp() -> String {
    format!("// koblitz kernels {}", const_hex::encode(sha256(source(Api::Cuda).as_bytes())))
}

fn checked(mut text: Vec<u8>) -> Result<Vec<u8>, String> {
    if !text.starts_with(stamp().as_bytes()) {
        return Err("it is no PTX of this version's kernels".into());
    }
    text.push(0);
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_ptx_is_of_these_kernels() {
        let text = built_in().expect("remake it with `REMAKE_PTX=1 .ci/run gpu`");
        let text = String::from_utf8(text).unwrap();
        // The docs derive the oldest driver from this version.
        assert!(text.contains("\n.version 6.2\n.target sm_70\n") && text.ends_with('\0'));
        assert!(checked(text.replacen("kernels ", "kernels 0", 1).into_bytes()).is_err());
    }
}
