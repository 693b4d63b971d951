// Single operations on pairs of numbers, for the self-test to compare with the CPU.

KERNEL(probe) {
    FOR_ITEM(i);
    U256 a = load_big_endian(memory + args.pairs + 16 * i);
    U256 b = load_big_endian(memory + args.pairs + 16 * i + 8);
    GLOBAL u32 *results = memory + args.results + 8 * PROBE_RESULTS * i;
    store_big_endian(results, fe_normal(fe_mul(a, b)));
    store_big_endian(results + 8, fe_normal(fe_square(a)));
    store_big_endian(results + 16, fe_normal(fe_add(a, b)));
    store_big_endian(results + 24, fe_normal(fe_sub(a, b)));
    store_big_endian(results + 32, fe_normal(fe_shift(a, 3)));
    store_big_endian(results + 40, scalar_plain_mul(scalar_reduce(a), scalar_reduce(b)));
    store_big_endian(results + 48, scalar_add(scalar_reduce(a), scalar_reduce(b)));
    STATUS(i) = STATUS_YES;
}
