// Give every cell a bin. Bins only need to be monotone and roughly even.
#include "common/basics.cuh"

constexpr int SAMPLE = 4096;

// edges[feature][bin] is the last key of the bin. A block sorts a sample of one feature.
extern "C" __global__ void __launch_bounds__(1024)
    choose_bins(const Cell* table, Shape shape, int max_bins, Key* edges) {
    __shared__ Key sample[SAMPLE];
    __shared__ int n_known;
    const int feature = blockIdx.x;
    if (threadIdx.x == 0) n_known = 0;
    for (int at = threadIdx.x; at < SAMPLE; at += blockDim.x) {
        // Golden-ratio steps spread evenly, and fall in step with no period in the rows.
        const int row = (u64)(at * 2654435769u) * shape.n_rows >> 32;
        sample[at] = key_at(table, shape, row, feature);
    }
    __syncthreads();
    for (int size = 2; size <= SAMPLE; size <<= 1) {
        for (int step = size >> 1; step; step >>= 1) {
            for (int pair = threadIdx.x; pair < SAMPLE / 2; pair += blockDim.x) {
                const int low = 2 * pair - (pair & (step - 1)), high = low + step;
                const Key a = sample[low], b = sample[high];
                if ((a > b) == !(low & size)) {
                    sample[low] = b;
                    sample[high] = a;
                }
            }
            __syncthreads();
        }
    }
    for (int at = threadIdx.x; at < SAMPLE; at += blockDim.x) {
        const bool is_last = at == SAMPLE - 1 || sample[at + 1] == MISSING_KEY;
        if (sample[at] != MISSING_KEY && is_last) n_known = at + 1;
    }
    __syncthreads();

    auto quantile = [&](int bin) {
        if (bin >= max_bins - 1 || !n_known) return MISSING_KEY - 1;
        return sample[(bin + 1) * n_known / max_bins];
    };
    for (int bin = threadIdx.x; bin < N_BINS; bin += blockDim.x) {
        // A value that fills several quantiles gets a bin to itself, which never needs to be
        // searched inside.
        Key edge = quantile(bin);
        if (edge == quantile(bin + 1) && (bin == 0 || edge != quantile(bin - 1))) {
            edge -= edge < MISSING_KEY - 1;
        }
        edges[(i64)feature * N_BINS + bin] = bin == MISSING_BIN ? MISSING_KEY : edge;
    }
}

// Each lane takes one feature, so that the binary searches of a warp have no bank conflicts.
// `first_unusable` becomes the lowest feature that has a cell for which `is_unusable` holds.
extern "C" __global__ void __launch_bounds__(512, WIDE_CELLS ? 2 : 0)
    encode(const Cell* __restrict__ table, Shape shape, const Key* __restrict__ edges,
           int rows_per_block, Code* __restrict__ codes, unsigned* first_unusable) {
    constexpr int ROWS = 8;  // loads in flight per lane
    Key* shared_edges = (Key*)dynamic_shared + lane_id();
    const int n_groups = (shape.n_features + 31) / 32;
    const int feature = blockIdx.x % n_groups * 32 + lane_id();
    const bool exists = feature < shape.n_features;
    const int warp = threadIdx.x / 32, n_warps = blockDim.x / 32;
    for (int bin = warp; bin < N_BINS; bin += n_warps) {
        shared_edges[bin * 32] = exists ? edges[(i64)feature * N_BINS + bin] : MISSING_KEY;
    }
    __syncthreads();
    // Each row's padding is written too, since writing a whole 32-byte sector is faster than
    // writing part of one.
    if (feature >= shape.code_stride) return;

    const i64 begin = (i64)(blockIdx.x / n_groups) * rows_per_block;
    const int end = min(begin + rows_per_block, (i64)shape.n_rows);
    bool found_unusable = false;
    for (int first = begin + warp * ROWS; first < end; first += n_warps * ROWS) {
        Cell cells[ROWS];
#pragma unroll
        for (int j = 0; j < ROWS; ++j)
            cells[j] = exists ? cell_at(table, shape, min(first + j, end - 1), feature) : 0;
#pragma unroll
        for (int j = 0; j < ROWS; ++j) {
            found_unusable |= is_unusable(cells[j]);
            const Key key = key_of((Real)cells[j]);
            int at = 0;
#pragma unroll
            for (int step = N_BINS / 2 * 32; step >= 32; step >>= 1) {
                if (shared_edges[at + step - 32] < key) at += step;
            }
            if (first + j < end) codes[(i64)(first + j) * shape.code_stride + feature] = at / 32;
        }
    }
    if (found_unusable) atomicMin(first_unusable, (unsigned)feature);
}

// A bin's keys in SECOND_HISTOGRAM_FACTOR equal parts.
struct BinParts {
    Key first, last, step;

    __device__ BinParts(const Key* edges, int bin)
        : first(bin ? edges[bin - 1] + 1 : 0), last(edges[bin]) {
        step = first > last ? 0 : (last - first) / SECOND_HISTOGRAM_FACTOR + 1;
    }
    __device__ int part_of(Key key) const {
        return key == MISSING_KEY ? SECOND_HISTOGRAM_FACTOR - 1 : (int)((key - first) / step);
    }
    __device__ Key last_key(int part) const {
        const bool is_short =
            step && part < SECOND_HISTOGRAM_FACTOR - 1 && (last - first) / step > (Key)part;
        return is_short ? first + step * (part + 1) - 1 : last;
    }
};

// Make the edges and codes of the second histogram by dividing each of the first one's bins. It is
// compiled for the second histogram's N_BINS. A thread takes a cell.
extern "C" __global__ void __launch_bounds__(256)
    subdivide(const Cell* __restrict__ table, Shape shape, const Key* __restrict__ coarse_edges,
              const unsigned char* __restrict__ coarse_codes, Key* __restrict__ edges,
              Code* __restrict__ codes) {
    constexpr int COARSE_BINS = N_BINS / SECOND_HISTOGRAM_FACTOR;
    const i64 at = thread_id();
    if (at < (i64)shape.n_features * N_BINS) {
        edges[at] = BinParts(coarse_edges + at / N_BINS * COARSE_BINS,
                             at % N_BINS / SECOND_HISTOGRAM_FACTOR)
                        .last_key(at % SECOND_HISTOGRAM_FACTOR);
    }
    const i64 row = at / shape.code_stride;
    const int feature = at % shape.code_stride;
    if (row >= shape.n_rows) return;
    int code = 0;
    if (feature < shape.n_features) {
        const BinParts parts(coarse_edges + (i64)feature * COARSE_BINS, coarse_codes[at]);
        code = coarse_codes[at] * SECOND_HISTOGRAM_FACTOR +
               parts.part_of(key_at(table, shape, row, feature));
    }
    codes[at] = code;
}
