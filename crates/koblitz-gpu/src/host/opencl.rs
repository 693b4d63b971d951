//! OpenCL 1.2.

use std::sync::{Arc, Mutex};
use std::{fs, io, ptr};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{self, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU};
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES, ClError, DLOPEN_RUNTIME_LOAD_FAILED,
};
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, ClMem};
use opencl3::platform::{Platform, get_platforms};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::cache::Entry;
use super::queue::{Queue, Queues, Unopened, with_slack};
use crate::abi::{self, GROUP_SIZE};
use crate::device::{Api, Device};
use crate::fault::DeviceFault;
use crate::plan::LaunchPlan;
use crate::source;

/// NVIDIA's number among PCI vendors.
const NVIDIA: u32 = 0x10de;

impl From<ClError> for DeviceFault {
    fn from(error: ClError) -> Self {
        Self::driver(error)
    }
}

pub fn find() -> Result<Vec<Unopened>, String> {
    // PoCL reports no device to a thread that asks while another is initialising it.
    static LISTING: Mutex<()> = Mutex::new(());
    let _turn = LISTING.lock();
    let platforms = get_platforms().map_err(|error| match error.0 {
        DLOPEN_RUNTIME_LOAD_FAILED => "the OpenCL library is not installed".into(),
        _ => format!("OpenCL has no platform ({error})"),
    })?;
    let ids = platforms.iter().flat_map(|p| p.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let found = ids.map(device::Device::new).filter_map(|handle| {
        let is_gpu = handle.dev_type().ok()? & CL_DEVICE_TYPE_GPU != 0;
        let units = handle.max_compute_units().ok();
        let device = Device::new(Api::OpenCl, &handle.name().ok()?, is_gpu, units);
        let faster_api = match handle.vendor_id() {
            _ if cfg!(target_os = "macos") => Some(Api::Metal),
            Ok(NVIDIA) => Some(Api::Cuda),
            _ => None,
        };
        Some(Unopened {
            device,
            faster_api,
            open: Box::new(move |count| open(handle, is_gpu, count)),
        })
    });
    Ok(found.collect())
}

struct Shared {
    tables: Buffer<u32>,
    program: Program,
    context: Context,
}

struct ClQueue {
    /// Each with its work-group size. Arguments are part of a kernel, so queues cannot share one.
    kernels: Vec<(Kernel, usize)>,
    /// The buffer and its length.
    memory: Option<(Buffer<u32>, usize)>,
    staging: Vec<u32>,
    queue: CommandQueue,
    shared: Arc<Shared>,
}

/// The program from the cache, or else compiled and put there.
fn build(context: &Context, device: device::Device, options: &str) -> Result<Program, DeviceFault> {
    let text = source::source(Api::OpenCl);
    let platform = Platform::new(device.platform()?).version()?;
    let driver = [platform, device.name()?, device.version()?, device.driver_version()?].join(" ");
    let entry = Entry::find(&[&text, options, &driver]);
    if let Some(binary) = entry.as_ref().and_then(Entry::read)
        && let Ok(program) = Program::create_and_build_from_binary(context, &[&binary], options)
    {
        return Ok(program);
    }
    let program = Program::create_and_build_from_source(context, &text, options)
        .map_err(|log| DeviceFault::Driver(format!("the kernels did not compile: {log}")))?;
    if let Some(entry) = entry {
        entry.store(|path| match program.get_binaries().as_deref() {
            Ok([binary]) if !binary.is_empty() => fs::write(path, binary),
            _ => Err(io::ErrorKind::Unsupported.into()),
        });
    }
    Ok(program)
}

fn open(device: device::Device, is_gpu: bool, count: usize) -> Queues {
    let context = Context::from_device(&device)?;
    let options = if is_gpu { "-cl-std=CL1.2" } else { "-cl-std=CL1.2 -DCPU_DEVICE" };
    let program = build(&context, device, options)?;
    let mut words = source::tables();
    let flags = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    // SAFETY: the driver copies `words.len()` words from the pointer before it returns.
    let tables =
        unsafe { Buffer::create(&context, flags, words.len(), words.as_mut_ptr().cast()) }?;
    let shared = Arc::new(Shared { tables, program, context });

    let kernel = |name: &&str| {
        let kernel = Kernel::create(&shared.program, name)?;
        let limit = kernel.get_work_group_size(device.id())?.clamp(1, GROUP_SIZE as usize);
        Ok((kernel, 1 << limit.ilog2()))
    };
    let queue = |_| {
        let kernels = abi::Kernel::NAMES.iter().map(kernel).collect::<Result<_, DeviceFault>>()?;
        let queue = CommandQueue::create_default(&shared.context, 0)?;
        let shared = shared.clone();
        Ok(Box::new(ClQueue { kernels, memory: None, staging: vec![], queue, shared }) as _)
    };
    (0..count).map(queue).collect()
}

fn reserved(memory: &mut Option<(Buffer<u32>, usize)>, words: usize) -> &mut Buffer<u32> {
    &mut memory.as_mut().filter(|memory| words <= memory.1).expect("memory was reserved").0
}

fn allocation_fault(error: ClError) -> DeviceFault {
    match error.0 {
        CL_INVALID_BUFFER_SIZE
        | CL_MEM_OBJECT_ALLOCATION_FAILURE
        | CL_OUT_OF_HOST_MEMORY
        | CL_OUT_OF_RESOURCES => DeviceFault::NoRoom,
        _ => error.into(),
    }
}

impl ClQueue {
    /// Drivers allocate at a buffer's first use, so this uses it: a lack of memory shows here.
    fn allocate(&self, words: usize) -> Result<Buffer<u32>, ClError> {
        let context = &self.shared.context;
        // SAFETY: there is no host pointer, and the transfer blocks and lies within the buffer.
        unsafe {
            let mut buffer = Buffer::create(context, CL_MEM_READ_WRITE, words, ptr::null_mut())?;
            self.queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &[0], &[])?;
            Ok(buffer)
        }
    }
}

