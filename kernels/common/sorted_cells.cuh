// A block sorts one node's cells of one feature into global memory.
#pragma once
#include "common/block.cuh"
#include "common/radix_sort.cuh"
#include "common/warp_cuts.cuh"

// `cell_at(i)` returns the i-th SortCell. The spare arrays are needed only without FITS_A_WARP.
template <bool FITS_A_WARP, class CellAt>
__device__ __forceinline__ void sort_feature_cells(int count, CellAt cell_at, Key* keys, int* tags,
                                                   Key* spare_keys, int* spare_tags) {
    if constexpr (FITS_A_WARP) {
        SortCell held[LANE_CELLS];
        FOR_EACH_CELL(j) {
            const int at = lane_id() * LANE_CELLS + j;
            held[j] = at < count ? cell_at(at) : SortCell{MISSING_KEY, 0};
        }
        sort_cells(held, lanes_for(count));
        FOR_EACH_CELL(j) {
            const int at = lane_id() * LANE_CELLS + j;
            if (at >= count) break;
            keys[at] = held[j].key;
            tags[at] = held[j].tag;
        }
        __syncthreads();
    } else {
        for (int at = threadIdx.x; at < count; at += blockDim.x) {
            const SortCell cell = cell_at(at);
            keys[at] = cell.key;
            tags[at] = cell.tag;
        }
        __syncthreads();
        radix_sort(keys, tags, count, spare_keys, spare_tags);
    }
}
