// Quantize rows: sample some nodes' rows, measure their columns, and code them in 16 bits.
// A block takes a tile, and its lanes take columns. Twin:
// gputree/backends/numpy/linear/quantized_rows.py.
#include "common/basics.cuh"

// Counts each slot's chosen rows; given `first_places`, also lists them, in no fixed order.
// Without `row_hashes`, every row is chosen.
extern "C" __global__ void __launch_bounds__(256)
    list_sample(const int* __restrict__ rows, const Tile* tiles, const unsigned* row_hashes,
                const unsigned* limits, const int* first_places, int* n_listed,
                int* __restrict__ sample) {
    const Tile tile = tiles[blockIdx.x];
    for (int first = 0; first < tile.count; first += blockDim.x) {
        const int at = first + threadIdx.x, row = at < tile.count ? rows[tile.start + at] : -1;
        const bool is_chosen = row >= 0 && (!row_hashes || row_hashes[row] <= limits[tile.slot]);
        const int place = claim_place(n_listed + tile.slot, is_chosen);
        if (is_chosen && first_places) sample[first_places[tile.slot] + place] = row;
    }
}

struct ColumnReader {
    const Cell* table;
    const Target* targets;
    const Shape& shape;
    const QuantizedColumn* columns;
    int n_columns;

    // The column after the last is the target.
    __device__ double value(int row, int column, bool& is_missing) const {
        if (column == n_columns) return targets[row];
        const Real cell = cell_at(table, shape, row, columns[column].feature);
        if (key_of(cell) != MISSING_KEY) return widened(cell);
        is_missing = true;
        return columns[column].fill;
    }
};

extern "C" __global__ void __launch_bounds__(128)
    measure_columns(const Cell* __restrict__ table, const Target* __restrict__ targets, Shape shape,
                    const QuantizedColumn* columns, int n_columns, const int* __restrict__ sample,
                    const Tile* tiles, ColumnRange* ranges) {
    const Tile tile = tiles[blockIdx.x];
    const ColumnReader reader = {table, targets, shape, columns, n_columns};
    for (int column = lane_id(); column <= n_columns; column += 32) {
        u64 inverted_lowest = 0, highest = 0;
        bool has_missing = false;
#pragma unroll 4
        for (int at = threadIdx.x / 32; at < tile.count; at += blockDim.x / 32) {
            const u64 key = key_of(reader.value(sample[tile.start + at], column, has_missing));
            inverted_lowest = max(inverted_lowest, ~key);
            highest = max(highest, key);
        }
        ColumnRange& range = ranges[(i64)tile.slot * (n_columns + 1) + column];
        atomicMax(&range.inverted_lowest, inverted_lowest);
        atomicMax(&range.highest, highest);
        if (has_missing) atomicMax(&range.has_missing, 1ull);
    }
}

// For each slot and column, `frames` has the scale and half the lowest value. Values are halved so
// that their differences cannot overflow.
extern "C" __global__ void __launch_bounds__(128, 8)
    quantize(const Cell* __restrict__ table, const Target* __restrict__ targets, Shape shape,
             const QuantizedColumn* columns, int n_columns, const int* __restrict__ sample,
             const Tile* tiles, const Frame* frames, const Weight* __restrict__ weights,
             double weight_scale, short* __restrict__ codes, int* __restrict__ coded_weights) {
    const Tile tile = tiles[blockIdx.x];
    const ColumnReader reader = {table, targets, shape, columns, n_columns};
    for (int column = lane_id(); column <= n_columns; column += 32) {
        const Frame frame = frames[(i64)tile.slot * (n_columns + 1) + column];
        bool has_missing;
#pragma unroll 4
        for (int at = threadIdx.x / 32; at < tile.count; at += blockDim.x / 32) {
            const double value = reader.value(sample[tile.start + at], column, has_missing);
            const double code = (value * 0.5 - frame.origin) * frame.scale + CODE_ROUNDING;
            codes[(i64)(tile.start + at) * (n_columns + 2) + column + 1] =
                CLASSES && column == n_columns ? (int)value : (int)code - CODE_OFFSET;
        }
    }
    for (int at = tile.start + threadIdx.x; at < tile.start + tile.count; at += blockDim.x) {
        codes[(i64)at * (n_columns + 2)] = 1;
        coded_weights[at] = WEIGHTED ? (int)fmax(rint(weights[sample[at]] * weight_scale), 1.0) : 1;
    }
}
