// Sums of products of quantized rows' codes, and the groups that they are summed in.
// Twin: gputree/backends/numpy/linear/moments.py.
#include "common/sorted_cells.cuh"

// A block adds one tile of `index`, or else of the quantized rows, to its slot's matrix.
// With `labels`, each slot is a pair of a MarginFilter, in gputree/engine/protocols/linear.py.
extern "C" __global__ void __launch_bounds__(256)
    moments(const short* __restrict__ codes, const int* __restrict__ weights, int width,
            const int* __restrict__ index, const Tile* tiles, const i64* labels, const i64* normals,
            const i64* reaches, i64* sums) {
    constexpr int STAGED_ROWS = 128;
    __shared__ short staged[STAGED_ROWS][MAX_QUANTIZED_COLUMNS + 2];
    __shared__ int staged_weights[STAGED_ROWS];
    __shared__ i64 own_sums[(MAX_QUANTIZED_COLUMNS + 2) * (MAX_QUANTIZED_COLUMNS + 4) / 2];
    const Tile tile = tiles[blockIdx.x];
    // The matrix is symmetric. Pairing each column with itself and the next `width / 2` columns,
    // wrapping round, covers half of it.
    const int n_entries = width * (width / 2 + 1);
    for (int entry = threadIdx.x; entry < n_entries; entry += blockDim.x) own_sums[entry] = 0;

    for (int first = tile.start; first < tile.start + tile.count; first += STAGED_ROWS) {
        const int n_rows = min(tile.start + tile.count - first, STAGED_ROWS);
        auto place_of = [&](int row) -> i64 { return index ? index[first + row] : first + row; };
        __syncthreads();
        for (int at = threadIdx.x; at < n_rows * width; at += blockDim.x)
            staged[at / width][at % width] = codes[place_of(at / width) * width + at % width];
        __syncthreads();
        if (const int row = threadIdx.x; row < n_rows) {
            staged_weights[row] = weights[place_of(row)];
            if (labels) {
                short& side = staged[row][width - 1];
                side = side == (short)labels[tile.slot] ? 1 : -1;
                i64 reach = 0;
                for (int column = 0; column < width - 1; ++column)
                    reach += normals[(i64)tile.slot * (width - 1) + column] * staged[row][column];
                if (reach * side >= reaches[tile.slot]) staged_weights[row] = 0;
            }
        }
        __syncthreads();
        for (int entry = threadIdx.x; entry < n_entries; entry += blockDim.x) {
            const int a = entry % width, b = (a + entry / width) % width;
            i64 sum = 0;
            for (int row = 0; row < n_rows; ++row)
                sum += (i64)(staged[row][a] * staged[row][b]) * staged_weights[row];
            own_sums[entry] += sum;
        }
    }
    i64* matrix = sums + (i64)tile.slot * width * width;
    for (int entry = threadIdx.x; entry < n_entries; entry += blockDim.x) {
        const int a = entry % width, step = entry / width, b = (a + step) % width;
        add_to(matrix + a * width + b, own_sums[entry]);
        // A pair exactly `width / 2` apart is met twice, once from each column, so is not mirrored.
        if (step && 2 * step != width) add_to(matrix + b * width + a, own_sums[entry]);
    }
}

