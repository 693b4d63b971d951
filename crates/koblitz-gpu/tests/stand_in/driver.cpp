// A stand-in for libcuda with two H100s, which runs kernels.cpp on the CPU. It puts off each
// stream's work until the host waits, hands out dirty memory, and aborts on a misuse of the API.
//
// STAND_IN_NO_JIT makes it refuse PTX, as a driver without its own compiler does. STAND_IN_MEMORY
// is the most bytes that one allocation on a device gets. STAND_IN_OLD makes it CUDA 10.2. It
// names each image that it loads.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#define REQUIRE(condition) \
    if (!(condition)) fprintf(stderr, "stand-in driver: not %s\n", #condition), abort()
#define LOCK std::lock_guard<std::mutex> guard(state)

namespace {

enum { OUT_OF_MEMORY = 2, JIT_COMPILER_NOT_FOUND = 221, NOT_FOUND = 500 };

// A context is its device's number plus one. Page-locked memory belongs to none.
thread_local long current;
std::mutex state;

struct Stream {
    long context;
    std::vector<std::function<void()>> pending;
};
struct Module {
    long context;
    std::string ptx; // Empty for machine code.
};
struct Function {
    long context;
    void (*run_thread)(void *memory, void *tables, void *args, unsigned index);
    unsigned long arguments_size;
};
struct Allocation {
    size_t size;
    long context;
};
std::map<char *, Allocation> allocations;

int allocate(char **pointer, size_t size, long context) {
    LOCK;
    REQUIRE(current != 0 && size > 0);
    const char *limit = getenv("STAND_IN_MEMORY");
    if (context != 0 && limit && size > strtoul(limit, nullptr, 10)) return OUT_OF_MEMORY;
    *pointer = (char *)memset(malloc(size), 0xa5, size);
    allocations[*pointer] = {size, context};
    return 0;
}

int release(char *pointer) {
    LOCK;
    REQUIRE(allocations.erase(pointer) == 1);
    free(pointer);
    return 0;
}

bool is_within(char *start, size_t size, long context) {
    LOCK;
    auto found = allocations.upper_bound(start);
    if (found-- == allocations.begin()) return false;
    return start + size <= found->first + found->second.size && found->second.context == context;
}

int enqueue(Stream *stream, std::function<void()> work) {
    REQUIRE(stream->context == current);
    stream->pending.push_back(work);
    return 0;
}

} // namespace

extern "C" {

int cuDriverGetVersion(int *version) { return *version = getenv("STAND_IN_OLD") ? 10020 : 12090, 0; }
int cuInit(unsigned) { return 0; }
int cuDeviceGetCount(int *count) { return *count = 2, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int size, int device) {
    return snprintf(name, size, "Stand-in %d", device), 0;
}
// 16 counts multiprocessors, and 75 and 76 are the two parts of the compute capability.
int cuDeviceGetAttribute(int *value, int attribute, int) {
    REQUIRE(attribute == 16 || attribute == 75 || attribute == 76);
    return *value = attribute == 16 ? 132 : attribute == 75 ? 9 : 0, 0;
}
int cuDevicePrimaryCtxRetain(long *context, int device) { return *context = device + 1, 0; }
// By now the thread must have its own context back, and our callers have none.
int cuDevicePrimaryCtxRelease_v2(int) {
    REQUIRE(current == 0);
    return 0;
}
int cuCtxGetCurrent(long *context) { return *context = current, 0; }
int cuCtxSetCurrent(long context) { return current = context, 0; }
int cuCtxSynchronize() { return 0; }

int cuModuleLoadData(Module **module, const char *image) {
    const char *target = memcmp(image, "\177ELF", 4) ? strstr(image, ".target ") : "machine code\n";
    REQUIRE(current != 0 && target != nullptr);
    bool is_ptx = target[0] == '.';
    if (is_ptx && getenv("STAND_IN_NO_JIT")) return JIT_COMPILER_NOT_FOUND;
    fprintf(stderr, "stand-in driver: loaded %.*s\n", (int)strcspn(target, "\n"), target);
    return *module = new Module{current, is_ptx ? image : ""}, 0;
}
int cuModuleUnload(Module *module) { return delete module, 0; }
int cuModuleGetFunction(Function **function, Module *module, const char *name) {
    std::string kernel = name, &ptx = module->ptx;
    if (!ptx.empty() && ptx.find(".entry " + kernel + "(") == ptx.npos) return NOT_FOUND;
    void *self = dlopen("libcuda.so", RTLD_NOW);
    auto run = (decltype(Function::run_thread))dlsym(self, ("run_" + kernel).c_str());
    auto size = (const unsigned long *)dlsym(self, ("size_" + kernel).c_str());
    REQUIRE(run != nullptr && size != nullptr);
    // The PTX must take arguments of the same size.
    std::string declared = kernel + "_param_2[" + std::to_string(*size) + "]";
    REQUIRE(ptx.empty() || ptx.find(declared) != ptx.npos);
    return *function = new Function{module->context, run, *size}, 0;
}

int cuMemAlloc_v2(char **pointer, size_t size) { return allocate(pointer, size, current); }
int cuMemHostAlloc(char **pointer, size_t size, unsigned) { return allocate(pointer, size, 0); }
int cuMemFree_v2(char *pointer) { return release(pointer); }
int cuMemFreeHost(char *pointer) { return release(pointer); }
int cuMemcpyHtoD_v2(char *to, char *from, size_t size) {
    REQUIRE(is_within(to, size, current));
    return memcpy(to, from, size), 0;
}

int cuStreamCreate(Stream **stream, unsigned) { return *stream = new Stream{current, {}}, 0; }
int cuStreamDestroy_v2(Stream *stream) { return delete stream, 0; }
int cuStreamSynchronize(Stream *stream) {
    LOCK;
    for (auto &work : stream->pending) work();
    return stream->pending.clear(), 0;
}

// An event is the stream that last recorded it.
int cuEventCreate(Stream ***event, unsigned) { return *event = new Stream *, 0; }
int cuEventDestroy_v2(Stream **event) { return delete event, 0; }
int cuEventRecord(Stream **event, Stream *stream) { return *event = stream, 0; }
int cuEventSynchronize(Stream **event) { return cuStreamSynchronize(*event); }

int cuMemcpyHtoDAsync_v2(char *to, char *from, size_t size, Stream *stream) {
    REQUIRE(is_within(to, size, current) && is_within(from, size, 0));
    return enqueue(stream, [=] { memcpy(to, from, size); });
}
int cuMemcpyDtoHAsync_v2(char *to, char *from, size_t size, Stream *stream) {
    REQUIRE(is_within(to, size, 0) && is_within(from, size, current));
    return enqueue(stream, [=] { memcpy(to, from, size); });
}
int cuMemsetD8Async(char *to, unsigned char value, size_t size, Stream *stream) {
    REQUIRE(is_within(to, size, current));
    return enqueue(stream, [=] { memset(to, value, size); });
}

// Threads run from last to first, the opposite of what a CPU behind OpenCL does.
int cuLaunchKernel(Function *function, unsigned blocks, unsigned, unsigned, unsigned threads,
                   unsigned, unsigned, unsigned, Stream *stream, char ***arguments, void *) {
    char *memory = *arguments[0], *tables = *arguments[1], *bytes = (char *)arguments[2];
    REQUIRE(function->context == current && blocks > 0);
    REQUIRE(is_within(memory, 4, current) && is_within(tables, 4, current));
    std::vector<char> args(bytes, bytes + function->arguments_size);
    return enqueue(stream, [=]() mutable {
        for (unsigned index = blocks * threads; index-- > 0;) {
            function->run_thread(memory, tables, args.data(), index);
        }
    });
}
}
