// What every kernel needs: keys (floats as ordered integers), reading the table, and warp
// operations.
#pragma once
#include "common/types.cuh"

extern __shared__ __align__(16) unsigned char dynamic_shared[];

constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int TARGET_POWER = LOGARITHMIC ? 1 : 2;
// 8-byte cells take more registers, so some kernels' launch bounds then ask for fewer resident
// blocks, to avoid spills. A bound of 0 blocks leaves the choice to the compiler.
constexpr bool WIDE_CELLS = sizeof(Cell) == 8;
constexpr Key MISSING_KEY = ~(Key)0;

// A key is an unsigned integer that sorts as its float does. Kernels compare keys, never floats,
// because the GPU flushes float32 subnormals to zero. -0.0 has the key of 0.0, and NaN the highest.
template <class Bits>
__device__ __forceinline__ Bits key_of_bits(Bits bits, Bits infinity) {
    constexpr Bits sign = (Bits)1 << (8 * sizeof(Bits) - 1);
    const Bits magnitude = bits & ~sign;
    if (magnitude > infinity) return ~(Bits)0;
    return bits & sign ? sign - magnitude : sign + magnitude;
}

template <class Bits>
__device__ __forceinline__ Bits bits_of_key(Bits key) {
    constexpr Bits sign = (Bits)1 << (8 * sizeof(Bits) - 1);
    return key >= sign ? key - sign : (sign - key) | sign;
}

__device__ __forceinline__ unsigned key_of(float value) {
    return key_of_bits(__float_as_uint(value), 0x7f800000u);
}
__device__ __forceinline__ u64 key_of(double value) {
    return key_of_bits((u64)__double_as_longlong(value), 0x7ff0000000000000ull);
}
__device__ __forceinline__ float value_of(unsigned key) {
    return __uint_as_float(bits_of_key(key));
}
__device__ __forceinline__ double value_of(u64 key) {
    return __longlong_as_double((i64)bits_of_key(key));
}

// The GPU's own conversion would flush a float32 subnormal to zero.
template <class T>
__device__ __forceinline__ double widened(T value) {
    return (double)value;
}
__device__ __forceinline__ double widened(float value) {
    const unsigned bits = __float_as_uint(value);
    if (bits & 0x7f800000u) return value;
    return (bits & 0x7fffffu) * (bits >> 31 ? -0x1p-149 : 0x1p-149);
}

constexpr Key ZERO_KEY = (Key)1 << (8 * sizeof(Key) - 1);
constexpr Key INFINITE_KEY = ZERO_KEY + (Key)(sizeof(Key) == 4 ? 0x7f800000ull : 0x7ffull << 52);

// Binary search: the index of the first value equal to `wanted`, or -1.
template <class T>
__device__ __forceinline__ i64 find(const T* values, i64 count, T wanted) {
    i64 low = 0, high = count;
    while (low < high) {
        const i64 middle = (low + high) / 2;
        if (values[middle] < wanted) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < count && values[low] == wanted ? low : -1;
}

__device__ __forceinline__ Cell cell_at(const Cell* table, const Shape& shape, int row,
                                        int feature) {
    if (!SPARSE) return table[row * shape.row_stride + feature * shape.feature_stride];
    const i64 start = ((const i64*)shape.row_starts)[row];
    const i64 at = find((const int*)shape.columns + start,
                        ((const i64*)shape.row_starts)[row + 1] - start, feature);
    return at < 0 ? 0 : table[start + at];
}

// UNORDERED for a categorical feature; otherwise its monotonic direction, -1, 0 or 1.
__device__ __forceinline__ int role_of(const Shape& shape, int feature) {
    return shape.roles ? ((const signed char*)shape.roles)[feature] : 0;
}

// Twin: CategoryRoutes.children in gputree/tree/base.py.
__device__ __forceinline__ int category_child(const i64* keys, const int* children, i64 n_keys,
                                              int node, Key key, int unseen_child) {
    const i64 at = find(keys, n_keys, ((i64)node << 32) + (i64)value_of(key));
    return at < 0 ? unseen_child : children[at];
}

__device__ __forceinline__ Key key_at(const Cell* table, const Shape& shape, int row, int feature) {
    return key_of((Real)cell_at(table, shape, row, feature));
}

// Infinity, or an integer that float64 would round.
__device__ __forceinline__ bool is_unusable(Cell cell) {
    if constexpr ((Cell)0.5 != 0) {
        const Key key = key_of((Real)cell);
        return key == INFINITE_KEY || key == (Key)(0 - INFINITE_KEY);
    } else if constexpr (sizeof(Cell) == 8) {
        return cell > (Cell)(1ll << 53) || ((Cell)-1 < (Cell)1 && (i64)cell < -(1ll << 53));
    } else {
        return false;
    }
}

__device__ __forceinline__ int lane_id() { return threadIdx.x & 31; }
__device__ __forceinline__ i64 thread_id() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ __forceinline__ i64 warp_id() { return thread_id() >> 5; }
__device__ __forceinline__ unsigned lanes_below() { return (1u << lane_id()) - 1; }

__device__ __forceinline__ void add_to(int* sum, int amount) { atomicAdd(sum, amount); }
__device__ __forceinline__ void add_to(i64* sum, i64 amount) { atomicAdd((u64*)sum, (u64)amount); }

// A "team" is `lanes` neighbouring lanes, a power of two. Every lane of the warp must call.
template <class T>
__device__ __forceinline__ T team_sum(T value, int lanes = 32) {
    for (int step = lanes >> 1; step; step >>= 1) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

template <class T>
__device__ __forceinline__ T sum_of_lanes_below(T value, int lanes = 32) {
    const int rank = threadIdx.x & (lanes - 1);
    T sum = value;
    for (int step = 1; step < lanes; step <<= 1) {
        const T other = __shfl_up_sync(ALL_LANES, sum, step);
        if (rank >= step) sum += other;
    }
    return sum - value;
}

template <class T>
__device__ __forceinline__ T warp_max(T value) {
    for (int step = 16; step; step >>= 1) {
        const T other = __shfl_xor_sync(ALL_LANES, value, step);
        if (other > value) value = other;
    }
    return value;
}

template <class T>
__device__ __forceinline__ T warp_min(T value) {
    return ~warp_max<T>(~value);
}

// Append to a list that many warps fill: returns a free index to each lane that wants one. The
// whole warp makes one atomic.
__device__ __forceinline__ int claim_place(int* length, bool wants) {
    const unsigned wanting = __ballot_sync(ALL_LANES, wants);
    int first = 0;
    if (lane_id() == 0 && wanting) first = atomicAdd(length, __popc(wanting));
    return __shfl_sync(ALL_LANES, first, 0) + __popc(wanting & lanes_below());
}

// One warp calls store(i, sum of values 0 to i) for `n` values that lie `stride` apart.
template <class T, class Store>
__device__ __forceinline__ void running_sums(const T* values, int n, i64 stride, Store store) {
    T carry = 0;
    for (int first = 0; first < n; first += 32) {
        const int at = first + lane_id();
        const T value = at < n ? values[at * stride] : 0;
        const T sum = carry + sum_of_lanes_below(value) + value;
        if (at < n) store(at, sum);
        carry = __shfl_sync(ALL_LANES, sum, 31);
    }
}
