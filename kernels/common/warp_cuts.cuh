// A team of lanes sorts a short run of cells in registers, and scores every cut among them.
// The team is as small as the run allows, so one warp takes many features of a tiny node at once.
#pragma once
#include "common/candidate.cuh"
#include "common/gain.cuh"

constexpr int LANE_CELLS = WARP_CELLS / 32;
#define FOR_EACH_CELL(j) _Pragma("unroll") for (int j = 0; j < LANE_CELLS; ++j)

struct SortCell {
    Key key;
    int tag;  // travels with the key, and says which row this is
};

__device__ __forceinline__ int lanes_for(int n_cells) {
    return n_cells <= LANE_CELLS ? 1 : 1 << (32 - __clz((n_cells - 1) / LANE_CELLS));
}

__device__ __forceinline__ void order_pair(SortCell& low, SortCell& high) {
    const bool swaps = high.key < low.key;
    const SortCell lower = swaps ? high : low;
    high = swaps ? low : high;
    low = lower;
}

__device__ __forceinline__ void merge_in_lane(SortCell (&cells)[LANE_CELLS], int first_step) {
#pragma unroll
    for (int step = LANE_CELLS / 2; step; step >>= 1) {
        FOR_EACH_CELL(j)
            if (step <= first_step && !(j & step)) order_pair(cells[j], cells[j | step]);
    }
}

template <bool MIRRORED>
__device__ __forceinline__ void exchange(SortCell (&cells)[LANE_CELLS], int partner,
                                         bool keeps_low) {
    SortCell others[LANE_CELLS];
    FOR_EACH_CELL(j) {
        const SortCell offered = cells[MIRRORED ? LANE_CELLS - 1 - j : j];
        others[j] = {__shfl_xor_sync(ALL_LANES, offered.key, partner),
                     __shfl_xor_sync(ALL_LANES, offered.tag, partner)};
    }
    FOR_EACH_CELL(j) {
        const Key kept =
            keeps_low ? min(others[j].key, cells[j].key) : max(others[j].key, cells[j].key);
        cells[j] = {kept, kept == cells[j].key ? cells[j].tag : others[j].tag};
    }
}

// A bitonic network. Afterwards lane r of the team holds positions r * LANE_CELLS onwards.
__device__ __forceinline__ void sort_cells(SortCell (&cells)[LANE_CELLS], int lanes) {
#pragma unroll
    for (int size = 2; size <= LANE_CELLS; size <<= 1) {
        FOR_EACH_CELL(j)
            if (!(j & size / 2)) order_pair(cells[j], cells[j ^ (size - 1)]);
        merge_in_lane(cells, size / 4);
    }
    for (int size = 2; size <= lanes; size <<= 1) {
        exchange<true>(cells, size - 1, !(threadIdx.x & size / 2));
        for (int step = size / 4; step; step >>= 1)
            exchange<false>(cells, step, !(threadIdx.x & step));
        merge_in_lane(cells, LANE_CELLS / 2);
    }
}

// A run of sorted cells, and how it lies among all of its node's cells of that feature.
struct SortedRun {
    int feature;
    int n_cells;  // not counting missing ones
    int rows_before;
    int missing_rows;
    Key next_key;  // the key that follows the run, or MISSING_KEY if none does
};

