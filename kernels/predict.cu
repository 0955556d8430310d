// Walk each row down the tree.
#include "common.cuh"

// A block takes 256 rows. Reading them once in memory order, to check them, also leaves them in
// cache for the walk. `first_unusable` becomes the lowest feature that cannot be ordered.
extern "C" __global__ void __launch_bounds__(256)
    predict(const Cell* __restrict__ table, Shape shape, const Route* __restrict__ routes,
            const i64* category_keys, const int* category_children, i64 n_category_keys,
            i64* __restrict__ leaves, unsigned* first_unusable) {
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
    if ((int)threadIdx.x >= n_rows) return;

    const int row = first_row + threadIdx.x;
    int node = 0;
    for (Route route = routes[0]; route.test >= 0; route = routes[node]) {
        const Key key = key_at(table, shape, row, route.test >> 3);
        bool goes_right = key > key_of(route.threshold);
        if (key == MISSING_KEY) {
            goes_right = route.test & MISSING_RIGHT;
        } else if (route.test & BY_CATEGORY) {
            goes_right = category_goes_right(category_keys, category_children, n_category_keys,
                                             node, key, route.test & UNSEEN_RIGHT);
        }
        node = route.first_child + goes_right;
    }
    leaves[row] = node;
}

// results[row] = outputs[leaves[row]], each `row_words` words of `word_bytes` (1, 4 or 8).
extern "C" __global__ void __launch_bounds__(256)
    look_up(const i64* __restrict__ leaves, const unsigned char* __restrict__ outputs, i64 n_words,
            int row_words, int word_bytes, unsigned char* __restrict__ results) {
    const i64 word = thread_id();
    if (word >= n_words) return;
    const i64 source = leaves[word / row_words] * row_words + word % row_words;
    if (word_bytes == 8) {
        ((u64*)results)[word] = ((const u64*)outputs)[source];
    } else if (word_bytes == 4) {
        ((unsigned*)results)[word] = ((const unsigned*)outputs)[source];
    } else {
        results[word] = outputs[source];
    }
}
