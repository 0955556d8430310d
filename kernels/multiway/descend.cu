// Send rows down splits of any number of branches.
#include "common/basics.cuh"

// A place in the row list of `child`, with one atomic for all lanes that want the same child.
__device__ __forceinline__ int claim_row(Node* children, int child) {
    const unsigned peers = __match_any_sync(ALL_LANES, child);
    int first = 0;
    if (child >= 0 && !(peers & lanes_below()))
        first = children[child].start + atomicAdd(&children[child].cursors, (u64)__popc(peers));
    return __shfl_sync(ALL_LANES, first, __ffs(peers) - 1) + __popc(peers & lanes_below());
}

// A block is one warp, and takes one tile of one split's rows. With `shares`, C4.5 sends a part of
// each row with a missing value down every branch. The next level then numbers its rows anew, and
// each gets a target, a weight and an origin: its row in the table.
extern "C" __global__ void __launch_bounds__(32)
    descend(const Cell* __restrict__ table, const Target* __restrict__ targets,
            const Weight* __restrict__ weights, const int* __restrict__ origins,
            const int* __restrict__ rows, const Tile* tiles, const Split* splits, Shape shape,
            const i64* category_keys, const int* category_children, i64 n_category_keys,
            const double* shares, Node* children, int n_children, int* __restrict__ child_rows,
            Target* __restrict__ child_targets, Weight* __restrict__ child_weights,
            int* __restrict__ child_origins) {
    const Tile tile = tiles[blockIdx.x];
    const Split split = splits[tile.slot];
    const bool by_category = role_of(shape, split.feature) == UNORDERED;
    const int first_made = max(split.first_child, 0),
              end_made = min(split.first_child + split.n_children, n_children);
    for (int first = 0; first < tile.count; first += 32) {
        const bool exists = first + lane_id() < tile.count;
        const int row = rows[tile.start + min(first + lane_id(), tile.count - 1)];
        const int origin = origins ? origins[row] : row;
        auto send = [&](int child, bool is_shared) {
            const int place = claim_row(children, child);
            if (child < 0) return;
            child_rows[place] = shares ? place : row;
            if (!shares) return;
            child_targets[place] = targets[row];
            child_weights[place] = is_shared ? weights[row] * shares[child] : weights[row];
            child_origins[place] = origin;
        };

        const Key key = key_at(table, shape, origin, split.feature);
        const bool is_missing = exists && key == MISSING_KEY;
        int child = -1;
        if (exists && !is_missing) {
            child = split.first_child + (by_category
                                             ? category_child(category_keys, category_children,
                                                              n_category_keys, tile.node, key, 0)
                                             : key > key_of(split.pivot));
        }
        send(child >= first_made && child < end_made ? child : -1, false);
        if (!__any_sync(ALL_LANES, is_missing)) continue;
        for (child = first_made; child < end_made; ++child) send(is_missing ? child : -1, true);
    }
}
