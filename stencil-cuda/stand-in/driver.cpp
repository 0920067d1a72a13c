// The part of CUDA's driver API that stencil-cuda calls.
//
// Work is queued and runs only when the host waits for it, so that a missing wait shows. Memory
// starts full of NaNs, and ends at a page that cannot be touched.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "common.h"

namespace {

enum Code { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 100, INVALID_DEVICE, INVALID_IMAGE = 200, INVALID_CONTEXT, NOT_FOUND = 500, NOT_SUPPORTED = 801 };

constexpr size_t PAGE = 4096, ALIGNMENT = 64, MOST_QUEUED = 1024;

struct Card {
    std::mutex mutex;
    std::vector<std::function<void()>> queue;
    std::map<char*, size_t> allocations;
    size_t used = 0;

    void finish() {
        for (auto& work : queue) work();
        queue.clear();
    }
    void require(const char* start, size_t len) {
        auto found = allocations.upper_bound(const_cast<char*>(start));
        if (len > 0 && (found == allocations.begin() || start + len > std::prev(found)->first + std::prev(found)->second)) {
            misuse("a copy leaves its allocation");
        }
    }
};

// Fields may be dropped while the process ends.
Card& card = *new Card;
thread_local void* context;
thread_local uint64_t launches, uploads, waits;

int cards() { return std::stoi(setting("SIMULATE_CARDS", "2")); }
size_t capacity() { return std::stoull(setting("SIMULATE_MEMORY", "8000000000")); }
size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

template <class Action> int locked(Action action) {
    if (!context) return INVALID_CONTEXT;
    std::lock_guard<std::mutex> lock(card.mutex);
    if (card.queue.size() >= MOST_QUEUED) card.finish();
    return action();
}

}  // namespace

