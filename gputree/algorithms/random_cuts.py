"""One random threshold per node and feature, as in extremely randomised trees."""

import numpy as np

from gputree.backends.candidates import Candidates, Proposals
from gputree.backends.draws import random_bits, uniform
from gputree.backends.problem import Features
from gputree.backends.protocol import LEFT_GROUP, N_SIDE_GROUPS, Level, Workspace
from gputree.backends.scoring import NodeTable, Scorer, rows_of
from gputree.tree import CategoryRoutes


def propose_random_cuts(
    workspace: Workspace,
    level: Level,
    table: NodeTable,
    features: Features,
    node: np.ndarray,
    feature: np.ndarray,
) -> Proposals:
    lowest, highest = workspace.value_ranges(level, node, feature)
    bits = random_bits(table.path[node], feature)
    share = uniform(bits)
    drawn, pivot = lowest * (1 - share) + highest * share, lowest
    # As float32 if that fits, so that the table's own float type makes no difference.
    for dtype in (lowest.dtype, np.float32):
        rounded = drawn.astype(dtype)
        pivot = np.where((lowest <= rounded) & (rounded < highest), rounded, pivot)
    pivot = np.nan_to_num(pivot) + 0
    # A constant feature can still part its missing rows from the rest.
    missing_right = (bits & 1 == 1) | (lowest == highest)

    groups = workspace.group_sums(level, node, feature, pivot)
    sums = np.zeros((N_SIDE_GROUPS + 1, len(node), table.criterion.n_channels), np.int64)
    sums[groups.group, groups.pair] = groups.sums
    missing = sums[N_SIDE_GROUPS].T
    left = sums[LEFT_GROUP].T + missing * ~missing_right
    score = Scorer(table, node).admitted_score(left, features.directions[feature])
    return Proposals(
        Candidates(node, score, feature, pivot, missing_right),
        rows_of(table.criterion, left),
        rows_of(table.criterion, missing) > 0,
        CategoryRoutes(),
    )
