// Split unordered features by sets of categories. The search keeps only each set's score, so the
// winners are searched once more, to write their routes.
#include "cart/category_sets.cuh"
#include "common/candidate.cuh"
#include "common/groups.cuh"

// The feature that a node tries at this place, or -1 if that is not an unordered one.
__device__ __forceinline__ int tried_feature(const Shape& shape, const SetSearch& search,
                                             const Node& node, int place, bool is_winner) {
    if (is_winner) return node.n_routes ? node.feature : -1;
    if (!shape.features_are_drawn) return ((const int*)search.unordered)[place];
    const int feature = drawn_feature(shape, node, place);
    return role_of(shape, feature) == UNORDERED ? feature : -1;
}

// Sum the rows by category, for nodes too large for `find_sets` to sum in one block. A node's slot
// has room for every group of every feature. A block takes one tile of rows and one feature.
extern "C" __global__ void __launch_bounds__(256, 4)
    sum_categories(const Cell* __restrict__ table, const Target* __restrict__ targets,
                   const Weight* __restrict__ weights, const int* __restrict__ rows,
                   const Node* nodes, const Tile* tiles, Shape shape, SetSearch search,
                   int only_winners, Sum* sums) {
    const Tile tile = tiles[blockIdx.x / search.n_tried];
    const Node& node = nodes[tile.node];
    const int feature =
        tried_feature(shape, search, node, blockIdx.x % search.n_tried, only_winners);
    if (feature < 0) return;
    const i64* first_groups = (const i64*)search.first_groups;
    const int n_groups = first_groups[feature + 1] - first_groups[feature];
    const i64 first = tile.slot * first_groups[shape.n_features] + first_groups[feature];
    add_tile_to_places(sums + first * shape.n_channels, n_groups, rows + tile.start, tile.count,
                       RowReader(targets, weights, shape, node), [&](int row) {
                           return category_group(key_at(table, shape, row, feature), n_groups);
                       });
}

// Allocates a block's arrays: in shared memory if they fit, and else in its part of the scratch.
struct Arena {
    unsigned char *shared, *shared_end, *scratch;

    __device__ explicit Arena(const SetSearch& search)
        : shared(dynamic_shared),
          shared_end(dynamic_shared + search.shared_bytes),
          scratch((unsigned char*)search.scratch + blockIdx.x * search.scratch_bytes) {}

    template <class T>
    __device__ T* take(i64 length) {
        const i64 n_bytes = (length * sizeof(T) + 15) / 16 * 16;
        if (n_bytes <= shared_end - shared) return (T*)((shared += n_bytes) - n_bytes);
        return (T*)((scratch += n_bytes) - n_bytes);
    }
};

// Find the best two sets of categories. Each block loops over pairs of a node and a feature. The
// nodes are those in `listed`; if that is null, all nodes of up to `most_rows` rows. `summed` is
// null, or the result of `sum_categories`.
//
// With `candidates`, it writes a candidate for each pair. Without, it searches only the feature
// that each node has chosen, and writes that split's routes.
extern "C" __global__ void __launch_bounds__(512, 1)
    find_sets(const Cell* __restrict__ table, const Target* __restrict__ targets,
              const Weight* __restrict__ weights, const int* __restrict__ rows, const Node* nodes,
              const Sum* node_sums, const int* listed, int n_nodes, const Sum* summed, Shape shape,
              SetSearch search, Candidate* candidates, i64* route_keys, int* route_children) {
    __shared__ int n_listed_groups;
    const i64* first_groups = (const i64*)search.first_groups;
    // Pairs are ordered by feature first, so that costly features are spread over all blocks.
    for (i64 pair = blockIdx.x; pair < (i64)n_nodes * search.n_tried; pair += gridDim.x) {
        const int slot = pair % n_nodes, tried = pair / n_nodes, at = listed ? listed[slot] : slot;
        const Node& node = nodes[at];
        Candidate* candidate =
            candidates ? candidates + (i64)slot * search.n_tried + tried : nullptr;
        if (candidate && threadIdx.x == 0) *candidate = no_candidate();
        const int feature = tried_feature(shape, search, node, tried, !candidates);
        if (feature < 0 || node.count > search.most_rows) continue;

        const int n_groups = first_groups[feature + 1] - first_groups[feature];
        const int n_places = summed ? n_groups : min((i64)n_groups, 2ll * node.count);
        Arena arena(search);
        RankedGroup* groups = arena.take<RankedGroup>(min(n_groups, node.count));
        int* places = n_places < n_groups ? arena.take<int>(n_places) : nullptr;
        const Sum* sums;
        __syncthreads();  // until the previous pair has finished with this memory
        if (threadIdx.x == 0) n_listed_groups = 0;
        if (summed) {
            sums = summed + (slot * first_groups[shape.n_features] + first_groups[feature]) *
                                shape.n_channels;
        } else {
            const i64 n_sums = (i64)n_places * shape.n_channels;
            Sum* own = arena.take<Sum>(n_sums);
            for (i64 sum = threadIdx.x; sum < n_sums; sum += blockDim.x) own[sum] = 0;
            for (int place = threadIdx.x; places && place < n_places; place += blockDim.x)
                places[place] = 0;
            __syncthreads();
            add_to_places<true>(own, rows + node.start, node.count,
                                RowReader(targets, weights, shape, node), [&](int row) {
                                    const int group = category_group(
                                        key_at(table, shape, row, feature), n_groups);
                                    return places ? claim_group(places, n_places, group) : group;
                                });
            sums = own;
        }
        __syncthreads();
        for (int place = threadIdx.x; place < n_places; place += blockDim.x) {
            if (!rows_of(shape, [&](int channel) {
                    return sums[(i64)place * shape.n_channels + channel];
                }))
                continue;
            groups[atomicAdd(&n_listed_groups, 1)] = {0, places ? places[place] - 1 : place,
                                                      2u * place};
        }
        __syncthreads();
        const int count = n_listed_groups;
        if (count < 2) continue;

        CategorySets sets = {shape, node,   node_sums + (i64)at * shape.n_channels,
                             sums,  groups, arena.take<Sum>((i64)count * shape.n_channels),
                             count};
        search.is_random ? sets.choose_at_random(feature) : sets.choose_with_penalty(search);
        if (sets.score < 0) continue;

        // The first category goes left, however the sets were found.
        unsigned first = ~0u, last = 0;
        int right_rows = 0;
        for (int own = threadIdx.x; own < count; own += blockDim.x) {
            const unsigned with_side = 2u * groups[own].group + sets.goes_right(own);
            first = min(first, with_side);
            last = max(last, with_side);
            right_rows += sets.goes_right(own) ? sets.rows_in(own) : 0;
        }
        const bool swaps = ~block_max(~first) & 1;
        if (candidate) {
            last = block_max(last);
            right_rows = block_sum(right_rows);
            const bool has_missing = (int)(last / 2) == n_groups - 1;
            if (threadIdx.x == 0) {
                *candidate = {sets.score,  (u64)feature << 32 | ((last & 1) ^ swaps),
                              ZERO_KEY,    swaps ? right_rows : node.count - right_rows,
                              has_missing, count - has_missing};
            }
            continue;
        }
        sets.sort_by_group();
        for (int own = threadIdx.x; own < node.n_routes; own += blockDim.x) {
            route_keys[node.first_route + own] = ((i64)at << 32) + groups[own].group;
            route_children[node.first_route + own] = sets.goes_right(own) ^ swaps;
        }
    }
}
