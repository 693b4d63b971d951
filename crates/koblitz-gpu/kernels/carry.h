// A prelude defines three kinds of function: INLINE always inlines, OUTLINE never does, and HOT
// inlines on a GPU. GLOBAL, PRIVATE and CONSTANT name address spaces.

// Carry chains, for platforms with no carry flag.
//
// A chain starts with a `_first` step and may end with a `_last` one, which gives no carry. Steps
// of two chains must not interleave, and only additions and products may share a chain.

#ifndef HAS_CARRY_FLAG

INLINE u32 add_next(u32 a, u32 b, PRIVATE u32 *cc) {
    u64 sum = (u64)a + b + *cc;
    *cc = (u32)(sum >> 32);
    return (u32)sum;
}

INLINE u32 add_first(u32 a, u32 b, PRIVATE u32 *cc) {
    *cc = 0;
    return add_next(a, b, cc);
}

INLINE u32 add_last(u32 a, u32 b, PRIVATE u32 *cc) { return a + b + *cc; }

INLINE u32 sub_next(u32 a, u32 b, PRIVATE u32 *cc) {
    u64 difference = (u64)a - b - *cc;
    *cc = (u32)(difference >> 63);
    return (u32)difference;
}

INLINE u32 sub_first(u32 a, u32 b, PRIVATE u32 *cc) {
    *cc = 0;
    return sub_next(a, b, cc);
}

INLINE u32 sub_last(u32 a, u32 b, PRIVATE u32 *cc) { return a - b - *cc; }

// Adds a * b to the 64-bit number in `pair`.
INLINE void mad_next(PRIVATE u32 *pair, u32 a, u32 b, PRIVATE u32 *cc) {
    u64 low = (u64)a * b + pair[0] + *cc;
    pair[0] = (u32)low;
    pair[1] = add_first(pair[1], (u32)(low >> 32), cc);
}

INLINE void mad_first(PRIVATE u32 *pair, u32 a, u32 b, PRIVATE u32 *cc) {
    *cc = 0;
    mad_next(pair, a, b, cc);
}

#endif
