// What CUDA C++ has built in, for g++. It comes before each module, and includes no standard
// header, as NVRTC has none.
#pragma once

struct Dimensions {
    unsigned x, y, z;
};

// The driver's state, which it sets for each thread that it runs.
extern "C" {
extern Dimensions threadIdx, blockIdx, blockDim;
void stand_in_barrier(int line);
unsigned long long stand_in_shuffle(unsigned long long value, int lane, int width);
bool stand_in_vote(unsigned lanes, bool holds);
}

// What a module exports for each kernel, under the kernel's name with this prefix.
#define STAND_IN_PREFIX "stand_in_kernel_"
struct StandInKernel {
    void (*run)(const void* parameter);
    unsigned long parameter_size;
    char *shared_start, *shared_end;
};

#ifdef STAND_IN_MODULE
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Blocks run in turn, so they can all have the same memory.
#define __shared__ static __attribute__((section("stand_in_shared")))
#define __syncthreads() stand_in_barrier(__LINE__)

// This makes sure that the section exists.
__shared__ __attribute__((used)) char stand_in_spare_byte;
extern "C" __attribute__((visibility("hidden"))) char __start_stand_in_shared[], __stop_stand_in_shared[];

template <class Parameter, void (*KERNEL)(Parameter)> void stand_in_run(const void* parameter) {
    KERNEL(*static_cast<const Parameter*>(parameter));
}
template <class Parameter> Parameter stand_in_parameter(void (*)(Parameter));
#define STAND_IN_EXPORT(name) \
    using StandIn_##name = decltype(stand_in_parameter(name)); \
    static_assert(sizeof(StandIn_##name) <= 32764, "too many parameters"); \
    extern "C" __attribute__((visibility("default"))) const StandInKernel stand_in_kernel_##name = { \
        stand_in_run<StandIn_##name, name>, sizeof(StandIn_##name), __start_stand_in_shared, __stop_stand_in_shared};

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
template <class T> T __ldg(const T* from) { return *from; }

template <class T> T __shfl_sync(unsigned, T value, int lane, int width) {
    unsigned long long word = 0;
    __builtin_memcpy(&word, &value, sizeof value);
    word = stand_in_shuffle(word, lane, width);
    __builtin_memcpy(&value, &word, sizeof value);
    return value;
}

inline int __any_sync(unsigned lanes, int holds) { return stand_in_vote(lanes, holds); }

inline unsigned atomicCAS(unsigned* address, unsigned expected, unsigned value) {
    return __sync_val_compare_and_swap(address, expected, value);
}

#define ONE(name) extern "C" double name(double) noexcept; extern "C" float name##f(float) noexcept;
#define TWO(name) extern "C" double name(double, double) noexcept; extern "C" float name##f(float, float) noexcept;
ONE(fabs) ONE(sqrt) ONE(floor) ONE(ceil) ONE(trunc) ONE(round) ONE(rint) ONE(cbrt) ONE(exp2) ONE(expm1)
ONE(log1p) ONE(log2) ONE(log10) ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan) ONE(sinh) ONE(cosh)
ONE(tanh) ONE(asinh) ONE(acosh) ONE(atanh) ONE(erf) ONE(erfc) ONE(tgamma)
TWO(fmod) TWO(copysign) TWO(hypot) TWO(atan2)
#undef ONE
#undef TWO
extern "C" double fma(double, double, double) noexcept;
extern "C" float fmaf(float, float, float) noexcept;
#endif
