// Sums for pairs of a node and a feature, from which the host works out splits.
// A block is one warp, and takes one tile of one pair's rows.
#include "common/groups.cuh"

// A row's group is its category, or its side of the pair's pivot if there are `pivots`.
extern "C" __global__ void __launch_bounds__(32)
    group_sums(const Cell* __restrict__ table, const Target* __restrict__ targets,
               const Weight* __restrict__ weights, const int* __restrict__ origins,
               const int* __restrict__ rows, const Node* nodes, const Tile* tiles,
               const Pair* pairs, const Key* pivots, Shape shape, int* places, Sum* sums) {
    const Tile tile = tiles[blockIdx.x];
    const Pair pair = pairs[tile.slot];
    auto place_of = [&](int row) {
        const Key key = key_at(table, shape, origins ? origins[row] : row, pair.feature);
        const int group = pivots && key != MISSING_KEY ? key > pivots[tile.slot]
                                                       : category_group(key, pair.n_groups);
        if (pair.n_places >= pair.n_groups) return group;
        return claim_group(places + pair.first_place, pair.n_places, group);
    };
    add_tile_to_places(sums + (i64)pair.first_place * shape.n_channels, pair.n_places,
                       rows + tile.start, tile.count,
                       RowReader(targets, weights, shape, nodes[tile.node]), place_of);
}
