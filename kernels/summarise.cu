// Sum each new node's rows, and decide whether it may split.
#include "gain.cuh"
#include "spans.cuh"

extern "C" __global__ void __launch_bounds__(128)
find_extremes(const Target* __restrict__ targets, const double* __restrict__ weights,
              const int* __restrict__ rows, Node* nodes, int n_nodes, const int* owners, int n_owners) {
    const Span span = own_span(nodes, n_nodes, owners, n_owners);
    if (!span.count) return;
    u64 lowest = ~0ull, highest = 0, heaviest = 0;
#pragma unroll 4
    for (int at = lane_id(); at < span.count; at += 32) {
        const int row = rows[span.start + at];
        const u64 target = key_of(CLASSES ? 0.0 : (double)targets[row]);
        lowest = min(lowest, target);
        highest = max(highest, target);
        heaviest = max(heaviest, key_of(WEIGHTED ? weights[row] : 1.0));
    }
    lowest = warp_min(lowest);
    highest = warp_max(highest);
    heaviest = warp_max(heaviest);
    if (lane_id() != 0) return;
    atomicMin(&nodes[span.node].lowest, lowest);
    atomicMax(&nodes[span.node].highest, highest);
    atomicMax(&nodes[span.node].heaviest, heaviest);
}

__device__ __forceinline__ int exponent_of(double value) {
    int exponent;
    frexp(value, &exponent);
    return exponent;
}

// As gputree/backends/numpy/grid.py. `parents` is null for the root.
extern "C" __global__ void __launch_bounds__(256)
choose_grids(const Node* parents, Node* nodes, int n_nodes) {
    if (thread_id() >= n_nodes) return;
    Node& node = nodes[thread_id()];
    const double lowest = value_of(node.lowest), highest = value_of(node.highest);
    const int step = exponent_of(highest - lowest) - 4;
    double centre = lowest == highest ? lowest : ldexp(rint(ldexp(lowest / 2 + highest / 2, -step)), step);
    int target_shift = min(-exponent_of(fmax(highest - centre, centre - lowest)), MAX_SHIFT);
    int weight_shift = min(SUM_BITS - exponent_of(node.count) - exponent_of(value_of(node.heaviest)), MAX_SHIFT);

    node.keeps_grid = 0;
    if (parents && (CLASSES || lowest != highest)) {
        const Node& parent = parents[node.parent];
        if (target_shift - parent.target_shift + weight_shift - parent.weight_shift < REGRID_BITS) {
            node.keeps_grid = 1;
            centre = parent.centre;
            target_shift = parent.target_shift;
            weight_shift = parent.weight_shift;
        }
    }
    node.centre = centre;
    node.target_shift = target_shift;
    node.weight_shift = weight_shift;
    node.target_scale = ldexp(1.0, target_shift);
    node.weight_scale = ldexp(1.0, weight_shift);
}

extern "C" __global__ void __launch_bounds__(128)
sum_rows(const Target* __restrict__ targets, const double* __restrict__ weights,
         const int* __restrict__ rows, Node* nodes, int n_nodes, const int* owners, int n_owners,
         Shape shape, Sum* node_sums) {
    const Span span = own_span(nodes, n_nodes, owners, n_owners);
    if (!span.count) return;
    Node& node = nodes[span.node];
    const i64 fractions = add_rows(node_sums + (i64)span.node * shape.n_channels, rows + span.start,
                                   span.count, targets, weights, Grid(node), shape);
    if (!CLASSES && lane_id() == 0) add_to(&node.square_fractions, fractions);
}

// Set the node's weight and score scale, write what the tree keeps of it; true if it is pure.
__device__ __forceinline__ bool describe(Node& node, const Sum* sums, const Shape& shape, double* statistics) {
    const Sum weight = weight_of(shape, node.weight_shift, node.count, [&](int c) { return sums[c]; });
    bool is_pure = !CLASSES && node.lowest == node.highest;
    double risk;
    if constexpr (CLASSES) {
        risk = class_risk(shape, sums, weight);
        for (int c = 0; c < shape.n_classes; ++c) {
            is_pure |= sums[c] == weight;
            if (WEIGHTED) statistics[c] = ldexp((double)sums[c], -node.weight_shift);
        }
    } else {
        const double target = sums[TARGET], mean = target / (double)weight;
        const double squares = (double)sums[SQUARES] + (double)node.square_fractions / FRACTION_STEPS;
        risk = fmax(squares - target * mean, squares * 0x1p-52);
        statistics[0] = ldexp((double)weight, -node.weight_shift);
        statistics[1] = node.centre + ldexp(mean, -node.target_shift);
        statistics[2] = ldexp(risk / (double)weight, -2 * node.target_shift);
    }
    node.weight = weight;
    node.score_scale = SCORE_STEPS / fmax(risk, 0x1p-60);
    return is_pure;
}

// List the nodes that may split. Plain class counts are their own statistics.
extern "C" __global__ void __launch_bounds__(256)
open_nodes(Node* nodes, int n_nodes, const Sum* node_sums, Shape shape, int min_split_rows,
           int small_node_rows, double* statistics, LevelCounts* counts, int* small, LargeNode* large) {
    const i64 at = thread_id();
    int open_rows = 0;
    if (at < n_nodes) {
        double* own = COUNTS_ONLY ? nullptr : statistics + at * (CLASSES ? shape.n_classes : 3);
        const bool is_pure = describe(nodes[at], node_sums + at * shape.n_channels, shape, own);
        if (!is_pure && nodes[at].count >= min_split_rows) open_rows = nodes[at].count;
    }
    const bool is_large = open_rows > small_node_rows, is_small = open_rows && !is_large;
    const int small_place = claim_place(&counts->n_small, is_small);
    const int large_place = claim_place(&counts->n_large, is_large);
    if (is_small) small[small_place] = at;
    if (is_large) {
        const Node &node = nodes[at], &sibling = nodes[n_nodes > 1 ? at ^ 1 : at];
        large[large_place] = {(int)at,         node.start,    node.count,   node.parent,
                              node.keeps_grid, sibling.start, sibling.count};
    }
    open_rows = team_sum(open_rows);
    if (lane_id() == 0 && open_rows) atomicAdd(&counts->open_rows, open_rows);
}
