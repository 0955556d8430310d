"""Histograms that are an earlier tree's, plus the rows added since and less those removed."""

from dataclasses import replace

import numpy as np

from gputree.backends.numpy.histogram import Histograms, histogram
from gputree.backends.numpy.state import Level, Training
from gputree.backends.protocol import Batch, Changes
from gputree.ranges import offsets

ROWS_PER_CHANNEL = 2  # times `small_node_rows`: a smaller node is soon counted again


class Recall:
    def __init__(self, budget: int) -> None:
        self.changes: dict[int, Changes] = {}
        self.kept: dict[int, np.ndarray] = {}
        self._room = budget

    def histogram(
        self,
        training: Training,
        level: Level,
        batch: Batch,
        parents: Histograms | None,
        draw: range,
    ) -> Histograms:
        nodes, count = batch.nodes["node"].tolist(), batch.nodes["count"]
        known = {
            slot: changes
            for slot, node in enumerate(nodes)
            if (changes := self.changes.get(node))
            and changes.n_added + len(changes.removed) < count[slot] / 2
        }
        found = histogram(training, level, _adding_only(batch, known), parents, draw)
        losing = [slot for slot, changes in known.items() if len(changes.removed)]
        if losing:
            n_removed = np.array([len(known[slot].removed) for slot in losing])
            removed = replace(level, rows=np.concatenate([known[slot].removed for slot in losing]))
            own = replace(
                Batch.built_whole(batch.nodes[losing]),
                build_start=offsets(n_removed),
                build_count=n_removed,
            )
            found.sums[losing] -= histogram(training, removed, own, None, draw).sums
        for slot, changes in known.items():
            found.sums[slot] += changes.histogram

        least = ROWS_PER_CHANNEL * training.tuning.small_node_rows * training.criterion.n_channels
        for slot in np.flatnonzero(count >= least)[: self._room // found.sums[0].nbytes].tolist():
            self.kept[nodes[slot]] = found.sums[slot].copy()
            self._room -= found.sums[0].nbytes
        return found


def _adding_only(batch: Batch, known: dict[int, Changes]) -> Batch:
    """Rows keep their order in a node, so the added ones come last."""
    is_known, n_rows = np.zeros(len(batch.nodes), bool), batch.nodes["count"].copy()
    is_known[list(known)], n_rows[list(known)] = True, [each.n_added for each in known.values()]
    is_built = is_known | is_known[batch.sibling_slot]
    return replace(
        batch,
        build_start=np.where(
            is_built, batch.nodes["start"] + batch.nodes["count"] - n_rows, batch.build_start
        ),
        build_count=np.where(is_built, n_rows, batch.build_count),
        parent_slot=np.where(is_built, -1, batch.parent_slot),
    )