extern "C" {

// For tests: what the calling thread has done so far.
uint64_t stand_in_launches() { return launches; }
uint64_t stand_in_uploads() { return uploads; }
uint64_t stand_in_waits() { return waits; }

int cuInit(unsigned) { return cards() > 0 ? SUCCESS : NO_DEVICE; }
// The real NVRTC asks for this, and crashes if the symbol is missing.
int cuGetExportTable(const void**, const void*) { return NOT_SUPPORTED; }
int cuGetErrorName(int, const char**) { return INVALID_VALUE; }
int cuDriverGetVersion(int* version) { return *version = std::stoi(setting("SIMULATE_DRIVER", "13000")), SUCCESS; }
int cuDeviceGetCount(int* count) { return *count = cards(), SUCCESS; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, ordinal < cards() ? SUCCESS : INVALID_DEVICE; }
int cuDeviceGetName(char* name, int len, int device) { return std::snprintf(name, len, "stand-in %d", device), SUCCESS; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
    // Multiprocessors, the threads of each, the compute capability, and the shared memory of each.
    static const std::map<int, int> known = {{16, 1}, {39, 256}, {75, 9}, {76, 0}, {81, 228 << 10}};
    return known.count(attribute) ? (*value = known.at(attribute), SUCCESS) : INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(void** primary, int) { return *primary = &card, SUCCESS; }
int cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
int cuCtxSetCurrent(void* current) { return context = current, SUCCESS; }
int cuStreamCreateWithPriority(void** stream, unsigned, int) { return locked([&] { return *stream = &card, SUCCESS; }); }
int cuStreamDestroy_v2(void*) { return SUCCESS; }
int cuStreamSynchronize(void*) { return locked([] { return ++waits, card.finish(), SUCCESS; }); }
int cuMemGetInfo_v2(size_t* free, size_t* all) { return locked([&] { return *all = capacity(), *free = *all - card.used, SUCCESS; }); }

int cuMemAlloc_v2(char** start, size_t len) {
    return locked([&] {
        if (len > capacity() - card.used) return OUT_OF_MEMORY;
        const size_t pages = round_up(len, PAGE);
        char* mapping = static_cast<char*>(mmap(nullptr, pages + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        if (mapping == MAP_FAILED || mprotect(mapping + PAGE, pages, PROT_READ | PROT_WRITE) != 0) return OUT_OF_MEMORY;
        std::memset(mapping + PAGE, 0xff, pages);
        *start = mapping + PAGE + pages - round_up(len, ALIGNMENT);
        card.used += card.allocations[*start] = len;
        return SUCCESS;
    });
}

int cuMemFree_v2(char* start) {
    return locked([&] {
        if (!card.allocations.count(start)) misuse("freeing what is not allocated");
        const size_t len = card.allocations[start], pages = round_up(len, PAGE);
        munmap(start + round_up(len, ALIGNMENT) - pages - PAGE, pages + 2 * PAGE);
        card.allocations.erase(start);
        card.used -= len;
        return SUCCESS;
    });
}

int cuMemsetD8Async(char* to, unsigned char value, size_t len, void*) {
    return locked([&] {
        card.require(to, len);
        card.queue.push_back([=] { std::memset(to, value, len); });
        return SUCCESS;
    });
}

int cuMemcpyHtoDAsync_v2(char* to, const char* from, size_t len, void*) {
    return locked([&] {
        card.require(to, len);
        ++uploads;
        card.queue.push_back([to, staged = std::string(from, len)] { staged.copy(to, staged.size()); });
        return SUCCESS;
    });
}

int cuMemcpyDtoHAsync_v2(char* to, const char* from, size_t len, void*) {
    return locked([&] {
        card.require(from, len);
        card.queue.push_back([=] { std::memcpy(to, from, len); });
        return SUCCESS;
    });
}

int cuMemcpyDtoDAsync_v2(char* to, const char* from, size_t len, void*) {
    return locked([&] {
        card.require(to, len);
        card.require(from, len);
        card.queue.push_back([=] { std::memcpy(to, from, len); });
        return SUCCESS;
    });
}

int cuModuleLoadDataEx(void** module, const char* image, unsigned, void*, void*) {
    return locked([&] {
        if (std::memcmp(image, TAG, sizeof TAG) != 0) return INVALID_IMAGE;
        uint64_t len;
        std::memcpy(&len, image + sizeof TAG, sizeof len);
        // The file stays open, as `dlopen` would take another of the same name for this one.
        const int file = memfd_create("module", MFD_CLOEXEC);
        if (write(file, image + sizeof TAG + sizeof len, len) != ssize_t(len)) return OUT_OF_MEMORY;
        *module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
        if (!*module) misuse(dlerror());
        return SUCCESS;
    });
}

int cuModuleUnload(void*) { return SUCCESS; }

int cuModuleGetFunction(void** function, void* module, const char* name) {
    return locked([&] {
        *function = dlsym(module, (std::string(STAND_IN_PREFIX) + name).c_str());
        return *function ? SUCCESS : NOT_FOUND;
    });
}

int cuFuncGetAttribute(int* value, int attribute, const StandInKernel*) {
    // The bytes of shared and of local memory, and the registers.
    static const std::map<int, int> known = {{1, 0}, {3, 0}, {4, 32}};
    return known.count(attribute) ? (*value = known.at(attribute), SUCCESS) : INVALID_VALUE;
}

int cuLaunchKernel(const StandInKernel* kernel, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned dynamic_shared, void*, const char** parameters, void**) {
    return locked([&] {
        if (blocks == 0 || blocks >> 31 || threads == 0 || threads > 1024) return INVALID_VALUE;
        if (grid_y * grid_z * block_y * block_z != 1 || dynamic_shared != 0) return NOT_SUPPORTED;
        ++launches;
        std::vector<char> parameter(parameters[0], parameters[0] + kernel->parameter_size);
        card.queue.push_back([=] { run_grid(*kernel, parameter.data(), blocks, threads); });
        return SUCCESS;
    });
}
}
