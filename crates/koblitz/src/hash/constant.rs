//! SHA-256 for constant evaluation, which `sha2` cannot do. It only prepares midstates.

/// The first 32 fractional bits of the `degree`-th roots of the first `N` primes (FIPS 180-4).
const fn prime_roots<const N: usize>(degree: u32) -> [u32; N] {
    let mut words = [0; N];
    let mut count = 0;
    let mut candidate = 2u128;
    while count < N {
        let mut divisor = 2;
        while !candidate.is_multiple_of(divisor) {
            divisor += 1;
        }
        if divisor == candidate {
            let mut root = 0u128;
            let mut bit = 1 << 36;
            while bit > 0 {
                if (root | bit).pow(degree) <= candidate << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            words[count] = root as u32;
            count += 1;
        }
        candidate += 1;
    }
    words
}

pub(crate) const INITIAL_STATE: [u32; 8] = prime_roots(2);
pub(crate) const ROUND_CONSTANTS: [u32; 64] = prime_roots(3);

/// The state after one more block, which is given as big-endian words.
pub(super) const fn compress(mut state: [u32; 8], mut w: [u32; 16]) -> [u32; 8] {
    let mut working = state;
    let mut i = 0;
    while i < 64 {
        if i >= 16 {
            let x = w[(i + 1) % 16];
            let y = w[(i + 14) % 16];
            w[i % 16] = w[i % 16]
                .wrapping_add(x.rotate_right(7) ^ x.rotate_right(18) ^ (x >> 3))
                .wrapping_add(w[(i + 9) % 16])
                .wrapping_add(y.rotate_right(17) ^ y.rotate_right(19) ^ (y >> 10));
        }
        let [a, b, c, d, e, f, g, h] = working;
        let t1 = h
            .wrapping_add(e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25))
            .wrapping_add((e & f) ^ (!e & g))
            .wrapping_add(ROUND_CONSTANTS[i])
            .wrapping_add(w[i % 16]);
        let t2 = (a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22))
            .wrapping_add((a & b) ^ (a & c) ^ (b & c));
        working = [t1.wrapping_add(t2), a, b, c, d.wrapping_add(t1), e, f, g];
        i += 1;
    }
    i = 0;
    while i < 8 {
        state[i] = state[i].wrapping_add(working[i]);
        i += 1;
    }
    state
}

/// SHA-256 of `data`, as big-endian words.
const fn digest(data: &[u8]) -> [u32; 8] {
    let padded = (data.len() + 9).next_multiple_of(64);
    let bits = (data.len() as u64 * 8).to_be_bytes();
    let mut state = INITIAL_STATE;
    let mut block = [0; 16];
    let mut i = 0;
    while i < padded {
        let byte = if i < data.len() {
            data[i]
        } else if i + 8 >= padded {
            bits[i + 8 - padded]
        } else if i == data.len() {
            0x80
        } else {
            0
        };
        block[i / 4 % 16] = block[i / 4 % 16] << 8 | byte as u32;
        i += 1;
        if i.is_multiple_of(64) {
            state = compress(state, block);
        }
    }
    state
}

/// The state after the block `SHA256(tag) || SHA256(tag)`.
pub(crate) const fn midstate(tag: &[u8]) -> [u32; 8] {
    let [a, b, c, d, e, f, g, h] = digest(tag);
    compress(INITIAL_STATE, [a, b, c, d, e, f, g, h, a, b, c, d, e, f, g, h])
}
