//! BIP-340 messages, padded for the kernels' `hash_message`.

use std::ops::Range;

use crate::batches::{Run, split};
use crate::plan::put;

/// One thread hashes a whole message, so longer ones stay on the CPU.
const MAX_BYTES: usize = 1 << 16;
/// The words of messages that a batch may have for each item that it has room for. They take less
/// time to hash than the item does to verify.
const WORDS_PER_ITEM: usize = 128;
/// The most planted items in a batch.
const PLANTED_ITEMS: usize = 2;
/// The tag's block and two numbers come before a message, in the nonce as in the challenge.
const BYTES_BEFORE: usize = 128;

/// The words that a message takes. A digest, for ECDSA, is `None` and lives in its record.
pub fn words(message: Option<&[u8]>) -> usize {
    message.map_or(0, |message| (message.len() + 9).next_multiple_of(64) / 4)
}

/// Runs that, with their messages and the planted items, fit a batch of `capacity` items.
pub fn runs<T>(items: &[T], capacity: usize, message: impl Fn(&T) -> Option<&[u8]>) -> Vec<Run> {
    let max_words = (capacity * WORDS_PER_ITEM).max(MAX_BYTES / 2);
    split(items.len(), capacity - PLANTED_ITEMS, max_words, |i| match message(&items[i]) {
        Some(message) if message.len() > MAX_BYTES => usize::MAX,
        message => words(message),
    })
}

/// Pads a message into the start of `free`, and notes its position and blocks at `place`.
pub fn write(memory: &mut [u32], free: &mut Range<usize>, place: usize, message: &[u8]) {
    let len = words(Some(message));
    let blocks = &mut memory[free.start..][..len];
    blocks.fill(0);
    put(blocks, message);
    bytemuck::cast_slice_mut::<_, u8>(blocks)[message.len()] = 0x80;
    put(&mut blocks[len - 2..], &(8 * (BYTES_BEFORE + message.len()) as u64).to_be_bytes());
    memory[place..][..2].copy_from_slice(&[free.start as u32, len as u32 / 16]);
    free.start += len;
}
