// Count rows into the histograms of a stream's leaves. gputree/engine/protocols/hoeffding.py
// describes their layout.
#include "common/basics.cuh"

// A thread takes one cell. Neighbours take different features, so their atomics seldom meet.
extern "C" __global__ void __launch_bounds__(256)
    stream_histogram(const Cell* __restrict__ table, Shape shape, const double* __restrict__ edges,
                     const int* __restrict__ first_levels, const int* __restrict__ slots,
                     const int* __restrict__ labels, const i64* __restrict__ amounts, int n_classes,
                     i64 histogram_size, i64* sums) {
    if (thread_id() >= (i64)shape.n_rows * shape.n_features) return;
    const int row = thread_id() / shape.n_features, feature = thread_id() % shape.n_features;
    const double value = widened(cell_at(table, shape, row, feature));
    const i64 slot = slots[row];

    i64 place;
    if (first_levels[feature] >= 0 && value >= 0) {
        place = first_levels[feature] + (i64)value;
    } else {
        const double* own = edges + (slot * shape.n_features + feature) * LEAF_BINS;
        const u64 key = key_of(value);  // a missing value's is above every edge's
        int bin = 0;
        for (int step = LEAF_BINS / 2; step; step >>= 1) {
            if (key > key_of(own[bin + step - 1])) bin += step;
        }
        place = (i64)feature * LEAF_BINS + bin;
    }
    add_to(sums + slot * histogram_size + place * n_classes + labels[row], amounts[row]);
}
