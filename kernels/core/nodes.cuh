// The initial state of a node, before its rows are summed.
#pragma once
#include "common/basics.cuh"

__device__ __forceinline__ Node new_node(int start, int count, int parent, u64 path,
                                         i64 first_weight) {
    Node node = {};
    node.path = path;
    node.first_weight = first_weight;
    node.score = node.gain = -1;
    node.high = INFINITE_KEY;
    node.start = start;
    node.count = count;
    node.parent = parent;
    node.keeps_grid = 1;
    node.feature = LEAF;
    node.missing_child = NONE_MISSING;
    return node;
}
