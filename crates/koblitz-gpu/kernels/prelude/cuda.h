// CUDA, as NVRTC compiles it.

typedef unsigned int u32;
typedef unsigned long long u64;

#define GLOBAL
#define PRIVATE
#define CONSTANT static __constant__ const
#define ALIGNED __align__(16)
#define INLINE static __device__ __forceinline__
#define HOT INLINE
#define OUTLINE static __device__ __noinline__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

// Three blocks a multiprocessor leave each thread 168 registers. At 128, kernels spill.
#define KERNEL(name)                                                  \
    extern "C" __global__ void __launch_bounds__(GROUP_SIZE, 3)       \
        name(u32 *memory, const u32 *__restrict__ tables, name##_args args)
#define THREAD_INDEX (blockIdx.x * GROUP_SIZE + threadIdx.x)

// One instruction each. The tests define these to run the instructions on a model.
#ifndef PTX2
#define PTX2(op, r, a, b) asm volatile(op " %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b))
#define PTX3(op, r, a, b, c) asm volatile(op " %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c))
#endif

// The carry lives in the condition code, so `cc` is unused. carry.h has the contracts.
#define HAS_CARRY_FLAG
#define CARRY_STEP(name, op) \
    INLINE u32 name(u32 a, u32 b, u32 *cc) { u32 r; PTX2(op, r, a, b); return r; }
CARRY_STEP(add_first, "add.cc.u32")
CARRY_STEP(add_next, "addc.cc.u32")
CARRY_STEP(add_last, "addc.u32")
CARRY_STEP(sub_first, "sub.cc.u32")
CARRY_STEP(sub_next, "subc.cc.u32")
CARRY_STEP(sub_last, "subc.u32")

// ptxas fuses each low and high pair into one IMAD.WIDE.
#define PRODUCT_STEP(name, low_op, high_op)                \
    INLINE void name(u32 *pair, u32 a, u32 b, u32 *cc) {   \
        PTX3(low_op, pair[0], a, b, pair[0]);              \
        PTX3(high_op, pair[1], a, b, pair[1]);             \
    }
PRODUCT_STEP(mad_first, "mad.lo.cc.u32", "madc.hi.cc.u32")
PRODUCT_STEP(mad_next, "madc.lo.cc.u32", "madc.hi.cc.u32")
