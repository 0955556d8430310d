// The part of CUDA C++ that kernels may use. No system headers: they would dominate build time.
#pragma once
#include "interface.h"

#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __restrict__  // other fibers do write through these pointers
#define __align__(n) __attribute__((aligned(n)))

#define CALL_SITE (executor::Site(__COUNTER__) << executor::LINE_BITS | __LINE__)
#define __syncthreads() void(executor::wait_for_block(CALL_SITE))
#define __syncwarp(...) executor::sync_warp(CALL_SITE __VA_OPT__(,) __VA_ARGS__)
#define __shfl_sync(...) executor::shuffle<executor::from_lane>(CALL_SITE, __VA_ARGS__)
#define __shfl_up_sync(...) executor::shuffle<executor::from_below>(CALL_SITE, __VA_ARGS__)
#define __shfl_down_sync(...) executor::shuffle<executor::from_above>(CALL_SITE, __VA_ARGS__)
#define __shfl_xor_sync(...) executor::shuffle<executor::from_partner>(CALL_SITE, __VA_ARGS__)
#define __ballot_sync(...) unsigned(executor::ballot(CALL_SITE, __VA_ARGS__))
#define __any_sync(...) int(executor::ballot(CALL_SITE, __VA_ARGS__) != 0u)
#define __all_sync(...) int(executor::ballot(CALL_SITE, __VA_ARGS__) == ~0u)
#define __match_any_sync(...) executor::match(CALL_SITE, __VA_ARGS__)

