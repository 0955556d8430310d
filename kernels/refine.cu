// Try every cut among the collected cells of the live bins.
#include "cuts.cuh"

constexpr int SORT_WARPS = 32, DIGITS = 256;

// The sums of a crowded bin's cells before one of its later pieces. No two such pieces start
// within WARP_CELLS of each other, so the quotient is a place of their own.
__device__ __forceinline__ i64 earlier_sums_at(const Piece& piece, int offset, const Shape& shape) {
    return (i64)((piece.bin_start + offset) / WARP_CELLS) * shape.n_channels;
}

// One stable pass of a radix sort, by the whole block. Each warp moves one stretch of the cells.
__device__ __forceinline__ void radix_pass(const Key* keys, const int* rows, int count, Key lowest,
                                           int shift, Key* out_keys, int* out_rows) {
    __shared__ int places[SORT_WARPS][DIGITS];
    __shared__ int digit_starts[DIGITS];
    const int warp = threadIdx.x / 32,
              stretch = (count + 32 * SORT_WARPS - 1) / (32 * SORT_WARPS) * 32;
    const int begin = min(warp * stretch, count), end = min(count - begin, stretch) + begin;
    auto digit_of = [&](Key key) { return (int)((key - lowest) >> shift) & (DIGITS - 1); };

    for (int digit = lane_id(); digit < DIGITS; digit += 32) places[warp][digit] = 0;
    __syncwarp();
#pragma unroll 4
    for (int at = begin + lane_id(); at < end; at += 32)
        atomicAdd(&places[warp][digit_of(keys[at])], 1);
    __syncthreads();
    if (threadIdx.x < DIGITS) {
        int total = 0;
        for (int other = 0; other < SORT_WARPS; ++other) {
            const int own = places[other][threadIdx.x];
            places[other][threadIdx.x] = total;
            total += own;
        }
        digit_starts[threadIdx.x] = total;
    }
    __syncthreads();
    running_sums(digit_starts, DIGITS - 1, 1,
                 [&](int digit, int sum) { places[warp][digit + 1] += sum; });
    __syncwarp();

    constexpr int ROUNDS = 4;  // loads in flight per lane
    for (int first = begin; first < end; first += 32 * ROUNDS) {
        Key own_keys[ROUNDS];
        int own_rows[ROUNDS];
#pragma unroll
        for (int j = 0; j < ROUNDS; ++j) {
            const int at = min(first + 32 * j + lane_id(), end - 1);
            own_keys[j] = keys[at];
            own_rows[j] = rows[at];
        }
#pragma unroll
        for (int j = 0; j < ROUNDS; ++j) {
            if (first + 32 * j >= end) break;
            const bool exists = first + 32 * j + lane_id() < end;
            const int digit = exists ? digit_of(own_keys[j]) : -1;
            const unsigned peers = __match_any_sync(ALL_LANES, digit);
            int place = 0;
            if (exists && !(peers & lanes_below()))
                place = atomicAdd(&places[warp][digit], __popc(peers));
            place = __shfl_sync(ALL_LANES, place, __ffs(peers) - 1) + __popc(peers & lanes_below());
            if (exists) {
                out_keys[place] = own_keys[j];
                out_rows[place] = own_rows[j];
            }
        }
    }
    __syncthreads();
}

