// SHA-256. A state, a digest and each half of a block are 256-bit numbers, read as big-endian.

NUMBER(SHA256_INITIAL)
NUMBER(TAG_SHARED_SECRET)
NUMBER(TAG_AUX)
NUMBER(TAG_NONCE)
NUMBER(TAG_CHALLENGE)
CONSTANT u32 ROUND_CONSTANTS[64] = SHA256_ROUNDS;

INLINE u32 turn(u32 a, u32 bits) { return a >> bits | a << (32 - bits); }

OUTLINE U256 compress(U256 state, U256 first, U256 second) {
    u32 w[16];
    EACH_WORD(i) {
        w[i] = first.w[7 - i];
        w[i + 8] = second.w[7 - i];
    }
    U256 s = state;
    ROLLED for (int done = 0; done < 64; done += 16) {
        UNROLL for (int i = 0; i < 16; i++) {
            u32 a = s.w[7], b = s.w[6], c = s.w[5], e = s.w[3], f = s.w[2], g = s.w[1];
            u32 t1 = s.w[0] + (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) + ((e & f) ^ (~e & g)) +
                     ROUND_CONSTANTS[done + i] + w[i];
            u32 t2 = (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
            UNROLL for (int j = 0; j < 7; j++) s.w[j] = s.w[j + 1];
            s.w[3] += t1;
            s.w[7] = t1 + t2;
        }
        if (done == 48) break;
        UNROLL for (int i = 0; i < 16; i++) {
            u32 x = w[(i + 1) & 15], y = w[(i + 14) & 15];
            w[i] += (turn(x, 7) ^ turn(x, 18) ^ x >> 3) + w[(i + 9) & 15] +
                    (turn(y, 17) ^ turn(y, 19) ^ y >> 10);
        }
    }
    EACH_WORD(i) state.w[i] += s.w[i];
    return state;
}

// The last half block of a message of `bytes` bytes. `head` is its first eight bytes.
INLINE U256 padding(u64 head, u32 bytes) {
    U256 r = {{8 * bytes, 0, 0, 0, 0, 0, (u32)head, (u32)(head >> 32)}};
    return r;
}

// Ends a hash whose state has taken one block, with 32 more bytes.
INLINE U256 finish_with(U256 state, U256 last) {
    return compress(state, last, padding((u64)0x80 << 56, 96));
}

// A BIP-340 hash of two numbers and a message. `place` holds where the host put the message,
// already padded, and its count of blocks.
INLINE U256 hash_message(U256 tag, U256 a, U256 b, GLOBAL const u32 *memory, u32 place) {
    U256 state = compress(tag, a, b);
    GLOBAL const u32 *block = memory + memory[place];
    ROLLED for (u32 left = memory[place + 1]; left > 0; left--, block += 16) {
        state = compress(state, load_big_endian(block), load_big_endian(block + 8));
    }
    return state;
}
