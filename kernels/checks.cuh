// Checking the cells of a table that is about to be predicted.
#pragma once
#include "common.cuh"

// A block takes a row for each of its threads. Reading them once in memory order also leaves them
// in cache for the walk. `first_unusable` becomes the lowest feature that cannot be ordered.
__device__ __forceinline__ void check_rows_of_block(const Cell* table, const Shape& shape,
                                                    unsigned* first_unusable) {
    const int first_row = blockIdx.x * blockDim.x,
              n_rows = min(shape.n_rows - first_row, (int)blockDim.x);
    auto check = [&](int row, int feature) {
        if (is_unusable(cell_at(table, shape, first_row + row, feature)))
            atomicMin(first_unusable, (unsigned)feature);
    };
    if (SPARSE) {
        // The host has checked the stored values.
    } else if (shape.feature_stride == 1) {
        for (int feature = lane_id(); feature < shape.n_features; feature += 32) {
#pragma unroll 8
            for (int row = threadIdx.x / 32; row < n_rows; row += blockDim.x / 32)
                check(row, feature);
        }
    } else if ((int)threadIdx.x < n_rows) {
#pragma unroll 8
        for (int feature = 0; feature < shape.n_features; ++feature) check(threadIdx.x, feature);
    }
}
