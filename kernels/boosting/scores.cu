// Each row's scores in a boosted model. gputree/engine/protocols/boosting.py says what each step
// does. Scores and gradients are shaped (columns, rows).
#include "boosting/losses.cuh"
#include "common/block.cuh"
#include "common/draws.cuh"

#define FOR_EACH_OWN_ROW(row, n_rows) \
    for (i64 row = thread_id(); row < (n_rows); row += (i64)gridDim.x * blockDim.x)

__device__ __forceinline__ double relative_weight(const ScoredRows& rows, i64 row) {
    return (rows.weights ? ((const double*)rows.weights)[row] : 1.0) * rows.weight_unit;
}

__device__ __forceinline__ i64 weight_on_grid(const ScoredRows& rows, i64 row) {
    if (rows.weights && !(((const double*)rows.weights)[row] > 0)) return 0;
    return (i64)fmax(rint(relative_weight(rows, row) * rows.weight_scale), 1.0);
}

__device__ __forceinline__ double target_of(const ScoredRows& rows, i64 row) {
    return ((const double*)rows.targets)[row];
}

// A thread's sums for each role, which stay in registers.
struct RoleSums {
    i64 sums[N_ROLES] = {};

    __device__ void add(int role, i64 amount) {
#pragma unroll
        for (int at = 0; at < N_ROLES; ++at) sums[at] = (u64)sums[at] + (at == role ? amount : 0);
    }
    __device__ void add_block_to(i64* totals) const {
#pragma unroll
        for (int at = 0; at < N_ROLES; ++at) {
            const i64 sum = block_sum<u64>(sums[at]);
            if (threadIdx.x == 0 && sum) add_to(totals + at, sum);
        }
    }
};

// Many rows add to few sums, so a block adds up its own first, if they fit in shared memory.
struct BlockSums {
    i64* totals;
    int size;

    __device__ BlockSums(i64* totals, i64 size)
        : totals(totals), size(size <= MAX_SHARED_SUMS ? size : 0) {
        for (int at = threadIdx.x; at < this->size; at += blockDim.x) shared()[at] = 0;
        __syncthreads();
    }
    __device__ void add(i64 at, i64 amount) const {
        if (size) {
            add_shared(shared() + at, amount);
        } else {
            add_to(totals + at, amount);
        }
    }
    __device__ void finish() const {
        __syncthreads();
        for (int at = threadIdx.x; at < size; at += blockDim.x) {
            if (shared()[at]) add_to(totals + at, shared()[at]);
        }
    }
    __device__ static i64* shared() { return (i64*)dynamic_shared; }
};

// `start` is shaped (rows, columns), or has one row for all if `start_step` is 0.
extern "C" __global__ void __launch_bounds__(256)
    start_scores(const double* __restrict__ start, int start_step, int n_rows, int n_columns,
                 double* __restrict__ scores) {
    FOR_EACH_OWN_ROW(row, n_rows) {
        for (i64 column = 0; column < n_columns; ++column)
            scores[column * n_rows + row] = start[row * start_step + column];
    }
}

// `numbers` has each row's number in the whole table, or is null if these rows are all of it.
extern "C" __global__ void __launch_bounds__(256)
    draw_bag(ScoredRows rows, const unsigned char* __restrict__ held_out,
             const int* __restrict__ numbers, u64 seed, double share,
             unsigned char* __restrict__ roles, unsigned char* __restrict__ bag, i64* weights) {
    RoleSums sums;
    FOR_EACH_OWN_ROW(row, rows.n_rows) {
        const i64 weight = weight_on_grid(rows, row), number = numbers ? numbers[row] : row;
        const bool is_drawn = weight && uniform(random_bits(mix(seed + FOR_BAG), number)) < share;
        const int role = held_out && held_out[row] ? HELD_OUT : is_drawn ? IN_BAG : OUT_OF_BAG;
        roles[row] = role;
        bag[row] = role == IN_BAG;
        sums.add(role, weight);
    }
    sums.add_block_to(weights);
}

// `totals` has a sum for each role, and then the bits of the highest term.
extern "C" __global__ void __launch_bounds__(256, 4)
    update_gradients(ScoredRows rows, const unsigned char* __restrict__ roles,
                     const double* __restrict__ scores, int n_columns, int kind, double parameter,
                     double scale, double* __restrict__ gradients, i64* totals) {
    RoleSums sums;
    double highest = 0;
    FOR_EACH_OWN_ROW(row, rows.n_rows) {
        double loss;
        if (kind == MULTINOMIAL) {
            const i64 label = target_of(rows, row), step = rows.n_rows;
            double total;
            const double top = softmax(scores + row, step, n_columns, gradients + row, &total);
            for (i64 column = 0; column < n_columns; ++column)
                gradients[column * step + row] = (column == label) - gradients[column * step + row];
            loss = portable_log(total) - (scores[label * step + row] - top);
        } else {
            const RowLoss found =
                gradient_and_loss(kind, parameter, target_of(rows, row), scores[row]);
            gradients[row] = found.gradient;
            loss = found.loss;
        }
        const double term = loss * relative_weight(rows, row);
        if (term > highest) highest = term;
        sums.add(roles[row], in_steps(term * scale));
    }
    sums.add_block_to(totals);
    highest = block_max(highest);
    if (threadIdx.x == 0) atomicMax((u64*)totals + N_ROLES, (u64)__double_as_longlong(highest));
}

