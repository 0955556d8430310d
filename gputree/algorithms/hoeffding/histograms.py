"""The histograms of the leaves that may still split, one slot each.

A leaf first samples: it notes a few values of each column, and sets its edges by those. Then it
counts. So bins suit the rows that reach the leaf now, whatever the stream began with.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from gputree.algorithms.hoeffding.edges import edges_between, recoded_edges, with_new_outer_bin
from gputree.algorithms.hoeffding.journal import Journal
from gputree.engine.protocols.backend import Backend
from gputree.engine.protocols.hoeffding import (
    LEAF_BINS,
    N_EDGES,
    RoutedRows,
    first_level_places,
    n_places,
)
from gputree.ranges import offsets, places

# The heaviest sampled row counts about 2**WEIGHT_BITS. These three keep every sum within 62 bits.
WEIGHT_BITS, MAX_WEIGHT_RATIO, MAX_COUNTED_ROWS = 23, 2.0**14, 1 << 24
CROWDED_SHARE = 1 / 8  # an outer bin with more than this share of a leaf's weight gets a new edge


class StreamRows(NamedTuple):
    table: np.ndarray  # float64
    label: np.ndarray
    weight: np.ndarray  # positive

    def take(self, index: np.ndarray) -> "StreamRows":
        return StreamRows(*(each.take(index, axis=0) for each in self))


@dataclass(frozen=True, eq=False)
class Histograms:
    """The arrays are written in place, and only through a journal. A free slot is all blank."""

    edges: np.ndarray  # (slots, features, LEAF_BINS); while sampling, each column's sorted values
    sums: np.ndarray  # (slots, places, classes), as engine/protocols/hoeffding.py lays them out
    is_counting: np.ndarray
    n_rows: np.ndarray  # sampled so far, or counted so far
    due: np.ndarray  # the rows at which a counting leaf is next judged
    heaviest: np.ndarray  # of the sampled rows
    squares: np.ndarray  # the sum of the counted rows' squared amounts

    @classmethod
    def blank(cls, n_slots: int, n_features: int, width: int, n_classes: int) -> Self:
        return cls(
            np.full((n_slots, n_features, LEAF_BINS), np.inf),
            np.zeros((n_slots, width, n_classes), np.int64),
            *(np.zeros(n_slots, kind) for kind in (bool, np.int64, np.int64, float, float)),
        )

    def __len__(self) -> int:
        return len(self.edges)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _blank(self, n_slots: int) -> Self:
        return self.blank(n_slots, self.edges.shape[1], *self.sums.shape[1:])

    def packed(self, kept: np.ndarray, n_slots: int) -> Self:
        """Return a copy with `n_slots` slots: first the `kept` ones, and then blank ones."""
        packed = self._blank(n_slots)
        for new, old in zip(packed.arrays.values(), self.arrays.values(), strict=True):
            old.take(kept, axis=0, out=new[: len(kept)], mode="clip")
        return packed

    def widened(
        self,
        old_levels: np.ndarray,
        n_levels: np.ndarray,
        level_places: dict[int, np.ndarray],
        n_classes: int,
        class_places: np.ndarray,
    ) -> Self:
        """Return a copy with room for new categories and classes; the old go to these places."""
        edges, parts = self.edges, [np.arange(len(n_levels) * LEAF_BINS)]
        for at, first in enumerate(first_level_places(n_levels).tolist()):
            if old_levels[at]:
                parts.append(first + level_places.get(at, np.arange(old_levels[at])))
            elif at in level_places:
                edges = edges.copy() if edges is self.edges else edges
                edges[:, at] = recoded_edges(edges[:, at], level_places[at])
        sums = np.zeros((len(self), n_places(n_levels), n_classes), np.int64)
        sums[:, np.concatenate(parts)[:, None], class_places] = self.sums
        return replace(self, edges=edges, sums=sums)

    def clear(self, journal: Journal, slot: np.ndarray) -> None:
        if len(slot):
            for own, blank in zip(
                self.arrays.values(), self._blank(1).arrays.values(), strict=True
            ):
                journal.write(own, slot, blank)

    def would_overflow(self, slot: np.ndarray, heaviest: np.ndarray | float) -> np.ndarray:
        is_too_heavy = heaviest > self.heaviest[slot] * MAX_WEIGHT_RATIO
        return self.is_counting[slot] & (is_too_heavy | (self.n_rows[slot] >= MAX_COUNTED_ROWS))

    def room(self, slot: np.ndarray, grace_period: int) -> np.ndarray:
        """How many more rows each slot takes before its edges are set or it is judged."""
        due = np.where(self.is_counting[slot], self.due[slot], min(grace_period, N_EDGES))
        return np.maximum(due - self.n_rows[slot], 1)

    def sample(
        self,
        journal: Journal,
        slot: np.ndarray,
        count: np.ndarray,
        rows: StreamRows,
        n_levels: np.ndarray,
        grace_period: int,
    ) -> None:
        """Add rows to the slots' samples, and set the edges of those that have enough.

        `rows` lists `count` rows for each slot in turn.
        """
        sample, n_rows = self.edges[slot], self.n_rows[slot] + count
        place = self.n_rows[slot].repeat(count) + places(count)
        values = np.where(np.isnan(rows.table) | (n_levels > 0), np.inf, rows.table)
        sample[np.arange(len(slot)).repeat(count), :, place] = values
        sample.sort(axis=-1)  # column by column, so no whole row is kept
        is_done = n_rows >= min(grace_period, N_EDGES)
        if is_done.any():
            sample[is_done] = edges_between(sample[is_done])
        heaviest = np.maximum(self.heaviest[slot], np.maximum.reduceat(rows.weight, offsets(count)))
        journal.write(self.edges, slot, sample)
        journal.write(self.heaviest, slot, heaviest)
        journal.write(self.n_rows, slot, n_rows * ~is_done)
        journal.write(self.is_counting, slot, is_done)
        journal.write(self.due, slot, grace_period)

    def count(
        self,
        journal: Journal,
        slot: np.ndarray,
        count: np.ndarray,
        rows: StreamRows,
        n_levels: np.ndarray,
        backend: Backend,
    ) -> None:
        """Add rows to the slots' sums. `rows` lists `count` rows for each slot in turn."""
        shift = WEIGHT_BITS - np.frexp(self.heaviest[slot])[1]
        amount = np.maximum(np.rint(np.ldexp(rows.weight, shift.repeat(count))), 1)
        of_row, whole, n_classes = slot.repeat(count), amount.astype(np.int64), self.sums.shape[2]
        routed = RoutedRows(rows.table, of_row, rows.label, whole, self.edges, n_levels, n_classes)
        journal.add(self.sums, *backend.stream_histogram(routed))
        journal.add(self.squares, of_row, amount * amount)
        journal.add(self.n_rows, slot, count)

    def binned(self) -> np.ndarray:
        """A view of the sums, shaped (slots, features, LEAF_BINS, classes)."""
        return self.sums[:, : self.edges.shape[1] * LEAF_BINS].reshape(*self.edges.shape, -1)

    def follow_drift(
        self, journal: Journal, slot: np.ndarray, latest: np.ndarray, n_levels: np.ndarray
    ) -> None:
        """Add an edge where a leaf's latest row lies in an outer bin that has filled up."""
        edges = self.edges[slot]
        n_below = (edges < latest[..., None]).sum(axis=-1)
        is_top = np.take_along_axis(edges, n_below[..., None], -1)[..., 0] == np.inf
        leaf, feature = np.nonzero((is_top | (n_below == 0)) & ~np.isnan(latest) & (n_levels == 0))
        sums = self.binned()[slot[leaf], feature, :-1]
        by_class, outer = sums.sum(axis=1), sums[np.arange(len(leaf)), n_below[leaf, feature]]
        # With one class so far, moving an edge loses nothing, and places a later change closely.
        is_pure = np.count_nonzero(by_class, axis=1) == 1
        chosen = is_pure | (outer.sum(axis=1) > CROWDED_SHARE * by_class.sum(axis=1))
        if not chosen.any():
            return
        leaf, feature = leaf[chosen], feature[chosen]
        edges, sums = with_new_outer_bin(
            edges[leaf, feature, :N_EDGES], sums[chosen], latest[leaf, feature]
        )
        own, feature, bins = slot[leaf, None], feature[:, None], np.arange(N_EDGES + 1)
        journal.write(self.edges, (own, feature, bins[:-1]), edges)
        journal.write(self.sums, (own, feature * LEAF_BINS + bins), sums)
