"""What a tree that is grown again, after its rows have changed, asks of a backend."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from gputree.engine.protocols.cart import CartWorkspace
from gputree.engine.protocols.core import Level


class NodeChanges(NamedTuple):
    """How a node differs from the one of an earlier cached. Added rows have the top numbers."""

    cached: Any
    n_added: int
    removed: np.ndarray


class IncrementalWorkspace[AnyLevel: Level](CartWorkspace[AnyLevel], Protocol):
    def close_nodes(self, level: AnyLevel, node: np.ndarray) -> AnyLevel:
        """The same level, with these nodes no longer open."""

    def reuse_cache(self, changes: dict[int, NodeChanges]) -> dict[int, Any]:
        """Offer earlier cache for the next search's nodes; the result fills with its own.

        A backend that counts rows faster than it could keep cache leaves it empty.
        """
