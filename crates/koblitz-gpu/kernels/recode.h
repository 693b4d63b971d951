// The digits of a public scalar, for `verify_multiply`. Scan keys are recoded on the CPU instead.

NUMBER(BASIS_A)
NUMBER(BASIS_B)
NUMBER(BASIS_A_OVER_N)
NUMBER(BASIS_B_OVER_N)
NUMBER(DIGIT_SPAN)
// For a and b from 0 to 9: the digit of a + b * omega, and in bits 8 and 9 their carries.
CONSTANT u32 RECODING[100] = DIGIT_RECODING;

// k * ratio / 2^384, rounded.
INLINE U256 rounded_quotient(U256 k, U256 ratio) {
    U256 high = outlined_product(k, ratio).high;
    U256 whole = {{high.w[4], high.w[5], high.w[6], high.w[7], 0, 0, 0, 0}};
    u32 carry;
    return sum_of(whole, small(high.w[3] >> 31), &carry);
}

// Divides a 160-bit number by 9^4 in place, and returns the remainder.
INLINE u32 take_four_digits(PRIVATE U256 *a) {
    u32 rest = 0;
    UNROLL for (int i = 4; i >= 0; i--) {
        u32 high = rest << 16 | a->w[i] >> 16;
        u32 low = high % 6561 << 16 | (a->w[i] & 0xffff);
        a->w[i] = high / 6561 << 16 | low / 6561;
        rest = low % 6561;
    }
    return rest;
}

INLINE void store_digits_vartime(GLOBAL u32 *words, u32 stride, U256 k) {
    U256 c1 = rounded_quotient(k, number_BASIS_A_OVER_N());
    U256 c2 = rounded_quotient(k, number_BASIS_B_OVER_N());
    U256 c2_a = outlined_product(c2, number_BASIS_A()).low;
    // k = a + b * lambda. A power of nine beyond the last digit makes both positive.
    u32 ignored;
    U256 a = difference_of(sum_of(k, number_DIGIT_SPAN(), &ignored), c2_a, &ignored);
    a = difference_of(a, outlined_product(c1, number_BASIS_A()).low, &ignored);
    a = difference_of(a, outlined_product(c2, number_BASIS_B()).low, &ignored);
    U256 b = sum_of(outlined_product(c1, number_BASIS_B()).low, number_DIGIT_SPAN(), &ignored);
    b = difference_of(b, c2_a, &ignored);

    u32 carries = 0;
    ROLLED for (u32 word = 0; 4 * word < DIGIT_COUNT; word++) {
        u32 low_a = take_four_digits(&a), low_b = take_four_digits(&b), packed = 0;
        UNROLL for (int i = 0; i < 4; i++, low_a /= 9, low_b /= 9) {
            u32 cell = RECODING[(low_a % 9 + (carries & 1)) * 10 + low_b % 9 + (carries >> 1)];
            packed |= (cell & 0xff) << (8 * i);
            carries = cell >> 8;
        }
        words[word * stride] = packed;
    }
}
