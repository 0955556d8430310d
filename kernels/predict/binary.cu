// Walk each row down binary trees. Tree t has the tests from first_tests[t] to first_tests[t + 1].
#include "predict/walk.cuh"

extern "C" __global__ void __launch_bounds__(128, 8)
    predict(const Cell* __restrict__ table, Shape shape, int stages_rows,
            const Route* __restrict__ routes, const i64* category_keys,
            const int* category_children, const int* __restrict__ first_tests, int n_trees,
            i64* __restrict__ leaves, unsigned* first_unusable) {
    Key* staged = stages_rows ? (Key*)dynamic_shared : nullptr;
    check_rows_of_block(table, shape, first_unusable, staged);
    if (thread_id() >= shape.n_rows) return;

    const Walk walk = {table, shape, staged, routes, category_keys, category_children};
    for (int tree = 0; tree < n_trees; ++tree)
        leaves[thread_id() * n_trees + tree] = walk.leaf(first_tests[tree], first_tests[tree + 1]);
}

// The mean over the trees, in their order, of the `width` values of each row's leaves.
extern "C" __global__ void __launch_bounds__(128, 8)
    average(const Cell* __restrict__ table, Shape shape, int stages_rows,
            const Route* __restrict__ routes, const i64* category_keys,
            const int* category_children, const int* __restrict__ first_tests, int n_trees,
            const double* __restrict__ values, int width, double* __restrict__ means,
            unsigned* first_unusable) {
    Key* staged = stages_rows ? (Key*)dynamic_shared : nullptr;
    check_rows_of_block(table, shape, first_unusable, staged);
    if (thread_id() >= shape.n_rows) return;

    const Walk walk = {table, shape, staged, routes, category_keys, category_children};
    constexpr int HELD = 8;  // the first sums stay in registers
    double held[HELD] = {};
    double* own = means + thread_id() * width;
    for (int at = HELD; at < width; ++at) own[at] = 0;
    for (int tree = 0; tree < n_trees; ++tree) {
        const i64 root = 2ll * first_tests[tree] + tree;  // a tree has one more leaf than tests
        const double* value =
            values + (root + walk.leaf(first_tests[tree], first_tests[tree + 1])) * width;
#pragma unroll
        for (int at = 0; at < HELD; ++at) {
            if (at < width) held[at] += value[at];
        }
        for (int at = HELD; at < width; ++at) own[at] += value[at];
    }
#pragma unroll
    for (int at = 0; at < HELD; ++at) {
        if (at < width) own[at] = held[at];
    }
    for (int at = 0; at < width; ++at) own[at] /= n_trees;
}

// A boosted model's scores, shaped (rows, columns). Tree t adds to column t % n_columns.
extern "C" __global__ void __launch_bounds__(128, 8)
    boost(const Cell* __restrict__ table, Shape shape, int stages_rows,
          const Route* __restrict__ routes, const i64* category_keys, const int* category_children,
          const int* __restrict__ first_tests, int n_trees, const double* __restrict__ start,
          const double* __restrict__ steps, int n_columns, double* __restrict__ scores,
          unsigned* first_unusable) {
    Key* staged = stages_rows ? (Key*)dynamic_shared : nullptr;
    check_rows_of_block(table, shape, first_unusable, staged);
    if (thread_id() >= shape.n_rows) return;

    const Walk walk = {table, shape, staged, routes, category_keys, category_children};
    for (int column = 0; column < n_columns; ++column) {
        double score = start[column];
        for (int tree = column; tree < n_trees; tree += n_columns) {
            const i64 root = 2ll * first_tests[tree] + tree;
            score += steps[root + walk.leaf(first_tests[tree], first_tests[tree + 1])];
        }
        scores[thread_id() * n_columns + column] = score;
    }
}

// The class that each row of probabilities predicts. Twin: gputree/tree/decision.py.
extern "C" __global__ void __launch_bounds__(256)
    first_maxima(const double* __restrict__ values, int n_rows, int width,
                 i64* __restrict__ found) {
    if (thread_id() >= n_rows) return;
    const double* own = values + thread_id() * width;
    int best = 0;
    for (int at = 1; at < width; ++at) {
        if (own[at] > own[best]) best = at;
    }
    found[thread_id()] = best;
}

__device__ inline double expected_regret(const double* shares, const double* regrets, int width,
                                         int predicted) {
    double sum = 0;
    for (int at = 0; at < width; ++at) sum += shares[at] * regrets[(i64)at * width + predicted];
    return sum;
}

// The class of least expected cost for each row of probabilities. Twin: gputree/tree/decision.py.
extern "C" __global__ void __launch_bounds__(256)
    cheapest_classes(const double* __restrict__ values, int n_rows, int width,
                     const double* __restrict__ regrets, i64* __restrict__ found) {
    if (thread_id() >= n_rows) return;
    const double* own = values + thread_id() * width;
    double least = expected_regret(own, regrets, width, 0);
    for (int at = 1; at < width; ++at) {
        const double regret = expected_regret(own, regrets, width, at);
        if (regret < least) least = regret;
    }
    const double most_tied = least * (1 + TIED_COST);
    int first = 0;
    while (first < width - 1 && expected_regret(own, regrets, width, first) > most_tied) ++first;
    found[thread_id()] = first;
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
