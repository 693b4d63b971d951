//! OpenCL 1.2.

use std::ptr;
use std::sync::{Arc, Mutex};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{self, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, ClMem};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::{Found, Queue, Queues, with_slack};
use crate::abi::{self, GROUP_SIZE};
use crate::error::Fault;
use crate::plan::Plan;
use crate::{Api, Device, source};

impl From<ClError> for Fault {
    fn from(error: ClError) -> Self {
        Self::driver(error)
    }
}

pub fn find() -> Result<Vec<Found>, String> {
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
        let device = Device::new(Api::OpenCl, &handle.name().ok()?, is_gpu);
        Some(Found { device, open: Box::new(move |count| open(handle, is_gpu, count)) })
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

fn open(device: device::Device, is_gpu: bool, count: usize) -> Queues {
    let context = Context::from_device(&device)?;
    let options = if is_gpu { "-cl-std=CL1.2" } else { "-cl-std=CL1.2 -DCPU_DEVICE" };
    let program =
        Program::create_and_build_from_source(&context, &source::source(Api::OpenCl), options)
            .map_err(|log| Fault::Driver(format!("the kernels did not compile: {log}")))?;
    let (mut words, flags) = (source::tables(), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR);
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
        let kernels = abi::Kernel::NAMES.iter().map(kernel).collect::<Result<_, Fault>>()?;
        let (queue, shared) = (CommandQueue::create_default(&shared.context, 0)?, shared.clone());
        Ok(Box::new(ClQueue { kernels, memory: None, staging: vec![], queue, shared }) as _)
    };
    (0..count).map(queue).collect()
}

fn reserved(memory: &mut Option<(Buffer<u32>, usize)>, words: usize) -> &mut Buffer<u32> {
    &mut memory.as_mut().filter(|memory| words <= memory.1).expect("memory was reserved").0
}

impl Queue for ClQueue {
    fn reserve(&mut self, staging: usize, device: usize) -> Result<(), Fault> {
        if self.staging.len() < staging {
            self.staging = vec![0; with_slack(staging)];
        }
        if self.memory.as_ref().is_none_or(|memory| memory.1 < device) {
            self.memory = None;
            let (context, words) = (&self.shared.context, with_slack(device));
            // SAFETY: there is no host pointer.
            let buffer =
                unsafe { Buffer::create(context, CL_MEM_READ_WRITE, words, ptr::null_mut()) };
            self.memory = Some((buffer?, words));
        }
        Ok(())
    }

    fn staging(&mut self) -> &mut [u32] {
        &mut self.staging
    }

    fn execute(&mut self, plan: &Plan) -> Result<(), Fault> {
        let (queue, memory) = (&self.queue, reserved(&mut self.memory, plan.words));
        let upload = &self.staging[plan.upload()];
        // SAFETY: the transfer blocks, and the buffer holds the whole plan.
        unsafe { queue.enqueue_write_buffer(memory, CL_BLOCKING, 0, upload, &[]) }?;
        for (kernel, args) in &plan.launches {
            let (kernel, group) = &self.kernels[*kernel as usize];
            let threads = (args.groups() * GROUP_SIZE) as usize;
            // SAFETY: these are every kernel's arguments, and a plan's kernels stay in its memory.
            unsafe {
                kernel.set_arg(0, &memory.get())?;
                kernel.set_arg(1, &self.shared.tables.get())?;
                kernel.set_arg(2, args)?;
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
        let (offset, download) = (4 * plan.download().start, &mut self.staging[plan.download()]);
        // SAFETY: as for the upload.
        unsafe { queue.enqueue_read_buffer(memory, CL_BLOCKING, offset, download, &[]) }?;
        Ok(())
    }

    fn wipe(&mut self, words: usize) -> Result<(), Fault> {
        let memory = reserved(&mut self.memory, words);
        // SAFETY: the range is within the buffer, and the driver copies the pattern at once.
        unsafe { self.queue.enqueue_fill_buffer(memory, &[0], 0, 4 * words, &[]) }?;
        Ok(self.queue.finish()?)
    }
}
