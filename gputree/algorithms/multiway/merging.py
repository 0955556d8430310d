"""Merging the most alike groups of many contingency tables in step.

A *pair* is the table of one node and one feature. In an ordered feature only neighbours may merge,
except that the *floating* group, of missing values, may join any other.
"""

from typing import NamedTuple

import numpy as np

from gputree.algorithms.multiway.association import Association
from gputree.ranges import slices

COMPARED_AT_ONCE = 1 << 16


class Merger:
    """Each group remembers its most alike partner. A merge keeps the earlier group's place.

    After a merge, only the merged group searches for a partner at once. A group whose partner took
    part is marked stale, and searches again only when its remembered similarity is the highest.
    That is safe: only its similarity to the merged group can be higher, and the merged group has
    measured that.
    """

    def __init__(
        self,
        association: Association,
        sums: np.ndarray,
        rows: np.ndarray,
        floating: np.ndarray | None,
    ) -> None:
        """`floating` is each pair's floating group, or -1; None if the feature is unordered."""
        self._association, (self._width, n_pairs) = association, rows.shape
        self.sums, self.rows = sums.transpose(0, 2, 1).copy(), rows.T.copy()  # pairs, then groups
        self.n_groups = np.count_nonzero(self.rows, axis=1)
        self._leader = np.tile(np.arange(self._width), (n_pairs, 1))
        self._floating = None if floating is None else floating.copy()
        if floating is not None:
            self._link_neighbours(floating)
        self._similarity = np.full(self.rows.shape, -np.inf)
        self._partner = np.zeros(self.rows.shape, np.intp)
        self._is_stale = np.zeros(self.rows.shape, bool)
        pair, group = np.nonzero(self.rows * (self.n_groups > 2)[:, None])
        for some in slices(len(pair), COMPARED_AT_ONCE // (self._width if floating is None else 2)):
            self._find_best_partners(pair[some], group[some], only_later=True)

    def _link_neighbours(self, floating: np.ndarray) -> None:
        own = self._leader
        is_linked = (self.rows > 0) & (own != floating[:, None])
        self._earlier, self._later = np.full((2, *own.shape), -1)
        self._earlier[:, 1:] = np.maximum.accumulate(np.where(is_linked, own, -1), axis=1)[:, :-1]
        from_end = np.minimum.accumulate(np.where(is_linked, own, self._width)[:, ::-1], axis=1)
        self._later[:, :-1] = np.where(from_end < self._width, from_end, -1)[:, -2::-1]
        self._earlier[~is_linked] = self._later[~is_linked] = -1

    def _partners(self, pair: np.ndarray, group: np.ndarray, only_later: bool) -> np.ndarray:
        """A row of possible partners for each group, padded with -1."""
        if self._floating is None or (not only_later and (group == self._floating[pair]).any()):
            other = np.arange(self._width)
            may = (self.rows[pair] > 0) & (
                other > group[:, None] if only_later else other != group[:, None]
            )
            if self._floating is not None:
                is_near = (other == self._earlier[pair, group, None]) | (
                    other == self._later[pair, group, None]
                )
                floating = self._floating[pair, None]
                may &= is_near | (other == floating) | (group[:, None] == floating)
            return np.where(may, other, -1)
        floating = self._floating.take(pair)
        found = [self._earlier[pair, group]] * (not only_later) + [self._later[pair, group]]
        if floating.max() >= 0:
            found.append(np.where(floating == group, -1, floating))
        return np.column_stack(found)

    def _find_best_partners(
        self, pair: np.ndarray, group: np.ndarray, only_later: bool = False
    ) -> None:
        partners = self._partners(pair, group, only_later)
        at = np.flatnonzero(partners >= 0)
        asker, sums = at // partners.shape[1], self.sums.reshape(len(self.sums), -1)
        start = pair.take(asker) * self._width
        similarity = np.full(partners.shape, -np.inf)
        similarity.ravel()[at] = self._association.similarity(
            sums.take(start + group.take(asker), axis=1),
            sums.take(start + partners.take(at), axis=1),
        )
        best, own = (
            similarity.argmax(axis=1) + np.arange(0, similarity.size, partners.shape[1]),
            pair * self._width + group,
        )
        self._similarity.ravel()[own], self._partner.ravel()[own] = (
            similarity.take(best),
            partners.take(best),
        )
        self._is_stale.ravel()[own] = False

    def most_alike(self, pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One of the two most alike groups of each pair, and their similarity."""
        group = self._similarity[pair].argmax(axis=1)
        stale = np.flatnonzero(self._is_stale[pair, group])
        while len(stale):
            own = pair.take(stale)
            self._find_best_partners(own, group.take(stale))
            group[stale] = found = self._similarity[own].argmax(axis=1)
            stale = stale.compress(self._is_stale[own, found])
        return group, self._similarity[pair, group]

    def smallest(self, pair: np.ndarray) -> np.ndarray:
        """Return each pair's group of the fewest rows, after finding its best partner."""
        rows = self.rows[pair]
        group = np.where(rows > 0, rows, np.inf).argmin(axis=1)
        self._find_best_partners(pair, group)
        return group

    def merge(self, pair: np.ndarray, group: np.ndarray) -> None:
        """Merge each of these groups with its partner."""
        partner = self._partner[pair, group]
        kept, gone = np.minimum(group, partner), np.maximum(group, partner)
        kept_at, gone_at = pair * self._width + kept, pair * self._width + gone
        for values in (*self.sums, self.rows):
            flat = values.ravel()
            flat[kept_at] += flat.take(gone_at)
            flat[gone_at] = 0
        self.n_groups[pair] -= 1
        self._leader.ravel()[gone_at], self._similarity.ravel()[gone_at] = kept, -np.inf
        if self._floating is not None:
            floats = gone == self._floating.take(pair)
            self._floating[pair.compress(floats)] = -1
            later = np.where(floats, self._later.take(kept_at), self._later.take(gone_at))
            self._later.ravel()[kept_at] = later
            linked = np.flatnonzero(later >= 0)
            self._earlier[pair.take(linked), later.take(linked)] = kept.take(linked)
        partners = self._partner[pair]
        self._is_stale[pair] |= (partners == kept[:, None]) | (partners == gone[:, None])
        self._is_stale.ravel()[gone_at] = False
        self._find_best_partners(pair, kept)

    def leaders(self, pair: np.ndarray) -> np.ndarray:
        """For each group of these pairs, the place of the group that it has become part of."""
        leader = self._leader[pair]
        while (leader != (further := np.take_along_axis(leader, leader, axis=1))).any():
            leader = further
        return leader


class Pools(NamedTuple):
    """Tables in which groups with equal shares of the classes are already merged into *pools*.

    Such groups have a p-value of 1, so they would merge first anyway. A column of thousands of rare
    levels has only a few different shares.
    """

    sums: np.ndarray
    rows: np.ndarray
    pool: np.ndarray  # of each original group
    first: np.ndarray  # the first original group of each pool

    @classmethod
    def of(cls, by_class: np.ndarray, rows: np.ndarray) -> "Pools":
        pair, group = np.nonzero(rows.T)
        sums = by_class[:, group, pair]
        keys = np.vstack([sums[1:] / sums.sum(axis=0), pair])
        order = np.lexsort(keys)
        starts = np.append(True, np.diff(keys.take(order, axis=1)).any(axis=0))
        earliest = np.empty_like(order)
        earliest[order] = order.compress(starts).take(starts.cumsum() - 1)

        leads = np.zeros(rows.shape, bool)
        leads[group, pair] = earliest == np.arange(len(order))
        own = (leads.cumsum(axis=0) - 1)[group.take(earliest), pair]
        shape = (own.max() + 1, rows.shape[1])
        pools = cls(
            np.zeros((len(sums), *shape)),
            rows=np.zeros(shape, rows.dtype),
            pool=np.zeros(rows.shape, np.intp),
            first=np.zeros(shape, np.intp),
        )
        for pooled, amounts in zip(
            (*pools.sums, pools.rows), (*sums, rows[group, pair]), strict=True
        ):
            np.add.at(pooled, (own, pair), amounts)
        pools.pool[group, pair], pools.first[own, pair] = own, group.take(earliest)
        return pools

    def leaders(self, of_pools: np.ndarray) -> np.ndarray:
        """Turn the leader of each pool into the leader of each original group."""
        return np.take_along_axis(self.first, np.take_along_axis(of_pools, self.pool, 0), 0)
