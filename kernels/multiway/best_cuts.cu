// Every feature's own best cut by entropy, and its count of cuts, from sorting whole nodes.
// A block takes one feature of one node. Twin: gputree/backends/numpy/multiway/best_cuts.py.
#include "common/sorted_cells.cuh"

// One node's cells of one feature, in order, with the missing ones last.
struct SortedCells {
    Key* keys;
    int* rows;
    Sum* left_weights;
    double* gains;
    int count;

    template <class AmountOf>
    __device__ Sum total(int end, AmountOf amount) const {
        Sum own = 0;
        for (int at = threadIdx.x; at < end; at += blockDim.x) own += amount(at);
        return block_sum(own);
    }

    __device__ void find_best(const RowReader& reader, const Sum* totals, const CutSearch& rules,
                              BestCut& best) const {
        const int known = total(count, [&](int at) { return keys[at] != MISSING_KEY; });
        auto weight_at = [&](int at) { return reader.value(rows[at]).weight; };
        const Sum weight = total(known, weight_at);
        block_running_sums(known, weight_at, [&](int at, Sum left) {
            left_weights[at] = left;
            gains[at] = 0;
        });
        for (int c = FIRST_TERM; c < end_of_terms(reader.shape); ++c) {
            if (CLASSES == 1 && !totals[c]) continue;
            auto amount = [&](int at) { return reader.amount(reader.value(rows[at]), c); };
            const Sum whole = total(known, amount);
            block_running_sums(known, amount, [&](int at, Sum left) {
                gains[at] += Sides(left_weights[at], weight).term(left, whole);
            });
        }

        const double share =
            fmin((double)weight * rules.side_share - rules.weight_slack, rules.most);
        const i64 least = (i64)ceil(fmin(fmax(fmax(share, rules.least), 1.0), 0x1p62));
        auto counts = [&](int at) {
            return at + 1 < known && keys[at] != keys[at + 1] && left_weights[at] >= least &&
                   weight - left_weights[at] >= least;
        };
        const int n_cuts = total(known, counts);
        double top = -0x1p1000;
        for (int at = threadIdx.x; at < known; at += blockDim.x) {
            if (counts(at)) top = fmax(top, gains[at]);
        }
        top = block_max(top);
        int first = threadIdx.x;
        while (first < known && !(counts(first) && gains[first] >= top - rules.gain_slack))
            first += blockDim.x;
        if (first != -block_max(-first)) return;
        best = {0, ZERO_KEY, ZERO_KEY, 0, 0, 0, 0, 0};
        if (n_cuts) {
            best = {gains[first], keys[first], keys[first + 1], left_weights[first],
                    weight,       n_cuts,      first + 1,       known};
        }
    }
};

template <bool FITS_A_WARP>
__device__ __forceinline__ void search_pair(const Cell* table, const Target* targets,
                                            const Weight* weights, const int* origins,
                                            const int* rows, const Node* nodes,
                                            const Sum* node_sums, const CutSearch* searches,
                                            const int* features, int n_features, const Shape& shape,
                                            Key* cell_keys, int* cell_rows, Sum* left_weights,
                                            double* gains, BestCut* found) {
    const CutSearch search = searches[blockIdx.x / n_features];
    const Node& node = nodes[search.node];
    const int listed = blockIdx.x % n_features, count = node.count;
    const i64 start = (i64)search.rows_before * n_features + (i64)listed * count;
    const SortedCells cells = {cell_keys + start, cell_rows + start, left_weights + start,
                               gains + start, count};
    auto cell_at = [&](int at) {
        const int row = rows[node.start + at];
        return SortCell{key_at(table, shape, origins ? origins[row] : row, features[listed]), row};
    };
    // The sort uses `gains` and `left_weights` as scratch, since they are only filled afterwards.
    sort_feature_cells<FITS_A_WARP>(count, cell_at, cells.keys, cells.rows, (Key*)cells.gains,
                                    (int*)cells.left_weights);
    cells.find_best(RowReader(targets, weights, shape, node),
                    node_sums + (i64)search.node * shape.n_channels, search, found[blockIdx.x]);
}

extern "C" __global__ void __launch_bounds__(32, 8)
    best_cuts_of_small(const Cell* table, const Target* targets, const Weight* weights,
                       const int* origins, const int* rows, const Node* nodes, const Sum* node_sums,
                       const CutSearch* searches, const int* features, int n_features, Shape shape,
                       Key* cell_keys, int* cell_rows, Sum* left_weights, double* gains,
                       BestCut* found) {
    search_pair<true>(table, targets, weights, origins, rows, nodes, node_sums, searches, features,
                      n_features, shape, cell_keys, cell_rows, left_weights, gains, found);
}

extern "C" __global__ void __launch_bounds__(512, 1)
    best_cuts_of_large(const Cell* table, const Target* targets, const Weight* weights,
                       const int* origins, const int* rows, const Node* nodes, const Sum* node_sums,
                       const CutSearch* searches, const int* features, int n_features, Shape shape,
                       Key* cell_keys, int* cell_rows, Sum* left_weights, double* gains,
                       BestCut* found) {
    search_pair<false>(table, targets, weights, origins, rows, nodes, node_sums, searches, features,
                       n_features, shape, cell_keys, cell_rows, left_weights, gains, found);
}
