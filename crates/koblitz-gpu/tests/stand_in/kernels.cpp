// The kernels' CUDA or Metal branch as C++. `source.h` is the output of `koblitz-gpu-check source`.

#ifndef METAL
#include "ptx_model.h"
#endif
#include "source.h"

extern "C" {

extern const unsigned long arguments_size = sizeof(Args);

void run_thread(void *function, u32 *memory, const u32 *tables, const Args *args, u32 index) {
#ifdef METAL
    ((decltype(&invert))function)(memory, tables, *args, index);
#else
    blockIdx.x = index / GROUP_SIZE;
    threadIdx.x = index % GROUP_SIZE;
    ((decltype(&invert))function)(memory, tables, *args);
#endif
}
}
