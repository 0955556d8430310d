// Kernels that check the executor: right ones first, then one for each fault.
#define FULL 0xffffffffu
extern __shared__ __align__(16) unsigned char dynamic_shared[];

template <class T, int N> struct Cells { T at[N]; };
struct Affine { char offset; double scale; };

template <class T> __device__ __forceinline__ T block_sum(T value) {
    __shared__ Cells<T, 32> warp_sums, unused[1 << 1];
#pragma unroll
    for (int step = 16; step; step /= 2) value += __shfl_down_sync(FULL, value, step);
    if (threadIdx.x % 32 == 0) warp_sums.at[threadIdx.x / 32] = value;
    __syncthreads();  // sums are ready
    T total = 0;
    for (int warp = 0; warp < blockDim.x / 32; ++warp) total += warp_sums.at[warp];
    return total;
}

extern "C" __global__ void __launch_bounds__((128 * 2), 1)
sum(unsigned long long* total, const long long* __restrict__ values, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    long long block_total = block_sum(row < n ? values[row] : 0);
    if (threadIdx.x == 0) atomicAdd(total, (unsigned long long)block_total);
}

extern "C" __global__ void transform(double* values, Affine affine, float shift) {
    values[threadIdx.x] = values[threadIdx.x] * affine.scale + affine.offset + shift;
}

extern "C" __global__ void warp_operations(double* out, int width) {
    if (threadIdx.x >= 32) return;
    int lane = threadIdx.x, row = 0;
    auto emit = [&](double value) { out[32 * row++ + lane] = value; };
    emit(__shfl_sync(FULL, -lane, 9, width));
    emit(__shfl_up_sync(FULL, lane + 0.5f, 3, width));
    emit(__shfl_down_sync(FULL, lane + 0.1, 3, width));
    emit(__shfl_xor_sync(FULL, (long long)lane << 40, 9, width));
    __syncwarp();
    __syncthreads();
    emit(__ballot_sync(FULL, lane & 2));
    emit(__match_any_sync(FULL, lane / 4));
    emit(__any_sync(FULL, lane == 7) + 2 * __all_sync(FULL, lane) + 4 * __all_sync(FULL, 5));
}

extern "C" __global__ void round_up(float* out, const double* values) {
    out[threadIdx.x] = __double2float_ru(values[threadIdx.x]);
}

extern "C" __global__ void arrival_order(int* order, int* count) {
    order[atomicAdd(count, 1)] = blockIdx.x * blockDim.x + threadIdx.x;
}

extern "C" __global__ void read_fresh_shared(int* out) {
    __shared__ int cell;
    int* dynamic = (int*)dynamic_shared;
    out[2 * blockIdx.x] = cell;
    out[2 * blockIdx.x + 1] = *dynamic;
    cell = *dynamic = 0;
}

extern "C" __global__ void write_global(int* cells, int at) { cells[at] = 1; }
extern "C" __global__ void read_global(int* cells, int at) { cells[0] = cells[at]; }
extern "C" __global__ void write_dynamic(int*, int at) { ((int*)dynamic_shared)[at] = 1; }
extern "C" __global__ void write_static(int*, int at) {
    __shared__ int cells[5];
    cells[at] = 1;
}
extern "C" __global__ void write_static_by_pointer(int*, int at) {
    __shared__ int cells[5];
    int* volatile pointer = cells;
    pointer[at] = 1;
}
extern "C" __global__ void too_much_static(int*, int) { __shared__ char cells[49 * 1024]; }
extern "C" __global__ void read_vector(int* cells, int at) { *cells = ((int4*)(cells + at))->x; }
extern "C" __global__ void divide(int* cells, int by) { cells[0] /= by; }
extern "C" __global__ void split_barrier(int*, int at) {
    if (threadIdx.x < at) __syncthreads(); else __syncthreads();
}
extern "C" __global__ void exit_before_barrier(int*, int at) {
    if (threadIdx.x < at) __syncthreads();
}
extern "C" __global__ void exit_before_shuffle(int*, int at) {
    if (threadIdx.x < at) __shfl_sync(FULL, 1, 0);
}
extern "C" __global__ void barrier_against_ballot(int*, int at) {
    if (threadIdx.x < at) __ballot_sync(FULL, 1);
    __syncthreads();
}
extern "C" __global__ void shuffle_with_mask(int*, int mask) { __shfl_sync(mask, 1, 0); }
extern "C" __global__ void shuffle_with_width(int*, int width) { __shfl_sync(FULL, 1, 0, width); }
extern "C" __global__ void spin(volatile int* flag, int wanted) { while (*flag != wanted) {} }
