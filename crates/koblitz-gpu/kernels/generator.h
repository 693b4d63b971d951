// Multiples of G, from the core crate's tables of odd multiples. A scalar k becomes (k' - 1) / 2,
// where k' is the odd one of k and k + n, and each window of that is one odd signed digit.

INLINE U256 odd_digits(U256 k) {
    u32 carry;
    k = sum_of(k, choose(mask_of(k.w[0] & 1), small(0), number_ORDER()), &carry);
    return shift_right(k, carry, 1);
}

// Takes the lowest window. Returns its entry's index, and sets a mask for whether to negate it.
INLINE u32 take_window(PRIVATE U256 *digits, u32 bits, bool is_last, PRIVATE u32 *negative) {
    u32 value = digits->w[0];
    *digits = shift_right(*digits, 0, bits);
    *negative = is_last ? 0 : mask_of(~value >> (bits - 1) & 1);
    return (value ^ *negative) & ((1u << (bits - 1)) - 1);
}

INLINE Xy table_entry(GLOBAL const u32 *table, u32 index) {
    return ((GLOBAL const Xy *)table)[index];
}

// Takes the lowest window of public digits, which index the table, and returns its multiple.
INLINE Xy take_public_term(GLOBAL const u32 *tables, PRIVATE U256 *digits, u32 window) {
    u32 negative;
    u32 index = take_window(digits, PUBLIC_BITS, window + 1 == PUBLIC_WINDOWS, &negative);
    Xy term = table_entry(tables + PUBLIC_TABLE, (window << (PUBLIC_BITS - 1)) + index);
    return xy_of(term.x, fe_negate_if(negative, term.y));
}

// Adds K * G to (X, Y, Z). K is public.
KERNEL(add_generator) {
    FOR_ITEM(i);
    U256 digits = odd_digits(LOAD(COLUMN_K, i));
    Xyz sum = LOAD_XYZ(i);
    ROLLED for (u32 window = 0; window < PUBLIC_WINDOWS; window++) {
        sum = add_distinct(sum, take_public_term(tables, &digits, window));
    }
    STORE_XYZ(i, sum);
}

// Sets (X, Y, Z) to K * G. K is secret: every entry is read.
KERNEL(multiply_generator) {
    FOR_ITEM(i);
    U256 digits = odd_digits(LOAD(COLUMN_K, i));
    Xyz sum = {small(0), small(0), small(0)};
    ROLLED for (u32 window = 0; window < SECRET_WINDOWS; window++) {
        u32 negative;
        u32 index = take_window(&digits, SECRET_BITS, window + 1 == SECRET_WINDOWS, &negative);
        Xy term = xy_of(small(0), small(0));
        ROLLED for (u32 entry = 0; entry < 1u << (SECRET_BITS - 1); entry += 2) {
            u32 at = (window << (SECRET_BITS - 1)) + entry;
            term = merge_if(word_is_zero(entry ^ index), term, table_entry(tables, at));
            term = merge_if(word_is_zero((entry + 1) ^ index), term, table_entry(tables, at + 1));
        }
        term.y = fe_negate_if(negative, term.y);
        sum = window == 0 ? with_z(term, small(1)) : add_distinct(sum, term);
    }
    STORE_XYZ(i, sum);
}
