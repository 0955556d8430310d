// The losses of boosting. gputree/engine/losses.py does the same operations in the same order.
#pragma once
#include "common/sums.cuh"

__device__ __forceinline__ double clipped(double x, double limit) {
    return fmin(fmax(x, -limit), limit);
}

// An exponential from + - * alone, since libraries differ in the last bit.
__device__ __forceinline__ double portable_exp(double x) {
    x = clipped(x, MAX_EXPONENT);
    const double doublings = rint(x * (1 / LN_2));
    const double rest = x - doublings * LN_2_HIGH - doublings * LN_2_LOW;
    double series = 1;
#pragma unroll
    for (int power = EXP_SERIES_DEGREE; power > 0; --power)
        series = series * (rest * (1.0 / power)) + 1;
    return series * __longlong_as_double(((i64)doublings + 1023) << 52);
}

// log(1 + x), for x from 0 to 1.
__device__ __forceinline__ double portable_log1p(double x) {
    const double ratio = x / (2 + x), square = ratio * ratio;
    double series = 1.0 / LOG1P_SERIES_DEGREE;
#pragma unroll
    for (int odd = LOG1P_SERIES_DEGREE - 2; odd > 0; odd -= 2) series = series * square + 1.0 / odd;
    return 2 * ratio * series;
}

struct RowLoss {
    double gradient, loss;
};

__device__ __forceinline__ RowLoss gradient_and_loss(int kind, double parameter, double target,
                                                     double score) {
    if (kind == BINOMIAL || kind == EXPONENTIAL) {
        const double sign = 2 * target - 1, margin = sign * score;
        if (kind == EXPONENTIAL) {
            const double loss = portable_exp(-clipped(margin, MAX_EXPONENTIAL_MARGIN));
            return {sign * loss, loss};
        }
        const double odds = portable_exp(-fabs(margin));
        return {sign * (margin > 0 ? odds : 1.0) / (1 + odds),
                2 * (portable_log1p(odds) + fmax(-margin, 0.0))};
    }
    const double residual = target - score;
    if (kind == SQUARED) return {residual, residual * residual};
    if (kind == HUBER) {
        const double gradient = clipped(residual, parameter);
        return {gradient, gradient * (residual - gradient / 2)};
    }
    const double gradient = kind == ABSOLUTE ? (residual >= 0 ? 1.0 : -1.0)
                                             : (residual >= 0 ? parameter : parameter - 1);
    return {gradient, gradient * residual};
}

// Writes the probability of each class, given its score. Both lie `step` apart, and may be the same
// memory. Returns the highest score, and in `total` the sum of exp(score - that).
__device__ __forceinline__ double softmax(const double* scores, i64 step, int n_classes,
                                          double* probabilities, double* total) {
    double top = scores[0], sum = 0;
    for (int at = 1; at < n_classes; ++at) top = fmax(top, scores[at * step]);
    for (int at = 0; at < n_classes; ++at)
        sum += probabilities[at * step] = portable_exp(scores[at * step] - top);
    for (int at = 0; at < n_classes; ++at) probabilities[at * step] /= sum;
    *total = sum;
    return top;
}

__device__ __forceinline__ double curvature(int kind, double gradient) {
    const double size = fabs(gradient);
    return kind == EXPONENTIAL ? size : size * (1 - size);
}

__device__ __forceinline__ i64 in_steps(double amount) {
    return (i64)rint(clipped(amount, (double)(1ll << SUM_BITS)));
}