// A block sorts one crowded bin, and sums what lies before each of its pieces.
extern "C" __global__ void __launch_bounds__(1024)
    sort_crowded(const Target* targets, const double* weights, const Piece* pieces,
                 const int* crowded, const Slot* slots, const Node* nodes, Shape shape,
                 Key* cell_keys, int* cell_rows, Key* spare_keys, int* spare_rows,
                 Sum* earlier_sums) {
    __shared__ Key extremes[2][SORT_WARPS];
    const Piece bin = pieces[crowded[blockIdx.x]];
    const int warp = threadIdx.x / 32, count = bin.bin_count;
    Key *keys = cell_keys + bin.bin_start, *other_keys = spare_keys + bin.bin_start;
    int *rows = cell_rows + bin.bin_start, *other_rows = spare_rows + bin.bin_start;

    Key lowest = MISSING_KEY, highest = 0;
#pragma unroll 4
    for (int at = threadIdx.x; at < count; at += blockDim.x) {
        lowest = min(lowest, keys[at]);
        highest = max(highest, keys[at]);
    }
    lowest = warp_min(lowest);
    highest = warp_max(highest);
    if (lane_id() == 0) {
        extremes[0][warp] = lowest;
        extremes[1][warp] = highest;
    }
    __syncthreads();
    lowest = warp_min(extremes[0][lane_id()]);
    const u64 range = warp_max(extremes[1][lane_id()]) - lowest;

    // Only the bits in which the bin's keys differ need sorting.
    const int n_bits = range ? 64 - __clzll(range) : 0;
    for (int shift = 0; shift < n_bits; shift += 16) {
        radix_pass(keys, rows, count, lowest, shift, other_keys, other_rows);
        if (shift + 8 < n_bits) {
            radix_pass(other_keys, other_rows, count, lowest, shift + 8, keys, rows);
            continue;
        }
#pragma unroll 4
        for (int at = threadIdx.x; at < count; at += blockDim.x) {
            keys[at] = other_keys[at];
            rows[at] = other_rows[at];
        }
        __syncthreads();
    }

    const Rows reader(targets, weights, shape, nodes[slots[bin.line / shape.n_features].node]);
    const int n_later = (count - 1) / WARP_CELLS;
    Sum* sums = earlier_sums + earlier_sums_at(bin, WARP_CELLS, shape);
    for (int piece = warp; piece < n_later; piece += SORT_WARPS) {
        Sum* own = sums + (i64)piece * shape.n_channels;
        for (int channel = lane_id(); channel < shape.n_channels; channel += 32) own[channel] = 0;
        __syncwarp();
        add_rows(own, rows + piece * WARP_CELLS, WARP_CELLS, reader);
    }
    __syncthreads();
    for (int channel = warp; channel < shape.n_channels; channel += SORT_WARPS) {
        running_sums(sums + channel, n_later, shape.n_channels, [&](int piece, Sum sum) {
            sums[(i64)piece * shape.n_channels + channel] = sum;
        });
    }
}

struct BeforePiece {
    const Histogram& line;
    const Shape& shape;
    const Sum* in_bin;  // null for a bin's first piece
    int bin;

    __device__ Sum term(int channel, bool missing_left) const {
        return line.left_of_edge(channel, bin - 1, missing_left) + (in_bin ? in_bin[channel] : 0);
    }
    __device__ Sum weight(bool missing_left) const {
        return weight_of(shape, 0, 0, [&](int channel) { return term(channel, missing_left); });
    }
};

// A block is one warp, and takes one piece.
extern "C" __global__ void __launch_bounds__(32)
    refine(const Target* __restrict__ targets, const double* __restrict__ weights,
           const Sum* __restrict__ histograms, const Piece* __restrict__ pieces,
           const Slot* __restrict__ slots, const Node* __restrict__ nodes,
           const Sum* __restrict__ node_sums, const Key* __restrict__ cell_keys,
           const int* __restrict__ cell_rows, const Sum* __restrict__ earlier_sums, Shape shape,
           Candidate* __restrict__ candidates) {
    __shared__ RowValue staged[WARP_CELLS];
    const Piece piece = pieces[blockIdx.x];
    const int at = slots[piece.line / shape.n_features].node,
              start = piece.bin_start + piece.offset;
    const int remaining = piece.bin_count - piece.offset, n_cells = min(remaining, WARP_CELLS);
    const Node& node = nodes[at];
    const Rows reader(targets, weights, shape, node);

    SortCell cells[LANE_CELLS];
    FOR_EACH_CELL(j) {
        const int tag = lane_id() * LANE_CELLS + j, own = 32 * j + lane_id();
        cells[j] = {tag < n_cells ? cell_keys[start + tag] : MISSING_KEY, tag};
        staged[own] = own < n_cells ? reader.value(cell_rows[start + own]) : RowValue{};
    }
    __syncwarp();
    const int lanes = lanes_for(n_cells);
    if (piece.bin_count <= WARP_CELLS) sort_cells(cells, lanes);
    RowValue values[LANE_CELLS];
    FOR_EACH_CELL(j) values[j] = staged[cells[j].tag];

    const Histogram line(histograms, shape, piece.line);
    const Run run = {piece.line % shape.n_features, lane_id() < lanes ? n_cells : 0,
                     line.rows_through(shape, piece.bin - 1) + piece.offset,
                     line.rows_in(shape, MISSING_BIN),
                     remaining > WARP_CELLS ? cell_keys[start + WARP_CELLS] : MISSING_KEY};
    const Sum* in_bin =
        piece.offset ? earlier_sums + earlier_sums_at(piece, piece.offset, shape) : nullptr;
    Candidate best = no_candidate();
    try_cuts(best, cells, values, lanes, run, BeforePiece{line, shape, in_bin, piece.bin}, node,
             node_sums + (i64)at * shape.n_channels, reader);
    if (holds_best(best)) candidates[blockIdx.x] = best;
}