// Score the cut after each of this lane's cells, and keep the best in `best`. All lanes of the warp
// must be in the same node. `before.term(channel, missing_left)` and `before.weight(missing_left)`
// give the sums of the rows left of the run; every lane calls them, so they may use shuffles.
template <class Before>
__device__ __forceinline__ void try_cuts(Candidate& best, const SortCell (&cells)[LANE_CELLS],
                                         const RowValue (&values)[LANE_CELLS], int lanes,
                                         const SortedRun& run, const Before& before,
                                         const Node& node, const Sum* totals,
                                         const RowReader& reader) {
    const Shape& shape = reader.shape;
    const int direction = CONSTRAINED ? role_of(shape, run.feature) : 0;
    const int rank = threadIdx.x & (lanes - 1), first = rank * LANE_CELLS;
    const Key neighbour = __shfl_down_sync(ALL_LANES, cells[0].key, 1);
    const Key after = rank == lanes - 1 ? run.next_key : neighbour;
    const int n_sides = __any_sync(ALL_LANES, run.missing_rows > 0) ? 2 : 1;
    const Amount weight = node.weight;

#pragma unroll 1
    for (int missing_left = 0; missing_left < n_sides; ++missing_left) {
        const int rows_left = run.rows_before + first + (missing_left ? run.missing_rows : 0);
        Amount left_weight[LANE_CELLS];
        if constexpr (WEIGHTED) {
            Sum own = 0;
            FOR_EACH_CELL(j) own += values[j].weight;
            own = before.weight(missing_left) + sum_of_lanes_below(own, lanes);
            FOR_EACH_CELL(j) left_weight[j] = own += values[j].weight;
        } else {
            const Amount one = (Sum)1 << (CLASSES ? 0 : node.weight_shift);
            FOR_EACH_CELL(j) left_weight[j] = (j ? left_weight[j - 1] : rows_left * one) + one;
        }

        unsigned tried = 0;  // a bit for each cut that is still in the running
        FOR_EACH_CELL(j) {
            const int rows = rows_left + j + 1;
            const Key next = j + 1 < LANE_CELLS ? cells[(j + 1) % LANE_CELLS].key : after;
            tried |= (first + j < run.n_cells && cells[j].key != next &&
                      rows >= shape.min_leaf_rows && rows <= node.count - shape.min_leaf_rows)
                     << j;
        }
        if (missing_left && !run.missing_rows) tried = 0;
        if (!__any_sync(ALL_LANES, tried)) continue;

        double terms[LANE_CELLS];
        auto add_up_terms = [&](auto term) {
            FOR_EACH_CELL(j) terms[j] = 0;
            for (int channel = FIRST_TERM; channel < end_of_terms(shape); ++channel) {
                const Amount total = totals[channel];
                if (CLASSES == 1 && !totals[channel]) continue;
                Sum left = 0;
                FOR_EACH_CELL(j) left += reader.amount(values[j], channel);
                left = before.term(channel, missing_left) + sum_of_lanes_below(left, lanes);
                FOR_EACH_CELL(j) {
                    left += reader.amount(values[j], channel);
                    const Sides sides(left_weight[j], weight);
                    terms[j] += rescaled(term(j, sides, left, total), node.outputs, channel);
                    tried &= ~(!sides.admit(left, total, node, direction) << j);
                }
            }
        };
        if constexpr (LOGARITHMIC) {
            add_up_terms([](int, const Sides& sides, Amount left, Amount total) {
                return sides.rough_term(left, total);
            });
            double roughly_best = 0;
            FOR_EACH_CELL(j) roughly_best = fmax(roughly_best, tried >> j & 1 ? terms[j] : 0.0);
            const double reached = fmax(fmax(best.score, __longlong_as_double(node.best_edge)),
                                        roughly_best * node.score_scale * (1 - ROUGH_ERROR));
            const double least = (warp_max(reached) - 2 * score_slack(shape, node)) /
                                 (node.score_scale * (1 + ROUGH_ERROR));
            FOR_EACH_CELL(j) tried &= ~((terms[j] < least) << j);
            if (!__any_sync(ALL_LANES, tried)) continue;
        }
        add_up_terms([&](int j, const Sides& sides, Amount left, Amount total) {
            return LOGARITHMIC && !(tried >> j & 1) ? 0.0 : sides.term(left, total);
        });

        double top = -1;
        int top_cell = 0;
        Key top_key = 0;
        FOR_EACH_CELL(j) {
            const double gain =
                LOGARITHMIC ? terms[j] : terms[j] / Sides(left_weight[j], weight).divisor();
            const double score = score_of(gain, node.score_scale);
            if (tried >> j & 1 && score > top) {
                top = score;
                top_cell = j;
                top_key = cells[j].key;
            }
        }
        if (top >= 0) {
            keep_better(best,
                        make_candidate(top, run.feature, run.rows_before + first + top_cell + 1,
                                       run.missing_rows, missing_left, top_key));
        }
    }
}
