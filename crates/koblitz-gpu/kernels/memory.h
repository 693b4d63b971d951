// A batch's memory: the host's input, a status for each item, results, and then columns, which
// carry a number for each item from one kernel to the next. All positions count words.
//
// A column holds word 0 of every item, then word 1 and so on, so neighbouring threads use
// neighbouring addresses.

// Names the thread's item, and ends the threads that have none.
#define FOR_ITEM(i)       \
    u32 i = THREAD_INDEX; \
    if (i >= args.count) return

#define COLUMN_AT(column, i) (args.columns + (column) * 8 * args.stride + (i))
#define LOAD(column, i) load_strided(memory + COLUMN_AT(column, i), args.stride)
#define STORE(column, i, value) store_strided(memory + COLUMN_AT(column, i), args.stride, value)
#define STATUS(i) memory[args.status + (i)]

HOT U256 load_strided(GLOBAL const u32 *words, u32 stride) {
    U256 r;
    EACH_WORD(i) r.w[i] = words[(u32)i * stride];
    return r;
}

HOT void store_strided(GLOBAL u32 *words, u32 stride, U256 a) {
    EACH_WORD(i) words[(u32)i * stride] = a.w[i];
}

INLINE u32 swap_bytes(u32 a) {
    return a << 24 | (a & 0xff00) << 8 | (a >> 8 & 0xff00) | a >> 24;
}

HOT U256 load_big_endian(GLOBAL const u32 *words) {
    U256 r;
    EACH_WORD(i) r.w[i] = swap_bytes(words[7 - i]);
    return r;
}

HOT void store_big_endian(GLOBAL u32 *words, U256 a) {
    EACH_WORD(i) words[7 - i] = swap_bytes(a.w[i]);
}
