// A block divides one node's categories of one feature into two sets. A group is one category, or
// the missing values. Every thread must call each method.
// Twin: gputree/algorithms/cart/categories.py.
#pragma once
#include "common/block.cuh"
#include "common/draws.cuh"
#include "common/gain.cuh"

struct CategorySets {
    const Shape& shape;
    const Node& node;
    const Sum* totals;
    const Sum* sums;      // the channels of each place
    RankedGroup* groups;  // the `count` groups that have rows in this node
    Sum* running;         // room for running sums, shaped (channels, count)
    int count;
    double score = -1;  // of the sets in `groups`

    __device__ Sum sum_of(int at, int channel) const {
        return sums[(i64)(groups[at].place >> 1) * shape.n_channels + channel];
    }
    __device__ int rows_in(int at) const {
        return rows_of(shape, [&](int channel) { return sum_of(at, channel); });
    }
    __device__ bool goes_right(int at) const { return groups[at].place & 1; }

    // Sort `groups` by rank_of(index), and then by group. This bitonic network always puts the
    // lower element first, so it works for any count, with no padding.
    template <class RankOf>
    __device__ void sort(RankOf rank_of) {
        __syncthreads();
        for (int at = threadIdx.x; at < count; at += blockDim.x) groups[at].rank = rank_of(at);
        __syncthreads();
        for (int half = 1; half < count; half <<= 1) {
            for (int step = half; step; step >>= 1) {
                for (int pair = threadIdx.x;; pair += blockDim.x) {
                    const int low = 2 * pair - (pair & (step - 1));
                    if (low >= count) break;
                    const int high = step == half ? low ^ (2 * half - 1) : low + step;
                    if (high >= count) continue;
                    const RankedGroup a = groups[low], b = groups[high];
                    if (b.rank < a.rank || (b.rank == a.rank && b.group < a.group)) {
                        groups[low] = b;
                        groups[high] = a;
                    }
                }
                __syncthreads();
            }
        }
    }
    __device__ void sort_by_group() {
        sort([](int) { return 0; });
    }

    __device__ void choose_best() {
        const int n_terms = end_of_terms(shape) - FIRST_TERM;
        // With one term and no limits, a best set is a prefix of the order by share (Fisher 1958).
        const bool order_suffices =
            n_terms == 1 && shape.min_leaf_rows == 1 && !CONSTRAINED && !POISSON;
        if (!order_suffices && count <= MAX_EXHAUSTIVE_LEVELS) return try_every_set();
        for (int tried = 0, term = -1; tried < min(n_terms, MAX_ORDERINGS); ++tried) {
            term = next_heaviest(term);
            sort([&](int at) {
                auto channel = [&](int c) { return sum_of(at, c); };
                const Sum weight = weight_of(shape, node.weight_shift, rows_in(at), channel);
                return key_of((double)channel(term) / (double)weight);
            });
            try_cuts(0, count - 1);
        }
    }

    // The best sets, less a penalty for what so many groups would gain by chance. Cuts in the
    // levels' own order then compete with no penalty, as a numeric threshold does.
    __device__ void choose_with_penalty(const SetSearch& search) {
        choose_best();
        const double penalty = charge(search);
        if (!penalty) return;
        if (score >= 0) score = fmax(score - penalty, 0.0);
        sort_by_group();
        const int fewest = max(count / FREE_CUT_PARTS, 1);
        try_cuts(fewest - 1, count - fewest);
    }

    __device__ void choose_at_random(int feature) {
        const u64 bits = random_bits(node.path, feature);
        sort([&](int at) { return key_of(uniform(random_bits(bits, groups[at].group))); });
        const int cut = uniform(bits) * (count - 1);
        try_cuts(cut, cut + 1);
    }

  private:
    // In scores, what sets of this many groups would gain by chance. Twin: gputree/tree/chance.py.
    __device__ double charge(const SetSearch& search) const {
        if (!search.level_weight) return 0;
        const double weight = node.weight;
        double whole = SCORE_STEPS;
        if (CLASSES) {
            double impurity = LOGARITHMIC;
            for (int c = 0; !LOGARITHMIC && c < shape.n_classes; ++c) {
                const double share = (double)totals[c] / weight;
                impurity = fmax(impurity, 2 * (share * (1 - share)));
            }
            whole = impurity / search.gain_unit * weight * node.score_scale;
            if (!LOGARITHMIC) whole = fmin(whole, SCORE_STEPS);
        }
        const double rows = ldexp(weight, -node.weight_shift) / search.level_weight;
        return rint(max(count - FREE_LEVELS, 0) / fmax(rows - count, 1.0) * whole);
    }

    // The term after `previous` (or -1 to start), in order of falling weight and then of index.
    __device__ int next_heaviest(int previous) const {
        auto weight = [&](int term) { return CLASSES ? (Amount)totals[term] : 0; };
        auto comes_before = [&](int a, int b) {
            const double first = rescaled(1, node.outputs, a),
                         second = rescaled(1, node.outputs, b);
            if (first != second) return first > second;
            return weight(a) != weight(b) ? weight(a) > weight(b) : a < b;
        };
        int next = -1;
        for (int term = FIRST_TERM; term < end_of_terms(shape); ++term) {
            if ((previous < 0 || comes_before(previous, term)) &&
                (next < 0 || comes_before(term, next)))
                next = term;
        }
        return next;
    }

    // Score the sets numbered [first, end), and keep the best if it beats `score`. Ties go to the
    // lowest number.
    template <class LeftSum, class GoesRight>
    __device__ void try_sets(int first, int end, LeftSum left_sum, GoesRight goes_right) {
        double own_score = -1;
        int own = 0;
        for (int set = first + threadIdx.x; set < end; set += blockDim.x) {
            const double found = admitted_score(
                shape, node, totals, 0, [&](int channel) { return left_sum(set, channel); });
            if (found > own_score) {
                own_score = found;
                own = set;
            }
        }
        const double top = block_max(own_score);
        if (top <= score) return;
        score = top;
        const int best = ~block_max(~(own_score == top ? own : end));
        for (int at = threadIdx.x; at < count; at += blockDim.x)
            groups[at].place = groups[at].place & ~1u | goes_right(best, at);
        __syncthreads();
    }

    // Cuts after the groups [first, end) of the present order.
    __device__ void try_cuts(int first, int end) {
        for (int channel = 0; channel < shape.n_channels; ++channel) {
            block_running_sums(
                end, [&](int at) { return sum_of(at, channel); },
                [&](int at, Sum left) { running[(i64)channel * count + at] = left; });
        }
        __syncthreads();
        try_sets(
            first, end, [&](int cut, int channel) { return running[(i64)channel * count + cut]; },
            [](int cut, int at) { return at > cut; });
    }

    // Group 0 is on the left, and so is group i + 1 if the set's number has bit i.
    __device__ void try_every_set() {
        sort_by_group();
        auto goes_right = [](int set, int at) { return !((2 * set + 1) >> at & 1); };
        auto left_sum = [&](int set, int channel) {
            Sum left = 0;
            for (int at = 0; at < count; ++at)
                left += goes_right(set, at) ? 0 : sum_of(at, channel);
            return left;
        };
        try_sets(0, (1 << (count - 1)) - 1, left_sum, goes_right);
    }
};
