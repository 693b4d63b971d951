//! Compiling the kernels for CUDA, or reading them compiled.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;
use koblitz::hash::sha256;

use crate::Api;
use crate::source::source;

/// Names a file written by [`ptx`], for machines that have the driver but not NVRTC.
const PTX_VARIABLE: &str = "KOBLITZ_CUDA_PTX";

/// What the driver can load on a device of this architecture, such as 90 for an H100.
pub fn image(architecture: i32) -> Result<Arc<[u8]>, String> {
    static IMAGES: Mutex<BTreeMap<i32, Arc<[u8]>>> = Mutex::new(BTreeMap::new());

    if let Some(path) = std::env::var_os(PTX_VARIABLE) {
        let text = std::fs::read(path).map_err(|error| format!("{PTX_VARIABLE}: {error}"))?;
        if !text.starts_with(stamp().as_bytes()) {
            return Err(format!("{PTX_VARIABLE} names no PTX of this version's kernels"));
        }
        return Ok([&text[..], &[0]].concat().into());
    }
    let mut images = IMAGES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(image) = images.get(&architecture) {
        return Ok(image.clone());
    }
    // Machine code also loads in a driver that is older than NVRTC. PTX serves newer devices.
    let image: Arc<[u8]> =
        match architectures()?.into_iter().filter(|&a| a <= architecture).max() {
            Some(known) if known == architecture => Program::new(&format!("sm_{known}"))?.cubin(),
            Some(known) => Program::new(&format!("compute_{known}"))?.ptx(),
            None => return Err(format!("this NVRTC is too new for sm_{architecture}")),
        }
        .map_err(describe)?
        .into();
    images.insert(architecture, image.clone());
    Ok(image)
}

/// The kernels as PTX for this architecture and later ones. It needs NVRTC, but no device.
pub fn ptx(architecture: u32) -> Result<String, String> {
    architectures()?;
    let text = Program::new(&format!("compute_{architecture}"))?.ptx().map_err(describe)?;
    Ok(stamp() + String::from_utf8_lossy(&text).trim_end_matches('\0'))
}

/// A comment that ties PTX to the source that it was made from.
fn stamp() -> String {
    let digest = sha256(source(Api::Cuda).as_bytes()).map(|byte| format!("{byte:02x}"));
    format!("// koblitz kernels {}\n", digest.concat())
}

fn describe(error: NvrtcError) -> String {
    format!("NVRTC failed with {:?}", error.0)
}

/// Loads NVRTC, and lists what it compiles for. No other NVRTC call may come first.
fn architectures() -> Result<Vec<i32>, String> {
    // SAFETY: this only loads NVIDIA's library.
    if !unsafe { sys::is_culib_present() } {
        return Err(format!("NVRTC (libnvrtc) is not installed, and {PTX_VARIABLE} is not set"));
    }
    let (mut major, mut minor, mut count) = (0, 0, 0);
    // SAFETY: each pointer is to as many integers as its call writes.
    unsafe {
        sys::nvrtcVersion(&mut major, &mut minor).result().map_err(describe)?;
        if (major, minor) < (11, 2) {
            return Err(format!("NVRTC is version {major}.{minor}, and 11.2 is the least"));
        }
        sys::nvrtcGetNumSupportedArchs(&mut count).result().map_err(describe)?;
        let mut known = vec![0; count as usize];
        sys::nvrtcGetSupportedArchs(known.as_mut_ptr()).result().map_err(describe)?;
        Ok(known)
    }
}

/// The compiled kernels.
struct Program(sys::nvrtcProgram);

impl Program {
    fn new(target: &str) -> Result<Self, String> {
        let text = CString::new(source(Api::Cuda)).expect("the kernels hold no zero byte");
        let program = Self(result::create_program(&text, Some(c"koblitz.cu")).map_err(describe)?);
        let options = [format!("--gpu-architecture={target}")];
        // SAFETY: the program lives until `drop`.
        if let Err(error) = unsafe { result::compile_program(program.0, &options) } {
            // SAFETY: as above.
            let log: Vec<c_char> =
                unsafe { result::get_program_log(program.0) }.unwrap_or_default();
            let log = CStr::from_bytes_until_nul(bytemuck::cast_slice(&log)).unwrap_or_default();
            return Err(format!("{}: {}", describe(error), log.to_string_lossy().trim()));
        }
        Ok(program)
    }

    /// With its final zero byte.
    fn ptx(&self) -> Result<Vec<u8>, NvrtcError> {
        // SAFETY: the program lives until `drop`.
        Ok(bytemuck::cast_slice(&unsafe { result::get_ptx(self.0) }?).to_vec())
    }

    fn cubin(&self) -> Result<Vec<u8>, NvrtcError> {
        let mut size = 0;
        // SAFETY: the program lives until `drop`, and the buffer has the size that NVRTC asks for.
        unsafe {
            sys::nvrtcGetCUBINSize(self.0, &mut size).result()?;
            let mut bytes = vec![0_u8; size];
            sys::nvrtcGetCUBIN(self.0, bytes.as_mut_ptr().cast()).result()?;
            Ok(bytes)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: nothing uses the program after this.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}
