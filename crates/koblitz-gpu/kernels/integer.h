// 256-bit integers. A mask is a word of all ones or all zeros. Nothing here branches on a value.

typedef struct ALIGNED { u32 w[8]; } U256; // The lowest word first.
typedef struct { U256 low, high; } U512;

#define EACH_WORD(i) UNROLL for (int i = 0; i < 8; i++)

INLINE U256 small(u32 value) {
    U256 r = {{value, 0, 0, 0, 0, 0, 0, 0}};
    return r;
}

// A constant from the core crate.
#define NUMBER(name) INLINE U256 number_##name(void) { U256 r = {name}; return r; }

INLINE u32 mask_of(u32 bit) { return 0u - bit; }
INLINE u32 word_is_zero(u32 a) { return mask_of((~a & (a - 1u)) >> 31); }

INLINE U256 choose(u32 mask, U256 yes, U256 no) {
    EACH_WORD(i) no.w[i] = (yes.w[i] & mask) | (no.w[i] & ~mask);
    return no;
}

INLINE u32 are_equal(U256 a, U256 b) {
    u32 differences = 0;
    EACH_WORD(i) differences |= a.w[i] ^ b.w[i];
    return word_is_zero(differences);
}

INLINE u32 is_zero(U256 a) { return are_equal(a, small(0)); }

// `*carry` becomes 0 or 1.
INLINE U256 sum_of(U256 a, U256 b, PRIVATE u32 *carry) {
    u32 cc;
    a.w[0] = add_first(a.w[0], b.w[0], &cc);
    UNROLL for (int i = 1; i < 8; i++) a.w[i] = add_next(a.w[i], b.w[i], &cc);
    *carry = add_last(0, 0, &cc);
    return a;
}

// `*borrow` becomes a mask.
INLINE U256 difference_of(U256 a, U256 b, PRIVATE u32 *borrow) {
    u32 cc;
    a.w[0] = sub_first(a.w[0], b.w[0], &cc);
    UNROLL for (int i = 1; i < 8; i++) a.w[i] = sub_next(a.w[i], b.w[i], &cc);
    *borrow = sub_last(0, 0, &cc);
    return a;
}

INLINE u32 is_below(U256 a, U256 b) {
    u32 borrow;
    difference_of(a, b, &borrow);
    return borrow;
}

// a + carry * 2^256, less the modulus unless that would be negative.
INLINE U256 reduce_once(U256 a, u32 carry, U256 modulus) {
    u32 borrow;
    U256 reduced = difference_of(a, modulus, &borrow);
    return choose(borrow & ~mask_of(carry), a, reduced);
}

// Shifts by 1 to 31 bits. The low bits of `above` come in at the top.
INLINE U256 shift_right(U256 a, u32 above, u32 bits) {
    EACH_WORD(i) a.w[i] = a.w[i] >> bits | (i < 7 ? a.w[(i + 1) & 7] : above) << (32 - bits);
    return a;
}

// Products gather in two accumulators: `even` for those that start at an even word, and `odd`,
// which stands one word higher, for the rest. Each product then fills an aligned pair of words,
// and a row of them is one carry chain. This adds a[from] * b, a[from + 2] * b and so on, from
// word `at`. The top pair of a chain that ends with a[7] has held no product yet, so it cannot
// overflow. Any other chain carries into a word that is still zero.
INLINE void add_products(PRIVATE u32 *even, PRIVATE u32 *odd, U256 a, int from, u32 b, int at) {
    PRIVATE u32 *sum = at & 1 ? odd + at - 1 : even + at;
    u32 cc;
    mad_first(sum, a.w[from], b, &cc);
    UNROLL for (int j = 2; j < 8; j += 2) {
        if (from + j < 8) mad_next(sum + j, a.w[(from + j) & 7], b, &cc);
    }
    if (from % 2 == 0) sum[8 - from] = add_last(0, 0, &cc);
}

INLINE void merge_accumulators(PRIVATE u32 *even, PRIVATE u32 *odd) {
    u32 cc;
    even[1] = add_first(even[1], odd[0], &cc);
    UNROLL for (int i = 2; i < 16; i++) even[i] = add_next(even[i], odd[i - 1], &cc);
}

INLINE U512 wide_from_words(PRIVATE u32 *words) {
    U512 r;
    EACH_WORD(i) {
        r.low.w[i] = words[i];
        r.high.w[i] = words[i + 8];
    }
    return r;
}

INLINE U512 wide_product(U256 a, U256 b) {
    u32 even[16] = {0}, odd[16] = {0};
    EACH_WORD(j) {
        u64 product = (u64)a.w[j] * b.w[0];
        PRIVATE u32 *pair = j & 1 ? odd + j - 1 : even + j;
        pair[0] = (u32)product;
        pair[1] = (u32)(product >> 32);
    }
    UNROLL for (int i = 1; i < 8; i++) {
        add_products(even, odd, a, 1, b.w[i], i + 1);
        add_products(even, odd, a, 0, b.w[i], i);
    }
    merge_accumulators(even, odd);
    return wide_from_words(even);
}

INLINE U512 wide_square(U256 a) {
    u32 even[16] = {0}, odd[16] = {0}, cc;
    UNROLL for (int j = 1; j < 8; j++) {
        u64 product = (u64)a.w[j] * a.w[0];
        PRIVATE u32 *pair = j & 1 ? odd + j - 1 : even + j;
        pair[0] = (u32)product;
        pair[1] = (u32)(product >> 32);
    }
    UNROLL for (int i = 1; i < 7; i++) {
        add_products(even, odd, a, i + 1, a.w[i], 2 * i + 1);
        if (i < 6) add_products(even, odd, a, i + 2, a.w[i], 2 * i + 2);
    }
    merge_accumulators(even, odd);
    UNROLL for (int i = 15; i > 0; i--) even[i] = even[i] << 1 | even[i - 1] >> 31;
    mad_first(even, a.w[0], a.w[0], &cc);
    UNROLL for (int i = 1; i < 8; i++) mad_next(even + 2 * i, a.w[i], a.w[i], &cc);
    return wide_from_words(even);
}
