//! Metal. The CPU and the GPU share a batch's memory, so nothing is transferred.

use std::ptr::NonNull;
use std::sync::Arc;
use std::{io, slice};

use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::ProtocolObject;
use objc2_foundation::{NSArray, NSError, NSProcessInfo, NSString, NSURL};
use objc2_metal::{
    MTLBinaryArchive, MTLBinaryArchiveDescriptor, MTLBuffer, MTLCommandBuffer,
    MTLCommandBufferStatus, MTLCommandEncoder, MTLCommandQueue, MTLComputeCommandEncoder,
    MTLComputePipelineDescriptor, MTLComputePipelineState, MTLCopyAllDevices, MTLDevice,
    MTLLibrary, MTLPipelineOption, MTLResourceOptions, MTLSize,
};
use zeroize::Zeroize;

use super::cache::Entry;
use super::queue::{Queue, Queues, Unopened, with_slack};
use crate::abi::{GROUP_SIZE, Kernel};
use crate::device::{Api, Device};
use crate::fault::DeviceFault;
use crate::plan::{Launch, LaunchPlan};
use crate::source;

/// The system stops a command buffer that runs for long, and many labels take many launches.
const LAUNCHES_PER_BUFFER: usize = 32;

type Object<P> = Retained<ProtocolObject<P>>;

fn described(error: Retained<NSError>) -> DeviceFault {
    DeviceFault::driver(error.localizedDescription())
}

fn made<T>(object: Option<T>, what: &str) -> Result<T, DeviceFault> {
    object.ok_or_else(|| DeviceFault::Driver(format!("Metal could not make {what}")))
}

