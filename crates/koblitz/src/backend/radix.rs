//! Conversion between four 64-bit words and `N` limbs of `bits` bits, for the vector back ends.

use super::lanes::{FOLD, Word};

#[inline(always)]
pub fn unpack<W: Word, const N: usize>(words: [W; 4], bits: u32) -> [W; N] {
    let mut limbs = [words[0]; N];
    for (i, limb) in limbs.iter_mut().enumerate() {
        let word = i * bits as usize / 64;
        let shift = i as u32 * bits % 64;
        let mut value = words[word].shr(shift);
        if shift + bits > 64 && word < 3 {
            value = value.or(words[word + 1].shl(64 - shift));
        }
        *limb = value.low_bits(bits);
    }
    limbs
}

/// Reduces a value below 2p, with limbs below 2^62, to the one below p.
#[inline(always)]
pub fn pack<W: Word, const N: usize>(limbs: &[W; N], bits: u32) -> [W; 4] {
    let top_bits = 256 - (N as u32 - 1) * bits;
    // The value is p or more exactly if adding 2^256 - p reaches bit 256.
    let mut sum = limbs[0].add(W::splat(FOLD));
    for limb in &limbs[1..] {
        sum = sum.shr(bits).add(*limb);
    }
    let mut carry = W::splat(0).sub(sum.shr(top_bits)).and(W::splat(FOLD));

    let mut words = [W::splat(0); 4];
    for (i, limb) in limbs.iter().enumerate() {
        let sum = limb.add(carry);
        carry = sum.shr(bits);
        let word = i * bits as usize / 64;
        let shift = i as u32 * bits % 64;
        // Bit 256 falls off the last word.
        let value = sum.low_bits(bits);
        words[word] = words[word].or(value.shl(shift));
        if shift + bits > 64 && word < 3 {
            words[word + 1] = value.shr(64 - shift);
        }
    }
    words
}
