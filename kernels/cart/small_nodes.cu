// Small nodes skip the histogram: every feature is sorted and every cut tried.
#include "common/draws.cuh"
#include "common/warp_cuts.cuh"

// The `before` argument of `try_cuts` for a whole node. Missing cells sort last, so to send them
// left, their sums are counted as lying before the run.
struct MissingCells {
    const SortCell (&cells)[LANE_CELLS];
    const RowValue (&values)[LANE_CELLS];
    const RowReader& reader;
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

// Rounds staged at once: at least 32 bytes of each row.
constexpr int STAGED_ROUNDS = 32 / sizeof(Key);

// Copy some of a node's drawn features into shared memory as keys, feature by feature. Neighbouring
// lanes read the same row, so that the loads coalesce.
__device__ __forceinline__ void stage_keys(const Cell* __restrict__ table, const Shape& shape,
                                           const int* __restrict__ rows, int count,
                                           const Shuffle& shuffle, int first_place, int n_places,
                                           int keys_per_feature, Key* staged_keys) {
    const int lane_bits = min(32 - __clz(n_places - 1), 5), across = 1 << lane_bits;
    __syncwarp();
    for (int place = lane_id() & (across - 1); place < n_places; place += across) {
        const int feature = shuffle.feature_at(shape, shape.first_drawn + first_place + place);
#pragma unroll 8
        for (int tag = lane_id() >> lane_bits; tag < count; tag += 32 >> lane_bits)
            staged_keys[place * keys_per_feature + tag] = key_at(table, shape, rows[tag], feature);
    }
    __syncwarp();
}

// A block is one warp. `n_shares` blocks divide a node's drawn features among them.
extern "C" __global__ void __launch_bounds__(32, CONSTRAINED ? 4 : 0)
    small_nodes(const Cell* __restrict__ table, const Target* __restrict__ targets,
                const Weight* __restrict__ weights, const int* __restrict__ rows,
                const Node* __restrict__ nodes, const Sum* __restrict__ node_sums,
                const int* __restrict__ small, Shape shape, int n_shares,
                Candidate* __restrict__ candidates) {
    __shared__ RowValue staged[WARP_CELLS];
    __shared__ Key staged_keys[STAGED_ROUNDS * (WARP_CELLS + 32)];
    const int at = small[blockIdx.x / n_shares];
    const Node& node = nodes[at];
    const RowReader reader(targets, weights, shape, node);
    const Shuffle shuffle(shape, node.path);
    const int count = node.count, lanes = lanes_for(count), rank = threadIdx.x & (lanes - 1);
    for (int tag = lane_id(); tag < lanes * LANE_CELLS; tag += 32) {
        staged[tag] = tag < count ? reader.value(rows[node.start + tag]) : RowValue{};
    }

    const int n_teams = 32 / lanes, n_rounds = (shape.n_drawn + n_teams - 1) / n_teams;
    const int share = blockIdx.x % n_shares, share_rounds = (n_rounds + n_shares - 1) / n_shares;
    const int first_round = share * share_rounds;
    const int end_place = min((first_round + share_rounds) * n_teams, shape.n_drawn);
    const int keys_per_feature =
        lanes * LANE_CELLS + min(lanes, 4);  // padded against bank conflicts
    Candidate best = no_candidate();
    for (int round = first_round; round * n_teams < end_place; ++round) {
        const int first_staged = (round - (round - first_round) % STAGED_ROUNDS) * n_teams;
        if (first_staged == round * n_teams) {
            stage_keys(table, shape, rows + node.start, count, shuffle, first_staged,
                       min(STAGED_ROUNDS * n_teams, end_place - first_staged), keys_per_feature,
                       staged_keys);
        }
        // Teams with no feature left repeat the last, so that the warp stays converged.
        const int place = min(round * n_teams + lane_id() / lanes, end_place - 1);
        const int feature = shuffle.feature_at(shape, shape.first_drawn + place);
        const bool is_ordered = role_of(shape, feature) != UNORDERED;
        SortCell cells[LANE_CELLS];
        int n_known = 0;
        Key differing = 0;
        const Key* feature_keys = staged_keys + (place - first_staged) * keys_per_feature;
        FOR_EACH_CELL(j) {
            const int tag = j * lanes + rank;
            cells[j] = {tag < count ? feature_keys[tag] : MISSING_KEY, tag};
            n_known += cells[j].key != MISSING_KEY;
            if (tag < count) differing |= cells[j].key ^ feature_keys[0];
        }
        if (!__any_sync(ALL_LANES, is_ordered && differing)) continue;
        n_known = team_sum(n_known, lanes);
        sort_cells(cells, lanes);
        RowValue values[LANE_CELLS];
        FOR_EACH_CELL(j) values[j] = staged[cells[j].tag];
        const SortedRun run = {feature, is_ordered ? n_known : 0, 0, count - n_known, MISSING_KEY};
        try_cuts(best, cells, values, lanes, run, MissingCells{cells, values, reader, lanes}, node,
                 node_sums + (i64)at * shape.n_channels, reader);
    }
    if (holds_best(best)) candidates[blockIdx.x] = best;
}
