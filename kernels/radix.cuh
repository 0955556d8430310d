// A block of 256 to 1,024 threads sorts cells in global memory.
#pragma once
#include "common.cuh"

constexpr int SORT_WARPS = 32, DIGITS = 256;

// One stable pass of a radix sort, by the whole block. Each warp moves one stretch of the cells.
__device__ __forceinline__ void radix_pass(const Key* keys, const int* rows, int count, Key lowest,
                                           int shift, Key* out_keys, int* out_rows) {
    __shared__ int places[SORT_WARPS][DIGITS];
    __shared__ int digit_starts[DIGITS];
    const int warp = threadIdx.x / 32, stretch = (count + blockDim.x - 1) / blockDim.x * 32;
    const int begin = min(warp * stretch, count), end = min(count - begin, stretch) + begin;
    auto digit_of = [&](Key key) { return (int)((key - lowest) >> shift) & (DIGITS - 1); };

    for (int digit = lane_id(); digit < DIGITS; digit += 32) places[warp][digit] = 0;
    __syncwarp();
#pragma unroll 4
    for (int at = begin + lane_id(); at < end; at += 32)
        atomicAdd(&places[warp][digit_of(keys[at])], 1);
    __syncthreads();
    if (threadIdx.x < DIGITS) {
        int total = 0;
        for (int other = 0; other < (int)blockDim.x / 32; ++other) {
            const int own = places[other][threadIdx.x];
            places[other][threadIdx.x] = total;
            total += own;
        }
        digit_starts[threadIdx.x] = total;
    }
    __syncthreads();
    running_sums(digit_starts, DIGITS - 1, 1,
                 [&](int digit, int sum) { places[warp][digit + 1] += sum; });
    __syncwarp();

    constexpr int ROUNDS = sizeof(Key) == 4 ? 4 : 2;  // loads in flight per lane
    for (int first = begin; first < end; first += 32 * ROUNDS) {
        Key own_keys[ROUNDS];
        int own_rows[ROUNDS];
#pragma unroll
        for (int j = 0; j < ROUNDS; ++j) {
            const int at = min(first + 32 * j + lane_id(), end - 1);
            own_keys[j] = keys[at];
            own_rows[j] = rows[at];
        }
#pragma unroll
        for (int j = 0; j < ROUNDS; ++j) {
            if (first + 32 * j >= end) break;
            const bool exists = first + 32 * j + lane_id() < end;
            const int digit = exists ? digit_of(own_keys[j]) : -1;
            const unsigned peers = __match_any_sync(ALL_LANES, digit);
            int place = 0;
            if (exists && !(peers & lanes_below()))
                place = atomicAdd(&places[warp][digit], __popc(peers));
            place = __shfl_sync(ALL_LANES, place, __ffs(peers) - 1) + __popc(peers & lanes_below());
            if (exists) {
                out_keys[place] = own_keys[j];
                out_rows[place] = own_rows[j];
            }
        }
    }
    __syncthreads();
}

__device__ __forceinline__ void radix_sort(Key* keys, int* rows, int count, Key* other_keys,
                                           int* other_rows) {
    __shared__ Key extremes[2][SORT_WARPS];
    const int warp = threadIdx.x / 32;
    Key lowest = MISSING_KEY, highest = 0;
#pragma unroll 4
    for (int at = threadIdx.x; at < count; at += blockDim.x) {
        lowest = min(lowest, keys[at]);
        highest = max(highest, keys[at]);
    }
    lowest = warp_min(lowest);
    highest = warp_max(highest);
    if (lane_id() == 0) {
        extremes[0][warp] = lowest;
        extremes[1][warp] = highest;
    }
    __syncthreads();
    const int other = lane_id() % (blockDim.x / 32);
    lowest = warp_min(extremes[0][other]);
    const u64 range = warp_max(extremes[1][other]) - lowest;

    // Only the bits in which the keys differ need sorting.
    const int n_bits = range ? 64 - __clzll(range) : 0;
    for (int shift = 0; shift < n_bits; shift += 16) {
        radix_pass(keys, rows, count, lowest, shift, other_keys, other_rows);
        if (shift + 8 < n_bits) {
            radix_pass(other_keys, other_rows, count, lowest, shift + 8, keys, rows);
            continue;
        }
#pragma unroll 4
        for (int at = threadIdx.x; at < count; at += blockDim.x) {
            keys[at] = other_keys[at];
            rows[at] = other_rows[at];
        }
        __syncthreads();
    }
}
