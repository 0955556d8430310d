// Gather the cells of the live bins of lines [first_line, end_line), bin by bin.
#include "draws.cuh"
#include "sums.cuh"

// Live bins are often neighbours, and atomics on one cache line queue, so their cursors lie apart.
__device__ __forceinline__ i64 cursor_of(i64 line, int bin) {
    return line * N_BINS + bin * 33 % N_BINS;
}

// Give each live bin its room among the cells, and cut it into pieces. A warp takes one line.
// A bin's cursor is where its next cell goes.
extern "C" __global__ void __launch_bounds__(128)
    list_pieces(const Sum* histograms, Shape shape, int first_line, int end_line, Line* lines,
                LiveCounts* used, int* cursors, Piece* pieces, int* crowded) {
    const i64 number = first_line + warp_id();
    if (number >= end_line || !lines[number].n_cells) return;
    Line& marks = lines[number];
    int next_cell = 0, next_piece = 0;
    if (lane_id() == 0) {
        next_cell = atomicAdd(&used->n_cells, (u64)marks.n_cells);
        marks.first_piece = next_piece = atomicAdd(&used->n_pieces, (u64)marks.n_pieces);
    }
    next_cell = __shfl_sync(ALL_LANES, next_cell, 0);
    next_piece = __shfl_sync(ALL_LANES, next_piece, 0);

    const Histogram line(histograms, shape, number);
    for (int bin = lane_id(); bin < N_BINS; bin += 32) {
        const unsigned live = marks.live[bin / 32];
        if (!live) continue;
        const int count = live >> lane_id() & 1 ? line.rows_in(shape, bin) : 0;
        const int n_pieces = (count + WARP_CELLS - 1) / WARP_CELLS;
        const int start = next_cell + sum_of_lanes_below(count);
        const int first_piece = next_piece + sum_of_lanes_below(n_pieces);
        if (count) cursors[cursor_of(number, bin)] = start;
        if (n_pieces > 1) crowded[atomicAdd(&used->n_crowded, 1ull)] = first_piece;
        for (int piece = 0; piece < n_pieces; ++piece) {
            pieces[first_piece + piece] = {(int)number, bin, start, count, piece * WARP_CELLS};
        }
        next_cell = __shfl_sync(ALL_LANES, start + count, 31);
        next_piece = __shfl_sync(ALL_LANES, first_piece + n_pieces, 31);
    }
}

// A block takes one tile of rows and 32 features, and reads only the features with a live bin.
extern "C" __global__ void __launch_bounds__(256, WIDE_CELLS ? 5 : 0)
    collect(const Cell* __restrict__ table, const Code* __restrict__ codes,
            const int* __restrict__ rows, const Node* nodes, const Tile* tiles,
            const Line* __restrict__ lines, Shape shape, int first_line, int end_line, int* cursors,
            Key* __restrict__ cell_keys, int* __restrict__ cell_rows) {
    constexpr int ROWS = 4;  // loads in flight per thread
    const int n_groups = (shape.n_places + 31) / 32;
    const Tile tile = tiles[blockIdx.x / n_groups];
    const int group_place = blockIdx.x % n_groups * 32;
    const int group_line = tile.slot * shape.n_places + group_place,
              own_line = group_line + lane_id();
    const bool is_wanted = group_place + lane_id() < shape.n_places && own_line >= first_line &&
                           own_line < end_line && lines[own_line].n_cells;
    const unsigned wanted = __ballot_sync(ALL_LANES, is_wanted);
    if (!wanted) return;
    __shared__ int features[32];
    if (threadIdx.x < 32 && is_wanted)
        features[lane_id()] = drawn_feature(shape, nodes[tile.node], group_place + lane_id());
    __syncthreads();

    for (int first = threadIdx.x; first < tile.count; first += ROWS * blockDim.x) {
        int own_rows[ROWS];
#pragma unroll
        for (int j = 0; j < ROWS; ++j) {
            const int at = first + j * blockDim.x;
            own_rows[j] = at < tile.count ? rows[tile.start + at] : -1;
        }
        for (unsigned left = wanted; left; left &= left - 1) {
            const int member = __ffs(left) - 1, feature = features[member];
            int bins[ROWS];
#pragma unroll
            for (int j = 0; j < ROWS; ++j) {
                bins[j] = own_rows[j] < 0 ? MISSING_BIN
                                          : codes[(i64)own_rows[j] * shape.code_stride + feature];
            }
#pragma unroll
            for (int j = 0; j < ROWS; ++j) {
                if (!(lines[group_line + member].live[bins[j] / 32] >> bins[j] % 32 & 1)) continue;
                const Key key = key_at(table, shape, own_rows[j], feature);
                const int place = atomicAdd(cursors + cursor_of(group_line + member, bins[j]), 1);
                cell_keys[place] = key;
                cell_rows[place] = own_rows[j];
            }
        }
    }
}
