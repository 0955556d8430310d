// Make the children of the nodes that split, and send the rows to them.
#include "draws.cuh"
#include "nodes.cuh"
#include "spans.cuh"

// Drop the splits that gain too little. Number the rest within each block of 1,024, in
// `first_child`, and count them.
extern "C" __global__ void __launch_bounds__(1024)
    count_splits(Node* nodes, int n_nodes, double min_gain, int* per_block) {
    __shared__ int per_warp[32];
    const i64 at = thread_id();
    const bool splits = at < n_nodes && nodes[at].gain >= min_gain;
    if (at < n_nodes && !splits) nodes[at].feature = LEAF;
    const unsigned splitting = __ballot_sync(ALL_LANES, splits);
    if (lane_id() == 0) per_warp[threadIdx.x / 32] = __popc(splitting);
    __syncthreads();
    const int earlier = team_sum(lane_id() < (int)threadIdx.x / 32 ? per_warp[lane_id()] : 0);
    const int rank = earlier + __popc(splitting & lanes_below());
    if (splits) nodes[at].first_child = rank;
    if (threadIdx.x == blockDim.x - 1) per_block[blockIdx.x] = rank + splits;
}

extern "C" __global__ void __launch_bounds__(256)
    make_children(Node* nodes, int n_nodes, const int* splits_before_block, Node* children) {
    const i64 at = thread_id();
    if (at >= n_nodes || nodes[at].feature == LEAF) return;
    Node& node = nodes[at];
    const int first = 2 * (splits_before_block[at / 1024] + node.first_child);
    node.first_child = first;
    children[first] = new_node(node.start, node.left_count, at, mix(node.path), node.first_weight);
    children[first + 1] = new_node(node.start + node.left_count, node.count - node.left_count, at,
                                   mix(node.path + 1), node.first_weight);
}

// Children share their parent's stretch of the row list. Their rows come in no fixed order, which
// no result depends on. Also finds the lowest value on the right, and the children's `owners`.
extern "C" __global__ void __launch_bounds__(128, SPARSE ? 6 : 0)
    partition(const Cell* __restrict__ table, const int* __restrict__ rows, Node* nodes,
              int n_nodes, const int* owners, int n_owners, Shape shape,
              const Real* __restrict__ projected, int n_directions, const i64* category_keys,
              const int* category_children, i64 n_category_keys, int* __restrict__ child_rows,
              int* child_owners) {
    constexpr int ROUNDS = 8;  // loads in flight per lane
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
    Key high = by_category ? ZERO_KEY : INFINITE_KEY;
    for (int first = 0; first < span.count; first += 32 * ROUNDS) {
        int own_rows[ROUNDS];
        Key keys[ROUNDS];
#pragma unroll
        for (int j = 0; j < ROUNDS; ++j) {
            const int at = first + 32 * j + lane_id();
            own_rows[j] = at < span.count ? rows[span.start + at] : -1;
        }
#pragma unroll
        for (int j = 0; j < ROUNDS; ++j) {
            keys[j] = own_rows[j] < 0 ? 0
                      : direction < 0
                          ? key_at(table, shape, own_rows[j], feature)
                          : key_of(projected[(i64)own_rows[j] * n_directions + direction]);
        }
        unsigned rights[ROUNDS];
        int n_right = 0;
#pragma unroll
        for (int j = 0; j < ROUNDS; ++j) {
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
#pragma unroll
        for (int j = 0; j < ROUNDS; ++j) {
            const int rights_below = __popc(rights[j] & lanes_below());
            const int place =
                rights[j] >> lane_id() & 1 ? right + rights_below : left + lane_id() - rights_below;
            if (own_rows[j] >= 0) child_rows[place] = own_rows[j];
            right += __popc(rights[j]);
            left += 32 - __popc(rights[j]);
        }
    }
    high = warp_min(high);
    if (lane_id() == 0) atomicMin(&node.high, (u64)high);
}

extern "C" __global__ void __launch_bounds__(256)
    record(const Node* nodes, int n_nodes, Record* records) {
    const i64 at = thread_id();
    if (at >= n_nodes) return;
    const Node& node = nodes[at];
    const bool splits = node.feature != LEAF;
    records[at] = {value_of(splits ? (Key)node.low : ZERO_KEY),
                   value_of(splits ? (Key)node.high : ZERO_KEY),
                   splits ? node.missing_child : NONE_MISSING, node.feature, node.count};
}
