// CUDA's keywords, and the PTX carry instructions in plain C, after NVIDIA's PTX ISA manual. The
// kernels pass the same mnemonics here as to ptxas.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define __align__(bytes) alignas(bytes)
#define __constant__
#define __device__
#define __forceinline__ inline
#define __global__
#define __launch_bounds__(threads, blocks)
#define __noinline__ __attribute__((noinline))

static struct { unsigned x; } blockIdx, threadIdx;

enum { ADD = 0, SUB = 1, LOW = 2, HIGH = 3, OPERATION = 3, READS = 4, WRITES = 8 };

// An unknown mnemonic does not compile.
constexpr int decode(const char *text) {
    const struct { const char *text; int meaning; } known[] = {
        {"add.cc.u32", ADD | WRITES},
        {"addc.cc.u32", ADD | READS | WRITES},
        {"addc.u32", ADD | READS},
        {"sub.cc.u32", SUB | WRITES},
        {"subc.cc.u32", SUB | READS | WRITES},
        {"subc.u32", SUB | READS},
        {"mad.lo.cc.u32", LOW | WRITES},
        {"madc.lo.cc.u32", LOW | READS | WRITES},
        {"madc.hi.cc.u32", HIGH | READS | WRITES},
    };
    for (const auto &entry : known) {
        if (__builtin_strcmp(entry.text, text) == 0) return entry.meaning;
    }
    throw "unknown instruction";
}

// CC.CF, and what set it. Stricter than PTX: a chain must start, and may not turn a carry into a
// borrow, which real hardware stores inverted.
static uint32_t carry_flag;
static enum Origin { NOTHING, A_CARRY, A_BORROW } flag_origin;

template <int MEANING> static inline uint32_t execute(uint32_t a, uint32_t b, uint32_t c) {
    const int operation = MEANING & OPERATION;
    const Origin origin = operation == SUB ? A_BORROW : A_CARRY;
    if ((MEANING & READS) && flag_origin != origin) {
        fputs("an instruction read a carry that its chain did not set\n", stderr);
        abort();
    }
    uint64_t in = MEANING & READS ? carry_flag : 0, product = (uint64_t)a * b, result;
    switch (operation) {
        case ADD: result = (uint64_t)a + b + in; break;
        case SUB: result = (uint64_t)a - b - in; break;
        case LOW: result = (product & 0xffffffff) + c + in; break;
        default: result = (product >> 32) + c + in;
    }
    carry_flag = result >> 32 & 1;
    flag_origin = MEANING & WRITES ? origin : NOTHING;
    return (uint32_t)result;
}

#define PTX2(op, r, a, b) r = execute<decode(op)>(a, b, 0)
#define PTX3(op, r, a, b, c) r = execute<decode(op)>(a, b, c)
