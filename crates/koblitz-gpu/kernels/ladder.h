// k * P by the core crate's method: 41 base-9 digits in the Eisenstein integers and 14 multiples.
//
// A digit is a byte: its entry in bits 0 to 3 (from 1; 0 for zero), a power of omega in bits 4
// and 5, and its sign in bit 6. No branch or address depends on a secret one.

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

#define DIGITS_PUBLIC false
#define DIGITS_SECRET true

// A public digit indexes the table. A secret one reads all of it, which is 14 times the traffic.
// The point of a zero digit is meaningless.
INLINE Xy digit_term(PRIVATE const Xy *table, u32 digit, bool is_secret) {
    u32 entry = digit & 15;
    Xy found = xy_of(small(0), small(0));
    if (is_secret) {
        ROLLED for (u32 i = 0; i < ENTRY_COUNT; i += 2) {
            found = merge_if(word_is_zero(entry ^ (i + 1)), found, table[i]);
            found = merge_if(word_is_zero(entry ^ (i + 2)), found, table[i + 1]);
        }
    } else {
        found = table[entry == 0 ? 0 : entry - 1];
    }
    return times_unit(found, digit >> 4);
}

// The multiple that the digits name, whose z still lacks the table's factor. Each word of digits
// is `stride` words after the last. If all are zero, so is z.
INLINE Xyz sum_digits(PRIVATE const Xy *table, GLOBAL const u32 *digits, u32 stride,
                      bool is_secret) {
    Xyz sum = {small(0), small(0), small(0)};
    u32 is_empty = ~0u;
    ROLLED for (u32 left = DIGIT_COUNT; left > 0; left--) {
        u32 digit = digits[(left - 1) / 4 * stride] >> ((left - 1) % 4 * 8);
        u32 skips = word_is_zero(digit & 15);
        if (left < DIGIT_COUNT) sum = times_nine(sum);
        Xy term = digit_term(table, digit, is_secret);
        // Until the first non-zero digit the sum is the term itself, and nothing is added.
        sum = choose_point(is_empty, with_z(term, small(1)), sum);
        if (left < DIGIT_COUNT) sum = choose_point(skips | is_empty, sum, add_distinct(sum, term));
        is_empty &= skips;
    }
    sum.z = choose(is_empty, small(0), sum.z);
    return sum;
}
