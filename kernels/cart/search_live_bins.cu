// Try every cut among the collected cells of the live bins.
#include "common/draws.cuh"
#include "common/radix_sort.cuh"
#include "common/warp_cuts.cuh"

// Where `earlier_sums` has the sums of a crowded bin's cells before `offset`, which is not 0. Any
// two such pieces start at least WARP_CELLS apart, so dividing by that gives each its own index.
__device__ __forceinline__ i64 earlier_sums_at(const Piece& piece, int offset, const Shape& shape) {
    return (i64)((piece.bin_start + offset) / WARP_CELLS) * shape.n_channels;
}

// A block sorts one crowded bin, and sums what lies before each of its pieces.
extern "C" __global__ void __launch_bounds__(768, 1)
    sort_crowded(const Target* targets, const Weight* weights, const Piece* pieces,
                 const int* crowded, const Slot* slots, const Node* nodes, Shape shape,
                 Key* cell_keys, int* cell_rows, Key* spare_keys, int* spare_rows,
                 Sum* earlier_sums) {
    const Piece bin = pieces[crowded[blockIdx.x]];
    const int warp = threadIdx.x / 32, count = bin.bin_count;
    int* rows = cell_rows + bin.bin_start;
    radix_sort(cell_keys + bin.bin_start, rows, count, spare_keys + bin.bin_start,
               spare_rows + bin.bin_start);

    const RowReader reader(targets, weights, shape,
                           nodes[slots[bin.histogram / shape.n_drawn].node]);
    const int n_later = (count - 1) / WARP_CELLS;
    Sum* sums = earlier_sums + earlier_sums_at(bin, WARP_CELLS, shape);
    for (int piece = warp; piece < n_later; piece += blockDim.x / 32) {
        Sum* own = sums + (i64)piece * shape.n_channels;
        for (int channel = lane_id(); channel < shape.n_channels; channel += 32) own[channel] = 0;
        __syncwarp();
        add_rows(own, rows + piece * WARP_CELLS, WARP_CELLS, reader);
    }
    __syncthreads();
    for (int channel = warp; channel < shape.n_channels; channel += blockDim.x / 32) {
        running_sums(sums + channel, n_later, shape.n_channels, [&](int piece, Sum sum) {
            sums[(i64)piece * shape.n_channels + channel] = sum;
        });
    }
}

// The sums of the node's rows to the left of a piece: earlier bins, and earlier pieces of its bin.
struct BeforePiece {
    const Histogram& histogram;
    const Shape& shape;
    const Sum* in_bin;  // null for a bin's first piece
    int bin;

    __device__ Sum term(int channel, bool missing_left) const {
        return histogram.left_of_edge(channel, bin - 1, missing_left) +
               (in_bin ? in_bin[channel] : 0);
    }
    __device__ Sum weight(bool missing_left) const {
        return weight_of(shape, 0, 0, [&](int channel) { return term(channel, missing_left); });
    }
};

// Find the best cut in each piece. A block is one warp, and takes one piece.
extern "C" __global__ void __launch_bounds__(32, CONSTRAINED || WIDE_CELLS ? 8 : 0)
    refine(const Target* __restrict__ targets, const Weight* __restrict__ weights,
           const Sum* __restrict__ histograms, const Piece* __restrict__ pieces,
           const Slot* __restrict__ slots, const Node* __restrict__ nodes,
           const Sum* __restrict__ node_sums, const Key* __restrict__ cell_keys,
           const int* __restrict__ cell_rows, const Sum* __restrict__ earlier_sums, Shape shape,
           Candidate* __restrict__ candidates) {
    __shared__ RowValue staged[WARP_CELLS];
    const Piece piece = pieces[blockIdx.x];
    const int at = slots[piece.histogram / shape.n_drawn].node,
              start = piece.bin_start + piece.offset;
    const int remaining = piece.bin_count - piece.offset, n_cells = min(remaining, WARP_CELLS);
    const Node& node = nodes[at];
    const RowReader reader(targets, weights, shape, node);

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

    const Histogram histogram(histograms, shape, piece.histogram);
    const SortedRun run = {drawn_feature(shape, node, piece.histogram % shape.n_drawn),
                           lane_id() < lanes ? n_cells : 0,
                           histogram.rows_through(shape, piece.bin - 1) + piece.offset,
                           histogram.rows_in(shape, MISSING_BIN),
                           remaining > WARP_CELLS ? cell_keys[start + WARP_CELLS] : MISSING_KEY};
    const Sum* in_bin =
        piece.offset ? earlier_sums + earlier_sums_at(piece, piece.offset, shape) : nullptr;
    Candidate best = no_candidate();
    try_cuts(best, cells, values, lanes, run, BeforePiece{histogram, shape, in_bin, piece.bin},
             node, node_sums + (i64)at * shape.n_channels, reader);
    if (holds_best(best)) candidates[blockIdx.x] = best;
}
