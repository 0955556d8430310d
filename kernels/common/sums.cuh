// Rows as fixed-point integers, whose sums do not depend on their order. A sum has several
// channels, such as one per class; Criterion in gputree/engine/problem.py lists them.
#pragma once
#include "common/basics.cuh"

constexpr bool COUNTS_ONLY = CLASSES && !WEIGHTED;
constexpr bool NEEDS_GRID = !CLASSES || (WEIGHTED && !WHOLE_WEIGHTS);
constexpr bool POISSON = LOGARITHMIC && !CLASSES;

__device__ __forceinline__ int n_outputs(const Shape& shape) {
    return MULTI_OUTPUT ? shape.n_outputs : 1;
}
__device__ __forceinline__ int spread_channel(const Shape& shape) { return n_outputs(shape); }
__device__ __forceinline__ int weight_channel(const Shape& shape) { return n_outputs(shape) + 1; }

// A logarithm from + - * / alone, since libraries differ in the last bit.
__device__ __noinline__ double portable_log(double x) {
    int exponent;
    double fraction = frexp(x, &exponent);
    if (fraction < SQRT_HALF) {
        fraction *= 2;
        exponent -= 1;
    }
    const double ratio = (fraction - 1) / (fraction + 1), square = ratio * ratio;
    double series = 1.0 / LOG_SERIES_DEGREE;
#pragma unroll
    for (int odd = LOG_SERIES_DEGREE - 2; odd > 0; odd -= 2) series = series * square + 1.0 / odd;
    return exponent * LN_2 + 2 * ratio * series;
}

// Bring one output's term to the scale of the node's widest output.
__device__ __forceinline__ double rescaled(double term, u64 outputs, int output) {
    return MULTI_OUTPUT && !CLASSES ? term * ((const Output*)outputs)[output].factor : term;
}

// One row's target and weight on a node's grid. A zeroed one adds nothing, and serves as padding.
struct RowValue {
    Sum target;  // the class, or weight x centred target; with several outputs, the row's number
    Sum weight;
};

// Reads rows onto one node's grid.
struct RowReader {
    const Target* targets;
    const Weight* weights;
    const Shape& shape;
    u64 outputs;
    double weight_scale, centre = 0, scale = 0;

    __device__ RowReader(const Target* targets, const Weight* weights, const Shape& shape,
                         const Node& node)
        : targets(targets),
          weights(WEIGHTED ? weights + node.first_weight : weights),
          shape(shape),
          outputs(node.outputs),
          weight_scale(node.weight_scale) {
        if (CLASSES) return;
        centre = ((const Output*)outputs)->centre;
        scale = ((const Output*)outputs)->scale;
    }

    __device__ RowValue value(int row) const {
        const double weight = COUNTS_ONLY   ? 1
                              : !NEEDS_GRID ? weights[row]
                              : WEIGHTED    ? fmax(rint(weights[row] * weight_scale), 1.0)
                                            : weight_scale;
        if (MULTI_OUTPUT) return {row, (Sum)weight};
        return {CLASSES ? (Sum)targets[row] : on_grid(targets[row], centre, scale, weight),
                (Sum)weight};
    }

    // What a row adds to the channel of one class or output.
    __device__ Sum amount(const RowValue& value, int channel) const {
        if (CLASSES) {
            const int output = MULTI_OUTPUT ? ((const int*)shape.output_of_class)[channel] : 0;
            return class_of(value, output) == channel ? value.weight : 0;
        }
        if (!MULTI_OUTPUT) return value.target;
        const Output& grid = ((const Output*)outputs)[channel];
        return value.weight
                   ? on_grid(target_of(value, channel), grid.centre, grid.scale, value.weight)
                   : 0;
    }

    __device__ int class_of(const RowValue& value, int output) const {
        return MULTI_OUTPUT ? (int)target_of(value, output) : (int)value.target;
    }

    // The row's "spread": the part of the impurity that no split can change, y^2 or -y log y.
    __device__ double spread(const RowValue& value) const {
        double sum = 0;
        for (int output = 0; output < n_outputs(shape); ++output) {
            const double target = amount(value, output), weight = value.weight;
            sum += rescaled(
                target * (POISSON ? portable_log(weight / fmax(target, 1.0)) : target / weight),
                outputs, output);
        }
        return sum;
    }

    // Call add(channel, amount) for every channel but the count of rows.
    template <class Add>
    __device__ void for_each_amount(const RowValue& value, Add add) const {
        for (int output = 0; output < n_outputs(shape); ++output) {
            add(CLASSES ? class_of(value, output) : output,
                CLASSES ? value.weight : amount(value, output));
        }
        if (!CLASSES) add(spread_channel(shape), (Sum)spread(value));
        if (!CLASSES && WEIGHTED) add(weight_channel(shape), value.weight);
    }

