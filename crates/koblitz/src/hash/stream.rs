//! Buffering and padding over `sha2`'s compression function, so that a hash can start from a
//! constant midstate.

use sha2::block_api::compress256;

use super::constant::INITIAL_STATE;
use crate::bytes::wipe;
use crate::hex::redact_debug;

/// An incremental SHA-256, wiped on drop.
#[derive(Clone)]
pub struct Sha256 {
    state: [u32; 8],
    buffer: [u8; 64],
    /// Bytes absorbed, of which the last `length % 64` wait in `buffer`.
    length: u64,
}

impl Sha256 {
    /// A hasher that has absorbed nothing.
    pub const fn new() -> Self {
        Self { state: INITIAL_STATE, buffer: [0; 64], length: 0 }
    }

    #[inline]
    pub(super) const fn after_one_block(state: [u32; 8]) -> Self {
        Self { state, buffer: [0; 64], length: 64 }
    }

    /// Absorbs `data`.
    #[inline]
    pub fn update(&mut self, mut data: &[u8]) {
        let used = (self.length % 64) as usize;
        self.length += data.len() as u64;
        if used > 0 {
            let Some((head, rest)) = data.split_at_checked(64 - used) else {
                return self.buffer[used..][..data.len()].copy_from_slice(data);
            };
            self.buffer[used..].copy_from_slice(head);
            compress256(&mut self.state, core::slice::from_ref(&self.buffer));
            data = rest;
        }
        let (blocks, tail) = data.as_chunks();
        if !blocks.is_empty() {
            compress256(&mut self.state, blocks);
        }
        self.buffer[..tail.len()].copy_from_slice(tail);
    }

    /// A copy whose state is declared public. Only whole blocks may have been absorbed, so that no
    /// input is left in the buffer.
    pub(crate) fn declassify(&self) -> Self {
        debug_assert!(self.length.is_multiple_of(64));
        Self { state: crate::ct::declassify(self.state), buffer: [0; 64], length: self.length }
    }

    /// The digest of everything absorbed.
    pub fn finalize(mut self) -> [u8; 32] {
        self.finalize_with(&[])
    }

    /// Absorbs `parts` and pads. It works in place, since a move would leave an unwiped copy.
    #[inline]
    pub(crate) fn finalize_with(&mut self, parts: &[&[u8]]) -> [u8; 32] {
        for part in parts {
            self.update(part);
        }
        let used = (self.length % 64) as usize;
        self.buffer[used] = 0x80;
        self.buffer[used + 1..].fill(0);
        if used >= 56 {
            compress256(&mut self.state, core::slice::from_ref(&self.buffer));
            self.buffer = [0; 64];
        }
        self.buffer[56..].copy_from_slice(&(self.length * 8).to_be_bytes());
        compress256(&mut self.state, core::slice::from_ref(&self.buffer));

        let mut digest = [0; 32];
        for (bytes, word) in digest.as_chunks_mut().0.iter_mut().zip(self.state) {
            *bytes = word.to_be_bytes();
        }
        digest
    }
}

impl Default for Sha256 {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Sha256 {
    #[inline]
    fn drop(&mut self) {
        wipe(&mut self.state);
        wipe(&mut self.buffer);
    }
}

redact_debug!(Sha256);
