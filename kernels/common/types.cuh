// The records that kernels and Python share. Python reads their layout from this file.
//
// Each problem is compiled with its own definitions of:
//   Cell, Real, Key   a table cell, the float type it is compared in, and that float's bits
//   Code              a bin's number, below N_BINS
//   Weight            a float64, or with WHOLE_WEIGHTS an int
//   Target, Sum       a class number or a float64 target, and one channel of a sum of rows
//   Amount            a Sum within a gain: a float64 where that is exact, to be converted only once
//   CLASSES           0 for regression, 2 for one output of two classes, 1 for other classes
//   LOGARITHMIC       entropy or Poisson deviance, rather than Gini or squared error
//   WEIGHTED, MULTI_OUTPUT, CONSTRAINED, SPARSE, and the constants in cuda/source.py
#pragma once

typedef long long i64;
typedef unsigned long long u64;

struct Shape {
    i64 row_stride;
    i64 feature_stride;
    u64 row_starts;  // addresses: for a sparse table, its i64 row starts and int columns,
    u64 columns;
    u64 roles;            // each feature's signed char of Features.roles, or 0 if all are plain,
    u64 output_of_class;  // and an int for each class
    int n_rows;
    int n_features;
    int code_stride;  // bin codes per row
    int n_outputs;
    int n_classes;
    int first_output_classes;
    int n_channels;
    int min_leaf_rows;
    int features_are_drawn;
    int first_drawn;  // the draw that is being searched
    int n_drawn;
};

// The grid of one regression output in one node.
struct Output {
    u64 inverted_lowest;  // keys of the extremes of the targets
    u64 highest;
    double centre;
    double scale;
    double factor;
    int shift;
};

struct Node {
    u64 path;
    u64 outputs;   // the address of its Outputs
    u64 heaviest;  // the key of its largest weight
    double weight_scale;
    double score_scale;
    i64 first_weight;  // where its tree's weights begin
    i64 weight;
    i64 spread_fractions;
    i64 min_weight;  // Bounds in gputree/engine/scoring.py
    double lower;
    double upper;
    i64 best_edge;  // the bits of a score, which order as the score does
    double score;   // of the best candidate so far, with its order and gain
    u64 order;
    double gain;
    u64 low;  // keys on either side of the cut
    u64 high;
    u64 cursors;  // rows placed so far: left in the low word, right in the high one
    int start;
    int count;
    int parent;
    short keeps_grid;
    short is_open;
    int weight_shift;
    int target_shift;  // of its widest output
    int feature;       // LEAF until a split is chosen
    int missing_child;
    int left_count;
    int first_child;  // for a leaf, where its children would have been
    int first_route;  // among the level's category routes
    int n_routes;     // 0 unless the device chose a set of categories
};

struct Candidate {
    double score;  // negative for none
    u64 order;     // among equal scores the lowest wins: feature, rows left, missing-right
    u64 low;
    int left_count;
    int has_missing;
    int n_routes;  // of a set of categories
};

// How many children, and category routes, some nodes have.
struct ChildCounts {
    int n_children;
    int n_routes;
};

struct LargeNode {
    int node;
    int start;
    int count;
    int parent;
    int keeps_grid;
    int sibling_start;
    int sibling_count;
};

struct LevelCounts {
    int n_small;
    int n_large;
    int open_rows;
};

// One block's share of the rows of one histogram slot, or of one pair.
struct Tile {
    int slot;
    int node;
    int start;
    int count;
    int is_whole;
};

struct Slot {
    int node;
    int parent_slot;
    int sibling_slot;
};

// One drawn feature of one slot.
struct HistogramScan {
    unsigned live[N_BINS / 32];  // a bit per bin
    float top_bound;
    int n_cells;
    int n_pieces;
    int n_crowded;
    int first_piece;
};

struct LiveCounts {
    u64 n_cells;
    u64 n_pieces;
    u64 n_crowded;
};

