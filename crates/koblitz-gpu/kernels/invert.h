// Inverts column `args.column`: modulo p, or as `scalar_invert` if `args.scalars` is set.
// Zero stays zero. Each of `args.threads` threads shares one inversion among its items.

OUTLINE U256 ring_mul(bool scalars, U256 a, U256 b) {
    return scalars ? scalar_mul(a, b) : fe_mul(a, b);
}

INLINE u32 ring_is_zero(bool scalars, U256 a) { return scalars ? is_zero(a) : fe_is_zero(a); }

KERNEL(invert) {
    u32 first = THREAD_INDEX, i = first;
    if (first >= args.threads) return;
    bool scalars = args.scalars != 0;
    U256 one = scalars ? number_ORDER_R() : small(1);

    U256 product = one;
    ROLLED for (; i < args.count; i += args.threads) {
        U256 value = LOAD(args.column, i);
        STORE(COLUMN_PRODUCTS, i, product);
        product = ring_mul(scalars, product, choose(ring_is_zero(scalars, value), one, value));
    }
    U256 inverse = scalars ? scalar_invert(product) : fe_invert(product);
    ROLLED while (i != first) {
        i -= args.threads;
        U256 value = LOAD(args.column, i);
        u32 zero = ring_is_zero(scalars, value);
        U256 own = ring_mul(scalars, inverse, LOAD(COLUMN_PRODUCTS, i));
        STORE(args.column, i, choose(zero, small(0), own));
        inverse = ring_mul(scalars, inverse, choose(zero, one, value));
    }
}
