//! One batch as a device sees it: a layout of memory and a list of launches.

use std::ops::Range;

use crate::abi::{Arguments, COLUMN_WORDS, COLUMN_Z, GROUP_SIZE, Invert, Kernel};

/// The items that share one inversion. It costs 270 products, and each item three more.
const INVERSION_SHARE: usize = 16;

/// Hands out a batch's input words, in order.
#[derive(Default)]
pub struct Layout(usize);

impl Layout {
    pub fn take(&mut self, words: usize) -> Range<usize> {
        self.0 += words;
        self.0 - words..self.0
    }
}

/// Where a range starts, as a kernel's argument. [`LaunchPlan::new`] has checked that it fits.
pub fn position(range: &Range<usize>) -> u32 {
    range.start as u32
}

/// One run of a kernel.
#[derive(Clone)]
pub struct Launch {
    pub kernel: Kernel,
    pub items: u32,
    /// Only `invert` and `scan_multiply` can do with fewer threads than items.
    pub threads: u32,
    /// The place of the columns, and then the kernel's own arguments.
    rest: Vec<u32>,
}

impl Launch {
    /// The kernel's `args`, laid out as `abi::header` declares them.
    pub fn arguments(&self) -> Vec<u32> {
        [&[self.items, self.threads], &self.rest[..]].concat()
    }

    pub fn groups(&self) -> u32 {
        self.threads.div_ceil(GROUP_SIZE)
    }
}

/// Memory holds the input, the statuses, the results and the columns, in that order.
#[derive(Clone)]
pub struct LaunchPlan {
    pub statuses: Range<usize>,
    pub results: Range<usize>,
    /// The length of it all.
    pub words: usize,
    /// How many words from the start are secret. If any is, the device's memory is wiped too.
    pub secret_words: usize,
    /// Whether the device's memory must be zeroed first.
    pub starts_blank: bool,
    /// What goes to the device. The statuses go as zeros, so that none is left from before.
    pub upload: Range<usize>,
    pub launches: Vec<Launch>,
    /// What comes back.
    pub download: Range<usize>,
    columns: u32,
    stride: u32,
}

impl LaunchPlan {
    /// A plan for `items` with `results` words each, and columns for `width` items.
    pub fn new(mut input: Layout, items: usize, results: usize, width: usize) -> Self {
        let statuses = input.take(items);
        let results = input.take(items * results);
        // Whole cache lines for each warp.
        let columns = results.end.next_multiple_of(32);
        let stride = width.next_multiple_of(32);
        let words = columns + stride * COLUMN_WORDS;
        assert!(u32::try_from(words).is_ok(), "the limits on a batch keep it addressable");
        Self {
            upload: 0..statuses.end,
            download: statuses.start..results.end,
            statuses,
            results,
            words,
            secret_words: 0,
            starts_blank: false,
            launches: vec![],
            columns: columns as u32,
            stride: stride as u32,
        }
    }

    /// Adds a launch with a thread for each item.
    pub fn launch(&mut self, items: usize, arguments: impl Arguments) {
        self.push(items, items, arguments);
    }

    /// Inverts the Z column, modulo p.
    pub fn invert_z(&mut self, items: usize) {
        self.push(items, items.div_ceil(INVERSION_SHARE), Invert { column: COLUMN_Z, scalars: 0 });
    }

    /// Inverts a column modulo n.
    pub fn invert_scalars(&mut self, items: usize, column: u32) {
        self.push(items, items.div_ceil(INVERSION_SHARE), Invert { column, scalars: 1 });
    }

    fn push<A: Arguments>(&mut self, items: usize, threads: usize, arguments: A) {
        self.launches.push(Launch {
            kernel: A::KERNEL,
            items: items as u32,
            threads: threads as u32,
            rest: [vec![self.columns, self.stride], arguments.words()].concat(),
        });
    }

    /// Some of the launches, without the transfers.
    pub fn part(&self, launches: Range<usize>) -> Self {
        Self {
            upload: 0..0,
            launches: self.launches[launches].to_vec(),
            download: 0..0,
            statuses: self.statuses.clone(),
            results: self.results.clone(),
            ..*self
        }
    }
}

/// Copies bytes to the start of `words`.
pub fn put(words: &mut [u32], bytes: &[u8]) {
    bytemuck::cast_slice_mut(words)[..bytes.len()].copy_from_slice(bytes);
}

/// Writes a point as the kernels' `load_point` reads it.
pub fn put_point(words: &mut [u32], point: &koblitz::PublicKey) {
    put(words, &point.serialize_uncompressed()[1..]);
}
