// ECDSA and BIP-340 verification. All is public.
//
// A record is r, s, the key's x and y, and then a digest or the place of a message. The order is
// verify_load and invert (ECDSA only), verify_prepare, verify_multiply, add_generator, invert and
// verify_check.

#define VERIFY_RECORD(i) (args.records + (i) * VERIFY_WORDS)

KERNEL(verify_load) {
    FOR_ITEM(i);
    STORE(COLUMN_K, i, load_big_endian(memory + VERIFY_RECORD(i) + 8));
}

// Sets the digits, (PX, PY) and K so that digits * P + K * G must be the nonce point.
KERNEL(verify_prepare) {
    FOR_ITEM(i);
    GLOBAL const u32 *record = memory + VERIFY_RECORD(i);
    U256 r = load_big_endian(record), factor;
    Xy key = load_point(record + 16);
    if (args.ecdsa) {
        U256 inverse = LOAD(COLUMN_K, i);
        factor = scalar_mul(r, inverse);
        STORE(COLUMN_K, i, scalar_mul(scalar_reduce(load_big_endian(record + 32)), inverse));
    } else {
        U256 hash = hash_message(number_TAG_CHALLENGE(), r, key.x, memory, VERIFY_RECORD(i) + 32);
        factor = scalar_reduce(hash);
        key.y = fe_sub(small(0), key.y);
        STORE(COLUMN_K, i, load_big_endian(record + 8));
    }
    STORE_XY(COLUMN_PX, i, key);
    store_digits_vartime(memory + COLUMN_AT(COLUMN_DIGITS, i), args.stride, factor);
}

// Sets (X, Y, Z) to digits * (PX, PY).
KERNEL(verify_multiply) {
    FOR_ITEM(i);
    Xy table[ENTRY_COUNT];
    STORE(COLUMN_Z, i, fill_table(table, LOAD_XY(COLUMN_PX, i)));
    Xyz sum = sum_digits(table, memory + COLUMN_AT(COLUMN_DIGITS, i), args.stride, DIGITS_PUBLIC);
    sum.z = fe_mul(sum.z, LOAD(COLUMN_Z, i));
    STORE_XYZ(i, sum);
}

KERNEL(verify_check) {
    FOR_ITEM(i);
    GLOBAL const u32 *record = memory + VERIFY_RECORD(i);
    Xyz sum = LOAD_XYZ(i);
    Xy nonce = to_affine(sum);
    U256 r = load_big_endian(record), s = load_big_endian(record + 8);
    u32 valid = args.ecdsa
        ? are_equal(scalar_reduce(nonce.x), r)
        : are_equal(nonce.x, r) & mask_of(~nonce.y.w[0] & 1) & is_below(s, number_ORDER());
    STATUS(i) = fe_is_zero(sum.z) ? STATUS_EXCEPTIONAL : valid ? STATUS_YES : STATUS_NO;
}
