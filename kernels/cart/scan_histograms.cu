// Score the cut at every bin edge, bound the scores of the cuts inside every bin, and mark as live
// the bins that could hold the best cut. A warp takes one histogram: one feature of one node.
#include "common/candidate.cuh"
#include "common/draws.cuh"
#include "common/gain.cuh"

struct BinGains {
    double edge;       // the gain at the bin's upper edge; approximate if LOGARITHMIC
    double bound;      // no cut in the bin gains more
    bool is_admitted;  // whether the cut at that edge is allowed
};

// A class's term is convex, so within a bin it peaks at a corner, where the left side has taken
// none of the bin, all of it, only that class, or all but that class. A Poisson target lies between
// 0 and 1 on the grid, so it can be treated as a share of a class.
__device__ __forceinline__ double corner_bound(Sides lower, Sides upper, Amount from, Amount to,
                                               Amount total, double at_edge) {
    // Cross-multiplying compares the four fractions with one division in all.
    double top = at_edge, divisor = upper.divisor();
    auto try_corner = [&](Sides sides, Amount left) {
        const double term = sides.rough_term(left, total), own_divisor = sides.divisor();
        if (term * divisor > top * own_divisor) {
            top = term;
            divisor = own_divisor;
        }
    };
    try_corner(lower, from);
    try_corner({lower.left_weight + (to - from), lower.weight}, to);
    try_corner({upper.left_weight - (to - from), lower.weight}, from);
    return LOGARITHMIC ? top * (1 + ROUGH_ERROR) : top / divisor;
}

// Cauchy-Schwarz: a cut can beat its bin's edges only by what the bin's own spread allows.
__device__ __forceinline__ double spread_bound(Sides lower, Sides upper, double higher_edge,
                                               double squares, double pooled) {
    const double spread =
        fmax(squares * (double)(upper.left_weight - lower.left_weight) - pooled, 0.0);
    const double outer = (double)upper.left_weight * (double)(lower.weight - lower.left_weight);
    const double inner = (double)lower.left_weight * (double)(upper.weight - upper.left_weight);
    const double reach =
        sqrt(higher_edge) + sqrt(spread * (double)upper.weight) / (sqrt(outer) + sqrt(inner));
    return reach * reach;
}

__device__ __forceinline__ BinGains bin_gains(const Histogram& histogram, int bin,
                                              bool missing_left, Sides lower, Sides upper, int rows,
                                              const Node& node, int direction, const Sum* totals,
                                              const Shape& shape) {
    constexpr bool BY_CORNERS = CLASSES || POISSON;
    double edge = 0, bound = 0, lower_edge = 0, pooled = 0;
    bool is_admitted = true;
    for (int channel = FIRST_TERM; channel < end_of_terms(shape); ++channel) {
        if (CLASSES == 1 && !totals[channel]) continue;
        const Amount total = totals[channel];
        const Amount from = histogram.left_of_edge(channel, bin - 1, missing_left);
        const Amount to = histogram.left_of_edge(channel, bin, missing_left);
        const double at_edge = upper.rough_term(to, total);
        edge += rescaled(at_edge, node.outputs, channel);
        is_admitted &= upper.admit(to, total, node, direction);
        if (BY_CORNERS) {
            bound += rescaled(corner_bound(lower, upper, from, to, total, at_edge), node.outputs,
                              channel);
        } else {
            lower_edge += rescaled(lower.term(from, total), node.outputs, channel);
            pooled += rescaled((double)(to - from) * (double)(to - from), node.outputs, channel);
        }
    }
    if (!LOGARITHMIC) edge /= upper.divisor();
    if (!BY_CORNERS) {
        // Each row's square was rounded down by less than 1.
        const int channel = spread_channel(shape);
        const double squares =
            histogram.through(channel, bin) - histogram.through(channel, bin - 1) + rows;
        bound = spread_bound(lower, upper, fmax(edge, lower_edge / lower.divisor()),
                             squares * (1 + ROUNDING_SHARE * n_outputs(shape)), pooled);
    }
    return {edge, bound, is_admitted};
}

