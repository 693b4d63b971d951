//! CUDA's driver API. Staging memory is page-locked, so transfers overlap other streams' kernels
//! and the driver keeps no copy of a key.

use std::ffi::{CString, c_void};
use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

use cudarc::driver::result::{self, DriverError, device, event, module, primary_ctx, stream};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUevent_flags};

use super::queue::{Queue, Queues, Unopened, with_slack};
use super::{nvrtc, ptx};
use crate::abi::{GROUP_SIZE, Kernel};
use crate::device::{Api, Device};
use crate::fault::DeviceFault;
use crate::plan::LaunchPlan;
use crate::source;

/// Names a file of PTX to load in place of the built-in one.
const PTX_VARIABLE: &str = "KOBLITZ_CUDA_PTX";
/// If set, NVRTC compiles the kernels even where the built-in PTX would load.
const NVRTC_VARIABLE: &str = "KOBLITZ_CUDA_NVRTC";

/// CUDA 11.0, which came with driver 450. `cudarc` panics on a function that an older one lacks.
const OLDEST_VERSION: i32 = 11_000;

impl From<DriverError> for DeviceFault {
    fn from(error: DriverError) -> Self {
        match error.0 {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::NoRoom,
            other => Self::Driver(format!("{other:?}")),
        }
    }
}

fn attribute(device: sys::CUdevice, name: Attribute) -> Result<i32, DriverError> {
    // SAFETY: the driver refuses a number that is no device's.
    unsafe { device::get_attribute(device, name) }
}

pub fn find() -> Result<Vec<Unopened>, String> {
    // SAFETY: this only loads NVIDIA's library. Any other call would panic without it.
    if !unsafe { sys::is_culib_present() } {
        return Err("the CUDA driver is not installed".into());
    }
    let mut version = 0;
    // SAFETY: every driver has this function, which needs no `cuInit` and writes one integer.
    if unsafe { sys::cuDriverGetVersion(&mut version) }.result().is_ok() && version < OLDEST_VERSION
    {
        return Err("the CUDA driver is older than version 450".into());
    }
    let describe = |ordinal| {
        let handle = device::get(ordinal)?;
        let units = attribute(handle, Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let device =
            Device::new(Api::Cuda, &device::get_name(handle)?, true, units.try_into().ok());
        Ok(Unopened { device, faster_api: None, open: Box::new(move |count| open(handle, count)) })
    };
    (result::init().and_then(|()| (0..device::get_count()?).map(describe).collect()))
        .map_err(|error: DriverError| format!("the CUDA driver says {:?}", error.0))
}

/// Loads the kernels into the current context. The driver compiles PTX once, and caches the result.
fn load_kernels(device: sys::CUdevice) -> Result<sys::CUmodule, DeviceFault> {
    // SAFETY: each image is machine code or terminated PTX.
    let load = |image: &[u8]| Ok(unsafe { module::load_data(image.as_ptr().cast()) }?);
    let compile = || {
        let major = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        load(&nvrtc::image(10 * major + minor).map_err(DeviceFault::Driver)?)
    };
    let setting = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    if let Some(path) = setting(PTX_VARIABLE) {
        let image = ptx::saved(path.as_ref());
        return load(&image.map_err(|why| DeviceFault::Driver(format!("{PTX_VARIABLE}: {why}")))?);
    }
    if setting(NVRTC_VARIABLE).is_some() {
        return compile();
    }
    // An older card, or a container without the driver's own compiler, refuses the built-in PTX.
    let built_in = ptx::built_in().map_err(DeviceFault::Driver).and_then(|image| load(&image));
    built_in.or_else(|refusal| {
        compile().map_err(|fault| {
            DeviceFault::Driver(format!("the built-in PTX did not load ({refusal}), and {fault}"))
        })
    })
}

/// One device's context and what its streams share. Null and zero mean not yet made.
struct Shared {
    device: sys::CUdevice,
    context: sys::CUcontext,
    module: sys::CUmodule,
    kernels: Vec<sys::CUfunction>,
    tables: sys::CUdeviceptr,
}

// SAFETY: the driver is thread-safe, and each use makes the context current on its thread first.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Shared {
    fn new(device: sys::CUdevice) -> Result<Self, DeviceFault> {
        let tables = source::tables();

        // SAFETY: the driver gave this device, and the copy fills the allocation.
        unsafe {
            let context = primary_ctx::retain(device)?;
            let mut shared =
                Self { device, context, module: ptr::null_mut(), kernels: vec![], tables: 0 };
            let _binding = shared.bind()?;
            shared.module = load_kernels(device)?;
            for &name in Kernel::NAMES {
                let name = CString::new(name).expect("names hold no zero byte");
                shared.kernels.push(module::get_function(shared.module, name)?);
            }
            shared.tables = result::malloc_sync(4 * tables.len())?;
            result::memcpy_htod_sync(shared.tables, &tables)?;
            // That copy may still be under way, and our streams would not wait for it.
            result::ctx::synchronize()?;
            Ok(shared)
        }
    }

    fn bind(&self) -> Result<Binding, DriverError> {
        let binding = Binding(result::ctx::get_current()?.unwrap_or(ptr::null_mut()));
        // SAFETY: the context is retained until `drop`.
        unsafe { result::ctx::set_current(self.context) }.map(|()| binding)
    }
}

/// Keeps our context current on this thread. It then puts back the one before, which a caller that
/// uses CUDA itself relies on.
#[must_use]
struct Binding(sys::CUcontext);

