// Summing rows by group: a category or a side of a pivot. The last group is for missing values.
#pragma once
#include "common/sums.cuh"

__device__ __forceinline__ int category_group(Key key, int n_groups) {
    return key == MISSING_KEY ? n_groups - 1 : (int)value_of(key);
}

// Find or claim the group's place in a hash table, for a node with far more possible groups than
// rows. An entry holds its group plus 1, so that 0 means free.
__device__ __forceinline__ int claim_group(int* places, int n_places, int group) {
    for (int place = (u64)(group * 2654435769u) * n_places >> 32;; place = (place + 1) % n_places) {
        const int found = atomicCAS(places + place, 0, group + 1);
        if (!found || found == group + 1) return place;
    }
}

// The block adds each of these rows to the sums at `place_of(row)`.
template <bool MAY_BE_SHARED, class PlaceOf>
__device__ __forceinline__ void add_to_places(Sum* sums, const int* rows, int count,
                                              const RowReader& reader, PlaceOf place_of) {
    const int n_channels = reader.shape.n_channels;
    for (int at = threadIdx.x; at < count; at += blockDim.x) {
        const RowValue value = reader.value(rows[at]);
        Sum* own = sums + (i64)place_of(rows[at]) * n_channels;
        auto add = [&](int channel, Sum amount) {
            MAY_BE_SHARED ? add_shared(own + channel, amount) : add_to(own + channel, amount);
        };
        reader.for_each_amount(value, add);
        if (!COUNTS_ONLY) add(n_channels - 1, 1);
    }
}

// The same, where other blocks add to the same sums in global memory.
template <class PlaceOf>
__device__ __forceinline__ void add_tile_to_places(Sum* sums, int n_places, const int* rows,
                                                   int count, const RowReader& reader,
                                                   PlaceOf place_of) {
    constexpr int SHARED_SUMS = 8192 / sizeof(Sum);
    __shared__ Sum shared[SHARED_SUMS];
    const i64 n_sums = (i64)n_places * reader.shape.n_channels;
    // Summing in shared memory first pays only if many rows would contend for a few global sums.
    if (n_sums > SHARED_SUMS || count <= n_places)
        return add_to_places<false>(sums, rows, count, reader, place_of);
    for (int at = threadIdx.x; at < n_sums; at += blockDim.x) shared[at] = 0;
    __syncthreads();
    add_to_places<true>(shared, rows, count, reader, place_of);
    __syncthreads();
    for (int at = threadIdx.x; at < n_sums; at += blockDim.x) {
        if (shared[at]) add_to(sums + at, shared[at]);
    }
}
