//! The layout of the generator tables, shared with the build script that computes them.
//!
//! A table of `bits`-bit windows holds, for each window i, the odd multiples 1, 3, ...,
//! 2^bits - 1 of 2^(bits·i)·G. An entry is x and then y, each 32 little-endian bytes.

pub type Entry = [u8; 64];

/// Secret scalars scan a whole window for each digit, so it is short.
pub const SECRET_BITS: usize = 6;
/// Public scalars index their table.
pub const PUBLIC_BITS: usize = if cfg!(feature = "lowmemory") { SECRET_BITS } else { 12 };

/// Digits cover 257 bits, since n is added to even scalars.
pub const fn window_count(bits: usize) -> usize {
    257_usize.div_ceil(bits)
}

pub const fn window_len(bits: usize) -> usize {
    1 << (bits - 1)
}
