// Score every bin edge, bound every bin's inside, and mark the bins that could hold the best cut.
// A warp takes one line: one feature of one slot.
#include "candidate.cuh"
#include "gain.cuh"

struct BinGains {
    double edge;   // at the bin's upper edge, exact
    double bound;  // on every cut in the bin
};

// A term is convex, so within a bin it peaks where all or none of its class has gone left.
__device__ __forceinline__ BinGains class_gains(const Histogram& line, int bin, bool missing_left,
                                                Sides lower, Sides upper, const Sum* totals,
                                                const Shape& shape) {
    double edge = 0, bound = 0;
    for (int channel = FIRST_TERM; channel < end_of_terms(shape); ++channel) {
        const Sum total = totals[channel];
        if (CLASSES == 1 && !total) continue;
        const Sum from = line.left_of_edge(channel, bin - 1, missing_left);
        const Sum to = line.left_of_edge(channel, bin, missing_left);
        const double at_edge = upper.term(to, total);
        edge += at_edge;

        // Fractions are compared crosswise: one division instead of four.
        double top = at_edge, divisor = upper.divisor();
        auto try_corner = [&](Sides sides, Sum left) {
            const double term = sides.term(left, total), own_divisor = sides.divisor();
            if (term * divisor > top * own_divisor) {
                top = term;
                divisor = own_divisor;
            }
        };
        try_corner(lower, from);
        try_corner({lower.left_weight + (to - from), lower.weight}, to);
        try_corner({upper.left_weight - (to - from), lower.weight}, from);
        bound += top / divisor;
    }
    return {ENTROPY ? edge : edge / upper.divisor(), bound};
}

// Cauchy-Schwarz: a cut can beat its bin's edges only by what the bin's own spread allows.
__device__ __forceinline__ BinGains spread_gains(const Histogram& line, int bin, bool missing_left,
                                                 Sides lower, Sides upper, int rows, Sum total) {
    const Sum from = line.left_of_edge(TARGET, bin - 1, missing_left);
    const Sum to = line.left_of_edge(TARGET, bin, missing_left);
    const double edge = upper.term(to, total) / upper.divisor();
    const double higher = fmax(edge, lower.term(from, total) / lower.divisor());

    // Each row's square was rounded down by less than 1.
    const double squares = line.through(SQUARES, bin) - line.through(SQUARES, bin - 1) + rows;
    const double target = to - from, bin_weight = upper.left_weight - lower.left_weight;
    const double spread = fmax(squares * (1 + 1e-14) * bin_weight - target * target, 0.0);
    const double outer = (double)upper.left_weight * (double)(lower.weight - lower.left_weight);
    const double inner = (double)lower.left_weight * (double)(upper.weight - upper.left_weight);
    const double reach = sqrt(higher) + sqrt(spread * (double)upper.weight) / (sqrt(outer) + sqrt(inner));
    return {edge, reach * reach};
}

