// Arithmetic modulo p = 2^256 - 2^32 - FOLD. Any 256-bit value is a valid element, so only
// `fe_normal` gives a unique one. Nothing here branches on a value.

NUMBER(FIELD_P)

// a + low + high * 2^32 + top * 2^64, where `top` is small.
INLINE U256 fe_add_short(U256 a, u32 low, u32 high, u32 top) {
    U256 addend = {{low, high, top, 0, 0, 0, 0, 0}};
    u32 carry, cc;
    a = sum_of(a, addend, &carry);
    // After a carry the sum is below the addend, so this one stops within three words.
    a.w[0] = add_first(a.w[0], mask_of(carry) & FOLD, &cc);
    a.w[1] = add_next(a.w[1], carry, &cc);
    a.w[2] = add_last(a.w[2], 0, &cc);
    return a;
}

// a + over * 2^256, where `over` is below 2^22.
INLINE U256 fe_fold(U256 a, u32 over) { return fe_add_short(a, over * FOLD, over, 0); }

HOT U256 fe_add(U256 a, U256 b) {
    u32 carry;
    a = sum_of(a, b, &carry);
    return fe_fold(a, carry);
}

HOT U256 fe_sub(U256 a, U256 b) {
    u32 borrow, cc;
    a = difference_of(a, b, &borrow);
    U256 fold = {{borrow & FOLD, borrow & 1, 0, 0, 0, 0, 0, 0}};
    a = difference_of(a, fold, &borrow);
    // After a second borrow a is at least p, so this one stops within two words.
    a.w[0] = sub_first(a.w[0], borrow & FOLD, &cc);
    a.w[1] = sub_last(a.w[1], borrow & 1, &cc);
    return a;
}

// a * 2^bits, for 1 to 22 bits.
HOT U256 fe_shift(U256 a, u32 bits) {
    u32 over = a.w[7] >> (32 - bits);
    UNROLL for (int i = 7; i > 0; i--) a.w[i] = a.w[i] << bits | a.w[i - 1] >> (32 - bits);
    a.w[0] <<= bits;
    return fe_fold(a, over);
}

HOT U256 fe_negate_if(u32 mask, U256 a) { return choose(mask, fe_sub(small(0), a), a); }
HOT U256 fe_normal(U256 a) { return reduce_once(a, 0, number_FIELD_P()); }
HOT u32 fe_is_zero(U256 a) { return is_zero(a) | are_equal(a, number_FIELD_P()); }

// low + high * (2^32 + FOLD). The odd accumulator starts as `high`, which gives the first term.
INLINE U256 fe_reduce(U512 a) {
    U256 even = a.low, odd = a.high;
    u32 cc;
    mad_first(even.w, a.high.w[0], FOLD, &cc);
    UNROLL for (int i = 2; i < 8; i += 2) mad_next(even.w + i, a.high.w[i], FOLD, &cc);
    u32 over = add_last(0, 0, &cc);
    mad_first(odd.w, a.high.w[1], FOLD, &cc);
    UNROLL for (int i = 2; i < 8; i += 2) mad_next(odd.w + i, a.high.w[i + 1], FOLD, &cc);
    u32 over_high = add_last(0, 0, &cc);

    even.w[1] = add_first(even.w[1], odd.w[0], &cc);
    UNROLL for (int i = 2; i < 8; i++) even.w[i] = add_next(even.w[i], odd.w[i - 1], &cc);
    over = add_next(over, odd.w[7], &cc);
    over_high = add_last(over_high, 0, &cc);

    // What is left above 2^256 has 33 bits.
    u64 product = (u64)over * FOLD;
    u32 middle = add_first((u32)(product >> 32) + over_high * FOLD, over, &cc);
    u32 top = add_last(over_high, 0, &cc);
    return fe_add_short(even, (u32)product, middle, top);
}

HOT U256 fe_mul(U256 a, U256 b) { return fe_reduce(wide_product(a, b)); }
HOT U256 fe_square(U256 a) { return fe_reduce(wide_square(a)); }

// base^(2^squarings) * factor.
OUTLINE U256 fe_extend(U256 base, int squarings, U256 factor) {
    ROLLED for (int i = 0; i < squarings; i++) base = fe_square(base);
    return fe_mul(base, factor);
}

// In binary, p - 2 and (p + 1) / 4 both start with 223 ones, a zero and 22 ones. `xN` has N ones.
INLINE U256 fe_common_power(U256 a, U256 x2) {
    U256 x5 = fe_extend(fe_extend(x2, 2, x2), 1, a);
    U256 x11 = fe_extend(fe_extend(x5, 5, x5), 1, a);
    U256 x22 = fe_extend(x11, 11, x11);
    U256 x44 = fe_extend(x22, 22, x22);
    U256 x88 = fe_extend(x44, 44, x44);
    U256 x220 = fe_extend(fe_extend(x88, 88, x88), 44, x44);
    return fe_extend(fe_extend(fe_extend(x220, 2, x2), 1, a), 23, x22);
}

INLINE U256 fe_invert(U256 a) {
    U256 x2 = fe_extend(a, 1, a);
    return fe_extend(fe_extend(fe_extend(fe_common_power(a, x2), 5, a), 3, x2), 2, a);
}

// A square root of a, or of -a if a has none.
INLINE U256 fe_root(U256 a) {
    U256 x2 = fe_extend(a, 1, a);
    return fe_extend(fe_extend(fe_common_power(a, x2), 6, x2), 2, small(1));
}
