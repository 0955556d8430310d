// Walk rows down a tree of many branches, and blend the branches among which rows are shared.
// Twin: gputree/backends/numpy/predict_multiway.py.
#include "predict/check_cells.cuh"

struct Walker {
    const Cell* table;
    const Shape& shape;
    const Fork* forks;
    const i64* category_keys;
    const int* category_children;
    i64 n_category_keys;

    // Walk down from `node` to a leaf, or to a test at which the row has no single branch.
    __device__ int stop(int row, int node) const {
        for (Fork fork = forks[node]; fork.n_children; fork = forks[node]) {
            const Key key = key_at(table, shape, row, fork.feature);
            int child = fork.missing_child;
            if (key != MISSING_KEY && fork.by_category) {
                child = category_child(category_keys, category_children, n_category_keys, node, key,
                                       -1);
            } else if (key != MISSING_KEY) {
                child = key > key_of(fork.threshold);
                while (key > key_of(forks[fork.first_child + child].upper_threshold)) ++child;
            }
            if (child < 0) break;
            node = fork.first_child + child;
        }
        return node;
    }

    __device__ bool is_shared(int row, int node) const {
        return forks[node].n_children &&
               key_at(table, shape, row, forks[node].feature) == MISSING_KEY;
    }
};

extern "C" __global__ void __launch_bounds__(256)
    predict_multiway(const Cell* __restrict__ table, Shape shape, const Fork* __restrict__ forks,
                     const i64* category_keys, const int* category_children, i64 n_category_keys,
                     i64* __restrict__ stops, unsigned* first_unusable) {
    check_rows_of_block(table, shape, first_unusable);
    const Walker walker = {table, shape, forks, category_keys, category_children, n_category_keys};
    if (thread_id() < shape.n_rows) stops[thread_id()] = walker.stop(thread_id(), 0);
}

// Average the leaves that a row with missing values reaches, weighted by the branches' shares. A
// thread walks each of its rows depth first, on its own stack: every n_threads-th Visit of
// `stacks`.
extern "C" __global__ void __launch_bounds__(128, 1)
    blend(const Cell* __restrict__ table, Shape shape, const Fork* __restrict__ forks,
          const i64* category_keys, const int* category_children, i64 n_category_keys,
          const i64* __restrict__ stops, const double* __restrict__ values, int n_classes,
          Visit* stacks, double* blended) {
    const Walker walker = {table, shape, forks, category_keys, category_children, n_category_keys};
    const i64 n_threads = (i64)gridDim.x * blockDim.x;
    for (i64 row = thread_id(); row < shape.n_rows; row += n_threads) {
        double* own = blended + row * n_classes;
        if (!walker.is_shared(row, stops[row])) {
            for (int c = 0; c < n_classes; ++c) own[c] = values[stops[row] * n_classes + c];
            continue;
        }
        // Sum as integers, so that the order cannot matter. `own` holds their bits until the end.
        for (int c = 0; c < n_classes; ++c) own[c] = 0;
        Visit* const bottom = stacks + thread_id();
        *bottom = {1.0, (int)stops[row], 0};
        for (i64 top = 0; top >= 0;) {
            Visit& visit = bottom[top];
            if (visit.children_done == forks[visit.node].n_children) {
                top -= n_threads;
                continue;
            }
            const int child = forks[visit.node].first_child + visit.children_done++;
            const double weight = visit.weight * forks[child].share;
            const int node = walker.stop(row, child);
            if (walker.is_shared(row, node)) {
                bottom[top += n_threads] = {weight, node, 0};
                continue;
            }
            for (int c = 0; c < n_classes; ++c) {
                const i64 part =
                    (i64)rint(values[(i64)node * n_classes + c] * weight * BLEND_STEPS);
                own[c] = __longlong_as_double(__double_as_longlong(own[c]) + part);
            }
        }
        double heaviest = 0;
        for (int c = 0; c < n_classes; ++c) {
            own[c] = (double)__double_as_longlong(own[c]) / BLEND_STEPS;
            heaviest = fmax(heaviest, own[c]);
        }
        for (int c = 0; c < n_classes; ++c) {
            if (own[c] >= heaviest * (1 - TIED_SHARE)) own[c] = heaviest;
        }
    }
}
