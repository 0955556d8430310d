"""All that one thread knows while it grows trees."""

import numpy as np

from gputree.backends.numba.columns import Columns
from gputree.backends.numba.runtime.records import (
    Bytes,
    Doubles,
    Flag,
    Hashes,
    Ints,
    Longs,
    Record,
    Shorts,
)
from gputree.backends.numba.sorting import Sorter

WHOLE_TREE = -1  # in place of a waiting root's count: its rows have yet to be listed


class Waiting(Record):
    """A stack of nodes to visit. The rows of each are `Growth.rows[start : start + count]`."""

    height: int
    link: Longs  # its place in `Nodes.children`; for a root, -1 less its number
    start: Longs
    count: Longs
    depth: Longs
    path: Hashes
    weakest_gain: Doubles  # of the splits above it
    histogram: Longs  # its place among the histograms of whole rows,
    has_histogram: Bytes  # and whether that has been filled, on the parent's grid
    has_grid: Bytes  # the parent's grid, which is the rest
    weight_shift: Longs
    target_shift: Longs  # (nodes, outputs)
    centre: Doubles


class Nodes(Record):
    """The nodes that have been visited, in that order. The fields are those of `Grown`."""

    size: int
    roots: Longs
    children: Ints  # (nodes, 2); negative in a leaf
    feature: Ints
    low: Doubles
    high: Doubles
    missing_seen: Bytes
    n_rows: Ints
    class_counts: Ints  # the statistics, if they are whole numbers
    statistics: Doubles
    gain: Doubles
    first_route: Longs
    n_routes: int
    routes: Ints  # twice a category, plus its child


class RowData(Record):
    codes: Shorts  # (features, code_step)
    code_step: int
    labels: Shorts  # (rows, outputs)
    targets: Doubles
    draws: Ints  # (trees, rows), or empty
    weights: Doubles  # likewise, or one set for all trees
    first_weight: int  # of the tree that is growing


class Growth(Record):
    # The fields of `Kind`.
    has_classes: Flag
    is_binary: Flag
    is_logarithmic: Flag
    has_several_outputs: Flag
    counts_rows: Flag
    has_random_cuts: Flag
    is_sparse: Flag

    # The problem.
    columns: Columns
    n_outputs: int
    n_classes: int
    n_first_classes: int  # of the first output
    whole_table: RowData
    local_table: RowData  # see local_rows.py
    origins: Ints  # where each of its rows is in the whole table
    local_from: int  # the height of the stack from which nodes use it, or -1
    table: RowData  # whichever of the two `rows` refers to
    included: Bytes  # a mask of the rows, or empty
    max_depth: int
    min_split_rows: int
    min_leaf_rows: int
    min_gain: float
    min_weight_fraction: float
    is_constrained: bool
    n_drawn: int
    directions: Ints  # of the features; only boosting's grower keeps to them
    level_weight: float
    gain_unit: float

    # Sizes that cannot change a tree.
    max_sorted_rows: int
    max_bins: int
    min_row_histogram_rows: int

    # The work.
    task: int
    budget: int  # cells to search before returning to Python
    most_routes: int  # that one split can add
    rows_done: int  # that have reached their leaves
    waiting: Waiting
    nodes: Nodes
    rows: Ints
    spare_rows: Ints

    # The tree that is growing.
    root_weight: float
    root_shift: int
    best_gains: Doubles  # under a limit on leaves: a heap of the gains that would be kept so far
    constant_ranges: Ints  # (features, 2): a range of `rows` in which a feature has no cut

    # The node that is being visited. An *item* is a row's position in it.
    start: int
    count: int
    path: np.uint64
    weight_shift: int
    target_shift: Longs
    centre: Doubles
    target_scales: Doubles
    factors: Doubles  # of the outputs' terms
    extremes: Doubles  # (outputs, 2)
    n_terms: int  # of several classes, only those present are counted
    n_first_terms: int
    term_of_class: Ints
    total: Longs
    weight: int
    fractions: int
    min_weight: int
    lower: float  # under monotonic constraints: the range of its children's means, on the grid
    upper: float
    score_scale: float
    slack: float
    mass: Longs  # per item; sums.py explains these three
    amounts: Longs
    spreads: Longs

    # Its best split so far.
    floor: float  # a gain below this cannot win
    score: float
    feature: int
    low: float
    low_code: int
    missing_right: bool
    set_size: int
    set_routes: Ints  # twice a code, plus its child
    high: float  # these two are known once the rows are parted
    has_missing: bool

    # Room for searching one feature.
    drawn: Ints
    direction: int  # its monotonic constraint
    codes: Shorts  # per item
    sides: Bytes
    lowest_code: int
    highest_code: int
    sorter: Sorter
    rank_keys: Ints
    left: Longs
    other_sums: Longs
    run_score: float
    histograms: Longs
    first_row_histogram: int

    # The features whose live bins are still to be searched.
    n_bounded: int
    bounded: Longs
    bounds: Doubles
    edge_terms: Doubles
    is_live: Bytes

    # Sets of categories.
    group_sums: Longs
    group_codes: Ints
    group_sides: Bytes
    code_sides: Bytes

    # Sparse tables.
    item_of_row: Ints
    n_entries: int
    stamp: int
    stamps: Longs  # per feature: `stamp` while it is wanted
