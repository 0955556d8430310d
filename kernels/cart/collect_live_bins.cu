// Gather the cells of the live bins of histograms [first_histogram, end_histogram), bin by bin.
#include "common/draws.cuh"
#include "common/sums.cuh"

// Live bins are often neighbours, and atomics on one cache line are serialised. Multiplying by 33
// puts neighbours' cursors on different cache lines.
__device__ __forceinline__ i64 cursor_of(i64 histogram, int bin) {
    return histogram * N_BINS + bin * 33 % N_BINS;
}

// Reserve each live bin's range of the cell arrays, and divide it into Pieces. A warp takes one
// histogram. A bin's cursor is the index at which `collect` will put its next cell.
extern "C" __global__ void __launch_bounds__(128)
    list_pieces(const Sum* histograms, Shape shape, int first_histogram, int end_histogram,
                HistogramScan* scans, LiveCounts* used, int* cursors, Piece* pieces, int* crowded) {
    const i64 number = first_histogram + warp_id();
    if (number >= end_histogram || !scans[number].n_cells) return;
    HistogramScan& marks = scans[number];
    int next_cell = 0, next_piece = 0;
    if (lane_id() == 0) {
        next_cell = atomicAdd(&used->n_cells, (u64)marks.n_cells);
        marks.first_piece = next_piece = atomicAdd(&used->n_pieces, (u64)marks.n_pieces);
    }
    next_cell = __shfl_sync(ALL_LANES, next_cell, 0);
    next_piece = __shfl_sync(ALL_LANES, next_piece, 0);

    const Histogram histogram(histograms, shape, number);
    for (int bin = lane_id(); bin < N_BINS; bin += 32) {
        const unsigned live = marks.live[bin / 32];
        if (!live) continue;
        const int count = live >> lane_id() & 1 ? histogram.rows_in(shape, bin) : 0;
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

// A block takes one tile of rows and 32 features, and reads only the features with a live bin. A
// thread first finds which of its rows' cells are live, and only then copies them. The lanes of a
// warp thus wait for memory at the same time, even if they copy different features.
extern "C" __global__ void __launch_bounds__(128)
    collect(const Cell* __restrict__ table, const Code* __restrict__ codes, int codes_follow_rows,
            const int* __restrict__ rows, const Node* nodes, const Tile* tiles,
            const HistogramScan* __restrict__ scans, Shape shape, int first_histogram,
            int end_histogram, int* cursors, Key* __restrict__ cell_keys,
            int* __restrict__ cell_rows) {
    constexpr int ROWS = 4;  // loads in flight per thread
    constexpr int WORD_CODES = 4 / sizeof(Code), LIVE_WORDS = N_BINS / 32;
    const int n_groups = (shape.n_drawn + 31) / 32;
    const Tile tile = tiles[blockIdx.x / n_groups];
    const int group_place = blockIdx.x % n_groups * 32;
    const int group_start = tile.slot * shape.n_drawn + group_place,
              own_histogram = group_start + lane_id();
    const bool is_wanted = group_place + lane_id() < shape.n_drawn &&
                           own_histogram >= first_histogram && own_histogram < end_histogram &&
                           scans[own_histogram].n_cells;
    const unsigned wanted = __ballot_sync(ALL_LANES, is_wanted);
    if (!wanted) return;
    __shared__ int features[32];
    __shared__ unsigned live[32 * LIVE_WORDS];
    if (threadIdx.x < 32 && is_wanted)
        features[lane_id()] = drawn_feature(shape, nodes[tile.node], group_place + lane_id());
    for (int at = threadIdx.x; at < 32 * LIVE_WORDS; at += blockDim.x) {
        const int member = at / LIVE_WORDS;
        live[at] = wanted >> member & 1 ? scans[group_start + member].live[at % LIVE_WORDS] : 0;
    }
    __syncthreads();
    auto mark = [&](int member, Code bin) {
        return (live[member * LIVE_WORDS + bin / 32] >> bin % 32 & 1) << member;
    };

    for (int first = threadIdx.x; first < tile.count; first += ROWS * blockDim.x) {
        int own_rows[ROWS];
        const Code* own_codes[ROWS];
        unsigned marks[ROWS] = {};
#pragma unroll
        for (int j = 0; j < ROWS; ++j) {
            const int place = tile.start + min(first + j * (int)blockDim.x, tile.count - 1);
            own_rows[j] = rows[place];
            own_codes[j] =
                codes + (i64)(codes_follow_rows ? place : own_rows[j]) * shape.code_stride;
        }
        for (unsigned left = wanted; left;) {
            const int member = __ffs(left) - 1;
            if (shape.features_are_drawn) {
#pragma unroll
                for (int j = 0; j < ROWS; ++j)
                    marks[j] |= mark(member, own_codes[j][features[member]]);
                left &= left - 1;
                continue;
            }
            // Features in their own order are read a word at a time.
            const int word_start = member - member % WORD_CODES;
#pragma unroll
            for (int j = 0; j < ROWS; ++j) {
                const unsigned word = *(const unsigned*)(own_codes[j] + group_place + word_start);
#pragma unroll
                for (int f = 0; f < WORD_CODES; ++f)
                    marks[j] |= mark(word_start + f, word >> 8 * sizeof(Code) * f);
            }
            left &= ~(((1u << WORD_CODES) - 1) << word_start);
        }
        unsigned any_marks = 0;
#pragma unroll
        for (int j = 0; j < ROWS; ++j) {
            if (first + j * (int)blockDim.x >= tile.count) marks[j] = 0;
            any_marks |= marks[j];
        }
        while (any_marks) {
            Cell cells[ROWS];
            int places[ROWS];
#pragma unroll
            for (int j = 0; j < ROWS; ++j) {
                if (!marks[j]) continue;
                const int member = __ffs(marks[j]) - 1, feature = features[member];
                cells[j] = cell_at(table, shape, own_rows[j], feature);
                places[j] =
                    atomicAdd(cursors + cursor_of(group_start + member, own_codes[j][feature]), 1);
            }
            any_marks = 0;
#pragma unroll
            for (int j = 0; j < ROWS; ++j) {
                if (!marks[j]) continue;
                cell_keys[places[j]] = key_of((Real)cells[j]);
                cell_rows[places[j]] = own_rows[j];
                any_marks |= marks[j] &= marks[j] - 1;
            }
        }
    }
}
