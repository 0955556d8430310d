// Sums for pairs of a node and a feature, from which the host works out splits.
// A block is one warp, and takes one tile of one pair's rows.
#include "sums.cuh"

// Open addressing, for a pair with far more groups than rows. A place holds its group plus 1.
__device__ __forceinline__ int claim_group(int* places, int n_places, int group) {
    for (int place = (u64)(group * 2654435769u) * n_places >> 32;; place = (place + 1) % n_places) {
        const int found = atomicCAS(places + place, 0, group + 1);
        if (!found || found == group + 1) return place;
    }
}

// A row's group is its category, or its side of the pair's pivot if there are `pivots`.
// The last group is for missing values.
extern "C" __global__ void __launch_bounds__(32)
    group_sums(const Cell* __restrict__ table, const Target* __restrict__ targets,
               const Weight* __restrict__ weights, const int* __restrict__ origins,
               const int* __restrict__ rows, const Node* nodes, const Tile* tiles,
               const Pair* pairs, const Key* pivots, Shape shape, int* places, Sum* sums) {
    constexpr int SHARED_SUMS = 8192 / sizeof(Sum);
    __shared__ Sum shared[SHARED_SUMS];
    const Tile tile = tiles[blockIdx.x];
    const Pair pair = pairs[tile.slot];
    const Rows reader(targets, weights, shape, nodes[tile.node]);
    const bool is_hashed = pair.n_places < pair.n_groups;
    const i64 n_sums = (i64)pair.n_places * shape.n_channels;
    // Many rows in few groups would queue on global atomics.
    const int n_shared = n_sums <= SHARED_SUMS && tile.count > pair.n_places ? n_sums : 0;
    for (int at = lane_id(); at < n_shared; at += 32) shared[at] = 0;
    __syncwarp();

    Sum* own_sums = sums + (i64)pair.first_place * shape.n_channels;
    for (int at = lane_id(); at < tile.count; at += 32) {
        const int row = rows[tile.start + at];
        const Key key = key_at(table, shape, origins ? origins[row] : row, pair.feature);
        const int group = key == MISSING_KEY ? pair.n_groups - 1
                          : pivots           ? key > pivots[tile.slot]
                                             : (int)value_of(key);
        const i64 place =
            is_hashed ? claim_group(places + pair.first_place, pair.n_places, group) : group;
        auto add = [&](int channel, Sum amount) {
            if (n_shared) {
                add_shared(shared + place * shape.n_channels + channel, amount);
            } else {
                add_to(own_sums + place * shape.n_channels + channel, amount);
            }
        };
        reader.for_each_amount(reader.value(row), add);
        if (!COUNTS_ONLY) add(shape.n_channels - 1, 1);
    }
    __syncwarp();
    for (int at = lane_id(); at < n_shared; at += 32) {
        if (shared[at]) add_to(own_sums + at, shared[at]);
    }
}
