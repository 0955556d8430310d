"""Notice unseen categories that suggest a mistake, such as another spelling than in training."""

import numpy as np

from gputree.schema.columns import CategoryColumn
from gputree.schema.values import MISSING_CODE, Values

MOST_COMPARED = 1000  # a change of spelling shows in the commonest unseen values


def describe_unseen(column: CategoryColumn, values: Values, numbers: np.ndarray) -> str | None:
    """Say what is suspect in factorised `values`, whose dictionary is encoded as `numbers`.

    The message has no counts in it, so that Python shows it only once for many similar batches.
    """
    is_seen = numbers >= 0
    if is_seen.all() or not len(column.levels) or column.is_withheld:
        return None
    assert values.codes is not None
    n_rows = np.bincount(values.codes[values.codes != MISSING_CODE], minlength=len(numbers))
    unseen = np.flatnonzero(~is_seen & (n_rows > 0))
    commonest = values.data[unseen[np.argsort(-n_rows[unseen], kind="stable")[:MOST_COMPARED]]]
    if pair := column.lookalike(commonest):
        return (
            f"holds {pair[0]!r}, which was not seen in training, although {pair[1]!r} was. "
            "The model takes them for different values; write them as in training."
        )
    # More than half of the rows, but never a single row, which proves nothing.
    if n_rows[unseen].sum() > max(n_rows.sum() / 2, 1):
        return (
            f"mostly holds values that were not seen in training, such as {_quoted(commonest[0])}; "
            f"the model knows values such as {_quoted(column.levels[0])}."
        )
    return None


def _quoted(value: object) -> str:
    return repr(value) if isinstance(value, str) else str(value)
