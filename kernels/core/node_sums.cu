// Sum each new node's rows, and decide whether it may split.
#include "common/gain.cuh"
#include "core/spans.cuh"

// Find each node's largest weight and the range of its targets, which decide its grid.
extern "C" __global__ void __launch_bounds__(128)
    find_extremes(const Target* __restrict__ targets, const Weight* __restrict__ weights,
                  const int* __restrict__ rows, Node* nodes, int n_nodes, const int* owners,
                  int n_owners, Shape shape, Output* outputs) {
    const Span span = own_span(nodes, n_nodes, owners, n_owners);
    if (!span.count) return;
    auto find_keys = [&](const auto* values, int stride, u64* inverted_lowest, u64* highest) {
        u64 low = ~0ull, high = 0;
#pragma unroll 4
        for (int at = lane_id(); at < span.count; at += 32) {
            const u64 key = key_of((double)values[(i64)rows[span.start + at] * stride]);
            low = min(low, key);
            high = max(high, key);
        }
        low = warp_min(low);
        high = warp_max(high);
        if (lane_id() == 0) atomicMax(highest, high);
        if (lane_id() == 0 && inverted_lowest) atomicMax(inverted_lowest, ~low);
    };
    if (WEIGHTED)
        find_keys(weights + nodes[span.node].first_weight, 1, nullptr, &nodes[span.node].heaviest);
    for (int at = 0; !CLASSES && at < n_outputs(shape); ++at) {
        Output& output = outputs[(i64)span.node * n_outputs(shape) + at];
        find_keys(targets + at, n_outputs(shape), &output.inverted_lowest, &output.highest);
    }
}

__device__ __forceinline__ int exponent_of(double value) {
    int exponent;
    frexp(value, &exponent);
    return exponent;
}

// Choose each node's fixed-point grid. `parents` is null for the root.
// Twin: gputree/backends/numpy/grid.py.
extern "C" __global__ void __launch_bounds__(256)
    choose_grids(const Node* parents, Node* nodes, int n_nodes, Shape shape, Output* all_outputs) {
    if (thread_id() >= n_nodes) return;
    Node& node = nodes[thread_id()];
    const int n_grids = CLASSES ? 0 : n_outputs(shape);
    Output* outputs = all_outputs + thread_id() * n_grids;
    const Output* inherited = parents ? (const Output*)parents[node.parent].outputs : nullptr;

    int extra_bits = CLASSES ? 0 : -2 * MAX_SHIFT;
    for (int at = 0; at < n_grids; ++at) {
        const double lowest = value_of(~outputs[at].inverted_lowest),
                     highest = value_of(outputs[at].highest);
        const int step = exponent_of(highest - lowest) - CENTRE_BITS;
        const double middle = ldexp(rint(ldexp(lowest / 2 + highest / 2, -step)), step);
        const double centre = outputs[at].centre = POISSON             ? 0
                                                   : lowest == highest ? lowest
                                                                       : middle + 0.0;
        outputs[at].shift =
            -exponent_of(fmax(fmax(highest - centre, centre - lowest), ldexp(0.5, -MAX_SHIFT)));
        if (parents) extra_bits = max(extra_bits, outputs[at].shift - inherited[at].shift);
    }
    const int size_bits = exponent_of((double)node.count * n_outputs(shape)) +
                          exponent_of(WEIGHTED ? value_of(node.heaviest) : 1.0);
    node.weight_shift = min(SUM_BITS - size_bits, MAX_SHIFT);
    node.keeps_grid =
        parents && extra_bits + node.weight_shift - parents[node.parent].weight_shift < REGRID_BITS;
    if (node.keeps_grid) node.weight_shift = parents[node.parent].weight_shift;
    node.weight_scale = ldexp(1.0, node.weight_shift);
    node.outputs = (u64)outputs;

    node.target_shift = CLASSES ? 0 : MAX_SHIFT;
    for (int at = 0; at < n_grids; ++at) {
        if (node.keeps_grid) {
            outputs[at].centre = inherited[at].centre;
            outputs[at].shift = inherited[at].shift;
        }
        outputs[at].scale = ldexp(1.0, outputs[at].shift);
        node.target_shift = min(node.target_shift, outputs[at].shift);
    }
    for (int at = 0; at < n_grids; ++at) {
        outputs[at].factor = ldexp(1.0, -TARGET_POWER * (outputs[at].shift - node.target_shift));
    }
}

