// Make the children of the nodes that split, and send the rows to them.
#include "common/block.cuh"
#include "common/draws.cuh"
#include "core/nodes.cuh"
#include "core/spans.cuh"

// Turn the nodes that gain too little into leaves. Number the other nodes' children and routes
// within each block of 1,024 nodes, and write each block's totals.
extern "C" __global__ void __launch_bounds__(1024)
    count_splits(Node* nodes, int n_nodes, double min_gain, ChildCounts* per_block) {
    const i64 at = thread_id();
    const bool splits = at < n_nodes && nodes[at].gain >= min_gain;
    const int n_children = 2 * splits, n_routes = splits ? nodes[at].n_routes : 0;
    ChildCounts through;
    const ChildCounts all = {block_sum(n_children, &through.n_children),
                             block_sum(n_routes, &through.n_routes)};
    if (threadIdx.x == 0) per_block[blockIdx.x] = all;
    if (at >= n_nodes) return;
    if (!splits) nodes[at].feature = LEAF;
    nodes[at].first_child = through.n_children - n_children;
    nodes[at].first_route = through.n_routes - n_routes;
    nodes[at].n_routes = n_routes;
}

// `before_block` has the totals of the earlier blocks of `count_splits`, or is null if it had one.
extern "C" __global__ void __launch_bounds__(256)
    make_children(Node* nodes, int n_nodes, const ChildCounts* before_block, Node* children) {
    const i64 at = thread_id();
    if (at >= n_nodes) return;
    Node& node = nodes[at];
    if (before_block) {
        node.first_child += before_block[at / 1024].n_children;
        node.first_route += before_block[at / 1024].n_routes;
    }
    if (node.feature == LEAF) return;
    children[node.first_child] =
        new_node(node.start, node.left_count, at, mix(node.path), node.first_weight);
    children[node.first_child + 1] =
        new_node(node.start + node.left_count, node.count - node.left_count, at, mix(node.path + 1),
                 node.first_weight);
}

// Write the number of its node for each row whose node will not split. The level's first node has
// the number `first_node`.
extern "C" __global__ void __launch_bounds__(128)
    mark_leaves(const int* __restrict__ rows, const Node* nodes, int n_nodes, const int* owners,
                int n_owners, double min_gain, int first_node, int* __restrict__ leaves) {
    const Span span = own_span(nodes, n_nodes, owners, n_owners);
    if (!span.count || nodes[span.node].gain >= min_gain) return;
#pragma unroll 4
    for (int at = lane_id(); at < span.count; at += 32)
        leaves[rows[span.start + at]] = first_node + span.node;
}

constexpr int ROUNDS = 4;  // rows in flight per lane
#define FOR_EACH_ROW(j) _Pragma("unroll") for (int j = 0; j < ROUNDS; ++j)

// Tells a row's side of a cut from its bin code, which is far cheaper to read than its cell. Every
// lane of the warp must call each method.
struct BinnedCut {
    const Key* edges;
    Key low;
    int bin = 0;
    int next_bin = MISSING_BIN;  // the lowest bin seen right of the cut's own

    __device__ void find_bin() {
        for (int at = lane_id(); at < N_BINS; at += 32) bin += edges[at] < low;
        bin = team_sum(bin);
    }

    // Fill `keys` with stand-ins that give the same sides, and the same lowest key on the right, as
    // the true keys would. A true key is read only in the cut's own bin and in the next one that
    // has rows.
    template <class TrueKey>
    __device__ void fill_in(const int (&bins)[ROUNDS], Key (&keys)[ROUNDS], TrueKey true_key) {
        FOR_EACH_ROW(j) next_bin = min(next_bin, bins[j] > bin ? bins[j] : MISSING_BIN);
        next_bin = warp_min(next_bin);
        const bool cuts_inside = low != edges[bin];
        const Key next_edge = edges[next_bin];
        const bool next_has_inside = next_edge - edges[next_bin - 1] > 1;
        FOR_EACH_ROW(j) {
            keys[j] = bins[j] == MISSING_BIN ? MISSING_KEY
                      : bins[j] > next_bin   ? INFINITE_KEY
                      : bins[j] == next_bin  ? next_edge
                                             : low;
            if (bins[j] == bin ? cuts_inside
                               : bins[j] == next_bin && next_bin != MISSING_BIN && next_has_inside)
                keys[j] = true_key(j);
        }
    }
};

// Copy row from[j] of `codes` to row to[j] of `moved`, for every lane; a negative to[j] is skipped.
// The warp copies the rows together, so that loads and stores coalesce.
__device__ __forceinline__ void move_codes(const Code* __restrict__ codes,
                                           const int (&from)[ROUNDS], const int (&to)[ROUNDS],
                                           const Shape& shape, Code* __restrict__ moved) {
    const int n_parts = shape.code_stride * sizeof(Code) / sizeof(uint4);
#pragma unroll 1
    for (int at = lane_id(); at < 32 * n_parts; at += 32) {
        const int lane = at / n_parts, part = at % n_parts;
        uint4 held[ROUNDS];
        FOR_EACH_ROW(j) {
            const i64 source = __shfl_sync(ALL_LANES, from[j], lane);
            held[j] = ((const uint4*)codes)[source * n_parts + part];
        }
        FOR_EACH_ROW(j) {
            const i64 target = __shfl_sync(ALL_LANES, to[j], lane);
            if (target >= 0) ((uint4*)moved)[target * n_parts + part] = held[j];
        }
    }
}

