"""One split per node: the best score, then the lowest feature and value, then missing-left."""

import numpy as np

from gputree.backends.numpy.state import Candidates


def reduce(candidates: Candidates, n_nodes: int) -> Candidates:
    """The winners, in the order of their nodes."""
    for field, sign in (("score", -1.0), ("feature", 1.0), ("low", 1.0), ("missing_right", 1.0)):
        rank = np.multiply(getattr(candidates, field), sign, dtype=np.float64)
        best = np.full(n_nodes, np.inf)
        np.minimum.at(best, candidates.node, rank)
        candidates = candidates.at(np.flatnonzero(rank == best.take(candidates.node)))
        if len(candidates.node) == np.count_nonzero(best < np.inf):
            break
    winner = np.full(n_nodes, -1)
    winner[candidates.node] = np.arange(len(candidates.node))
    return candidates.at(winner[winner >= 0])
