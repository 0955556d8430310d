// Randomness as a function of a node's path. Twin: gputree/engine/draws.py.
#pragma once
#include "common/basics.cuh"

__device__ __forceinline__ u64 mix(u64 bits) {
    bits += MIX_STEP;
    bits = (bits ^ bits >> 30) * MIX_FIRST_FACTOR;
    bits = (bits ^ bits >> 27) * MIX_SECOND_FACTOR;
    return bits ^ bits >> 31;
}

__device__ __forceinline__ u64 random_bits(u64 path, u64 subject) {
    return mix(mix(~path) + subject);
}

__device__ __forceinline__ double uniform(u64 bits) { return (double)(bits >> 11) * 0x1p-53; }

// A node's own random permutation of the features, computed one position at a time.
struct Shuffle {
    u64 key = 0;
    unsigned turn = 0;

    __device__ Shuffle(const Shape& shape, u64 path) {
        if (!shape.features_are_drawn) return;
        key = mix(path + FOR_SHUFFLE);
        turn = mix(path + FOR_TURN) % shape.n_features;
    }

    __device__ int feature_at(const Shape& shape, int place) const {
        if (!shape.features_are_drawn) return place;
        const int n_bits = 32 - __clz(shape.n_features - 1);
        unsigned value = place;
        do {
            for (int step = 0; step < 4; ++step) {
                const u64 part = key >> 16 * step;
                value =
                    (value * (unsigned)(part | 1) + (unsigned)(part >> 8)) & ((1u << n_bits) - 1);
                value ^= value >> (n_bits + 1) / 2;
            }
        } while (value >= (unsigned)shape.n_features);
        return (value + turn) % shape.n_features;
    }
};

// The node's `place`-th feature among those being searched.
__device__ __forceinline__ int drawn_feature(const Shape& shape, const Node& node, int place) {
    return Shuffle(shape, node.path).feature_at(shape, shape.first_drawn + place);
}
