// ECDSA (RFC 6979) and BIP-340 signing. No branch or address depends on a key or a nonce.
//
// A record is the key and a digest, or the key, auxiliary randomness, the public x and the place of
// a message. The order is sign_nonce, multiply_generator, invert, invert for K (ECDSA only) and
// sign_finish.

#define SIGN_RECORD(i) (args.records + (i) * SIGN_WORDS)

typedef struct { U256 inner, outer; } HmacKey;

INLINE U256 xor_words(U256 a, u32 pattern) {
    EACH_WORD(i) a.w[i] ^= pattern;
    return a;
}

INLINE U256 padded_key_state(U256 key, u32 pad) {
    return compress(number_SHA256_INITIAL(), xor_words(key, pad), xor_words(small(0), pad));
}

INLINE HmacKey hmac_key(U256 key) {
    HmacKey r = {padded_key_state(key, 0x36363636), padded_key_state(key, 0x5c5c5c5c)};
    return r;
}

INLINE U256 hmac_of(HmacKey key, U256 value) {
    return finish_with(key.outer, finish_with(key.inner, value));
}

// The first candidate only. One that is out of range becomes zero, which is exceptional.
INLINE U256 rfc6979_nonce(U256 secret, U256 digest) {
    HmacKey key = hmac_key(small(0));
    U256 value = xor_words(small(0), 0x01010101);
    ROLLED for (u32 marker = 0; marker < 2; marker++) {
        // The value, the marker byte, the secret and the digest.
        U256 state = compress(key.inner, value, shift_right(secret, marker, 8));
        U256 last = padding((u64)digest.w[0] << 56 | (u64)0x80 << 48, 64 + 97);
        state = compress(state, shift_right(digest, secret.w[0], 8), last);
        key = hmac_key(finish_with(key.outer, state));
        value = hmac_of(key, value);
    }
    value = hmac_of(key, value);
    return choose(is_below(value, number_ORDER()), value, small(0));
}

KERNEL(sign_nonce) {
    FOR_ITEM(i);
    GLOBAL const u32 *record = memory + SIGN_RECORD(i);
    U256 secret = load_big_endian(record), second = load_big_endian(record + 8), nonce;
    if (args.ecdsa) {
        nonce = rfc6979_nonce(secret, scalar_reduce(second));
    } else {
        U256 masked = finish_with(number_TAG_AUX(), second), x = load_big_endian(record + 16);
        EACH_WORD(j) masked.w[j] ^= secret.w[j];
        nonce = hash_message(number_TAG_NONCE(), masked, x, memory, SIGN_RECORD(i) + 24);
    }
    STORE(COLUMN_K, i, scalar_reduce(nonce));
}

KERNEL(sign_finish) {
    FOR_ITEM(i);
    GLOBAL const u32 *record = memory + SIGN_RECORD(i);
    Xy point = to_affine(LOAD_XYZ(i));
    U256 secret = load_big_endian(record), k = LOAD(COLUMN_K, i), r = point.x, s;
    if (args.ecdsa) {
        r = scalar_reduce(r);
        U256 digest = scalar_reduce(load_big_endian(record + 8));
        s = scalar_mul(scalar_add(digest, scalar_plain_mul(r, secret)), k);
        s = choose(is_below(scalar_negate(s), s), scalar_negate(s), s);
    } else {
        U256 x = load_big_endian(record + 16);
        U256 hash = hash_message(number_TAG_CHALLENGE(), r, x, memory, SIGN_RECORD(i) + 24);
        k = choose(mask_of(point.y.w[0] & 1), scalar_negate(k), k);
        s = scalar_add(k, scalar_plain_mul(scalar_reduce(hash), secret));
    }
    // With r = 0, s would give away the nonce or the key.
    u32 is_exceptional = is_zero(r) | is_zero(s);
    store_big_endian(memory + args.results + 16 * i, r);
    store_big_endian(memory + args.results + 16 * i + 8, choose(is_exceptional, small(0), s));
    STATUS(i) = (STATUS_EXCEPTIONAL & is_exceptional) | (STATUS_YES & ~is_exceptional);
}
