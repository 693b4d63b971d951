//! One batch as a device sees it: a layout of memory and a list of launches.

use std::ops::Range;

use crate::abi::{Args, COLUMN_WORDS, COLUMN_Z, GROUP_SIZE, Kernel, MODE_SCAN};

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

/// Memory holds the input, the statuses, the results and the columns, in that order.
#[derive(Clone)]
pub struct Plan {
    pub statuses: Range<usize>,
    pub results: Range<usize>,
    /// The length of it all.
    pub words: usize,
    /// How many words from the start are secret. If any is, the device's memory is wiped too.
    pub secret_words: usize,
    /// Whether the device's memory must be zeroed first.
    pub starts_blank: bool,
    /// What each further launch starts from.
    pub args: Args,
    pub launches: Vec<(Kernel, Args)>,
}

impl Plan {
    /// A plan for `items` with `results` words each, and columns for `width` items.
    pub fn new(mut input: Layout, items: usize, results: usize, width: usize) -> Self {
        let (statuses, results) = (input.take(items), input.take(items * results));
        // Whole cache lines for each warp.
        let (columns, stride) = (results.end.next_multiple_of(32), width.next_multiple_of(32));
        let words = columns + stride * COLUMN_WORDS;
        assert!(u32::try_from(words).is_ok(), "the limits on a batch keep it addressable");
        let args = Args {
            count: items as u32,
            rows: items as u32,
            columns: columns as u32,
            stride: stride as u32,
            status: statuses.start as u32,
            results: results.start as u32,
            ..Args::default()
        };
        Self {
            statuses,
            results,
            words,
            secret_words: 0,
            starts_blank: false,
            args,
            launches: vec![],
        }
    }

    /// What goes to the device. The statuses go as zeros, so that none is left from before.
    pub fn upload(&self) -> Range<usize> {
        0..self.statuses.end
    }

    /// What comes back.
    pub fn download(&self) -> Range<usize> {
        self.statuses.start..self.results.end
    }

    /// Launches a thread for each of `args.count` items.
    pub fn launch(&mut self, kernel: Kernel) {
        self.launches.push((kernel, Args { threads: self.args.count, ..self.args }));
    }

    /// Inverts a column: modulo n in `MODE_ECDSA`, and otherwise modulo p.
    pub fn invert(&mut self, column: u32, mode: u32) {
        let threads = self.args.count.div_ceil(INVERSION_SHARE as u32);
        self.launches.push((Kernel::Invert, Args { threads, column, mode, ..self.args }));
    }

    pub fn invert_z(&mut self) {
        self.invert(COLUMN_Z, MODE_SCAN);
    }
}

impl Args {
    pub fn groups(&self) -> u32 {
        self.threads.div_ceil(GROUP_SIZE)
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