// Move each row to its child, whose rows fill one end of the parent's range of the row list. They
// arrive in no fixed order, and no result depends on it. Also finds the lowest value right of each
// cut, and the next level's `owners`.
//
// Nodes of more than `small_node_rows` are divided by their bin codes. If `child_codes` is given,
// those codes move along with the rows.
extern "C" __global__ void __launch_bounds__(128, WIDE_CELLS ? 6 : 8)
    partition(const Cell* __restrict__ table, const int* __restrict__ rows, Node* nodes,
              int n_nodes, const int* owners, int n_owners, Shape shape,
              const Key* __restrict__ edges, const Code* __restrict__ codes, int codes_follow_rows,
              int small_node_rows, const Real* __restrict__ projected, int n_directions,
              const i64* category_keys, const int* category_children, i64 n_category_keys,
              int* __restrict__ child_rows, Code* __restrict__ child_codes, int* child_owners) {
    const Span span = own_span(nodes, n_nodes, owners, n_owners);
    if (warp_id() < n_owners && lane_id() == 0) {
        const int owner = owners[warp_id()];
        int child = -1;
        if (owner >= 0 && nodes[owner].feature != LEAF) {
            const Node& parent = nodes[owner];
            child =
                parent.first_child + (warp_id() * SPAN_ROWS >= parent.start + parent.left_count);
        }
        child_owners[warp_id()] = child;
    }
    if (!span.count || nodes[span.node].feature == LEAF) return;

    Node& node = nodes[span.node];
    const Key low = node.low;
    const bool missing_left = node.missing_child == 0;
    const int feature = node.feature, left_start = node.start,
              right_start = node.start + node.left_count;
    const int direction = feature - shape.n_features;  // projections follow the features
    const bool by_category = direction < 0 && role_of(shape, feature) == UNORDERED;
    const bool is_large = node.count > small_node_rows;
    const bool by_code = is_large && direction < 0 && !by_category;
    if (node.n_routes) {
        category_keys += node.first_route;
        category_children += node.first_route;
        n_category_keys = node.n_routes;
    }
    BinnedCut cut = {edges + (i64)feature * N_BINS, low};
    if (by_code) cut.find_bin();

    Key high = by_category ? ZERO_KEY : INFINITE_KEY;
    for (int first = 0; first < span.count; first += 32 * ROUNDS) {
        int own_rows[ROUNDS], code_rows[ROUNDS];
        FOR_EACH_ROW(j) {
            const int at = first + 32 * j + lane_id();
            const int place = span.start + min(at, span.count - 1), row = rows[place];
            own_rows[j] = at < span.count ? row : -1;
            code_rows[j] = codes_follow_rows ? place : row;
        }
        auto true_key = [&](int j) {
            return direction < 0 ? key_at(table, shape, own_rows[j], feature)
                                 : key_of(projected[(i64)own_rows[j] * n_directions + direction]);
        };
        Key keys[ROUNDS];
        if (by_code) {
            int bins[ROUNDS];
            FOR_EACH_ROW(j)
                bins[j] =
                    own_rows[j] < 0 ? -1 : codes[(i64)code_rows[j] * shape.code_stride + feature];
            cut.fill_in(bins, keys, true_key);
        } else {
            FOR_EACH_ROW(j) keys[j] = own_rows[j] < 0 ? 0 : true_key(j);
        }
        unsigned rights[ROUNDS];
        int n_right = 0;
        FOR_EACH_ROW(j) {
            bool goes_right = keys[j] > low;
            if (goes_right) high = min(high, keys[j]);
            if (keys[j] == MISSING_KEY) {
                goes_right = !missing_left;
            } else if (by_category && own_rows[j] >= 0) {
                goes_right = category_child(category_keys, category_children, n_category_keys,
                                            span.node, keys[j], 0);
            }
            rights[j] = __ballot_sync(ALL_LANES, goes_right);
            n_right += __popc(rights[j]);
        }
        const int n_left = min(span.count - first, 32 * ROUNDS) - n_right;
        u64 cursors = 0;
        if (lane_id() == 0) cursors = atomicAdd(&node.cursors, (u64)n_right << 32 | n_left);
        cursors = __shfl_sync(ALL_LANES, cursors, 0);
        int left = left_start + (unsigned)cursors, right = right_start + (int)(cursors >> 32);
        int places[ROUNDS];
        FOR_EACH_ROW(j) {
            const int rights_below = __popc(rights[j] & lanes_below());
            places[j] = own_rows[j] < 0              ? -1
                        : rights[j] >> lane_id() & 1 ? right + rights_below
                                                     : left + lane_id() - rights_below;
            if (places[j] >= 0) child_rows[places[j]] = own_rows[j];
            right += __popc(rights[j]);
            left += 32 - __popc(rights[j]);
        }
        if (child_codes && is_large) move_codes(codes, code_rows, places, shape, child_codes);
    }
    high = warp_min(high);
    if (lane_id() == 0) atomicMin(&node.high, (u64)high);
}
