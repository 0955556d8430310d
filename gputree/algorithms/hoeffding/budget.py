"""Dividing the memory cap among the schema, the tree and the histograms."""

from dataclasses import dataclass

import numpy as np

from gputree.engine.protocols.hoeffding import LEAF_BINS, n_places
from gputree.tree import Tree

MIB = 1 << 20
# Generous enough for the growing tree, the published one, and all that they derive to predict.
NODE_BYTES, NODE_BYTES_PER_CLASS, ROUTE_BYTES, LOOKUP_BYTES_PER_LEVEL = 280, 48, 48, 3
SLOT_BYTES = 40  # beside its edges and sums
FIXED_BYTES = 32 << 10  # Python's own objects

type Count = int | np.integer | np.ndarray


@dataclass(frozen=True)
class Budget:
    total: int
    max_categories: int
    schema_bytes: int = 0  # in use, with the classes

    @property
    def for_schema(self) -> int:
        return self.total // 8

    @property
    def for_tree(self) -> int:
        return self.total // 4

    def cost_of(
        self, n_nodes: int, n_classes: int, n_category_tests: Count, n_routes: Count
    ) -> Count:
        """Return the bytes that a tree of this size may come to need.

        A category test is priced for as many levels as its column could ever have.
        """
        n_levels = min(self.max_categories, self.for_schema // ROUTE_BYTES)
        return (
            n_nodes * (NODE_BYTES + NODE_BYTES_PER_CLASS * n_classes)
            + n_category_tests * LOOKUP_BYTES_PER_LEVEL * n_levels
            + n_routes * ROUTE_BYTES
        )

    def tree_room(self, tree: Tree, n_classes: int) -> int:
        """Return the bytes left for the tree; negative if new classes or a lower cap took them."""
        n_tests, n_routes = np.count_nonzero(tree.is_categorical), len(tree.categories.keys)
        return self.for_tree - int(self.cost_of(tree.node_count, n_classes, n_tests, n_routes))

    def n_slots(self, tree: Tree, n_levels: np.ndarray, n_classes: int) -> int:
        """How many histograms there may be. A tree that is full needs none."""
        room, schema = self.tree_room(tree, n_classes), max(self.for_schema, self.schema_bytes)
        left = self.total - FIXED_BYTES - schema - self.for_tree + min(room, 0)
        slot = SLOT_BYTES + 8 * (len(n_levels) * LEAF_BINS + n_places(n_levels) * n_classes)
        is_full = tree.node_count > 1 and room < self.cost_of(2, n_classes, 0, 0)
        if left < (0 if is_full else slot):
            raise ValueError(
                f"max_memory_mb={self.total / MIB:g} is too little for {len(n_levels):,} columns, "
                f"{n_levels.sum():,} categories, {n_classes:,} classes and the tree so far, with "
                f"{slot / MIB:.3g} MiB for a leaf's histogram. Raise it."
            )
        return 0 if is_full else left // slot
