// Rows as fixed-point sums. The channels are those of Criterion in gputree/backends/protocol.py.
#pragma once
#include "common.cuh"

constexpr bool COUNTS_ONLY = CLASSES && !WEIGHTED;
constexpr int TARGET = 0, SQUARES = 1, WEIGHT = 2;
constexpr double FRACTION_STEPS = 1073741824.0;
constexpr int FEW_CLASSES = 8;

struct Grid {
    double centre, weight_scale, target_scale;
    __device__ explicit Grid(const Node& node)
        : centre(node.centre), weight_scale(node.weight_scale), target_scale(node.target_scale) {}
};

// One row on a node's grid.
struct RowValue {
    Sum target;  // the class, or weight x centred target
    Sum weight;

    __device__ double square() const { return (double)target * ((double)target / (double)weight); }
};

__device__ __forceinline__ RowValue row_value(const Target* targets, const double* weights, int row,
                                              const Grid& grid) {
    if constexpr (COUNTS_ONLY) return {(Sum)targets[row], 1};
    const double weight = WEIGHTED ? fmax(rint(weights[row] * grid.weight_scale), 1.0) : grid.weight_scale;
    if constexpr (CLASSES) return {(Sum)targets[row], (Sum)weight};
    return {(Sum)rint((targets[row] - grid.centre) * grid.target_scale * weight), (Sum)weight};
}

// `channel(c)` gives one channel of some set of rows.
template <class Channels>
__device__ __forceinline__ Sum class_total(const Shape& shape, Channels channel) {
    if constexpr (CLASSES == 2) return channel(0) + channel(1);
    Sum total = 0;
    for (int c = 0; c < shape.n_classes; ++c) total += channel(c);
    return total;
}

template <class Channels>
__device__ __forceinline__ int rows_of(const Shape& shape, Channels channel) {
    return COUNTS_ONLY ? class_total(shape, channel) : channel(shape.n_channels - 1);
}

template <class Channels>
__device__ __forceinline__ Sum weight_of(const Shape& shape, int weight_shift, int rows, Channels channel) {
    if constexpr (!WEIGHTED) return CLASSES ? rows : (Sum)rows << weight_shift;
    return CLASSES ? class_total(shape, channel) : channel(WEIGHT);
}

// Add rows to `sums` in global memory. One warp. Returns the fractions that squares left over.
__device__ __forceinline__ i64 add_rows(Sum* sums, const int* rows, int count, const Target* targets,
                                        const double* weights, const Grid& grid, const Shape& shape) {
    auto add = [&](int channel, Sum amount) {
        amount = team_sum(amount);
        if (lane_id() == 0 && amount) add_to(sums + channel, amount);
    };
    if (!COUNTS_ONLY && lane_id() == 0) add_to(sums + shape.n_channels - 1, (Sum)count);
    if constexpr (CLASSES) {
        constexpr int HELD = CLASSES == 2 ? 2 : FEW_CLASSES;
        Sum held[HELD] = {};  // the first classes add up in registers; atomics on few would queue
#pragma unroll 4
        for (int at = lane_id(); at < count; at += 32) {
            const RowValue value = row_value(targets, weights, rows[at], grid);
#pragma unroll
            for (int c = 0; c < HELD; ++c) held[c] += value.target == c ? value.weight : 0;
            if (CLASSES != 2 && value.target >= HELD) add_to(sums + value.target, value.weight);
        }
#pragma unroll
        for (int c = 0; c < HELD; ++c) add(c, held[c]);
        return 0;
    } else {
        i64 target = 0, squares = 0, fractions = 0, weight = 0;
#pragma unroll 4
        for (int at = lane_id(); at < count; at += 32) {
            const RowValue value = row_value(targets, weights, rows[at], grid);
            const double square = value.square(), whole = floor(square);
            target += value.target;
            squares += (i64)whole;
            fractions += (i64)rint((square - whole) * FRACTION_STEPS);
            weight += value.weight;
        }
        add(TARGET, target);
        add(SQUARES, squares);
        if (WEIGHTED) add(WEIGHT, weight);
        return team_sum(fractions);
    }
}

// The running sums of one feature of one node.
struct Histogram {
    const Sum* sums;

    __device__ Histogram(const Sum* histograms, const Shape& shape, i64 line)
        : sums(histograms + line * shape.n_channels * N_BINS) {}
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
