// The Metal Shading Language.

#include <metal_stdlib>

typedef uint u32;
typedef ulong u64;

#define GLOBAL device
#define PRIVATE thread
#define CONSTANT constant
#define ALIGNED alignas(16)
#define INLINE static inline __attribute__((always_inline))
#define HOT static inline
#define OUTLINE static __attribute__((noinline))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("clang loop unroll(disable)")

#define KERNEL(name)                                                                            \
    kernel void name(device u32 *memory [[buffer(0)]], device const u32 *tables [[buffer(1)]],  \
                     constant name##_args &args [[buffer(2)]],                                  \
                     uint position [[thread_position_in_grid]])
#define THREAD_INDEX position
