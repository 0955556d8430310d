// Small nodes skip the histogram: every feature is sorted and every cut tried.
#include "cuts.cuh"
#include "draws.cuh"

// Missing cells sort last. Sending them left puts their sums before the run.
struct MissingCells {
    const SortCell (&cells)[LANE_CELLS];
    const RowValue (&values)[LANE_CELLS];
    const Rows& reader;
    int lanes;

    template <class AmountOf>
    __device__ Sum sum(AmountOf amount) const {
        Sum own = 0;
        FOR_EACH_CELL(j) own += cells[j].key == MISSING_KEY ? amount(values[j]) : 0;
        return team_sum(own, lanes);
    }
    __device__ Sum term(int channel, bool missing_left) const {
        return missing_left
                   ? sum([&](const RowValue& value) { return reader.amount(value, channel); })
                   : 0;
    }
    __device__ Sum weight(bool missing_left) const {
        return missing_left ? sum([](const RowValue& value) { return value.weight; }) : 0;
    }
};

// A block is one warp, and takes one of `n_shares` shares of one node's drawn features.
extern "C" __global__ void __launch_bounds__(32, CONSTRAINED ? 8 : 0)
    small_nodes(const Cell* __restrict__ table, const Target* __restrict__ targets,
                const Weight* __restrict__ weights, const int* __restrict__ rows,
                const Node* __restrict__ nodes, const Sum* __restrict__ node_sums,
                const int* __restrict__ small, Shape shape, int n_shares,
                Candidate* __restrict__ candidates) {
    __shared__ RowValue staged[WARP_CELLS];
    const int at = small[blockIdx.x / n_shares];
    const Node& node = nodes[at];
    const Rows reader(targets, weights, shape, node);
    const Shuffle shuffle(shape, node.path);
    const int count = node.count, lanes = lanes_for(count), rank = threadIdx.x & (lanes - 1);
    for (int tag = lane_id(); tag < lanes * LANE_CELLS; tag += 32) {
        staged[tag] = tag < count ? reader.value(rows[node.start + tag]) : RowValue{};
    }
    int own_rows[LANE_CELLS];
    FOR_EACH_CELL(j)
        own_rows[j] = j * lanes + rank < count ? rows[node.start + j * lanes + rank] : -1;
    __syncwarp();

    const int n_teams = 32 / lanes, n_rounds = (shape.n_places + n_teams - 1) / n_teams;
    const int share = blockIdx.x % n_shares, share_rounds = (n_rounds + n_shares - 1) / n_shares;
    Candidate best = no_candidate();
    for (int round = share * share_rounds; round < min((share + 1) * share_rounds, n_rounds);
         ++round) {
        // Spare teams repeat the last feature.
        const int feature = shuffle.feature_at(
            shape,
            shape.first_place + min(round * n_teams + lane_id() / lanes, shape.n_places - 1));
        const bool is_ordered = role_of(shape, feature) != UNORDERED;
        if (shape.roles && !__any_sync(ALL_LANES, is_ordered)) continue;
        SortCell cells[LANE_CELLS];
        int n_known = 0;
        FOR_EACH_CELL(j) {
            cells[j] = {own_rows[j] < 0 ? MISSING_KEY : key_at(table, shape, own_rows[j], feature),
                        j * lanes + rank};
            n_known += cells[j].key != MISSING_KEY;
        }
        n_known = team_sum(n_known, lanes);
        sort_cells(cells, lanes);
        RowValue values[LANE_CELLS];
        FOR_EACH_CELL(j) values[j] = staged[cells[j].tag];
        const Run run = {feature, is_ordered ? n_known : 0, 0, count - n_known, MISSING_KEY};
        try_cuts(best, cells, values, lanes, run, MissingCells{cells, values, reader, lanes}, node,
                 node_sums + (i64)at * shape.n_channels, reader);
    }
    if (holds_best(best)) candidates[blockIdx.x] = best;
}
