// Predicting with oblique tests and linear leaves.
#include "predict/walk.cuh"

extern "C" __global__ void __launch_bounds__(256)
    predict_oblique(const Cell* __restrict__ table, Shape shape, const Route* __restrict__ routes,
                    const i64* category_keys, const int* category_children, int n_tests,
                    const Term* __restrict__ terms, int n_terms, const double* sum_thresholds,
                    i64* __restrict__ leaves, unsigned* first_unusable) {
    check_rows_of_block(table, shape, first_unusable);
    if (thread_id() >= shape.n_rows) return;
    const Walk walk = {table, shape,   nullptr,       routes, category_keys, category_children,
                       terms, n_terms, sum_thresholds};
    leaves[thread_id()] = walk.leaf(0, n_tests);
}

// Twin: evaluate in gputree/backends/numpy/predict.py.
extern "C" __global__ void __launch_bounds__(256)
    evaluate(const Cell* __restrict__ table, Shape shape, const i64* __restrict__ leaves,
             const LeafModel* models, const int* regressors, int n_regressors,
             const double* coefficients, const double* fills, const EffectColumn* categories,
             int n_categories, const double* effects, const double* scales,
             double* __restrict__ values) {
    if (thread_id() >= shape.n_rows) return;
    const i64 leaf = leaves[thread_id()];
    double total = models[leaf].intercept;
    for (int at = 0; at < n_regressors; ++at) {
        const Real cell = cell_at(table, shape, thread_id(), regressors[at]);
        const i64 own = leaf * n_regressors + at;
        total += (key_of(cell) == MISSING_KEY ? fills[own] : widened(cell)) * coefficients[own];
    }
    for (int at = 0; at < n_categories; ++at) {
        const EffectColumn column = categories[at];
        const Real cell = cell_at(table, shape, thread_id(), column.feature);
        const int level = key_of(cell) == MISSING_KEY ? column.n_levels : (int)cell;
        const double effect = level < 0 ? 0 : effects[column.first + level];  // negative: unseen
        total += effect * scales[leaf * n_categories + at];
    }
    values[thread_id()] = fmin(fmax(total, models[leaf].lower), models[leaf].upper);
}