// At most WARP_CELLS consecutive cells of a live bin; a bin with more than that is "crowded".
struct Piece {
    int histogram;
    int bin;
    int bin_start;
    int bin_count;
    int offset;
};

// One node and one feature, whose groups have places [first_place, first_place + n_places).
struct Pair {
    int feature;
    int n_groups;
    int first_place;
    int n_places;
};

// What a search for sets of categories is given. A group is a category, or the missing values.
struct SetSearch {
    u64 first_groups;   // addresses: an i64 per feature and one more, which numbers all the groups,
    u64 unordered;      // the int numbers of the unordered features,
    u64 scratch;        // and `scratch_bytes` for each block
    i64 scratch_bytes;  // for what does not fit in `shared_bytes`
    double level_weight;
    double gain_unit;
    int shared_bytes;
    int n_tried;  // features of each node
    int most_rows;
    int is_random;
};

// A group that has rows in a node, as it is sorted.
struct RankedGroup {
    u64 rank;  // a key
    int group;
    unsigned place;  // of its sums, above one bit: whether it goes right
};

struct NewNode {
    u64 path;
    i64 first_weight;
    int start;
    int count;
    int parent;
};

// A split of a ChildPlan, in gputree/engine/protocols/multiway.py.
struct Split {
    Real pivot;
    int feature;
    int first_child;
    int n_children;
};

// A node and its CutRules; `rows_before` counts those of the nodes searched with it.
struct CutSearch {
    double side_share;
    double weight_slack;
    double most;
    double least;
    double gain_slack;
    int node;
    int rows_before;
};

struct BestCut {
    double gain;
    u64 low;  // keys
    u64 high;
    i64 left_weight;
    i64 known_weight;
    i64 n_cuts;
    int left_rows;
    int known_rows;
};

struct Record {
    Real low;
    Real high;
    SignedKey missing_seen;  // as wide as a Real, so that there is no padding
    int feature;
    int n_rows;
};

// One level's part of one tree: its entries in two arrays, which go to place `first` onwards.
struct Segment {
    u64 leading;  // addresses
    u64 trailing;
    i64 first;
    i64 renumbering;  // from a node's number in its level to that in its tree
};

// A test of a binary tree. Only tests are listed, so the children of test k are nodes 2k + 1 and
// 2k + 2.
struct Route {
    u64 threshold;  // a key; by category, its first category route above its count of them
    int test;       // the feature, above ROUTE_FLAG_BITS of flags
    int next;       // the first test among its children
};

// A node of a MultiwayTree.
struct Fork {
    double share;
    Real threshold;
    Real upper_threshold;
    int feature;
    int first_child;
    int n_children;
    int missing_child;
    int by_category;
};

// A test among whose children a row is shared, and the part of the row that reached it.
struct Visit {
    double weight;
    int node;
    int children_done;
};

// For oblique splits and linear leaves; gputree/engine/protocols/linear.py explains quantized rows.

struct QuantizedColumn {
    double fill;
    i64 feature;
};

struct ColumnRange {
    u64 inverted_lowest;  // keys of float64 values
    u64 highest;
    u64 has_missing;
};

struct Frame {
    double origin;
    double scale;
};

// One pair of CutWindows. Its quantized rows, and its sorted cells, number `count`.
struct CutWindow {
    i64 start;
    i64 end;
    i64 first_cell;
    int pair;
    int feature;
    int first_row;
    int count;
};

struct GroupSize {
    u64 n_rows;
    u64 highest;  // a key
};

struct Term {
    double coefficient;
    i64 feature;
};

struct SideCounts {
    u64 low;  // a key
    int left_rows;
    int missing_rows;
};

// Where a column of categories has its effects: one for each level, and one for a missing value.
struct EffectColumn {
    i64 first;
    int feature;
    int n_levels;
};

struct LeafModel {
    double intercept;
    double lower;
    double upper;
};
