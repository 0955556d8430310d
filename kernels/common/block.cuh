// Reductions and scans across a block. Every thread of the block must call them.
#pragma once
#include "common/basics.cuh"

// Returns the block's sum of `value`. `through` receives the sum over threads 0 to this one.
template <class T>
__device__ __forceinline__ T block_sum(T value, T* through = nullptr) {
    __shared__ T per_warp[32];
    const T in_warp = sum_of_lanes_below(value) + value;
    __syncthreads();
    if (lane_id() == 31) per_warp[threadIdx.x / 32] = in_warp;
    __syncthreads();
    const T of_warp = lane_id() < (int)blockDim.x / 32 ? per_warp[lane_id()] : 0;
    if (through)
        *through = in_warp + __shfl_sync(ALL_LANES, sum_of_lanes_below(of_warp), threadIdx.x / 32);
    return team_sum(of_warp);
}

template <class T>
__device__ __forceinline__ T block_max(T value) {
    __shared__ T per_warp[32];
    value = warp_max(value);
    __syncthreads();
    if (lane_id() == 0) per_warp[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_max(per_warp[lane_id() % (blockDim.x / 32)]);
}

// Call use(i, sum of amount(0) to amount(i)) for every i below `end`.
template <class AmountAt, class Use>
__device__ __forceinline__ void block_running_sums(int end, AmountAt amount, Use use) {
    Sum earlier = 0;
    for (int first = 0; first < end; first += blockDim.x) {
        const int at = first + threadIdx.x;
        Sum through;
        const Sum all = block_sum<Sum>(at < end ? amount(at) : 0, &through);
        if (at < end) use(at, earlier + through);
        earlier += all;
    }
}
