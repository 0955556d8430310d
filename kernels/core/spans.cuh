// Sharing a level's rows among warps with no list from the host. Nodes are cut wherever the row
// list passes a multiple of SPAN_ROWS. The first warps take what begins at each multiple,
// in the node that `owners` names (or -1); each later warp takes the start of one node.
#pragma once
#include "common/basics.cuh"

struct Span {
    int node, start, count;
};

__device__ __forceinline__ Span own_span(const Node* nodes, int n_nodes, const int* owners,
                                         int n_owners) {
    const i64 warp = warp_id();
    if (warp >= (i64)n_nodes + n_owners) return {};
    const bool continues = warp < n_owners;
    const int at = continues ? owners[warp] : warp - n_owners;
    if (at < 0) return {};
    const int start = continues ? warp * SPAN_ROWS : nodes[at].start;
    if (continues && start == nodes[at].start) return {};
    const int end = min(nodes[at].start + nodes[at].count, start - start % SPAN_ROWS + SPAN_ROWS);
    return {at, start, end - start};
}
