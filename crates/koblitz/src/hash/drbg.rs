//! RFC 6979's generator (HMAC-DRBG over SHA-256).
//!
//! Signing in batches is bound by these hashes. Each key's two padded blocks are compressed only
//! once, and the zero key's at compile time, so a nonce takes 16 compressions instead of 22.

use sha2::block_api::compress256;

use super::Sha256;
use super::constant::{INITIAL_STATE, compress};
use crate::bytes::wipe;

const PADS: [u8; 2] = [0x36, 0x5c];

const fn zero_key_midstate(pad: u8) -> [u32; 8] {
    compress(INITIAL_STATE, [u32::from_be_bytes([pad; 4]); 16])
}

/// The generator's state, wiped on drop.
pub(crate) struct Drbg {
    /// The RFC's K, as HMAC's inner and outer midstates.
    key: [[u32; 8]; 2],
    /// The RFC's V.
    value: [u8; 32],
    used: bool,
}

impl Drbg {
    /// Steps 3.2 b to g.
    pub(crate) fn new(seed: &[u8]) -> Self {
        let key = const { [zero_key_midstate(PADS[0]), zero_key_midstate(PADS[1])] };
        let mut drbg = Self { key, value: [1; 32], used: false };
        drbg.mix(0, seed);
        drbg.mix(1, seed);
        drbg
    }

    /// Step 3.2 h.
    pub(crate) fn generate(&mut self) -> &[u8; 32] {
        if core::mem::replace(&mut self.used, true) {
            self.mix(0, &[]);
        }
        self.step();
        &self.value
    }

    /// K = HMAC(K, V || separator || seed), then V = HMAC(K, V).
    fn mix(&mut self, separator: u8, seed: &[u8]) {
        let mut key = self.mac(&[&self.value, &[separator], seed]);
        let mut block = [0; 64];
        for (midstate, pad) in self.key.iter_mut().zip(PADS) {
            block = [pad; 64];
            block.iter_mut().zip(&key).for_each(|(byte, key)| *byte ^= key);
            *midstate = INITIAL_STATE;
            compress256(midstate, core::slice::from_ref(&block));
        }
        wipe(&mut key);
        wipe(&mut block);
        self.step();
    }

    /// V = HMAC(K, V).
    fn step(&mut self) {
        self.value = self.mac(&[&self.value]);
    }

    #[inline(always)]
    fn mac(&self, parts: &[&[u8]]) -> [u8; 32] {
        let inner = Sha256::after_one_block(self.key[0]).finalize_with(parts);
        Sha256::after_one_block(self.key[1]).finalize_with(&[&inner])
    }
}

impl Drop for Drbg {
    fn drop(&mut self) {
        wipe(&mut self.key);
        wipe(&mut self.value);
    }
}
