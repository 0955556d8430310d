"""What a tree that is grown again, after its rows have changed, asks of a backend."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from gputree.engine.protocols.cart import CartWorkspace
from gputree.engine.protocols.core import Level


class Changes(NamedTuple):
    """How a node differs from the one of an earlier memo. Added rows have the top numbers."""

    memo: Any
    n_added: int
    removed: np.ndarray


class IncrementalWorkspace[AnyLevel: Level](CartWorkspace[AnyLevel], Protocol):
    def settle(self, level: AnyLevel, node: np.ndarray) -> AnyLevel:
        """The same level, with these nodes no longer open."""

    def recall(self, changes: dict[int, Changes]) -> dict[int, Any]:
        """Offer earlier memos for the next search's nodes; the result fills with its own.

        A backend that counts rows faster than it could keep memos leaves it empty.
        """
