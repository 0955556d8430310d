// Project rows onto linear combinations of features, and count the rows on each side of a cut that
// the host has chosen. A block takes a tile.
// Twin: gputree/backends/numpy/linear/projections.py.
#include "common/block.cuh"
#include "common/terms.cuh"

extern "C" __global__ void __launch_bounds__(256)
    project(const Cell* __restrict__ table, Shape shape, const int* __restrict__ rows,
            const Tile* tiles, const Term* terms, int n_terms, const Frame* frames,
            int n_directions, Real* __restrict__ projected) {
    const Tile tile = tiles[blockIdx.x];
    for (int at = threadIdx.x; at < tile.count; at += blockDim.x) {
        const int row = rows[tile.start + at];
        for (int direction = 0; direction < n_directions; ++direction) {
            const i64 own = (i64)tile.slot * n_directions + direction;
            const double total = add_terms(table, shape, row, terms + own * n_terms, n_terms);
            double value = rint((total - frames[own].origin) * frames[own].scale);
            if (fabs(value) > MAX_PROJECTION) value = value < 0 ? -MAX_PROJECTION : MAX_PROJECTION;
            projected[(i64)row * n_directions + direction] = (float)value;
        }
    }
}

extern "C" __global__ void __launch_bounds__(256)
    count_sides(const Cell* __restrict__ table, Shape shape, const int* __restrict__ rows,
                const Tile* tiles, const Split* splits, SideCounts* counts) {
    const Tile tile = tiles[blockIdx.x];
    const Key pivot = key_of(splits[tile.slot].pivot);
    Key low = 0;
    int left_rows = 0, missing_rows = 0;
    for (int at = threadIdx.x; at < tile.count; at += blockDim.x) {
        const Key key = key_at(table, shape, rows[tile.start + at], splits[tile.slot].feature);
        if (key <= pivot) low = max(low, key);
        left_rows += key <= pivot;
        missing_rows += key == MISSING_KEY;
    }
    low = block_max(low);
    left_rows = block_sum(left_rows);
    missing_rows = block_sum(missing_rows);
    if (threadIdx.x) return;
    atomicMax(&counts[tile.slot].low, (u64)low);
    atomicAdd(&counts[tile.slot].left_rows, left_rows);
    atomicAdd(&counts[tile.slot].missing_rows, missing_rows);
}