namespace executor {

template <class To, class From>
inline To bits_as(From from) {
    To to = 0;
    __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

inline unsigned from_lane(unsigned lane, unsigned source, unsigned width) {
    return (lane & -width) | (source & (width - 1));
}
inline unsigned from_below(unsigned lane, unsigned delta, unsigned width) {
    delta %= WARP_LANES;  // the instruction reads five bits
    return (lane & (width - 1)) >= delta ? lane - delta : lane;
}
inline unsigned from_above(unsigned lane, unsigned delta, unsigned width) {
    delta %= WARP_LANES;
    return (lane & (width - 1)) + delta < width ? lane + delta : lane;
}
inline unsigned from_partner(unsigned lane, unsigned flipped, unsigned width) {
    unsigned partner = lane ^ (flipped % WARP_LANES);
    return partner <= (lane | (width - 1)) ? partner : lane;  // earlier groups may be read
}

// Unary plus promotes narrow types, as CUDA's overloads do.
template <unsigned (*source_lane)(unsigned, unsigned, unsigned), class T>
inline auto shuffle(Site site, unsigned mask, T value, unsigned operand, int width = WARP_LANES) {
    if (width < 1 || width > WARP_LANES || (width & (width - 1)))
        fault("shuffle width %d at line %d", width, int(site));
    unsigned source = source_lane(position.thread.x % WARP_LANES, operand, width);
    return bits_as<decltype(+value)>(read_lane(site, mask, bits_as<Bits>(+value), source));
}

inline void sync_warp(Site site, unsigned mask = ~0u) { read_lane(site, mask, 0, 0); }

template <class T>
inline unsigned match(Site site, unsigned mask, T value) {
    return match_bits(site, mask, bits_as<Bits>(+value));
}

}  // namespace executor

// Kernels are compiled in this namespace too, so their overloads join these.
namespace {

using size_t = decltype(sizeof 0);
constexpr int warpSize = executor::WARP_LANES;
constexpr const executor::Index& threadIdx = executor::position.thread;
constexpr const executor::Index& blockIdx = executor::position.block;
constexpr const executor::Index& blockDim = executor::position.block_size;
constexpr const executor::Index& gridDim = executor::position.grid_size;

#define VECTORS(name, T)                                               \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                 \
    struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };           \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(float, float)
#undef VECTORS

#define MIN_MAX(Result, A, B)                                              \
    inline Result min(A a, B b) { return (Result)a < (Result)b ? a : b; }  \
    inline Result max(A a, B b) { return (Result)a > (Result)b ? a : b; }
#define INTEGER_MIN_MAX(T)                       \
    MIN_MAX(T, T, T)                             \
    MIN_MAX(unsigned T, unsigned T, unsigned T)  \
    MIN_MAX(unsigned T, T, unsigned T)           \
    MIN_MAX(unsigned T, unsigned T, T)
INTEGER_MIN_MAX(int)
INTEGER_MIN_MAX(long)
INTEGER_MIN_MAX(long long)
#undef INTEGER_MIN_MAX
#undef MIN_MAX

#define MATH(name, parameters, ...)                                                  \
    inline double name parameters(double) { return __builtin_##name(__VA_ARGS__); }  \
    inline float name parameters(float) { return __builtin_##name##f(__VA_ARGS__); } \
    inline float name##f parameters(float) { return __builtin_##name##f(__VA_ARGS__); }
#define ONE(T) (T x)
#define TWO(T) (T x, T y)
#define WITH_EXPONENT(T) (T x, int exponent)
#define WITH_EXPONENT_OUT(T) (T x, int* exponent)
MATH(fabs, ONE, x)
MATH(sqrt, ONE, x)
MATH(rint, ONE, x)
MATH(floor, ONE, x)
MATH(ceil, ONE, x)
MATH(fmin, TWO, x, y)
MATH(fmax, TWO, x, y)
MATH(ldexp, WITH_EXPONENT, x, exponent)
MATH(frexp, WITH_EXPONENT_OUT, x, exponent)
#undef MATH
#undef ONE
#undef TWO
#undef WITH_EXPONENT
#undef WITH_EXPONENT_OUT

inline float min(float a, float b) { return fmin(a, b); }
inline float max(float a, float b) { return fmax(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline int abs(int x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline bool isnan(double x) { return __builtin_isnan(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }

// As far off as CUDA's guide allows the fast versions to be.
inline float __logf(float x) {
    const float exact = __builtin_logf(x), error = x >= 0.5f && x <= 2 ? 3.6e-7f : exact * 3.6e-7f;
    return executor::bits_as<unsigned>(x) & 1 ? exact + error : exact - error;
}
inline float __fdividef(float x, float y) { return x / y * (1 + 0x1p-22f); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

inline unsigned __float_as_uint(float x) { return executor::bits_as<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return executor::bits_as<float>(x); }
inline int __float_as_int(float x) { return executor::bits_as<int>(x); }
inline float __int_as_float(int x) { return executor::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return executor::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return executor::bits_as<double>(x); }

inline float __double2float_ru(double x) {
    float nearest = float(x);
    return nearest < x ? __builtin_nextafterf(nearest, __builtin_inff()) : nearest;
}
inline float __double2float_rd(double x) { return -__double2float_ru(-x); }

// Fibers never switch inside these, so plain code is atomic.
#define ATOMIC(name, T, updated) \
    inline T name(T* cell, T value) { T old = *cell; *cell = updated; return old; }
#define ORDERING_ATOMICS(T) \
    ATOMIC(atomicMin, T, min(old, value)) ATOMIC(atomicMax, T, max(old, value))
#define ATOMICS(T)                                                      \
    ORDERING_ATOMICS(T)                                                 \
    ATOMIC(atomicAdd, T, (unsigned long long)old + value)               \
    ATOMIC(atomicOr, T, old | value)                                    \
    ATOMIC(atomicAnd, T, old & value)                                   \
    ATOMIC(atomicExch, T, value)                                        \
    inline T atomicCAS(T* cell, T expected, T value) {                  \
        return atomicExch(cell, *cell == expected ? value : *cell);     \
    }
ATOMICS(int)
ATOMICS(unsigned)
ATOMICS(unsigned long long)
ORDERING_ATOMICS(long long)
#undef ATOMICS
#undef ORDERING_ATOMICS
#undef ATOMIC

}  // namespace
