"""Contingency tables of many nodes and features at once, and the splits made from them."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from gputree.engine.elementwise import real
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.multiway import MultiwayWorkspace
from gputree.engine.scoring import NodeTable, rows_of, weight_of
from gputree.ranges import offsets, places
from gputree.tree import NO_CHILD, CategoryRoutes

MAX_DENSE_GROUPS = 32  # with more, a table lists only the groups that its node has


class Splits(NamedTuple):
    """Splits of a level's nodes. `child_rows` and `child_weight` list every split's children.

    They leave out the `shared_rows`, whose value is missing and which go to every child.
    """

    node: np.ndarray
    feature: np.ndarray
    low: np.ndarray
    high: np.ndarray
    shared_rows: np.ndarray
    n_children: np.ndarray
    child_rows: np.ndarray
    child_weight: np.ndarray  # on the parent's grid
    routes: CategoryRoutes

    @classmethod
    def join(cls, parts: list[Self]) -> "Splits":
        columns = map(np.concatenate, zip(*(part[:-1] for part in parts), strict=True))
        return cls._make([*columns, CategoryRoutes.join([part.routes for part in parts])])


class Tables(NamedTuple):
    """For pairs of a node and a feature: the sums of each group, in the order of the groups.

    Tables of one width are padded with groups of no rows.
    """

    slot: np.ndarray  # the place of the pair's node among those asked for
    feature: np.ndarray
    group: np.ndarray  # (width, pairs): a category, or the feature's number of levels for missing
    sums: np.ndarray  # (channels, width, pairs)
    rows: np.ndarray  # (width, pairs)

    def winners(self, best_feature: np.ndarray) -> np.ndarray:
        """Return the pairs whose feature is their node's best."""
        return np.flatnonzero(best_feature.take(self.slot) == self.feature)

    def at(self, pairs: np.ndarray) -> "Tables":
        return Tables(*(each[..., pairs] for each in self))

    def splits(self, table: NodeTable, nodes: np.ndarray, leader: np.ndarray) -> Splits:
        """Make a split of each table. Groups that have the same `leader` go to one child.

        A leader is the first group of its child. The rows of a group whose leader is NO_CHILD are
        shared among all the children.
        """
        node, has_rows = nodes.take(self.slot), self.rows > 0
        leads = has_rows & (leader == np.arange(len(leader))[:, None])
        child = np.take_along_axis(leads.cumsum(axis=0, dtype=np.int32) - 1, leader, axis=0)
        pair, group = np.nonzero((has_rows & (leader != NO_CHILD)).T)
        child, n_children = child[group, pair], leads.sum(axis=0)
        weight = weight_of(table.criterion, self.sums, table.grid.weight_shift.take(node))
        child_sums = child_rows, child_weight = np.zeros((2, n_children.sum()), np.int64)
        for sums, amounts in zip(child_sums, (self.rows, weight), strict=True):
            np.add.at(sums, offsets(n_children).take(pair) + child, amounts[group, pair])
        routes = CategoryRoutes(CategoryRoutes.key_of(node[pair], self.group[group, pair]), child)
        shared_rows, no_cut = (self.rows * (leader == NO_CHILD)).sum(axis=0), np.zeros(len(node))
        return Splits(
            node,
            self.feature,
            no_cut,
            no_cut,
            shared_rows,
            n_children,
            child_rows,
            child_weight,
            routes,
        )

    def own_leaders(self) -> np.ndarray:
        """Return the leaders that give each group a child of its own."""
        return np.broadcast_to(np.arange(len(self.rows))[:, None], self.rows.shape)

    def weights(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        """The classes' sums in the user's units."""
        by_class = real(self.sums[: table.criterion.n_classes])
        if table.criterion.weighted:
            by_class *= np.ldexp(1.0, -table.grid.weight_shift.take(nodes.take(self.slot)))
        return by_class


def table_sizes(n_levels: np.ndarray, count: np.ndarray) -> np.ndarray:
    """About how many groups the tables of each node hold."""
    is_dense = n_levels < MAX_DENSE_GROUPS
    size = np.full(len(count), (n_levels[is_dense] + 2).sum())
    for levels in n_levels[~is_dense].tolist():
        size += np.minimum(count, levels)
    return size


def contingency_tables(
    workspace: MultiwayWorkspace[Level],
    level: Level,
    table: NodeTable,
    nodes: np.ndarray,
    n_levels: np.ndarray,
) -> Iterator[Tables]:
    """Yield the tables of every unordered feature in these nodes, batched by similar width."""
    size_class = np.where(n_levels < MAX_DENSE_GROUPS, n_levels // 12, -1)
    for own_class in np.unique(size_class[n_levels > 0]).tolist():
        features = np.flatnonzero((size_class == own_class) & (n_levels > 0))
        slot, feature = np.arange(len(nodes)).repeat(len(features)), np.tile(features, len(nodes))
        if own_class < 0:
            yield from _sparse_tables(workspace, level, table, nodes, slot, feature)
            continue
        width = int(n_levels[features].max()) + 1
        sums = workspace.tabulate(level, nodes, features, width).reshape(-1, width, len(slot))
        group = np.broadcast_to(np.arange(width)[:, None], (width, len(slot)))
        yield Tables(slot, feature, group, sums, rows_of(table.criterion, sums))


def _sparse_tables(
    workspace: MultiwayWorkspace[Level],
    level: Level,
    table: NodeTable,
    nodes: np.ndarray,
    slot: np.ndarray,
    feature: np.ndarray,
) -> Iterator[Tables]:
    groups = workspace.group_sums(level, nodes.take(slot), feature)
    count = np.bincount(groups.pair, minlength=len(slot))
    starts, size_class = offsets(count), np.frexp(np.maximum(count, 4) - 1)[1]
    for own_class in np.unique(size_class).tolist():
        pairs = np.flatnonzero(size_class == own_class)
        own = count.take(pairs)
        place, pair = places(own), np.arange(len(pairs)).repeat(own)
        source = starts.take(pairs).repeat(own) + place
        group = np.full((own.max(), len(pairs)), -1)
        sums = np.zeros((table.criterion.n_channels, *group.shape), np.int64)
        group[place, pair], sums[:, place, pair] = groups.group[source], groups.sums[source].T
        yield Tables(slot[pairs], feature[pairs], group, sums, rows_of(table.criterion, sums))