// bounds[line][bin] is a score that no cut inside the bin exceeds, or -1 if it has no such cut.
// A bin of one value offers its edge as the line's candidate instead.
extern "C" __global__ void __launch_bounds__(128)
scan(const Sum* __restrict__ histograms, const Key* __restrict__ edges, const Slot* slots, Node* nodes,
     const Sum* __restrict__ node_sums, Shape shape, int n_lines, float* __restrict__ bounds, Line* lines,
     Candidate* candidates) {
    const i64 number = warp_id();
    if (number >= n_lines) return;
    const int feature = (int)number % shape.n_features, at = slots[(int)number / shape.n_features].node;
    const Sum weight = nodes[at].weight;
    const double score_scale = nodes[at].score_scale;
    const int weight_shift = nodes[at].weight_shift, max_rows = nodes[at].count - shape.min_leaf_rows;
    const Sum* totals = node_sums + (i64)at * shape.n_channels;
    const Histogram line(histograms, shape, number);
    const int missing_rows = line.rows_in(shape, MISSING_BIN);
    const Key* last_key = edges + (i64)feature * N_BINS;
    const double slack = 2 + 1e-14 * (double)weight * score_scale;  // covers all rounding

    Candidate best = no_candidate();
    double best_edge = 0;
    float top_bound = -1;
    for (int bin = lane_id(); bin < N_BINS; bin += 32) {
        const int known_before = line.rows_through(shape, bin - 1);
        const int known = line.rows_through(shape, bin);
        const bool has_inside = bin == 0 || last_key[bin] - last_key[bin - 1] > 1;
        float bound = -1;
        for (int missing_left = 0; missing_left <= (missing_rows > 0); ++missing_left) {
            const int from = known_before + missing_left * missing_rows, to = from + known - known_before;
            if (bin == MISSING_BIN || from == to || to < shape.min_leaf_rows || from >= max_rows) continue;
            auto sides = [&](int edge, int rows) {
                auto channel = [&](int c) { return line.left_of_edge(c, edge, missing_left); };
                return Sides{weight_of(shape, weight_shift, rows, channel), weight};
            };
            const Sides lower = sides(bin - 1, from), upper = sides(bin, to);
            const BinGains gains =
                CLASSES ? class_gains(line, bin, missing_left, lower, upper, totals, shape)
                        : spread_gains(line, bin, missing_left, lower, upper, to - from, totals[TARGET]);
            if (has_inside) bound = fmax(bound, __double2float_ru(gains.bound * score_scale + slack));
            if (to > max_rows) continue;
            const double score = score_of(gains.edge, score_scale);
            best_edge = fmax(best_edge, score);
            if (!has_inside) {
                keep_better(best, make_candidate(score, feature, known, missing_rows, missing_left, last_key[bin]));
            }
        }
        bounds[number * N_BINS + bin] = bound;
        top_bound = fmax(top_bound, bound);
    }
    best_edge = warp_max(best_edge);
    top_bound = warp_max(top_bound);
    if (holds_best(best)) {
        candidates[number] = best;
        lines[number].top_bound = top_bound;
        atomicMax(&nodes[at].best_edge, __double_as_longlong(best_edge));
    }
}

extern "C" __global__ void __launch_bounds__(128)
mark_live(const Sum* histograms, const float* bounds, const Slot* slots, const Node* nodes, Shape shape,
          int n_lines, Line* lines, LiveCounts* counts) {
    const i64 number = warp_id();
    if (number >= n_lines) return;
    const double to_beat = __longlong_as_double(nodes[slots[(int)number / shape.n_features].node].best_edge);
    const Histogram line(histograms, shape, number);
    int n_cells = 0, n_pieces = 0, n_crowded = 0;
    if (lines[number].top_bound >= to_beat) {
        for (int bin = lane_id(); bin < N_BINS; bin += 32) {
            const bool is_live = bounds[number * N_BINS + bin] >= to_beat;
            const unsigned live = __ballot_sync(ALL_LANES, is_live);
            if (lane_id() == 0) lines[number].live[bin / 32] = live;
            const int count = is_live ? line.rows_in(shape, bin) : 0;
            n_cells += count;
            n_pieces += (count + WARP_CELLS - 1) / WARP_CELLS;
            n_crowded += count > WARP_CELLS;
        }
        n_cells = team_sum(n_cells);
        n_pieces = team_sum(n_pieces);
        n_crowded = team_sum(n_crowded);
    }
    if (lane_id() != 0) return;
    lines[number].n_cells = n_cells;
    lines[number].n_pieces = n_pieces;
    lines[number].n_crowded = n_crowded;
    if (n_cells) atomicAdd(&counts->n_cells, (u64)n_cells);
    if (n_pieces) atomicAdd(&counts->n_pieces, (u64)n_pieces);
    if (n_crowded) atomicAdd(&counts->n_crowded, (u64)n_crowded);
}
