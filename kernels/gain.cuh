// Gains and scores. gputree/backends/scoring.py does the same operations in the same order.
#pragma once
#include "sums.cuh"

// The channels with a term in the gain are [FIRST_TERM, end_of_terms).
constexpr int FIRST_TERM = CLASSES == 2;
__device__ __forceinline__ int end_of_terms(const Shape& shape) {
    return CLASSES == 2 ? 2 : CLASSES ? shape.n_classes : n_outputs(shape);
}

// The weights on the two sides of a cut.
struct Sides {
    Sum left_weight, weight;

    __device__ double divisor() const {
        if (LOGARITHMIC) return 1;
        return fmax((double)left_weight * (double)(weight - left_weight) * (double)weight, 1.0);
    }

    __device__ double term(Sum left, Sum total) const {
        if constexpr (!LOGARITHMIC) {
            const double contrast = (double)left * (double)(weight - left_weight) -
                                    (double)(total - left) * (double)left_weight;
            return contrast * contrast;
        }
        const double own = information(left, total);
        return CLASSES == 2 ? own + information(left_weight - left, weight - total) : own;
    }

    // What a cut must meet in each term, beyond its counts of rows.
    __device__ bool admit(Sum left, Sum total, const Node& node, int direction) const {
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
    __device__ double divergence(double part, double total, double side) const {
        return part * portable_log(fmax(part * (double)weight, 1.0) / fmax(side * total, 1.0));
    }
    __device__ double information(Sum left, Sum total) const {
        return divergence(left, total, left_weight) +
               divergence(total - left, total, weight - left_weight);
    }
};

__device__ __forceinline__ double score_of(double gain, double score_scale) {
    return rint((gain > 0 ? gain : 0.0) * score_scale);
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
