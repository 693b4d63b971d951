// Arithmetic modulo the group order n, with Montgomery products for R = 2^256. Values are below n.
// Nothing here branches on a value.

NUMBER(ORDER)
NUMBER(ORDER_R)       // R mod n
NUMBER(ORDER_RR)      // R^2 mod n
NUMBER(ORDER_INVERSE) // -1/n mod R
CONSTANT u32 ORDER_WORDS[8] = ORDER;

// For products that are too rare to be worth inlining.
OUTLINE U512 outlined_product(U256 a, U256 b) { return wide_product(a, b); }

HOT U256 scalar_reduce(U256 a) { return reduce_once(a, 0, number_ORDER()); }

HOT U256 scalar_add(U256 a, U256 b) {
    u32 carry;
    a = sum_of(a, b, &carry);
    return reduce_once(a, carry, number_ORDER());
}

// `a` must not be zero.
INLINE U256 scalar_negate(U256 a) {
    u32 borrow;
    return difference_of(number_ORDER(), a, &borrow);
}

// a * b / R.
OUTLINE U256 scalar_mul(U256 a, U256 b) {
    U512 product = outlined_product(a, b);
    U256 factor = outlined_product(product.low, number_ORDER_INVERSE()).low;
    U256 high = outlined_product(factor, number_ORDER()).high;
    // The low halves sum to R, unless both are zero.
    u32 carry;
    return scalar_add(high, sum_of(product.high, small(~is_zero(product.low) & 1), &carry));
}

// a * b.
INLINE U256 scalar_plain_mul(U256 a, U256 b) {
    return scalar_mul(scalar_mul(a, number_ORDER_RR()), b);
}

// R / a, so that `scalar_mul` by it divides by a.
INLINE U256 scalar_invert(U256 a) {
    U256 power = a;
    ROLLED for (int bit = 254; bit >= 0; bit--) {
        u32 exponent = ORDER_WORDS[bit / 32] - (bit < 32 ? 2u : 0u);
        power = scalar_mul(power, power);
        if (exponent >> (bit % 32) & 1) power = scalar_mul(power, a);
    }
    return scalar_mul(power, small(1));
}