// A block sorts one of the CutWindows into `index`, and measures its groups.
template <bool FITS_A_WARP>
__device__ __forceinline__ void group_window(const Cell* table, const Shape& shape,
                                             const int* sample, const int* weights,
                                             const CutWindow* windows, int n_groups, Key* all_keys,
                                             int* all_index, Sum* all_through, int* spare,
                                             GroupSize* groups) {
    const CutWindow window = windows[blockIdx.x];
    Key* keys = all_keys + window.first_cell;
    int* index = all_index + window.first_cell;
    Sum* through = all_through + window.first_cell;
    auto cell_at = [&](int at) {
        const Key key = key_at(table, shape, sample[window.first_row + at], window.feature);
        return SortCell{min(key, INFINITE_KEY), window.first_row + at};
    };
    sort_feature_cells<FITS_A_WARP>(window.count, cell_at, keys, index, (Key*)through,
                                    spare + window.first_cell);
    block_running_sums(
        window.count, [&](int at) { return keys[at] < INFINITE_KEY ? weights[index[at]] : 0; },
        [&](int at, Sum sum) { through[at] = sum; });
    __syncthreads();

    const i64 span = max(min(window.end, (i64)through[window.count - 1]) - window.start, 1ll);
    for (int at = threadIdx.x; at < window.count; at += blockDim.x) {
        if (at + 1 < window.count && keys[at] == keys[at + 1]) continue;
        const int begin = at && keys[at - 1] == keys[at] ? find(keys, at, keys[at]) : at;
        const i64 twice_middle = (begin ? through[begin - 1] : 0) + through[at] - 2 * window.start;
        const i64 group = min(max(twice_middle, 0ll) * n_groups / (2 * span), n_groups - 1ll);
        GroupSize& size = groups[(i64)window.pair * (n_groups + 1) +
                                 (keys[at] < INFINITE_KEY ? group : n_groups)];
        atomicAdd(&size.n_rows, (u64)(at + 1 - begin));
        atomicMax(&size.highest, (u64)keys[at]);
    }
}

extern "C" __global__ void __launch_bounds__(32)
    group_small_windows(const Cell* table, Shape shape, const int* sample, const int* weights,
                        const CutWindow* windows, int n_groups, Key* keys, int* index, Sum* through,
                        int* spare, GroupSize* groups) {
    group_window<true>(table, shape, sample, weights, windows, n_groups, keys, index, through,
                       spare, groups);
}

extern "C" __global__ void __launch_bounds__(1024)
    group_large_windows(const Cell* table, Shape shape, const int* sample, const int* weights,
                        const CutWindow* windows, int n_groups, Key* keys, int* index, Sum* through,
                        int* spare, GroupSize* groups) {
    group_window<false>(table, shape, sample, weights, windows, n_groups, keys, index, through,
                        spare, groups);
}

// A block adds one tile of the quantized rows to its slot's sums by band. ResidualBands, in
// gputree/engine/protocols/linear.py, defines them.
// Twin: gputree/backends/numpy/linear/residuals.py.
extern "C" __global__ void __launch_bounds__(256)
    residual_sums(const short* __restrict__ codes, const int* __restrict__ weights, int width,
                  const Tile* tiles, const i64* normals, const short* lows, const short* highs,
                  int n_bands, int shift, int limit, i64* sums) {
    constexpr int STAGED_ROWS = 256;
    __shared__ short staged[STAGED_ROWS][MAX_QUANTIZED_COLUMNS + 2];
    __shared__ int staged_weights[STAGED_ROWS];
    const Tile tile = tiles[blockIdx.x];
    const int bands_per_slot = n_bands * (width - 2);

    for (int first = tile.start; first < tile.start + tile.count; first += STAGED_ROWS) {
        const int n_rows = min(tile.start + tile.count - first, STAGED_ROWS);
        __syncthreads();
        for (int at = threadIdx.x; at < n_rows * width; at += blockDim.x)
            staged[at / width][at % width] = codes[(i64)first * width + at];
        __syncthreads();
        if (const int row = threadIdx.x; row < n_rows) {
            i64 total = 0;
            for (int column = 0; column < width; ++column)
                total += normals[(i64)tile.slot * width + column] * staged[row][column];
            staged[row][width - 1] = (short)min(max(total >> shift, (i64)-limit), (i64)limit);
            staged_weights[row] = weights[first + row];
        }
        __syncthreads();
        for (int entry = threadIdx.x; entry < bands_per_slot * width; entry += blockDim.x) {
            const int own_band = entry / width, column = entry % width,
                      tested = 1 + own_band % (width - 2);
            const i64 band = (i64)tile.slot * bands_per_slot + own_band;
            const short low = lows[band], high = highs[band];
            i64 sum = 0;
            for (int row = 0; row < n_rows; ++row) {
                if (staged[row][tested] < low || staged[row][tested] > high) continue;
                const int term =
                    column < width - 1 ? staged[row][column] * staged[row][width - 1] : 1;
                sum += (i64)term * staged_weights[row];
            }
            add_to(sums + band * width + column, sum);
        }
    }
}