impl Drop for Binding {
    fn drop(&mut self) {
        // SAFETY: that context was current a moment ago, or is null.
        let _ = unsafe { result::ctx::set_current(self.0) };
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let binding = self.bind();
        // SAFETY: every stream is gone, and each handle is released once.
        unsafe {
            if self.tables != 0 {
                let _ = result::free_sync(self.tables);
            }
            if !self.module.is_null() {
                let _ = module::unload(self.module);
            }
            drop(binding);
            let _ = primary_ctx::release(self.device);
        }
    }
}

struct Stream {
    shared: Arc<Shared>,
    stream: sys::CUstream,
    /// Waiting for this puts the thread to sleep, where waiting for the stream would spin.
    done: sys::CUevent,
    memory: sys::CUdeviceptr,
    memory_words: usize,
    staging: *mut u32,
    staging_words: usize,
}

// SAFETY: a stream owns its handles and memory, and binds its context before each use.
unsafe impl Send for Stream {}

fn open(device: sys::CUdevice, count: usize) -> Queues {
    let shared = Arc::new(Shared::new(device)?);
    let _binding = shared.bind()?;
    let queue = |_| {
        let mut queue = Stream {
            shared: shared.clone(),
            stream: stream::create(stream::StreamKind::NonBlocking)?,
            done: ptr::null_mut(),
            memory: 0,
            memory_words: 0,
            staging: ptr::null_mut(),
            staging_words: 0,
        };
        queue.done = event::create(CUevent_flags::CU_EVENT_BLOCKING_SYNC)?;
        Ok(Box::new(queue) as _)
    };
    (0..count).map(queue).collect()
}

impl Stream {
    /// Runs `enqueue`, then waits for the stream even if that failed half way.
    fn submit(&self, enqueue: impl FnOnce() -> Result<(), DriverError>) -> Result<(), DeviceFault> {
        let _binding = self.shared.bind()?;
        let enqueued = enqueue();
        // SAFETY: the stream and the event live until `drop`.
        unsafe {
            let slept =
                event::record(self.done, self.stream).and_then(|()| event::synchronize(self.done));
            Ok(enqueued.and(slept).and(stream::synchronize(self.stream))?)
        }
    }

    fn free_memory(&mut self) {
        if std::mem::take(&mut self.memory_words) > 0 {
            // SAFETY: the stream is idle, and the length no longer admits any use.
            let _ = unsafe { result::free_sync(self.memory) };
        }
    }

    fn free_staging(&mut self) {
        if std::mem::take(&mut self.staging_words) > 0 {
            // SAFETY: as in `free_memory`.
            let _ = unsafe { result::free_host(self.staging.cast()) };
        }
    }
}

impl Queue for Stream {
    fn reserve(&mut self, staging: usize, device: usize) -> Result<(), DeviceFault> {
        let _binding = self.shared.bind()?;
        if self.staging_words < staging {
            self.free_staging();
            let words = with_slack(staging);
            // SAFETY: the new memory is initialised before any slice covers it.
            unsafe {
                self.staging = result::malloc_host(4 * words, 0)?.cast();
                self.staging.write_bytes(0, words);
            }
            self.staging_words = words;
        }
        if self.memory_words < device {
            self.free_memory();
            // SAFETY: kernels read only what a plan has written.
            self.memory = unsafe { result::malloc_sync(4 * with_slack(device)) }?;
            self.memory_words = with_slack(device);
        }
        Ok(())
    }

    fn staging(&mut self) -> &mut [u32] {
        if self.staging_words == 0 {
            return &mut [];
        }
        // SAFETY: `reserve` allocated and initialised these words, and the stream is idle.
        unsafe { slice::from_raw_parts_mut(self.staging, self.staging_words) }
    }

    fn execute(&mut self, plan: &LaunchPlan) -> Result<(), DeviceFault> {
        assert!(plan.words <= self.memory_words && plan.results.end <= self.staging_words);
        let stream = self.stream;
        let on_host = |words: &Range<usize>| self.staging.wrapping_add(words.start).cast();
        let on_device = |words: &Range<usize>| self.memory + 4 * words.start as u64;
        // SAFETY: both memories hold the plan, whose kernels stay within it and get the arguments
        // that they declare. The driver copies those at once, and `submit` outwaits the transfers.
        self.submit(|| unsafe {
            let LaunchPlan { upload, download, .. } = plan;
            if !upload.is_empty() {
                let bytes = 4 * upload.len();
                sys::cuMemcpyHtoDAsync_v2(on_device(upload), on_host(upload), bytes, stream)
                    .result()?;
            }
            for launch in &plan.launches {
                let mut memory = self.memory;
                let mut tables = self.shared.tables;
                let mut own = launch.arguments();
                let mut arguments: [*mut c_void; 3] =
                    [(&raw mut memory).cast(), (&raw mut tables).cast(), own.as_mut_ptr().cast()];
                let kernel = self.shared.kernels[launch.kernel as usize];
                let grid = (launch.groups(), 1, 1);
                result::launch_kernel(kernel, grid, (GROUP_SIZE, 1, 1), 0, stream, &mut arguments)?;
            }
            if !download.is_empty() {
                let bytes = 4 * download.len();
                sys::cuMemcpyDtoHAsync_v2(on_host(download), on_device(download), bytes, stream)
                    .result()?;
            }
            Ok(())
        })
    }

    fn wipe(&mut self, words: usize) -> Result<(), DeviceFault> {
        assert!(words <= self.memory_words);
        // SAFETY: the range is within the allocation.
        self.submit(|| unsafe { result::memset_d8_async(self.memory, 0, 4 * words, self.stream) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _binding = self.shared.bind();
        self.free_memory();
        self.free_staging();
        // SAFETY: the stream is idle, and each handle is released once.
        unsafe {
            if !self.done.is_null() {
                let _ = event::destroy(self.done);
            }
            let _ = stream::destroy(self.stream);
        }
    }
}
