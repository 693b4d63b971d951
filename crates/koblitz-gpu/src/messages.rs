//! BIP-340 messages, padded for the kernels' `hash_message`.

use std::ops::Range;

use crate::batches::{Run, split};
use crate::plan::put;

/// One thread hashes a whole message, so longer ones stay on the CPU.
const MAX_BYTES: usize = 1 << 16;
/// The most words of messages in a batch.
const MAX_BATCH_WORDS: usize = 1 << 24;
/// The tag's block and two numbers come before a message, in the nonce as in the challenge.
const BYTES_BEFORE: usize = 128;

/// The words that a message takes. A digest, for ECDSA, is `None` and lives in its record.
pub fn words(message: Option<&[u8]>) -> usize {
    message.map_or(0, |message| (message.len() + 9).next_multiple_of(64) / 4)
}

/// Runs of at most `max_items` whose messages fit a batch.
pub fn runs<T>(items: &[T], max_items: usize, message: impl Fn(&T) -> Option<&[u8]>) -> Vec<Run> {
    split(items.len(), max_items, MAX_BATCH_WORDS, |i| match message(&items[i]) {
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
