// Gains and scores. gputree/engine/scoring.py does the same operations in the same order.
#pragma once
#include "common/sums.cuh"

// A gain is a sum of terms, one for each channel in [FIRST_TERM, end_of_terms). Two classes need
// only one term.
constexpr int FIRST_TERM = CLASSES == 2;
__device__ __forceinline__ int end_of_terms(const Shape& shape) {
    return CLASSES == 2 ? 2 : CLASSES ? shape.n_classes : n_outputs(shape);
}

// (1 + x) log(1 + x) - x, with a relative error below 2e-5. Near 0 the formula would cancel, so a
// series takes over.
__device__ __forceinline__ float excess_information(float x) {
    float series = 1.0f / 56;
#pragma unroll
    for (int k = 7; k > 1; --k) series = 1.0f / (k * (k - 1)) - x * series;
    const float ratio = fmaxf(1 + x, 1e-30f);
    return fabsf(x) < 0.25f ? x * x * series : ratio * __logf(ratio) - x;
}

constexpr double ROUGH_ERROR = 1e-4;  // a bound on the relative error of `rough_term`

// A cut's left weight and its node's weight. Its gain is the sum of `term`s over `divisor`.
struct Sides {
    Amount left_weight, weight;

    __device__ Sides(Amount left_weight, Amount weight)
        : left_weight(left_weight), weight(weight) {}

    __device__ double divisor() const {
        if (LOGARITHMIC) return 1;
        return fmax((double)left_weight * (double)(weight - left_weight) * (double)weight, 1.0);
    }

    __device__ double term(Amount left, Amount total) const {
        if constexpr (!LOGARITHMIC) return contrast(left, total) * contrast(left, total);
        const double own = information(left, total);
        return CLASSES == 2 ? own + information(left_weight - left, weight - total) : own;
    }

    // `term` with float32 logarithms, for ruling cuts out: most cards are slow at float64.
    __device__ double rough_term(Amount left, Amount total) const {
        if constexpr (!LOGARITHMIC) return term(left, total);
        const float surplus = contrast(left, total), own = rough_information(surplus, total);
        return CLASSES == 2 ? own + rough_information(-surplus, weight - total) : own;
    }

    // Whether one term allows the cut: Poisson needs a positive sum on both sides, and constraints
    // need enough weight and monotonic means. Counts of rows are checked elsewhere.
    __device__ bool admit(Amount left, Amount total, const Node& node, int direction) const {
        if (POISSON && (left <= 0 || left >= total)) return false;
        if (!CONSTRAINED) return true;
        if (min(left_weight, weight - left_weight) < node.min_weight) return false;
        if (!direction) return true;
        const double first = (double)left / (double)left_weight;
        const double second = (double)(total - left) / (double)(weight - left_weight);
        return (first - second) * direction <= 0 && fmin(first, second) >= node.lower &&
               fmax(first, second) <= node.upper;
    }

  private:
    __device__ double contrast(Amount left, Amount total) const {
        return (double)left * (double)(weight - left_weight) -
               (double)(total - left) * (double)left_weight;
    }
    // Each side is measured by its excess over what it would hold by chance. Both parts are then
    // positive, so adding them loses no precision.
    __device__ float rough_information(float surplus, float total) const {
        auto part = [&](float excess, float side) {
            const float by_chance = fmaxf(side * total, 1.0f);
            return __fdividef(by_chance, (float)weight) *
                   excess_information(__fdividef(excess, by_chance));
        };
        return part(surplus, left_weight) + part(-surplus, weight - left_weight);
    }
    __device__ double divergence(double part, double total, double side) const {
        return part * portable_log(fmax(part * (double)weight, 1.0) / fmax(side * total, 1.0));
    }
    __device__ double information(Amount left, Amount total) const {
        return divergence(left, total, left_weight) +
               divergence(total - left, total, weight - left_weight);
    }
};

__device__ __forceinline__ double score_of(double gain, double score_scale) {
    return rint((gain > 0 ? gain : 0.0) * score_scale);
}

// The score of a split with these channels on its left, or -1 if it is not admissible.
template <class Channels>
__device__ __forceinline__ double admitted_score(const Shape& shape, const Node& node,
                                                 const Sum* totals, int direction, Channels left) {
    const int rows = rows_of(shape, left);
    if (min(rows, node.count - rows) < shape.min_leaf_rows) return -1;
    const Sides sides(weight_of(shape, node.weight_shift, rows, left), node.weight);
    double terms = 0;
    for (int channel = FIRST_TERM; channel < end_of_terms(shape); ++channel) {
        if (CLASSES == 1 && !totals[channel]) continue;
        const Amount own = left(channel), total = totals[channel];
        if (!sides.admit(own, total, node, direction)) return -1;
        terms += rescaled(sides.term(own, total), node.outputs, channel);
    }
    return score_of(terms / sides.divisor(), node.score_scale);
}

// A safe bound on how far float64 rounding can move a score.
__device__ __forceinline__ double score_slack(const Shape& shape, const Node& node) {
    return 2 + ROUNDING_SHARE * n_outputs(shape) * (double)node.weight * node.score_scale;
}

// Weight x impurity, in the units of the gain.
__device__ __forceinline__ double class_risk(const Shape& shape, const Sum* totals, Sum weight) {
    const double whole = weight;
    double risk = 0;
    for (int c = FIRST_TERM; c < end_of_terms(shape); ++c) {
        if (!totals[c]) continue;
        const double total = totals[c], rest = weight - totals[c];
        double term = LOGARITHMIC ? total * portable_log(whole / total) : total * rest;
        if (LOGARITHMIC && CLASSES == 2) term += rest * portable_log(whole / fmax(rest, 1.0));
        risk += term;
    }
    return LOGARITHMIC ? risk : risk / whole;
}
