// Keep each level's nodes, and at the end lay them out tree by tree, as the host holds them.
#include "common/basics.cuh"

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

// Several trees share a level, one after another. For each tree, find how many children and routes
// the trees before it have. `earlier` is that result for the level above, and so says where each
// tree's nodes begin in this one; it is null for the roots.
extern "C" __global__ void __launch_bounds__(256)
    follow_trees(const Node* nodes, int n_nodes, int n_children, int n_routes,
                 const ChildCounts* earlier, int n_trees, ChildCounts* before_tree) {
    const int tree = thread_id();
    if (tree > n_trees) return;
    const int first = earlier ? earlier[tree].n_children : tree;
    before_tree[tree] = first < n_nodes
                            ? ChildCounts{nodes[first].first_child, nodes[first].first_route}
                            : ChildCounts{n_children, n_routes};
}

__device__ __forceinline__ const Segment& own_segment(const Segment* segments, int n_segments) {
    int low = 0, high = n_segments - 1;
    while (low < high) {
        const int middle = (low + high + 1) / 2;
        if (segments[middle].first <= thread_id()) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return segments[low];
}

// A segment's two arrays are Records and statistics. Of each node's `held_words` 32-bit words of
// statistics, the first `kept_words` are copied.
extern "C" __global__ void __launch_bounds__(256)
    gather_nodes(const Segment* segments, int n_segments, i64 n_nodes, int held_words,
                 int kept_words, int* feature, Real* low, Real* high, signed char* missing_seen,
                 int* n_rows, unsigned* statistics) {
    const i64 at = thread_id();
    if (at >= n_nodes) return;
    const Segment& segment = own_segment(segments, n_segments);
    const Record record = ((const Record*)segment.leading)[at - segment.first];
    feature[at] = record.feature;
    low[at] = record.low;
    high[at] = record.high;
    missing_seen[at] = record.missing_seen;
    n_rows[at] = record.n_rows;
    const unsigned* held = (const unsigned*)segment.trailing + (at - segment.first) * held_words;
    for (int word = 0; word < kept_words; ++word) statistics[at * kept_words + word] = held[word];
}

// A segment's two arrays are the keys and the children of category routes.
extern "C" __global__ void __launch_bounds__(256)
    gather_routes(const Segment* segments, int n_segments, i64 n_routes, i64* keys, int* children) {
    const i64 at = thread_id();
    if (at >= n_routes) return;
    const Segment& segment = own_segment(segments, n_segments);
    keys[at] =
        ((const i64*)segment.leading)[at - segment.first] + segment.renumbering * (1ll << 32);
    children[at] = ((const int*)segment.trailing)[at - segment.first];
}
