// Divides a level's rows among warps, with no list of work from the host. A span is the rows that
// one warp takes: a node's rows, cut wherever the row list passes a multiple of SPAN_ROWS.
//
// owners[i] is the node that holds position i * SPAN_ROWS of the list, or -1. Warp i takes the span
// that starts at that position, unless a node starts there. After those come one warp for each
// node, which takes its first span.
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
