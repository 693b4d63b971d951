// OpenCL C 1.2.

typedef uint u32;
typedef ulong u64;

#define GLOBAL __global
#define PRIVATE __private
#define CONSTANT __constant
#define ALIGNED __attribute__((aligned(16)))
#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

// Calls are cheap on a CPU, and inlining everything takes its compiler many times longer.
#ifdef CPU_DEVICE
#define HOT OUTLINE
#else
#define HOT INLINE
#endif

#define KERNEL(name) \
    __kernel void name(__global u32 *memory, __global const u32 *tables, name##_args args)
#define THREAD_INDEX ((u32)get_global_id(0))
