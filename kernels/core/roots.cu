// Draw and list the rows of each tree, and make the nodes that the host lists.
#include "common/draws.cuh"
#include "core/nodes.cuh"

// Twin: Sampling in gputree/engine/draws.py. A thread takes one draw of one tree.
extern "C" __global__ void __launch_bounds__(256)
    bootstrap(const u64* seeds, int blocks_per_tree, int n_rows, int n_draws, const double* chances,
              int* counts) {
    const int tree = blockIdx.x / blocks_per_tree;
    const i64 draw = (i64)(blockIdx.x % blocks_per_tree) * blockDim.x + threadIdx.x;
    if (draw >= n_draws) return;
    const double share = uniform(random_bits(mix(seeds[tree] + FOR_BOOTSTRAP), draw));
    int row = chances ? 0 : (int)(share * n_rows);
    for (int end = chances ? n_rows - 1 : row; row < end;) {
        const int middle = row + (end - row) / 2;
        if (chances[middle] <= share) {
            row = middle + 1;
        } else {
            end = middle;
        }
    }
    atomicAdd(counts + (i64)tree * n_rows + row, 1);
}

// Find each tree's rows: those that are included and have a positive weight. With `roots`, list
// them in any order; without, only count them in `n_listed`. That is null if every row qualifies.
extern "C" __global__ void __launch_bounds__(256)
    list_rows(const Weight* weights, i64 weights_per_tree, const unsigned char* included,
              int blocks_per_tree, int n_rows, const Node* roots, int* n_listed, int* rows) {
    const int tree = blockIdx.x / blocks_per_tree;
    const int row = blockIdx.x % blocks_per_tree * blockDim.x + threadIdx.x;
    const bool counts = row < n_rows && (!WEIGHTED || weights[tree * weights_per_tree + row] > 0) &&
                        (!included || included[row]);
    const int place = n_listed ? claim_place(n_listed + tree, counts) : row;
    if (counts && roots) rows[roots[tree].start + place] = row;
}

extern "C" __global__ void __launch_bounds__(256)
    make_nodes(const NewNode* listed, int n_nodes, Node* nodes) {
    const i64 at = thread_id();
    if (at >= n_nodes) return;
    nodes[at] = new_node(listed[at].start, listed[at].count, listed[at].parent, listed[at].path,
                         listed[at].first_weight);
}
