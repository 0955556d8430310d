// Gains and scores. gputree/backends/numpy/gain.py does the same operations in the same order.
#pragma once
#include "sums.cuh"

// The channels with a term in the gain are [FIRST_TERM, end_of_terms).
constexpr int FIRST_TERM = CLASSES == 2;
__device__ __forceinline__ int end_of_terms(const Shape& shape) {
    return CLASSES == 1 ? shape.n_classes : FIRST_TERM + 1;
}

// A logarithm from + - * / alone, since libraries differ in the last bit.
__device__ __noinline__ double portable_log(double x) {
    int exponent;
    double fraction = frexp(x, &exponent);
    if (fraction < 0.7071067811865476) {
        fraction *= 2;
        exponent -= 1;
    }
    const double ratio = (fraction - 1) / (fraction + 1), square = ratio * ratio;
    double series = 1.0 / 21;
#pragma unroll
    for (int odd = 19; odd > 0; odd -= 2) series = series * square + 1.0 / odd;
    return exponent * 0.6931471805599453 + 2 * ratio * series;
}

// The weights on the two sides of a cut.
struct Sides {
    Sum left_weight, weight;

    __device__ double divisor() const {
        if (ENTROPY) return 1;
        return fmax((double)left_weight * (double)(weight - left_weight) * (double)weight, 1.0);
    }

    __device__ double term(Sum left, Sum total) const {
        if constexpr (!ENTROPY) {
            const double contrast = (double)left * (double)(weight - left_weight) -
                                    (double)(total - left) * (double)left_weight;
            return contrast * contrast;
        }
        const double own = information(left, total);
        return CLASSES == 2 ? own + information(left_weight - left, weight - total) : own;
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
        double term = ENTROPY ? total * portable_log(whole / total) : total * rest;
        if (ENTROPY && CLASSES == 2) term += rest * portable_log(whole / fmax(rest, 1.0));
        risk += term;
    }
    return ENTROPY ? risk : risk / whole;
}
