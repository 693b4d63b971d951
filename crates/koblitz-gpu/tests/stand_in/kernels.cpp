// The kernels' CUDA or Metal branch as C++. `source.h` is the output of `koblitz-gpu-check source`.

#ifdef METAL
#define RUN(name) name(memory, tables, *args, index)
#else
#include "ptx_model.h"
#define RUN(name) \
    blockIdx.x = index / GROUP_SIZE, threadIdx.x = index % GROUP_SIZE, name(memory, tables, *args)
#endif
#include "source.h"

// For each kernel, the size of its arguments and a function that runs one of its threads.
#define EXPORT(name)                                                                    \
    extern "C" const unsigned long size_##name = sizeof(name##_args);                   \
    extern "C" void run_##name(u32 *memory, u32 *tables, name##_args *args, u32 index) { \
        RUN(name);                                                                      \
    }
EACH_KERNEL(EXPORT)
