"""What a tree that is grown again, after its rows have changed, asks of a backend."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from gputree.engine.protocols.cart import CartWorkspace
from gputree.engine.protocols.core import Level


class NodeCache(Protocol):
    """What a backend keeps of one node's search for the next fit. Callers read only its size."""

    @property
    def nbytes(self) -> int: ...


class NodeChanges[Cache: NodeCache](NamedTuple):
    """How a node's rows differ from those of the matching node of the previous fit."""

    cached: Cache
    n_added: int  # the added rows have the highest row numbers
    removed: np.ndarray


class IncrementalWorkspace[AnyLevel: Level](CartWorkspace[AnyLevel], Protocol):
    def close_nodes(self, level: AnyLevel, node: np.ndarray) -> AnyLevel:
        """Leave these nodes out of the search. Returns the level with the nodes still open."""

    def reuse_cache(self, changes: dict[int, NodeChanges]) -> Mapping[int, NodeCache]:
        """Search the next level by updating these nodes' caches from the previous fit.

        Returns the caches of that level's nodes, which are filled in as it is searched. A backend
        that sums rows faster than it could update a cache leaves the result empty.
        """