  private:
    __device__ Target target_of(const RowValue& value, int output) const {
        return targets[(i64)value.target * shape.n_outputs + output];
    }
    __device__ static Sum on_grid(double target, double centre, double scale, double weight) {
        const double amount = rint((target - centre) * scale * weight);
        return (Sum)(POISSON && target > 0 ? fmax(amount, 1.0) : amount);
    }
};

// In the next three, `channel(c)` returns channel c of the sums of some rows.
template <class Channels>
__device__ __forceinline__ Sum class_total(const Shape& shape, Channels channel) {
    if constexpr (CLASSES == 2) return channel(0) + channel(1);
    Sum total = 0;
    for (int c = 0; c < shape.first_output_classes; ++c) total += channel(c);
    return total;
}

template <class Channels>
__device__ __forceinline__ int rows_of(const Shape& shape, Channels channel) {
    return COUNTS_ONLY ? class_total(shape, channel) : channel(shape.n_channels - 1);
}

template <class Channels>
__device__ __forceinline__ Sum weight_of(const Shape& shape, int weight_shift, int rows,
                                         Channels channel) {
    if constexpr (!WEIGHTED) return CLASSES ? rows : (Sum)rows << weight_shift;
    return CLASSES ? class_total(shape, channel) : channel(weight_channel(shape));
}

// Shared memory has native atomics only for 32 bits, so a 64-bit sum is two words and a carry.
__device__ __forceinline__ void add_shared(int* sum, int amount) { atomicAdd(sum, amount); }
__device__ __forceinline__ void add_shared(i64* sum, i64 amount) {
    unsigned* words = (unsigned*)sum;
    const unsigned low = amount, before = atomicAdd(words, low);
    const unsigned high = (unsigned)(amount >> 32) + (before + low < low);
    if (high) atomicAdd(words + 1, high);
}

// One warp adds rows to `sums`, in global memory. Only the whole part of each row's spread is added
// there; the sum of the fractional parts is returned, in FRACTION_STEPS.
__device__ __forceinline__ i64 add_rows(Sum* sums, const int* numbers, int count,
                                        const RowReader& rows) {
    const Shape& shape = rows.shape;
    auto add = [&](int channel, Sum amount) {
        amount = team_sum(amount);
        if (lane_id() == 0 && amount) add_to(sums + channel, amount);
    };
    if (!COUNTS_ONLY && lane_id() == 0) add_to(sums + shape.n_channels - 1, (Sum)count);
    if constexpr (CLASSES) {
        // Atomics on a few sums would queue, so the first classes add up in registers, in passes.
        constexpr int HELD = CLASSES == 2 ? 2 : 8;
        const int n_held = CLASSES == 2 ? 2 : count > 64 ? 4 * HELD : HELD;
        for (int first = 0; first < min(n_held, shape.n_classes); first += HELD) {
            Sum held[HELD] = {};
#pragma unroll 4
            for (int at = lane_id(); at < count; at += 32) {
                rows.for_each_amount(rows.value(numbers[at]), [&](int channel, Sum amount) {
#pragma unroll
                    for (int c = 0; c < HELD; ++c) held[c] += channel == first + c ? amount : 0;
                    if (CLASSES != 2 && !first && channel >= n_held) add_to(sums + channel, amount);
                });
            }
#pragma unroll
            for (int c = 0; c < HELD; ++c) add(first + c, held[c]);
        }
        return 0;
    } else {
        i64 spreads = 0, fractions = 0, weight = 0;
        for (int output = 0; output < n_outputs(shape); ++output) {
            i64 target = 0;
#pragma unroll 2
            for (int at = lane_id(); at < count; at += 32) {
                const RowValue value = rows.value(numbers[at]);
                target += rows.amount(value, output);
                if (output) continue;
                const double spread = rows.spread(value), whole = floor(spread);
                spreads += (i64)whole;
                fractions += (i64)rint((spread - whole) * FRACTION_STEPS);
                weight += value.weight;
            }
            add(output, target);
        }
        add(spread_channel(shape), spreads);
        if (WEIGHTED) add(weight_channel(shape), weight);
        return team_sum(fractions);
    }
}

// One node's histogram of one feature, as running sums: `through(c, b)` covers bins 0 to b.
struct Histogram {
    const Sum* sums;

    __device__ Histogram(const Sum* histograms, const Shape& shape, i64 number)
        : sums(histograms + number * shape.n_channels * N_BINS) {}
    __device__ Sum through(int channel, int bin) const {
        return bin < 0 ? 0 : sums[channel * N_BINS + bin];
    }
    __device__ Sum missing(int channel) const {
        return through(channel, MISSING_BIN) - through(channel, MISSING_BIN - 1);
    }
    __device__ Sum left_of_edge(int channel, int bin, bool missing_left) const {
        return through(channel, bin) + (missing_left ? missing(channel) : 0);
    }
    __device__ int rows_through(const Shape& shape, int bin) const {
        return rows_of(shape, [&](int channel) { return through(channel, bin); });
    }
    __device__ int rows_in(const Shape& shape, int bin) const {
        return rows_through(shape, bin) - rows_through(shape, bin - 1);
    }
};
