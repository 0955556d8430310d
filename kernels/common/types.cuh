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

// The table's layout and the problem's sizes, passed by value. An address is a u64, so that Python
// can fill it in.
struct Shape {
    i64 row_stride;
    i64 feature_stride;
    u64 row_starts;       // address of a sparse table's i64 row starts
    u64 columns;          // and of its int column numbers
    u64 roles;            // address of Features.roles (signed char); 0 if no feature has one
    u64 output_of_class;  // address of an int for each class: which output it belongs to
    int n_rows;
    int n_features;
    int code_stride;  // bin codes per row
    int n_outputs;
    int n_classes;
    int first_output_classes;
    int n_channels;
    int min_leaf_rows;
    int features_are_drawn;
    // The features being searched: these positions in each node's own shuffle of them.
    int first_drawn;
    int n_drawn;
};

// The fixed-point grid of one regression output in one node. A target is stored as (target -
// centre) * scale, rounded.
struct Output {
    u64 inverted_lowest;  // ~key of the lowest target, so that atomicMax finds both extremes
    u64 highest;
    double centre;
    double scale;
    double factor;  // brings its terms to the scale of the node's widest output
    int shift;
};

// One node of the level that is being grown.
struct Node {
    u64 path;      // a hash of the way from the root, which seeds its random draws
    u64 outputs;   // the address of its Outputs
    u64 heaviest;  // the key of its largest weight
    double weight_scale;
    double score_scale;
    i64 first_weight;  // where its tree's weights begin
    i64 weight;
    i64 spread_fractions;
    i64 min_weight;  // this and the next two are the node's Bounds, in engine/scoring.py
    double lower;
    double upper;
    i64 best_edge;  // the score to beat, as bits so that atomicMax can raise it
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

// A possible split of one node.
struct Candidate {
    double score;  // negative for none
    u64 order;     // breaks ties, lowest first; packs feature, rows left, missing-right
    u64 low;
    int left_count;
    int has_missing;
    int n_routes;  // for a set of categories, how many categories it routes
};

// The number of children, and of category routes, that a range of nodes has.
struct ChildCounts {
    int n_children;
    int n_routes;
};

// An open node with too many rows to sort whole. Twin: gputree/engine/protocols/core.py.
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

// The rows that one block takes. `slot` says which result they add to: a node's histograms, or a
// pair of a node and a feature. `is_whole` means that no other tile adds to that result.
struct Tile {
    int slot;
    int node;
    int start;
    int count;
    int is_whole;
};

// A node's place in a batch of histograms. With a `parent_slot` of 0 or more, its histograms are
// its parent's less its sibling's.
struct Slot {
    int node;
    int parent_slot;
    int sibling_slot;
};

// What the scan found in one histogram, which is one node's sums for one feature. A bin is live if
// a cut inside it could be the node's best.
struct HistogramScan {
    unsigned live[N_BINS / 32];  // a bit per bin
    float top_bound;             // the highest bound of any bin
    int n_cells;                 // in the live bins
    int n_pieces;
    int n_crowded;
    int first_piece;
};

// Totals of the same counts over all the histograms of a batch.
struct LiveCounts {
    u64 n_cells;
    u64 n_pieces;
    u64 n_crowded;
};

// Up to WARP_CELLS consecutive cells of a live bin, which one warp searches. A bin that needs
// several pieces is "crowded", and a whole block sorts it first.
struct Piece {
    int histogram;
    int bin;
    int bin_start;
    int bin_count;
    int offset;
};

// One node and one feature. Its groups are summed at places [first_place, first_place + n_places).
// With fewer places than groups, they are hashed.
struct Pair {
    int feature;
    int n_groups;
    int first_place;
    int n_places;
};

// The arguments of a search for sets of categories. A group is one category, or the missing values.
struct SetSearch {
    u64 first_groups;   // address of the i64 offsets of each feature's groups, and their total
    u64 unordered;      // address of the int numbers of the unordered features
    u64 scratch;        // address of `scratch_bytes` of global memory for each block
    i64 scratch_bytes;  // for what does not fit in `shared_bytes`
    double level_weight;
    double gain_unit;
    int shared_bytes;
    int n_tried;  // how many features each node tries
    int most_rows;
    int is_random;
};

// A group that has rows in the node, as an element to sort.
struct RankedGroup {
    u64 rank;  // a key
    int group;
    unsigned place;  // 2 x the place of its sums, plus 1 if it goes right
};

// What the host says of a node that it wants made.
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

// A node and its CutRules. `rows_before` is the rows of the earlier nodes in the same launch.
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

// What a finished tree keeps of a Node.
struct Record {
    Real low;
    Real high;
    SignedKey missing_seen;  // as wide as a Real, so that there is no padding
    int feature;
    int n_rows;
};

// One tree's part of one level: a run in each of two parallel arrays, to be copied to position
// `first` of the finished arrays.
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

// The rows that boosting scores; see gputree/engine/protocols/boosting.py.
struct ScoredRows {
    u64 targets;  // the address of float64s
    u64 weights;  // likewise, or 0
    double weight_unit;
    double weight_scale;
    int n_rows;
};
