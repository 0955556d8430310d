// From many candidates to one split per node.
#include "common/candidate.cuh"

__device__ __forceinline__ Candidate best_in_lane(const Candidate* candidates, int count,
                                                  int lanes = 32) {
    Candidate best = no_candidate();
    for (int at = threadIdx.x & (lanes - 1); at < count; at += lanes)
        keep_better(best, candidates[at]);
    return best;
}

// A warp finds the best candidate of one histogram's pieces, and keeps it if it beats the
// histogram's own.
extern "C" __global__ void __launch_bounds__(128)
    reduce_pieces(const Candidate* of_pieces, const HistogramScan* scans, int first_histogram,
                  int end_histogram, Candidate* of_histograms) {
    const i64 histogram = first_histogram + warp_id();
    if (histogram >= end_histogram || !scans[histogram].n_pieces) return;
    const Candidate best =
        best_in_lane(of_pieces + scans[histogram].first_piece, scans[histogram].n_pieces);
    if (holds_best(best)) keep_better(of_histograms[histogram], best);
}

// Make the best of a node's `per_node` candidates its split, if that beats its split so far.
// `lanes` threads (1 or 32) take the i-th node, whose number is listed[i * list_stride].
extern "C" __global__ void __launch_bounds__(128)
    reduce(const Candidate* candidates, int per_node, int lanes, const int* listed, int list_stride,
           int n_listed, int first_feature, const Node* root, Node* nodes) {
    const i64 number = lanes == 1 ? thread_id() : warp_id();
    if (number >= n_listed) return;
    Candidate best = best_in_lane(candidates + number * per_node, per_node, lanes);
    if ((lanes > 1 && !holds_best(best)) || best.score < 0) return;
    best.order += (u64)first_feature << 32;
    Node& node = nodes[listed[number * list_stride]];
    if (!is_better(best, node.score, node.order)) return;
    node.score = best.score;
    node.order = best.order;
    node.gain = ldexp((best.score + 1) / node.score_scale / (double)root->weight,
                      root->weight_shift - node.weight_shift - TARGET_POWER * node.target_shift);
    node.feature = best.order >> 32;
    node.missing_child = best.has_missing ? (int)(best.order & 1) : NONE_MISSING;
    node.low = best.low;
    node.left_count = best.left_count;
    node.n_routes = best.n_routes;
}
