//! NVIDIA's run-time compiler. We load it ourselves, since `cudarc` knows only the file names of
//! the one toolkit that it was built for.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use libloading::Library;

use crate::device::Api;
use crate::source::source;

/// The newest first. On Linux, the last is a toolkit's link to its own.
const FILE_NAMES: [&str; 4] = match cfg!(windows) {
    true => ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll", "nvrtc64.dll"],
    false => ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"],
};

fn library() -> Result<&'static Library, String> {
    // SAFETY: this only loads NVIDIA's library, which then stays loaded.
    static LIBRARY: LazyLock<Option<Library>> =
        LazyLock::new(|| FILE_NAMES.iter().find_map(|&name| unsafe { Library::new(name) }.ok()));
    LIBRARY.as_ref().ok_or_else(|| "NVRTC (libnvrtc) is not installed".into())
}

/// Calls a function by its name and the types of its arguments, and checks its status. An old NVRTC
/// lacks some, so each is looked up when it is needed.
macro_rules! call {
    ($name:expr $(, $argument:expr => $type:ty)*) => {
        library().and_then(|library| {
            let function = library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name);
            let function = function.map_err(|_| format!("NVRTC is too old to have {}", $name))?;
            match function($($argument),*) {
                0 => Ok(()),
                status => Err(format!("{} failed with status {status}", $name)),
            }
        })
    };
}

/// What the driver can load on a device of this architecture, such as 90 for an H100.
pub fn image(architecture: i32) -> Result<Arc<[u8]>, String> {
    static IMAGES: Mutex<BTreeMap<i32, Arc<[u8]>>> = Mutex::new(BTreeMap::new());

    let mut images = IMAGES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(image) = images.get(&architecture) {
        return Ok(image.clone());
    }
    // Machine code also loads in a driver that is older than NVRTC. PTX serves newer devices.
    let image: Arc<[u8]> =
        match architectures()?.into_iter().filter(|&a| a <= architecture).max() {
            Some(known) if known == architecture => {
                Program::new(&format!("sm_{known}"))?.get("CUBIN")
            }
            Some(known) => ptx(known.cast_unsigned()),
            None => Err(format!("this NVRTC is too new for sm_{architecture}")),
        }?
        .into();
    images.insert(architecture, image.clone());
    Ok(image)
}

/// PTX for this architecture and later ones, with its final zero byte.
pub fn ptx(architecture: u32) -> Result<Vec<u8>, String> {
    Program::new(&format!("compute_{architecture}"))?.get("PTX")
}

/// What NVRTC compiles for. It tells from version 11.2 on.
fn architectures() -> Result<Vec<i32>, String> {
    let mut count = 0;
    // SAFETY: the types are those of nvrtc.h, and each pointer is to as many integers as are written.
    unsafe {
        call!("nvrtcGetNumSupportedArchs", &mut count => *mut c_int)?;
        let mut known = vec![0; count as usize];
        call!("nvrtcGetSupportedArchs", known.as_mut_ptr() => *mut c_int)?;
        Ok(known)
    }
}

/// The compiled kernels.
struct Program(*mut c_void);

impl Program {
    fn new(target: &str) -> Result<Self, String> {
        let terminated = |text: String| CString::new(text).expect("it holds no zero byte");
        let text = terminated(source(Api::Cuda));
        let option = terminated(format!("--gpu-architecture={target}"));
        let mut handle = ptr::null_mut();
        // SAFETY: the types are those of nvrtc.h, the strings are terminated, and no header is given.
        unsafe {
            call!("nvrtcCreateProgram",
                &mut handle => *mut *mut c_void,
                text.as_ptr() => *const c_char,
                c"koblitz.cu".as_ptr() => *const c_char,
                0 => c_int,
                ptr::null() => *const *const c_char,
                ptr::null() => *const *const c_char)
        }?;
        let program = Self(handle);
        // SAFETY: as above, and there is one option.
        let compiled = unsafe {
            call!("nvrtcCompileProgram",
                program.0 => *mut c_void, 1 => c_int, &option.as_ptr() => *const *const c_char)
        };
        if let Err(error) = compiled {
            let log = program.get("ProgramLog").unwrap_or_default();
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
            return Err(format!("{error}: {}", log.to_string_lossy().trim()));
        }
        Ok(program)
    }

    /// `PTX`, `CUBIN` or `ProgramLog`, whose pairs of functions have the same types.
    fn get(&self, what: &'static str) -> Result<Vec<u8>, String> {
        let get = format!("nvrtcGet{what}");
        let get_size = format!("{get}Size");
        let mut size = 0;
        // SAFETY: the program lives until `drop`, and the buffer has the size that NVRTC asks for.
        unsafe {
            call!(get_size.as_str(), self.0 => *mut c_void, &mut size => *mut usize)?;
            let mut bytes = vec![0; size];
            call!(get.as_str(), self.0 => *mut c_void, bytes.as_mut_ptr() => *mut u8)?;
            Ok(bytes)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: nothing uses the program after this.
        let _ = unsafe { call!("nvrtcDestroyProgram", &mut self.0 => *mut *mut c_void) };
    }
}
