// k * P by the core crate's method: 41 base-9 digits in the Eisenstein integers and 14 multiples.
//
// A digit is a byte: its entry in bits 0 to 3 (from 1; 0 for zero), a power of omega in bits 4
// and 5, and its sign in bit 6. No branch or address depends on one.

NUMBER(BETA)
NUMBER(BETA_SQUARED)
CONSTANT u32 TURNS[ENTRY_COUNT - 1] = ENTRY_TURNS;

// Multiplies by the unit that bits 0 to 2 of `unit` name.
INLINE Xy times_unit(Xy p, u32 unit) {
    U256 beta = choose(mask_of(unit & 1), number_BETA(), small(1));
    beta = choose(mask_of(unit >> 1 & 1), number_BETA_SQUARED(), beta);
    return xy_of(fe_mul(p.x, beta), fe_negate_if(mask_of(unit >> 2 & 1), p.y));
}

// Walks from entry to entry with co-Z additions, then brings all to the last z, and returns it.
INLINE U256 fill_table(PRIVATE Xy *table, Xy p) {
    U256 growth[ENTRY_COUNT];
    Xy entry = p;
    table[0] = p;
    growth[0] = small(1);
    ROLLED for (int i = 1; i < ENTRY_COUNT; i++) {
        p = times_unit(p, TURNS[i - 1]);
        U256 dx = fe_sub(entry.x, p.x);
        growth[i] = dx;
        entry = add_co_z(&p, dx, fe_sub(entry.y, p.y));
        table[i] = entry;
    }
    U256 factor = growth[ENTRY_COUNT - 1];
    ROLLED for (int i = ENTRY_COUNT - 2; i >= 0; i--) {
        table[i] = scale(table[i], factor);
        factor = fe_mul(factor, growth[i]);
    }
    return factor;
}

INLINE Xy digit_term(PRIVATE const Xy *table, u32 digit) {
    Xy found = xy_of(small(0), small(0));
    ROLLED for (u32 i = 0; i < ENTRY_COUNT; i += 2) {
        found = merge_if(word_is_zero((digit & 15) ^ (i + 1)), found, table[i]);
        found = merge_if(word_is_zero((digit & 15) ^ (i + 2)), found, table[i + 1]);
    }
    return times_unit(found, digit >> 4);
}

// Sets (X, Y, Z) to k * (PX, PY). In a scan an item is a wallet and a row, and k is the wallet's.
KERNEL(multiply) {
    FOR_ITEM(i);
    bool scans = args.mode == MODE_SCAN;
    u32 digits = scans ? args.wallets + i / args.rows * WALLET_WORDS : COLUMN_AT(COLUMN_DIGITS, i);
    u32 digit_stride = scans ? 1 : args.stride;

    Xy table[ENTRY_COUNT];
    STORE(COLUMN_Z, i, fill_table(table, LOAD_XY(COLUMN_PX, i % args.rows)));

    Xyz sum = {small(0), small(0), small(0)};
    u32 is_empty = ~0u;
    ROLLED for (u32 left = DIGIT_COUNT; left > 0; left--) {
        u32 digit = memory[digits + (left - 1) / 4 * digit_stride] >> ((left - 1) % 4 * 8);
        u32 skips = word_is_zero(digit & 15);
        if (left < DIGIT_COUNT) sum = times_nine(sum);
        Xy term = digit_term(table, digit);
        // Until the first non-zero digit the sum is the term itself, and nothing is added.
        sum = choose_point(is_empty, with_z(term, small(1)), sum);
        if (left < DIGIT_COUNT) sum = choose_point(skips | is_empty, sum, add_distinct(sum, term));
        is_empty &= skips;
    }
    sum.z = choose(is_empty, small(0), fe_mul(sum.z, LOAD(COLUMN_Z, i)));
    STORE_XYZ(i, sum);
}
