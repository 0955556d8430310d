// A block of 256 to 1,024 threads sorts cells in global memory.
#pragma once
#include "common/block.cuh"

constexpr int SORT_WARPS = 32, DIGITS = 256;
constexpr int BUCKET_BITS = 13;  // as many buckets as a radix pass has counters
constexpr int MOST_IN_BUCKET = 96;

// Call use(index, key, row) for every cell. Each thread loads several cells before it uses any,
// since the compiler may not move a load past a store in `use`.
template <class Use>
__device__ __forceinline__ void for_each_cell(const Key* keys, const int* rows, int count,
                                              Use use) {
    constexpr int CELLS = sizeof(Key) == 4 ? 4 : 2;
    for (int first = threadIdx.x; first < count; first += CELLS * blockDim.x) {
        Key own_keys[CELLS];
        int own_rows[CELLS];
#pragma unroll
        for (int j = 0; j < CELLS; ++j) {
            const int at = min(first + j * (int)blockDim.x, count - 1);
            own_keys[j] = keys[at];
            own_rows[j] = rows[at];
        }
#pragma unroll
        for (int j = 0; j < CELLS; ++j) {
            if (first + j * (int)blockDim.x < count)
                use(first + j * blockDim.x, own_keys[j], own_rows[j]);
        }
    }
}

// One stable pass of a radix sort, by the whole block. Each warp moves one stretch of the cells.
__device__ __forceinline__ void radix_pass(const Key* keys, const int* rows, int count, Key lowest,
                                           int shift, int (*places)[DIGITS], Key* out_keys,
                                           int* out_rows) {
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

// Scatter the cells into buckets of equal width, about as many as there are cells. Each cell then
// finds its rank by counting the lower keys in its bucket. Returns false, with nothing moved, if
// some bucket is too full for that to be quick.
__device__ __forceinline__ bool bucket_sort(Key* keys, int* rows, int count, Key lowest,
                                            Key highest, int low_bit, int end_bit, int* ends,
                                            Key* other_keys, int* other_rows) {
    const int shift = max(end_bit - min(33 - __clz(count), BUCKET_BITS), low_bit);
    const int n_buckets = 1 << (end_bit - shift);
    const bool one_value_each = shift == low_bit;
    // Bucket by value where possible: around zero, values are spread far more evenly than their
    // keys. Both ways preserve the order.
    const Real scale = n_buckets / (value_of(highest) - value_of(lowest));
    const bool by_value = !one_value_each && scale > 0 && isfinite(scale);
    auto bucket_of = [&](Key key) {
        if (!by_value) return (int)((key - lowest) >> shift);
        return min((int)((value_of(key) - value_of(lowest)) * scale), n_buckets - 1);
    };

    for (int bucket = threadIdx.x; bucket < n_buckets; bucket += blockDim.x) ends[bucket] = 0;
    __syncthreads();
#pragma unroll 4
    for (int at = threadIdx.x; at < count; at += blockDim.x)
        atomicAdd(ends + bucket_of(keys[at]), 1);
    __syncthreads();
    const int share = (n_buckets + blockDim.x - 1) / blockDim.x;
    const int first = min((int)threadIdx.x * share, n_buckets), end = min(first + share, n_buckets);
    int own = 0, fullest = 0, start;
    for (int bucket = first; bucket < end; ++bucket) {
        own += ends[bucket];
        fullest = max(fullest, ends[bucket]);
    }
    if (!one_value_each && block_max(fullest) > MOST_IN_BUCKET) return false;
    block_sum(own, &start);
    for (int bucket = end - 1; bucket >= first; --bucket) ends[bucket] = start -= ends[bucket];
    __syncthreads();

    for_each_cell(keys, rows, count, [&](int, Key key, int row) {
        const int place = atomicAdd(ends + bucket_of(key), 1);
        other_keys[place] = key;
        other_rows[place] = row;
    });
    __syncthreads();
    for_each_cell(other_keys, other_rows, count, [&](int at, Key key, int row) {
        int place = at;
        if (!one_value_each) {
            const int bucket = bucket_of(key);
            place = bucket ? ends[bucket - 1] : 0;
            for (int other = place; other < ends[bucket]; ++other)
                place += other_keys[other] < key || (other_keys[other] == key && other < at);
        }
        keys[place] = key;
        rows[place] = row;
    });
    __syncthreads();
    return true;
}

// Sort in place, by buckets if the keys allow and else by radix passes. Not stable.
__device__ __forceinline__ void radix_sort(Key* keys, int* rows, int count, Key* other_keys,
                                           int* other_rows) {
    __shared__ int counters[SORT_WARPS][DIGITS];
    // Only the bits in which the keys differ need sorting.
    const Key first_key = keys[0];
    Key lowest = MISSING_KEY, highest = 0, differing = 0;
#pragma unroll 4
    for (int at = threadIdx.x; at < count; at += blockDim.x) {
        lowest = min(lowest, keys[at]);
        highest = max(highest, keys[at]);
        differing |= keys[at] ^ first_key;
    }
    lowest = ~block_max<Key>(~lowest);
    highest = block_max(highest);
    if (lowest == highest) return;
    const int end_bit = 64 - __clzll(highest - lowest);
    const int low_bit = ~block_max<int>(~(differing ? __ffsll(differing) - 1 : 64));
    if (bucket_sort(keys, rows, count, lowest, highest, low_bit, end_bit, (int*)counters,
                    other_keys, other_rows))
        return;

    for (int shift = low_bit; shift < end_bit; shift += 16) {
        radix_pass(keys, rows, count, lowest, shift, counters, other_keys, other_rows);
        if (shift + 8 < end_bit) {
            radix_pass(other_keys, other_rows, count, lowest, shift + 8, counters, keys, rows);
            continue;
        }
        for_each_cell(other_keys, other_rows, count, [&](int at, Key key, int row) {
            keys[at] = key;
            rows[at] = row;
        });
        __syncthreads();
    }
}
