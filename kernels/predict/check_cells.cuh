// Checking the cells of a table that is about to be predicted.
#pragma once
#include "common/basics.cuh"

// Each feature's keys are padded by one, so that a row's keys lie in different banks.
__device__ __forceinline__ int staged_at(int row, int feature) {
    return feature * (blockDim.x + 1) + row;
}

// Check the block's rows, one for each of its threads. `first_unusable` becomes the lowest feature
// that has a cell for which `is_unusable` holds. Reading the rows once, in memory order, also
// leaves them in cache for the walk. If `staged` is given, their keys are copied there.
__device__ __forceinline__ void check_rows_of_block(const Cell* __restrict__ table,
                                                    const Shape& shape, unsigned* first_unusable,
                                                    Key* staged = nullptr) {
    const int first_row = blockIdx.x * blockDim.x,
              n_rows = min(shape.n_rows - first_row, (int)blockDim.x);
    unsigned unusable = ~0u;
    auto check = [&](int row, int feature) {
        const Cell cell = cell_at(table, shape, first_row + row, feature);
        if (is_unusable(cell)) unusable = min(unusable, (unsigned)feature);
        if (staged) staged[staged_at(row, feature)] = key_of((Real)cell);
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
    if (unusable != ~0u) atomicMin(first_unusable, unusable);
    if (staged) __syncthreads();
}