// Any of the three inputs may be null. Without a bag, every row takes the leaf that it walked to.
extern "C" __global__ void __launch_bounds__(256)
    settle_leaves(const unsigned char* __restrict__ bag, const int* __restrict__ leaf_of_node,
                  const i64* __restrict__ walked, int n_rows, int* __restrict__ leaves) {
    FOR_EACH_OWN_ROW(row, n_rows) {
        if (!bag || !bag[row]) {
            leaves[row] = walked[row];
        } else if (leaf_of_node) {
            leaves[row] = leaf_of_node[leaves[row]];
        }
    }
}

// `values` are a column's gradients, or for HUBER its scores. `per_node` has a centre for each
// node, and then a scale for each.
extern "C" __global__ void __launch_bounds__(256)
    leaf_sums(ScoredRows rows, const unsigned char* __restrict__ bag,
              const int* __restrict__ leaves, const double* __restrict__ values, int kind,
              double parameter, const double* __restrict__ per_node, int n_nodes, i64* totals) {
    const BlockSums sums(totals, n_nodes);
    FOR_EACH_OWN_ROW(row, rows.n_rows) {
        if (!bag[row]) continue;
        const int leaf = leaves[row];
        const double term =
            kind == HUBER ? clipped(target_of(rows, row) - values[row] - per_node[leaf], parameter)
                          : curvature(kind, values[row]);
        sums.add(leaf, in_steps(term * relative_weight(rows, row) * per_node[n_nodes + leaf]));
    }
    sums.finish();
}

extern "C" __global__ void __launch_bounds__(256)
    add_steps(const int* __restrict__ leaves, const double* __restrict__ steps, int n_rows,
              double* __restrict__ scores) {
    FOR_EACH_OWN_ROW(row, n_rows) scores[row] += steps[leaves[row]];
}

// The next two find each group's quantile as a key, `bits` at a time from the top. This one weighs
// each digit among the rows whose keys begin as their group's does so far. The groups are the
// leaves; if those are null there is one, of the residuals' sizes in all rows not held out.
extern "C" __global__ void __launch_bounds__(256)
    weigh_digits(ScoredRows rows, const unsigned char* __restrict__ roles,
                 const int* __restrict__ leaves, const double* __restrict__ scores,
                 const u64* __restrict__ keys, int n_groups, int shift, int bits, i64* weights) {
    const BlockSums sums(weights, (i64)n_groups << bits);
    FOR_EACH_OWN_ROW(row, rows.n_rows) {
        if (leaves ? roles[row] != IN_BAG : roles[row] == HELD_OUT) continue;
        const i64 group = leaves ? leaves[row] : 0;
        const double residual = target_of(rows, row) - scores[row];
        const u64 leading = key_of(leaves ? residual : fabs(residual)) >> shift;
        if (leading >> bits == keys[group])
            sums.add(group << bits | (leading & ((1 << bits) - 1)), weight_on_grid(rows, row));
    }
    sums.finish();
}

// Append a digit to each group's key, and clear its `weights`. `wanted` is the weight that must lie
// at or below the quantile among the rows that are left; 0 at first.
extern "C" __global__ void __launch_bounds__(256)
    choose_digits(i64* weights, int n_groups, int bits, double share, i64* wanted, u64* keys) {
    const i64 group = thread_id();
    if (group >= n_groups) return;
    i64 *own = weights + (group << bits), rest = wanted[group];
    if (!rest) {
        i64 total = 0;
        for (int digit = 0; digit < 1 << bits; ++digit) total += own[digit];
        rest = min(max((i64)ceil(share * (double)total), 1ll), total);
    }
    int chosen = 0;
    while (own[chosen] < rest) rest -= own[chosen++];
    for (int digit = 0; digit < 1 << bits; ++digit) own[digit] = 0;
    wanted[group] = rest;
    keys[group] = keys[group] << bits | chosen;
}

// From a classifier's scores, shaped (rows, columns). With one column there are two classes.
extern "C" __global__ void __launch_bounds__(256)
    probabilities(const double* __restrict__ scores, int n_rows, int n_columns, int kind,
                  double* __restrict__ shares) {
    const i64 row = thread_id();
    if (row >= n_rows) return;
    if (kind == MULTINOMIAL) {
        double total;
        softmax(scores + row * n_columns, 1, n_columns, shares + row * n_columns, &total);
        return;
    }
    const double log_odds = scores[row] * (kind == EXPONENTIAL ? 2 : 1);
    const double odds = portable_exp(-fabs(log_odds));
    const double lower = odds / (1 + odds), higher = 1 / (1 + odds);
    shares[2 * row] = log_odds > 0 ? lower : higher;
    shares[2 * row + 1] = log_odds < 0 ? lower : higher;
}