impl Queue for ClQueue {
    fn reserve(&mut self, staging: usize, device: usize) -> Result<(), DeviceFault> {
        if self.memory.as_ref().is_none_or(|memory| memory.1 < device) {
            self.memory = None;
            let words = with_slack(device);
            self.memory = Some((self.allocate(words).map_err(allocation_fault)?, words));
        }
        if self.staging.len() < staging {
            self.staging = vec![0; with_slack(staging)];
        }
        Ok(())
    }

    fn staging(&mut self) -> &mut [u32] {
        &mut self.staging
    }

    fn execute(&mut self, plan: &LaunchPlan) -> Result<(), DeviceFault> {
        let queue = &self.queue;
        let memory = reserved(&mut self.memory, plan.words);
        if !plan.upload.is_empty() {
            let upload = &self.staging[plan.upload.clone()];
            let offset = 4 * plan.upload.start;
            // SAFETY: the transfer blocks, and the buffer holds the whole plan.
            unsafe { queue.enqueue_write_buffer(memory, CL_BLOCKING, offset, upload, &[]) }?;
        }
        for launch in &plan.launches {
            let (kernel, group) = &self.kernels[launch.kernel as usize];
            let threads = (launch.groups() * GROUP_SIZE) as usize;
            let own = launch.arguments();
            // SAFETY: the kernel declares these arguments, and stays in the plan's memory.
            unsafe {
                kernel.set_arg(0, &memory.get())?;
                kernel.set_arg(1, &self.shared.tables.get())?;
                set_kernel_arg(kernel.get(), 2, 4 * own.len(), own.as_ptr().cast())
                    .map_err(ClError)?;
                queue.enqueue_nd_range_kernel(
                    kernel.get(),
                    1,
                    ptr::null(),
                    &threads,
                    group,
                    &[],
                )?;
            }
        }
        if !plan.download.is_empty() {
            let download = &mut self.staging[plan.download.clone()];
            let offset = 4 * plan.download.start;
            // SAFETY: as for the upload.
            unsafe { queue.enqueue_read_buffer(memory, CL_BLOCKING, offset, download, &[]) }?;
        }
        Ok(queue.finish()?)
    }

    fn wipe(&mut self, words: usize) -> Result<(), DeviceFault> {
        let memory = reserved(&mut self.memory, words);
        // SAFETY: the range is within the buffer, and the driver copies the pattern at once.
        unsafe { self.queue.enqueue_fill_buffer(memory, &[0], 0, 4 * words, &[]) }?;
        Ok(self.queue.finish()?)
    }
}
