"""What a Hoeffding tree keeps between batches, and its form in a model file."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gputree.algorithms.hoeffding.histograms import Histograms
from gputree.algorithms.hoeffding.journal import Journal
from gputree.algorithms.hoeffding.learner import NO_SLOT, Growth
from gputree.algorithms.hoeffding.tree_updates import class_weights
from gputree.engine.protocols.hoeffding import N_EDGES, n_places
from gputree.schema import RankedColumn, Schema
from gputree.schema.bounded import for_prediction
from gputree.storage.validation import MAX_COUNT, require
from gputree.training.batches import require_classes
from gputree.tree import Tree


@dataclass(frozen=True, eq=False)
class StreamState:
    schema: Schema  # as gputree/schema/bounded.py keeps it
    is_blank: np.ndarray  # per column: every value so far was missing
    is_narrow: bool  # float32 holds every value so far
    classes: np.ndarray
    growth: Growth
    journal: Journal = field(default_factory=Journal)  # of a call that has not succeeded

    def rolled_back(self) -> Self:
        """Undo the writes of any call that failed or was interrupted."""
        self.journal.undo()
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        self.rolled_back()
        return StreamState, (self.schema, self.is_blank, self.is_narrow, self.classes, self.growth)

    def to_record(self) -> dict[str, Any]:
        """Return plain data from which `from_record` rebuilds this state."""
        growth, columns = self.rolled_back().growth, enumerate(self.schema.columns)
        return {
            "origins": {at: own.cuts for at, own in columns if isinstance(own, RankedColumn)},
            "is_blank": self.is_blank,
            "is_narrow": self.is_narrow,
            "classes": self.classes,
            "low": growth.tree.low,
            "high": growth.tree.high,
            "slot": growth.slot,
            "traffic": growth.traffic,
            "n_unreviewed": growth.n_unreviewed,
            "is_weighted": growth.is_weighted,
            "histograms": growth.histograms.arrays,
        }

    @classmethod
    def from_record(cls, record: dict[str, Any], finished: Schema, tree: Tree) -> Self:
        """Rebuild the state from a model file, checking every index and count."""
        columns, n_levels, classes = list(finished.columns), finished.n_levels, record["classes"]
        for at, column in enumerate(columns):
            if isinstance(column, RankedColumn):
                origin = record["origins"][at]
                fits = origin.dtype == column.cuts.dtype and origin.shape in ((0,), (1,))
                require(fits, "a column's origin is malformed")
                columns[at] = column.with_training_values(origin)
        schema = replace(finished, columns=tuple(columns))
        require_classes(classes, "classes")
        require(classes.shape == class_weights(tree).shape[1:], "the classes do not match the tree")
        require(class_weights(tree).dtype == float, "the class weights have the wrong type")
        per_node = dict.fromkeys(("low", "high", "traffic"), np.zeros(tree.node_count))
        per_node["slot"] = np.zeros(tree.node_count, np.int64)
        _require_like(record, per_node | {"is_blank": np.zeros(len(columns), bool)})
        growing, is_narrow = (
            tree.with_cuts(record["low"], record["high"]),
            bool(record["is_narrow"]),
        )
        require(
            for_prediction(schema, growing, is_narrow)[1] == tree,
            "the stream's thresholds are not the tree's",
        )

        histograms = _histograms(record["histograms"], n_levels, len(classes))
        slot, n_unreviewed = record["slot"], record["n_unreviewed"]
        held = np.sort(slot[slot != NO_SLOT])
        require(
            (np.diff(held, prepend=-1, append=len(histograms)) > 0).all()
            and (tree.is_leaf | (slot == NO_SLOT)).all(),
            "a histogram belongs to no one leaf",
        )
        require(
            type(n_unreviewed) is int and 0 <= n_unreviewed <= MAX_COUNT,
            "`n_unreviewed` is not a count",
        )
        is_weighted = bool(record["is_weighted"])
        growth = Growth(
            growing, slot, record["traffic"], histograms, n_levels, n_unreviewed, is_weighted
        )
        return cls(schema, record["is_blank"], is_narrow, classes, growth)


def _require_like(arrays: dict[str, Any], examples: dict[str, np.ndarray]) -> None:
    for name, example in examples.items():
        is_like = (arrays[name].shape, arrays[name].dtype) == (example.shape, example.dtype)
        require(is_like, f"`{name}` has the wrong shape or type")


def _histograms(arrays: dict[str, Any], n_levels: np.ndarray, n_classes: int) -> Histograms:
    found, blank = (
        Histograms(**arrays),
        Histograms.blank(0, len(n_levels), n_places(n_levels), n_classes),
    )
    _require_like({name: each[:0] for name, each in arrays.items()}, blank.arrays)
    require(len(set(map(len, arrays.values()))) == 1, "the histograms' arrays differ in length")
    edges = found.edges
    require(edges[..., :-1] <= edges[..., 1:], "a histogram's edges are out of order")
    are_open = (edges[..., N_EDGES] == np.inf) & ((edges[..., 0] == np.inf) | (n_levels == 0))
    require(are_open, "a histogram has an edge too many")
    for name in ("sums", "n_rows", "due", "heaviest", "squares"):
        require(arrays[name] >= 0, f"`{name}` is negative or not a number")
    for name in ("sums", "n_rows", "due"):
        require(arrays[name] <= MAX_COUNT, f"`{name}` is too large")
    require(found.is_counting | (found.n_rows < N_EDGES), "a leaf has sampled too many rows")
    return found
