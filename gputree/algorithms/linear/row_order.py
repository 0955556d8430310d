"""An order of a table's rows that depends on their values, and not on the order they came in.

Samples are drawn and floats are added in this order, so a shuffled table gives the same tree.
"""

import numpy as np

from gputree.cells import float_type
from gputree.engine.draws import mix
from gputree.engine.sorting import sort_in_segments


def sorted_rows(table: np.ndarray, target: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return the rows of positive weight, sorted by target, each column in turn, and weight.

    Unlike a hash of the values, a row's place does not change with a column's unit, and equal rows
    get different places.
    """
    order = np.arange(len(table)) if weights is None else np.flatnonzero(weights)
    # The places in `order` of the rows that still tie, and the length of each run of them.
    tied, count = np.arange(len(order)), np.array([len(order)])
    for key in (target, *table.T, *([] if weights is None else [weights])):
        rows = order[tied]
        values = np.fmin(key[rows], np.inf, dtype=float_type(key.dtype)) + 0  # no NaN, nor -0.0
        [within], [ties_next] = sort_in_segments(values[None], count)
        order[tied] = rows[within]
        count = np.diff(np.flatnonzero(~ties_next), prepend=-1)
        tied, count = tied[(count > 1).repeat(count)], count[count > 1]
        if not len(tied):
            break
    return order


def row_hashes(order: np.ndarray, n_rows: int) -> np.ndarray:
    """For each row of the table, 32 random bits that follow from its place in the order."""
    hashes = np.zeros(n_rows, np.uint32)
    hashes[order] = mix(np.arange(len(order), dtype=np.uint64)) >> 32
    return hashes


def sampled_rows(order: np.ndarray, most: int) -> np.ndarray:
    """Return about `most` rows, or all. They are hashed, as every n-th could match a pattern."""
    if len(order) <= most:
        return order
    return order[mix(np.arange(len(order), dtype=np.uint64)) < 2**64 // len(order) * most]