// bounds[histogram][bin] becomes a score that no cut inside the bin exceeds, or -1 if there is no
// such cut. A bin that holds a single value has no inside, so the cut at its edge becomes a
// candidate here. Other edges only raise the node's `best_edge`, and are found again by `refine`.
extern "C" __global__ void __launch_bounds__(128, WHOLE_WEIGHTS ? 4 : 0)
    scan(const Sum* __restrict__ histograms, const Key* __restrict__ edges, const Slot* slots,
         Node* nodes, const Sum* __restrict__ node_sums, Shape shape, int n_slots,
         float* __restrict__ bounds, HistogramScan* scans, Candidate* candidates) {
    const i64 number = warp_id();
    if (number >= n_slots * shape.n_drawn) return;
    const int at = slots[(int)number / shape.n_drawn].node;
    const int feature = drawn_feature(shape, nodes[at], (int)number % shape.n_drawn);
    const int role = role_of(shape, feature);
    if (role == UNORDERED) return;
    const Sum weight = nodes[at].weight;
    const double score_scale = nodes[at].score_scale;
    const int weight_shift = nodes[at].weight_shift,
              max_rows = nodes[at].count - shape.min_leaf_rows;
    const Sum* totals = node_sums + (i64)at * shape.n_channels;
    const Histogram histogram(histograms, shape, number);
    const int missing_rows = histogram.rows_in(shape, MISSING_BIN);
    const Key* last_key = edges + (i64)feature * N_BINS;
    const double slack = score_slack(shape, nodes[at]);

    Candidate best = no_candidate();
    double best_edge = 0;
    float top_bound = -1;
    for (int bin = lane_id(); bin < N_BINS; bin += 32) {
        const int known_before = histogram.rows_through(shape, bin - 1);
        const int known = histogram.rows_through(shape, bin);
        const bool has_inside = bin == 0 || last_key[bin] - last_key[bin - 1] > 1;
        float bound = -1;
        for (int missing_left = 0; missing_left <= (missing_rows > 0); ++missing_left) {
            const int from = known_before + missing_left * missing_rows,
                      to = from + known - known_before;
            if (bin == MISSING_BIN || from == to || to < shape.min_leaf_rows || from >= max_rows)
                continue;
            auto sides = [&](int edge, int rows) {
                auto channel = [&](int c) { return histogram.left_of_edge(c, edge, missing_left); };
                return Sides(weight_of(shape, weight_shift, rows, channel), weight);
            };
            const Sides lower = sides(bin - 1, from), upper = sides(bin, to);
            const BinGains gains = bin_gains(histogram, bin, missing_left, lower, upper, to - from,
                                             nodes[at], role, totals, shape);
            if (has_inside)
                bound = fmax(bound, __double2float_ru(gains.bound * score_scale + slack));
            if (to > max_rows || !gains.is_admitted) continue;
            double score = score_of(gains.edge, score_scale);
            if (LOGARITHMIC) {
                // `best_edge` is only a lower bound, so a rough score will do for it. A candidate
                // needs its exact score.
                const bool may_win = !has_inside && score * (1 + ROUGH_ERROR) + slack >= best_edge;
                best_edge = fmax(best_edge, score * (1 - ROUGH_ERROR) - slack);
                if (!may_win) continue;
                score = admitted_score(shape, nodes[at], totals, role, [&](int channel) {
                    return histogram.left_of_edge(channel, bin, missing_left);
                });
            }
            best_edge = fmax(best_edge, score);
            if (!has_inside) {
                keep_better(best, make_candidate(score, feature, known, missing_rows, missing_left,
                                                 last_key[bin]));
            }
        }
        bounds[number * N_BINS + bin] = bound;
        top_bound = fmax(top_bound, bound);
    }
    best_edge = warp_max(best_edge);
    top_bound = warp_max(top_bound);
    if (holds_best(best)) {
        candidates[number] = best;
        scans[number].top_bound = top_bound;
        atomicMax(&nodes[at].best_edge, __double_as_longlong(best_edge));
    }
}

// Once every histogram of a node is scanned: mark the bins whose bound reaches the node's best
// edge, and count their cells.
extern "C" __global__ void __launch_bounds__(128)
    mark_live(const Sum* histograms, const float* bounds, const Slot* slots, const Node* nodes,
              Shape shape, int n_histograms, HistogramScan* scans, LiveCounts* counts) {
    const i64 number = warp_id();
    if (number >= n_histograms) return;
    const double to_beat =
        __longlong_as_double(nodes[slots[(int)number / shape.n_drawn].node].best_edge);
    const Histogram histogram(histograms, shape, number);
    int n_cells = 0, n_pieces = 0, n_crowded = 0;
    if (scans[number].top_bound > 0 && scans[number].top_bound >= to_beat) {  // 0 if not scanned
        for (int bin = lane_id(); bin < N_BINS; bin += 32) {
            const bool is_live = bounds[number * N_BINS + bin] >= to_beat;
            const unsigned live = __ballot_sync(ALL_LANES, is_live);
            if (lane_id() == 0) scans[number].live[bin / 32] = live;
            const int count = is_live ? histogram.rows_in(shape, bin) : 0;
            n_cells += count;
            n_pieces += (count + WARP_CELLS - 1) / WARP_CELLS;
            n_crowded += count > WARP_CELLS;
        }
        n_cells = team_sum(n_cells);
        n_pieces = team_sum(n_pieces);
        n_crowded = team_sum(n_crowded);
    }
    if (lane_id() != 0) return;
    scans[number].n_cells = n_cells;
    scans[number].n_pieces = n_pieces;
    scans[number].n_crowded = n_crowded;
    if (n_cells) atomicAdd(&counts->n_cells, (u64)n_cells);
    if (n_pieces) atomicAdd(&counts->n_pieces, (u64)n_pieces);
    if (n_crowded) atomicAdd(&counts->n_crowded, (u64)n_crowded);
}