pub fn find() -> Vec<Unopened> {
    let describe = |handle: Object<dyn MTLDevice>| Unopened {
        device: Device::new(Api::Metal, &handle.name().to_string(), true, None),
        faster_api: None,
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
    fn new(device: &ProtocolObject<dyn MTLDevice>, words: usize) -> Result<Self, DeviceFault> {
        let options = MTLResourceOptions::StorageModeShared;
        device.newBufferWithLength_options(4 * words, options).map(Self).ok_or(DeviceFault::NoRoom)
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

/// The machine code of these pipelines from the cache, or else compiled and put there. With `None`,
/// Metal compiles each as it is made.
fn archive(
    device: &Object<dyn MTLDevice>,
    text: &str,
    pipelines: &[Retained<MTLComputePipelineDescriptor>],
) -> Option<Object<dyn MTLBinaryArchive>> {
    let system = NSProcessInfo::processInfo().operatingSystemVersionString().to_string();
    let entry = Entry::find(&[text, &device.name().to_string(), &system])?;
    let load = |url: Option<&NSURL>| {
        let descriptor = MTLBinaryArchiveDescriptor::new();
        descriptor.setUrl(url);
        device.newBinaryArchiveWithDescriptor_error(&descriptor).ok()
    };
    if let Some(archive) =
        entry.read().and_then(|_| load(Some(&*NSURL::from_file_path(&entry.path)?)))
    {
        return Some(archive);
    }
    let archive = load(None)?;
    for pipeline in pipelines {
        archive.addComputePipelineFunctionsWithDescriptor_error(pipeline).ok()?;
    }
    entry.store(|path| {
        let url = NSURL::from_file_path(path).ok_or(io::ErrorKind::InvalidFilename)?;
        archive.serializeToURL_error(&url).map_err(|_| io::ErrorKind::Other.into())
    });
    Some(archive)
}

fn build(
    device: &Object<dyn MTLDevice>,
) -> Result<Vec<Object<dyn MTLComputePipelineState>>, DeviceFault> {
    let text = source::source(Api::Metal);
    let library = device.newLibraryWithSource_options_error(&NSString::from_str(&text), None);
    let library = library.map_err(described)?;
    let describe = |name: &&str| {
        let function = made(library.newFunctionWithName(&NSString::from_str(name)), name)?;
        let pipeline = MTLComputePipelineDescriptor::new();
        pipeline.setComputeFunction(Some(&function));
        Ok(pipeline)
    };
    let pipelines: Vec<_> =
        Kernel::NAMES.iter().map(describe).collect::<Result<_, DeviceFault>>()?;
    let archives = archive(device, &text, &pipelines).map(|it| NSArray::from_retained_slice(&[it]));
    let make = |pipeline: &Retained<MTLComputePipelineDescriptor>| {
        pipeline.setBinaryArchives(archives.as_deref());
        let options = MTLPipelineOption::empty();
        device
            .newComputePipelineStateWithDescriptor_options_reflection_error(pipeline, options, None)
            .map_err(described)
    };
    pipelines.iter().map(make).collect()
}

fn open(device: &Object<dyn MTLDevice>, count: usize) -> Queues {
    let kernels = build(device)?;
    let words = source::tables();
    let mut tables = Memory::new(device, words.len())?;
    tables.words()[..words.len()].copy_from_slice(&words);

    let shared = Arc::new(Shared { device: device.clone(), kernels, tables });
    let queue = |_| {
        let queue = made(device.newCommandQueue(), "a queue")?;
        let memory = Memory::new(device, 1)?;
        Ok(Box::new(MetalQueue { shared: shared.clone(), queue, memory }) as _)
    };
    (0..count).map(queue).collect()
}

impl MetalQueue {
    /// Runs what `encode` puts in a command buffer, and waits for it.
    fn submit(
        &self,
        encode: impl FnOnce(&ProtocolObject<dyn MTLCommandBuffer>) -> Result<(), DeviceFault>,
    ) -> Result<(), DeviceFault> {
        let commands = made(self.queue.commandBuffer(), "a command buffer")?;
        encode(&commands)?;
        commands.commit();
        commands.waitUntilCompleted();
        if commands.status() == MTLCommandBufferStatus::Completed {
            return Ok(());
        }
        Err(commands
            .error()
            .map_or(DeviceFault::driver("the commands did not complete"), described))
    }

    /// An encoder runs its dispatches one after another.
    fn encode(&self, encoder: &ProtocolObject<dyn MTLComputeCommandEncoder>, launches: &[Launch]) {
        let line = |width| MTLSize { width, height: 1, depth: 1 };
        for launch in launches {
            let kernel = &self.shared.kernels[launch.kernel as usize];
            let own = launch.arguments();
            encoder.setComputePipelineState(kernel);
            // SAFETY: the kernel declares these arguments, and stays in the plan's memory. Metal
            // copies its own at once.
            unsafe {
                encoder.setBuffer_offset_atIndex(Some(&self.memory.0), 0, 0);
                encoder.setBuffer_offset_atIndex(Some(&self.shared.tables.0), 0, 1);
                encoder.setBytes_length_atIndex(NonNull::from(&own[..]).cast(), 4 * own.len(), 2);
            }
            let group = kernel.maxTotalThreadsPerThreadgroup().clamp(1, GROUP_SIZE as usize);
            let groups = (launch.threads as usize).div_ceil(group);
            encoder.dispatchThreadgroups_threadsPerThreadgroup(line(groups), line(group));
        }
        encoder.endEncoding();
    }
}

impl Queue for MetalQueue {
    fn reserve(&mut self, _: usize, device: usize) -> Result<(), DeviceFault> {
        if self.memory.len() < device {
            self.memory = Memory::new(&self.shared.device, with_slack(device))?;
        }
        Ok(())
    }

    fn staging(&mut self) -> &mut [u32] {
        self.memory.words()
    }

    fn execute(&mut self, plan: &LaunchPlan) -> Result<(), DeviceFault> {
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

    fn wipe(&mut self, words: usize) -> Result<(), DeviceFault> {
        self.memory.words()[..words].zeroize();
        Ok(())
    }
}
