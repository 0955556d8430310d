// One random cut of each drawn feature, as in extremely randomised trees. A block takes one feature
// of one node. Twin: gputree/backends/numpy/cart/random_cuts.py.
#include "common/block.cuh"
#include "common/candidate.cuh"
#include "common/draws.cuh"
#include "common/gain.cuh"

// The GPU's own conversion would flush a subnormal to zero.
__device__ __forceinline__ float narrowed(double value) {
    if (fabs(value) >= 0x1p-126) return value;
    return __uint_as_float((unsigned)rint(fabs(value) * 0x1p149) | (value < 0 ? 1u << 31 : 0));
}

// The key of `value` rounded to the table's type, or with `as_float` to float32.
__device__ __forceinline__ Key key_near(double value, bool as_float) {
    if constexpr (sizeof(Key) == 4) return key_of(narrowed(value));
    return key_of(as_float ? widened(narrowed(value)) : value);
}

extern "C" __global__ void __launch_bounds__(1024, 1)
    random_cuts(const Cell* __restrict__ table, const Target* __restrict__ targets,
                const Weight* __restrict__ weights, const int* __restrict__ rows,
                const Node* __restrict__ nodes, const Sum* __restrict__ node_sums,
                const int* __restrict__ listed, Shape shape, Candidate* __restrict__ candidates) {
    const int at = listed[blockIdx.x / shape.n_drawn];
    const Node& node = nodes[at];
    const int feature = drawn_feature(shape, node, blockIdx.x % shape.n_drawn),
              role = role_of(shape, feature);
    if (threadIdx.x == 0) candidates[blockIdx.x] = no_candidate();
    if (role == UNORDERED) return;
    auto for_each_cell = [&](auto use) {
#pragma unroll 2
        for (int place = threadIdx.x; place < node.count; place += blockDim.x) {
            const int row = rows[node.start + place];
            use(row, key_at(table, shape, row, feature));
        }
    };

    Key lowest = MISSING_KEY, highest = 0;
    int missing_rows = 0;
    for_each_cell([&](int, Key key) {
        lowest = min(lowest, key);
        missing_rows += key == MISSING_KEY;
        if (key != MISSING_KEY) highest = max(highest, key);
    });
    lowest = ~block_max<Key>(~lowest);
    highest = block_max(highest);
    missing_rows = block_sum(missing_rows);
    if (lowest == MISSING_KEY || (lowest == highest && !missing_rows)) return;

    const u64 bits = random_bits(node.path, feature);
    const double share = uniform(bits);
    const double drawn =
        widened(value_of(lowest)) * (1 - share) + widened(value_of(highest)) * share;
    Key pivot = lowest;
    for (int as_float = 0; as_float < 2; ++as_float) {
        const Key rounded = key_near(drawn, as_float);
        if (lowest <= rounded && rounded < highest) pivot = rounded;
    }
    const bool missing_left = !(bits & 1) && lowest != highest;
    auto left_sum = [&](auto amount) {
        Sum own = 0;
        for_each_cell([&](int row, Key key) {
            if (key == MISSING_KEY ? missing_left : key <= pivot) own += amount(row);
        });
        return block_sum(own);
    };

    const RowReader reader(targets, weights, shape, node);
    const int left_rows = left_sum([](int) { return 1; });
    if (min(left_rows, node.count - left_rows) < shape.min_leaf_rows) return;
    const Sides sides(WEIGHTED ? left_sum([&](int row) { return reader.value(row).weight; })
                               : (Sum)left_rows << (CLASSES ? 0 : node.weight_shift),
                      (Sum)node.weight);
    double terms = 0;
    for (int channel = FIRST_TERM; channel < end_of_terms(shape); ++channel) {
        const Sum total = node_sums[(i64)at * shape.n_channels + channel];
        if (CLASSES == 1 && !total) continue;
        const Sum left =
            left_sum([&](int row) { return reader.amount(reader.value(row), channel); });
        if (!sides.admit(left, total, node, CONSTRAINED ? role : 0)) return;
        terms += rescaled(sides.term(left, total), node.outputs, channel);
    }
    if (threadIdx.x != 0) return;
    candidates[blockIdx.x] =
        make_candidate(score_of(terms / sides.divisor(), node.score_scale), feature,
                       left_rows - missing_left * missing_rows, missing_rows, missing_left, pivot);
}
