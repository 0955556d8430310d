// Build histograms: running sums over the bins, shaped (slots, features, channels, bins). The
// missing bin is the last.
#include "common/draws.cuh"
#include "common/sums.cuh"

// A block sums one tile of rows, for as many features and channels as fit in shared memory. Bin
// codes are read in 32-bit words. A thread takes one word of one row, so that neighbouring threads
// read neighbouring memory.
extern "C" __global__ void __launch_bounds__(384, 2)
    histogram(const Code* __restrict__ codes, int codes_follow_rows,
              const Target* __restrict__ targets, const Weight* __restrict__ weights,
              const int* __restrict__ rows, const Node* nodes, const Tile* tiles, Shape shape,
              int words_per_block, int channels_per_block, Sum* histograms) {
    constexpr int ROWS = MULTI_OUTPUT ? 1 : NEEDS_GRID ? 2 : 4;  // loads in flight per thread
    constexpr int WORD_CODES = 4 / sizeof(Code);
    const int n_words = (shape.n_drawn + WORD_CODES - 1) / WORD_CODES;
    const int word_groups = (n_words + words_per_block - 1) / words_per_block;
    const int channel_groups = (shape.n_channels + channels_per_block - 1) / channels_per_block;
    const Tile tile = tiles[blockIdx.x / word_groups / channel_groups];
    const int first_word = blockIdx.x % word_groups * words_per_block;
    const int first_channel = blockIdx.x / word_groups % channel_groups * channels_per_block;
    const int words = min(words_per_block, n_words - first_word);
    const int channels = min(channels_per_block, shape.n_channels - first_channel);
    const int features = min(WORD_CODES * words, shape.n_drawn - WORD_CODES * first_word);

    Sum* shared = (Sum*)dynamic_shared;
    const int n_vectors = features * channels * N_BINS * sizeof(Sum) / sizeof(uint4);
    for (int at = threadIdx.x; at < n_vectors; at += blockDim.x)
        ((uint4*)shared)[at] = {0, 0, 0, 0};
    __syncthreads();

    const RowReader reader(targets, weights, shape, nodes[tile.node]);
    const int word = threadIdx.x % words, rows_at_once = blockDim.x / words;
    const int own_features = min(WORD_CODES, features - WORD_CODES * word),
              own_row = threadIdx.x / words;
    Sum* own_sums = shared + WORD_CODES * word * channels * N_BINS;
    int drawn[WORD_CODES] = {};
#pragma unroll
    for (int f = 0; f < WORD_CODES; ++f) {
        drawn[f] = drawn_feature(shape, nodes[tile.node],
                                 WORD_CODES * (first_word + word) + min(f, own_features - 1));
    }
    for (int first = own_row; first < tile.count && own_row < rows_at_once;
         first += ROWS * rows_at_once) {
        unsigned packed[ROWS];
        RowValue values[ROWS];
#pragma unroll
        for (int j = 0; j < ROWS; ++j) {
            const int place = tile.start + min(first + j * rows_at_once, tile.count - 1);
            const int row = rows[place];
            const Code* own = codes + (i64)(codes_follow_rows ? place : row) * shape.code_stride;
            if (shape.features_are_drawn) {
                packed[j] = 0;
#pragma unroll
                for (int f = 0; f < WORD_CODES; ++f)
                    packed[j] |= (unsigned)own[drawn[f]] << 8 * sizeof(Code) * f;
            } else {
                packed[j] = ((const unsigned*)own)[first_word + word];
            }
            values[j] = reader.value(row);
        }
#pragma unroll
        for (int j = 0; j < ROWS; ++j) {
            if (first + j * rows_at_once >= tile.count) break;
            auto add = [&](int channel, auto amount) {
                channel -= first_channel;
                if (channel < 0 || channel >= channels) return;
#pragma unroll
                for (int f = 0; f < WORD_CODES; ++f) {
                    Sum* sum = own_sums + (f * channels + channel) * N_BINS +
                               (Code)(packed[j] >> 8 * sizeof(Code) * f);
                    if (f < own_features) add_shared((decltype(amount)*)sum, amount);
                }
            };
            reader.for_each_amount(values[j], add);
            if (!COUNTS_ONLY) add(shape.n_channels - 1, 1);  // a count never leaves the low word
        }
    }
    __syncthreads();

    // Running sums of tiles add up to running sums of the node.
    constexpr int LANE_BINS = 8, WARP_BINS = 32 * LANE_BINS;
    struct __align__(16) LaneBins {
        Sum sums[LANE_BINS];
    };
    for (int feature_channel = threadIdx.x / 32; feature_channel < features * channels;
         feature_channel += blockDim.x / 32) {
        const i64 feature =
            (i64)tile.slot * shape.n_drawn + WORD_CODES * first_word + feature_channel / channels;
        Sum* out =
            histograms +
            (feature * shape.n_channels + first_channel + feature_channel % channels) * N_BINS;
        Sum carry = 0;
        for (int first = 0; first < N_BINS; first += WARP_BINS) {
            Sum* own = shared + feature_channel * N_BINS + first;
            LaneBins bins = ((LaneBins*)own)[lane_id()];
#pragma unroll
            for (int j = 1; j < LANE_BINS; ++j) bins.sums[j] += bins.sums[j - 1];
            const Sum earlier = carry + sum_of_lanes_below(bins.sums[LANE_BINS - 1]);
#pragma unroll
            for (int j = 0; j < LANE_BINS; ++j) bins.sums[j] += earlier;
            if (N_BINS > WARP_BINS) carry = __shfl_sync(ALL_LANES, bins.sums[LANE_BINS - 1], 31);

            if (tile.is_whole) {
                ((LaneBins*)(out + first))[lane_id()] = bins;
            } else {
                ((LaneBins*)own)[lane_id()] = bins;
                __syncwarp();
                for (int bin = lane_id(); bin < WARP_BINS; bin += 32)
                    add_to(out + first + bin, own[bin]);
            }
        }
    }
}

// Derive the histograms of the slots in `derived`, as parent less sibling. A block takes one
// feature of one slot.
extern "C" __global__ void __launch_bounds__(256)
    subtract(const Sum* parents, const Slot* slots, const int* derived, Shape shape,
             Sum* histograms) {
    const int slot = derived[blockIdx.x / shape.n_features],
              feature = blockIdx.x % shape.n_features;
    const int size = shape.n_channels * N_BINS;
    auto offset = [&](int of_slot) { return ((i64)of_slot * shape.n_features + feature) * size; };
    const Sum* parent = parents + offset(slots[slot].parent_slot);
    const Sum* sibling = histograms + offset(slots[slot].sibling_slot);
    Sum* own = histograms + offset(slot);
    for (int at = threadIdx.x; at < size; at += blockDim.x) own[at] = parent[at] - sibling[at];
}
