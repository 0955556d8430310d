// Read targets, labels and weights that are already on the device. `Cell` is the column's type.
#include "common/basics.cuh"

constexpr u64 EMPTY = 0;  // marks a free slot in the set of labels

// extremes = {~lowest key, highest key}. NaN is the highest key.
extern "C" __global__ void __launch_bounds__(256)
    read_column(const Cell* __restrict__ column, i64 stride, int n_rows,
                double* __restrict__ values, u64* extremes) {
    u64 lowest = ~0ull, highest = 0;
    for (i64 row = thread_id(); row < n_rows; row += (i64)gridDim.x * blockDim.x) {
        const double value = values[row] = widened(column[row * stride]);
        lowest = min(lowest, key_of(value));
        highest = max(highest, key_of(value));
    }
    lowest = warp_min(lowest);
    highest = warp_max(highest);
    if (lane_id() != 0) return;
    atomicMax(extremes, ~lowest);
    atomicMax(extremes + 1, highest);
}

// A label as 64 bits, which are equal for equal labels. All NaNs are one label, and so are 0.0 and
// -0.0.
__device__ __forceinline__ u64 label_bits(Cell label) {
    if constexpr ((Cell)0.5 != 0) return key_of(widened(label));
    return (u64)label;
}

// Where a label's probe starts, in a hash set of `capacity` slots, a power of two. The label whose
// bits are EMPTY has an extra slot after those.
__device__ __forceinline__ int first_slot(u64 bits, int capacity) {
    return (bits * 0x9e3779b97f4a7c15ull >> 32) & (capacity - 1);
}

// List each distinct label once, until more than `max_labels` are found.
extern "C" __global__ void __launch_bounds__(256)
    find_labels(const Cell* __restrict__ column, i64 stride, int n_rows, int capacity,
                int max_labels, u64* set, int* n_labels, Cell* labels) {
    for (i64 row = thread_id(); row < n_rows; row += (i64)gridDim.x * blockDim.x) {
        const Cell label = column[row * stride];
        const u64 own = label_bits(label), bits = own == EMPTY ? 1 : own;
        for (int slot = own == EMPTY ? capacity : first_slot(own, capacity);;
             slot = (slot + 1) & (capacity - 1)) {
            if (set[slot] == bits) break;
            if (*(volatile int*)n_labels > max_labels) return;
            const u64 found = atomicCAS(set + slot, EMPTY, bits);
            if (found == EMPTY) {
                const int number = atomicAdd(n_labels, 1);
                if (number < max_labels) labels[number] = label;
            }
            if (found == EMPTY || found == bits) break;
        }
    }
}

// Each row's place among the sorted `classes`.
extern "C" __global__ void __launch_bounds__(256)
    number_labels(const Cell* __restrict__ column, i64 stride, int n_rows,
                  const Cell* __restrict__ classes, int n_classes, Target* __restrict__ numbers) {
    const i64 row = thread_id();
    if (row >= n_rows) return;
    numbers[row] = find(classes, n_classes, column[row * stride]);
}