extern "C" __global__ void __launch_bounds__(128)
    sum_rows(const Target* __restrict__ targets, const Weight* __restrict__ weights,
             const int* __restrict__ rows, Node* nodes, int n_nodes, const int* owners,
             int n_owners, Shape shape, Sum* node_sums) {
    const Span span = own_span(nodes, n_nodes, owners, n_owners);
    if (!span.count) return;
    Node& node = nodes[span.node];
    const i64 fractions = add_rows(node_sums + (i64)span.node * shape.n_channels, rows + span.start,
                                   span.count, RowReader(targets, weights, shape, node));
    if (!CLASSES && lane_id() == 0) add_to(&node.spread_fractions, fractions);
}

// Set the node's weight and score scale, and write the statistics that the tree keeps. Returns
// whether the node is pure.
__device__ __forceinline__ bool finish_node(Node& node, const Sum* sums, const Shape& shape,
                                            double* statistics) {
    const Sum weight =
        weight_of(shape, node.weight_shift, node.count, [&](int c) { return sums[c]; });
    int n_pure = 0;
    double risk;
    if constexpr (CLASSES) {
        risk = class_risk(shape, sums, weight);
        for (int c = 0; c < shape.n_classes; ++c) {
            n_pure += sums[c] == weight;
            if (NEEDS_GRID) statistics[c] = ldexp((double)sums[c], -node.weight_shift);
        }
    } else {
        double pooled = 0;
        for (int at = 0; at < n_outputs(shape); ++at) {
            const Output& output = ((const Output*)node.outputs)[at];
            const double target = sums[at], mean = target / (double)weight;
            const bool is_constant = ~output.inverted_lowest == output.highest;
            n_pure += is_constant;
            pooled += rescaled(
                target * (POISSON ? portable_log((double)weight / fmax(target, 1.0)) : mean),
                node.outputs, at);
            statistics[1 + at] = is_constant
                                     ? value_of(output.highest)
                                     : (output.centre * output.scale * (double)weight + target) /
                                           (double)weight / output.scale;
        }
        const double spreads =
            (double)sums[spread_channel(shape)] + (double)node.spread_fractions / FRACTION_STEPS;
        risk = fmax(fabs(spreads - pooled), spreads * MIN_RISK_SHARE);
        const double impurity =
            ldexp(risk / (double)weight / n_outputs(shape), -TARGET_POWER * node.target_shift);
        statistics[0] = ldexp((double)weight, -node.weight_shift);
        statistics[1 + n_outputs(shape)] = n_pure == n_outputs(shape) ? 0 : impurity;
    }
    node.weight = weight;
    node.score_scale = SCORE_STEPS / fmax(risk, MIN_RISK);
    return n_pure == n_outputs(shape);
}

// List the nodes that may split, small and large apart. `statistics` is written only if NEEDS_GRID;
// otherwise the sums serve as such. With `again`, list only the open nodes that have no split yet.
extern "C" __global__ void __launch_bounds__(256)
    open_nodes(Node* nodes, int n_nodes, const Sum* node_sums, Shape shape, int min_split_rows,
               int small_node_rows, int again, double* statistics, LevelCounts* counts, int* small,
               LargeNode* large) {
    const i64 at = thread_id();
    int open_rows = 0;
    if (at < n_nodes) {
        Node& node = nodes[at];
        if (again) {
            node.is_open &= node.score < 0;
        } else {
            double* own =
                !NEEDS_GRID ? nullptr
                            : statistics + at * (CLASSES ? shape.n_classes : n_outputs(shape) + 2);
            node.is_open = !finish_node(node, node_sums + at * shape.n_channels, shape, own) &&
                           node.count >= min_split_rows;
        }
        open_rows = node.is_open ? node.count : 0;
    }
    const bool is_large = open_rows > small_node_rows, is_small = open_rows && !is_large;
    const int small_place = claim_place(&counts->n_small, is_small);
    const int large_place = claim_place(&counts->n_large, is_large);
    if (is_small) small[small_place] = at;
    if (is_large) {
        const Node &node = nodes[at], &sibling = nodes[min(at ^ 1, (i64)n_nodes - 1)];
        large[large_place] = {(int)at,         node.start,    node.count,   node.parent,
                              node.keeps_grid, sibling.start, sibling.count};
    }
    open_rows = team_sum(open_rows);
    if (lane_id() == 0 && open_rows) atomicAdd(&counts->open_rows, open_rows);
}
