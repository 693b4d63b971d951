//! Metal. The CPU and the GPU share a batch's memory, so nothing is transferred.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::ProtocolObject;
use objc2_foundation::{NSError, NSString};
use objc2_metal::{
    MTLBuffer, MTLCommandBuffer, MTLCommandBufferStatus, MTLCommandEncoder, MTLCommandQueue,
    MTLComputeCommandEncoder, MTLComputePipelineState, MTLCopyAllDevices, MTLDevice, MTLLibrary,
    MTLResourceOptions, MTLSize,
};
use zeroize::Zeroize;

use super::{Found, Queue, Queues, with_slack};
use crate::abi::{Args, GROUP_SIZE, Kernel};
use crate::error::Fault;
use crate::plan::Plan;
use crate::{Api, Device, source};

/// The system stops a command buffer that runs for long, and many labels take many launches.
const LAUNCHES_PER_BUFFER: usize = 32;

type Object<P> = Retained<ProtocolObject<P>>;

fn described(error: Retained<NSError>) -> Fault {
    Fault::driver(error.localizedDescription())
}

fn made<T>(object: Option<T>, what: &str) -> Result<T, Fault> {
    object.ok_or_else(|| Fault::Driver(format!("Metal could not make {what}")))
}

pub fn find() -> Vec<Found> {
    let describe = |handle: Object<dyn MTLDevice>| Found {
        device: Device::new(Api::Metal, &handle.name().to_string(), true),
        open: Box::new(move |count| autoreleasepool(|_| open(&handle, count))),
    };
    autoreleasepool(|_| MTLCopyAllDevices().to_vec().into_iter().map(describe).collect())
}

/// Words that both sides can reach.
struct Memory(Object<dyn MTLBuffer>);

// SAFETY: a buffer belongs to no thread. The CPU reaches its contents only through `&mut self`.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    fn new(device: &ProtocolObject<dyn MTLDevice>, words: usize) -> Result<Self, Fault> {
        let options = MTLResourceOptions::StorageModeShared;
        made(device.newBufferWithLength_options(4 * words, options), "a buffer").map(Self)
    }

    fn len(&self) -> usize {
        self.0.length() / 4
    }

    fn words(&mut self) -> &mut [u32] {
        // SAFETY: a shared buffer starts zeroed and aligned, and no command outlives `submit`.
        unsafe { slice::from_raw_parts_mut(self.0.contents().as_ptr().cast(), self.len()) }
    }
}

struct Shared {
    device: Object<dyn MTLDevice>,
    kernels: Vec<Object<dyn MTLComputePipelineState>>,
    tables: Memory,
}

struct MetalQueue {
    shared: Arc<Shared>,
    queue: Object<dyn MTLCommandQueue>,
    memory: Memory,
}

fn open(device: &Object<dyn MTLDevice>, count: usize) -> Queues {
    let text = NSString::from_str(&source::source(Api::Metal));
    let library = device.newLibraryWithSource_options_error(&text, None).map_err(described)?;
    let kernel = |name: &&str| {
        let function = made(library.newFunctionWithName(&NSString::from_str(name)), name)?;
        device.newComputePipelineStateWithFunction_error(&function).map_err(described)
    };
    let kernels = Kernel::NAMES.iter().map(kernel).collect::<Result<_, _>>()?;
    let words = source::tables();
    let mut tables = Memory::new(device, words.len())?;
    tables.words()[..words.len()].copy_from_slice(&words);

    let shared = Arc::new(Shared { device: device.clone(), kernels, tables });
    let queue = |_| {
        let (queue, memory) = (made(device.newCommandQueue(), "a queue")?, Memory::new(device, 1)?);
        Ok(Box::new(MetalQueue { shared: shared.clone(), queue, memory }) as _)
    };
    (0..count).map(queue).collect()
}

impl MetalQueue {
    /// Runs what `encode` puts in a command buffer, and waits for it.
    fn submit(
        &self,
        encode: impl FnOnce(&ProtocolObject<dyn MTLCommandBuffer>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let commands = made(self.queue.commandBuffer(), "a command buffer")?;
        encode(&commands)?;
        commands.commit();
        commands.waitUntilCompleted();
        if commands.status() == MTLCommandBufferStatus::Completed {
            return Ok(());
        }
        Err(commands.error().map_or(Fault::driver("the commands did not complete"), described))
    }

    /// An encoder runs its dispatches one after another.
    fn encode(
        &self,
        encoder: &ProtocolObject<dyn MTLComputeCommandEncoder>,
        launches: &[(Kernel, Args)],
    ) {
        let line = |width| MTLSize { width, height: 1, depth: 1 };
        for (kernel, args) in launches {
            let kernel = &self.shared.kernels[*kernel as usize];
            encoder.setComputePipelineState(kernel);
            // SAFETY: these are every kernel's arguments, and a plan's kernels stay in its memory.
            // Metal copies `args` at once.
            unsafe {
                encoder.setBuffer_offset_atIndex(Some(&self.memory.0), 0, 0);
                encoder.setBuffer_offset_atIndex(Some(&self.shared.tables.0), 0, 1);
                encoder.setBytes_length_atIndex(NonNull::from(args).cast(), size_of::<Args>(), 2);
            }
            let group = kernel.maxTotalThreadsPerThreadgroup().clamp(1, GROUP_SIZE as usize);
            let groups = (args.threads as usize).div_ceil(group);
            encoder.dispatchThreadgroups_threadsPerThreadgroup(line(groups), line(group));
        }
        encoder.endEncoding();
    }
}

impl Queue for MetalQueue {
    fn reserve(&mut self, _: usize, device: usize) -> Result<(), Fault> {
        if self.memory.len() < device {
            self.memory = Memory::new(&self.shared.device, with_slack(device))?;
        }
        Ok(())
    }

    fn staging(&mut self) -> &mut [u32] {
        self.memory.words()
    }

    fn execute(&mut self, plan: &Plan) -> Result<(), Fault> {
        assert!(plan.words <= self.memory.len());
        plan.launches.chunks(LAUNCHES_PER_BUFFER).try_for_each(|launches| {
            autoreleasepool(|_| {
                self.submit(|commands| {
                    self.encode(&*made(commands.computeCommandEncoder(), "an encoder")?, launches);
                    Ok(())
                })
            })
        })
    }

    fn wipe(&mut self, words: usize) -> Result<(), Fault> {
        self.memory.words()[..words].zeroize();
        Ok(())
    }
}
