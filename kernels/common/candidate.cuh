// Candidate splits. They have a total order, so the best is the same however they are reduced.
#pragma once
#include "common/basics.cuh"

__device__ __forceinline__ Candidate no_candidate() { return {-1.0, 0, 0, 0, 0, 0}; }

// `known_left` is the rows on the left that are not missing. It grows with the threshold, so it
// stands in for that when ties are broken.
__device__ __forceinline__ Candidate make_candidate(double score, int feature, int known_left,
                                                    int missing_rows, bool missing_left, Key low) {
    const u64 order = (u64)feature << 32 | (u64)known_left << 1 | !missing_left;
    return {score, order, low, known_left + (missing_left ? missing_rows : 0), missing_rows > 0, 0};
}

__device__ __forceinline__ bool is_better(const Candidate& candidate, double score, u64 order) {
    return candidate.score > score || (candidate.score == score && candidate.order < order);
}

__device__ __forceinline__ void keep_better(Candidate& best, const Candidate& other) {
    if (is_better(other, best.score, best.order)) best = other;
}

// True in exactly one lane of the warp, which holds the best candidate.
__device__ __forceinline__ bool holds_best(const Candidate& own) {
    const bool is_top = own.score == warp_max(own.score);
    const u64 first = warp_min<u64>(is_top ? own.order : ~0ull);
    return lane_id() == __ffs(__ballot_sync(ALL_LANES, is_top && own.order == first)) - 1;
}
