// Kernels for a shard, which is one worker's part of a table. The search uses histograms of the
// whole table, so a shard has to count its own rows. A block takes one tile of rows, unless stated.
#include "common/basics.cuh"

// `guesses` has a key for each bin that is thought to hold a single value. Mark the bins in which
// some cell differs from it. A thread takes a cell.
extern "C" __global__ void __launch_bounds__(256)
    check_only_values(const Cell* __restrict__ table, const Code* __restrict__ codes, Shape shape,
                      const Key* __restrict__ guesses, int* is_refuted) {
    const i64 row = thread_id() / shape.n_features;
    const int feature = thread_id() % shape.n_features;
    if (row >= shape.n_rows) return;
    const i64 bin = (i64)feature * N_BINS + codes[row * shape.code_stride + feature];
    if (guesses[bin] != MISSING_KEY && guesses[bin] != key_at(table, shape, row, feature))
        atomicMax(is_refuted + bin, 1);
}

// List the rows that lie in chosen bins. A tile's slot is a pair of a node and a feature, and
// wanted[pair][bin] is the index of that bin's cursor, or -1. If `listed` is null, the cursors only
// count the rows.
extern "C" __global__ void __launch_bounds__(256)
    list_rows_in_bins(const Code* __restrict__ codes, const int* __restrict__ rows,
                      const Tile* tiles, const int* features, const int* __restrict__ wanted,
                      Shape shape, int* cursors, int* __restrict__ listed) {
    const Tile tile = tiles[blockIdx.x];
    const int feature = features[tile.slot];
    for (int at = threadIdx.x; at < tile.count; at += blockDim.x) {
        const int row = rows[tile.start + at];
        const int bin = codes[(i64)row * shape.code_stride + feature];
        const int cursor = wanted[(i64)tile.slot * N_BINS + bin];
        if (cursor < 0) continue;
        const int place = atomicAdd(cursors + cursor, 1);
        if (listed) listed[place] = row;
    }
}

// For each pair, the inverted key of its lowest value and the key of its highest; 0 for none.
extern "C" __global__ void __launch_bounds__(256)
    find_value_ranges(const Cell* __restrict__ table, const int* __restrict__ rows,
                      const Tile* tiles, const int* features, Shape shape, u64* ranges) {
    const Tile tile = tiles[blockIdx.x];
    Key inverted_lowest = 0, highest = 0;
    for (int at = threadIdx.x; at < tile.count; at += blockDim.x) {
        const Key key = key_at(table, shape, rows[tile.start + at], features[tile.slot]);
        if (key == MISSING_KEY) continue;
        inverted_lowest = max(inverted_lowest, (Key)~key);
        highest = max(highest, key);
    }
    inverted_lowest = warp_max(inverted_lowest);
    highest = warp_max(highest);
    if (lane_id() != 0) return;
    atomicMax(ranges + 2 * (i64)tile.slot, (u64)inverted_lowest);
    atomicMax(ranges + 2 * (i64)tile.slot + 1, (u64)highest);
}

// For each split, how many rows `partition` will send left, and how many are missing.
extern "C" __global__ void __launch_bounds__(256)
    count_left(const Cell* __restrict__ table, const int* __restrict__ rows, const Node* nodes,
               const Tile* tiles, Shape shape, const i64* category_keys,
               const int* category_children, i64 n_category_keys, int* counts) {
    const Tile tile = tiles[blockIdx.x];
    const Node& node = nodes[tile.node];
    const bool by_category = role_of(shape, node.feature) == UNORDERED;
    int n_left = 0, n_missing = 0;
    for (int at = threadIdx.x; at < tile.count; at += blockDim.x) {
        const Key key = key_at(table, shape, rows[tile.start + at], node.feature);
        n_missing += key == MISSING_KEY;
        n_left += key == MISSING_KEY ? node.missing_child == 0
                  : by_category ? !category_child(category_keys, category_children, n_category_keys,
                                                  tile.node, key, 0)
                                : key <= (Key)node.low;
    }
    n_left = team_sum(n_left);
    n_missing = team_sum(n_missing);
    if (lane_id() != 0) return;
    atomicAdd(counts + 2 * (i64)tile.slot, n_left);
    atomicAdd(counts + 2 * (i64)tile.slot + 1, n_missing);
}
