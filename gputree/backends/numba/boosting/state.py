"""All that the threads of a boosted fit know.

Each thread is a `Member` of one `Team`. The first is the leader: it decides what happens next, and
posts the work in *parts*, one for each member. A part is a *shard* of the rows, or some features.
"""

import numpy as np

from gputree.backends.numba.boosting.bins import Bins
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.runtime.records import Bytes, Doubles, Hashes, Ints, Longs, Record

# The work that the leader can post.
LIST_ROWS, PART_ROWS, LOAD_ROWS, MERGE_HISTOGRAMS, SEARCH, NUMBER_LEAVES = range(6)
DRAW_BAG, UPDATE_GRADIENTS, SUM_LEAVES, ADD_STEPS = range(6, 10)

# The words of a bin, as in cart/sums.py. A node's sums have one more.
AMOUNT, MASS, SPREAD, COUNT, BIN_WORDS = range(5)
FRACTIONS, NODE_WORDS = BIN_WORDS, BIN_WORDS + 1
LOWEST, HIGHEST, HEAVIEST, N_EXTREMES = range(4)  # of a node's gradients and weights
N_STATISTICS = 3  # of a finished node: its weight, mean and impurity
NO_HISTOGRAM = -1
BLOCK_ROWS = 256  # that pass through several short loops together
REPORT_WORDS = 16  # for each part, so that no two write to one cache line


class GrowingNodes(Record):
    """In the order in which they were made. Siblings are neighbours."""

    size: int
    depth: Ints
    path: Hashes
    tag: Ints  # that its rows have in `Team.leaves`; the larger child keeps its parent's
    starts: Ints  # (nodes, shards): its ranges of `Team.rows`
    counts: Ints
    histogram: Ints  # its slot in `Team.histograms`

    extremes: Doubles
    weight_shift: Longs
    target_shift: Longs
    centre: Doubles
    sums: Longs
    score_scale: Doubles
    statistics: Doubles
    lower: Doubles  # the range that monotonic constraints leave for its value
    upper: Doubles

    # Its best split, which is made only if it gets a `first_child`.
    first_child: Ints
    gain: Doubles
    feature: Ints
    low: Doubles
    low_code: Ints
    high: Doubles
    missing_right: Bytes
    has_missing: Bytes
    first_route: Longs
    set_size: Ints
    n_routes: int
    routes: Ints  # as `Growth.set_routes`


class FinishedNodes(Record):
    """In level order. The fields are those of `Grown`."""

    origin: Ints  # the node's number in `GrowingNodes`
    feature: Ints
    low: Doubles
    high: Doubles
    missing_seen: Bytes
    n_rows: Ints
    statistics: Doubles
    n_routes: int
    route_keys: Longs
    route_children: Ints


class Scoring(Record):
    """The arrays of `NumpyScores`, and the arguments of the method that is running."""

    n_rows: int
    n_columns: int
    targets: Doubles
    weights: Doubles  # relative ones, or empty if all are 1
    weights_on_grid: Longs
    scores: Doubles
    gradients: Doubles
    roles: Bytes
    is_whole_table: bool  # whether every row is in the bag
    leaves: Ints

    seed: np.uint64
    share: float
    column: int
    loss: int
    parameter: float
    scale: float
    centres: Doubles
    scales: Doubles
    steps: Doubles
    leaf_sums: Longs  # (parts, nodes and padding)


class Team(Record):
    n_parts: int
    signals: Longs  # see team.py
    task: int
    is_shared: bool  # whether other threads may be working on the task's other parts
    reports: Longs  # (parts, REPORT_WORDS): what each part found
    real_reports: Doubles  # the same memory
    reported_routes: Ints  # (parts, `Growth.most_routes`)
    scoring: Scoring

    # The table.
    bins: Bins
    weights: Doubles  # empty if all are 1
    first_feature: Ints  # of each part, and then the number of features
    least_histogram_rows: int  # a smaller node is searched sooner row by row
    least_shared_cells: int  # less work than this is not worth posting

    # The tree that is growing.
    seed: np.uint64
    gradients: Doubles
    included: Bytes  # a mask of the rows, or empty
    rows: Ints
    leaves: Ints  # while the tree grows, each row's tag; negative outside the bag
    nodes: GrowingNodes
    finished: FinishedNodes
    n_splits_left: int
    is_best_first: bool
    n_waiting: int
    waiting: Ints  # a heap of the nodes that have a split to make
    leaf_of_tag: Ints
    root_weight: float
    root_shift: int

    histograms: Longs  # a slot for each shard but the first, and then those that nodes can have
    n_free: int
    free_slots: Ints

    # The arguments of the task.
    node: int
    slot: int  # to fill
    from_slot: int  # to subtract that one from
    n_unmerged: int  # histograms of other shards, which have yet to be added to it
    first_drawn: int
    end_drawn: int
    floor: Longs  # the bits of the highest `Growth.floor` of any part


class Member(Record):
    number: int
    order: int  # what Python asks of the leader
    budget: int  # rows to move before returning to Python
    team: Team
    growth: Growth  # the CART search's state, for one node at a time
    own_rows: Ints
    own_histograms: Longs
    block: Doubles  # (2, BLOCK_ROWS)
    block_sums: Longs  # (BLOCK_ROWS, BIN_WORDS)

    # The bins that could hold the node's best cut.
    n_live: int
    live: Longs
    live_bounds: Doubles
    is_live: Bytes
