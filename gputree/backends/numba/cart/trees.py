"""Growing whole trees: several on one thread, or one on several threads."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.cart.grower import Grower, Start
from gputree.backends.numba.cart.growth import FILL, GROW, MEASURE, SPLIT
from gputree.backends.numba.cart.pieces import Piece
from gputree.cells import float_type
from gputree.engine.problem import Problem
from gputree.engine.protocols.cart import WholeTree
from gputree.engine.protocols.shards import RootWeight
from gputree.ranges import slices
from gputree.threads import Threads
from gputree.tuning import Tuning

SUBTREES_PER_THREAD = 4  # so many that the threads finish at about the same time
LOPSIDED_FACTOR = 32


class Branch(NamedTuple):
    """A node of a tree that threads share, yet to be visited."""

    start: Start
    parent: tuple[int, int] | None = None  # its piece, and the side
    histogram: np.ndarray | None = None

    @property
    def count(self) -> int:  # type: ignore[override]
        return np.asarray(self.start.count).item()


@dataclass
class Growing:
    """One call's rows and weights. All calls on one table take turns on the `idle` growers."""

    problem: Problem
    sizes: Tuning
    threads: Threads
    new_grower: Callable[[], Grower]
    idle: deque[Grower]
    weights: np.ndarray | None
    included: np.ndarray | None
    on_rows_done: Callable[[int], None]
    rows: np.ndarray | None = None
    targets: np.ndarray | None = None  # in place of the problem's
    root: RootWeight = field(default=RootWeight(0, 0))

    @contextmanager
    def _grower(self) -> Iterator[Grower]:
        try:
            grower = self.idle.pop()
        except IndexError:
            grower = self.new_grower()
        grower.use_rows(self.weights, self.included, self.rows, self.targets)
        grower.growth.root_weight, grower.growth.root_shift = self.root
        yield grower
        self.idle.append(grower)

    def _on_pause(self, rows_done: int) -> None:
        if self.threads.abandoned.is_set():
            raise CancelledError
        self.on_rows_done(rows_done)

    def on_one_thread(self, start: Start, together: bool = False) -> list[WholeTree]:
        with self._grower() as grower:
            piece = grower.run(GROW, start, self._on_pause)
            return piece.trees(grower.growth.nodes.roots, self._cell_type, together)

    @property
    def _cell_type(self) -> np.dtype:
        return float_type(self.problem.table.dtype)

    def on_all_threads(self, start: Start) -> list[WholeTree]:
        """Split the large nodes a level at a time, then give each thread whole subtrees."""
        self.rows = np.empty(self.problem.table.shape[0], np.int32)
        large, small = [self._measured_root(start)], list[Branch]()
        least = self.sizes.block_cells // 2 // self.problem.features.n_drawn
        most = max(large[0].count // (SUBTREES_PER_THREAD * self.threads.count), least)
        pieces, parents = list[Piece](), list[tuple[int, int] | None]()
        depth, usual_depth = 0, 2 * (SUBTREES_PER_THREAD * self.threads.count).bit_length()
        while large:
            depth += 1
            if (
                depth == usual_depth
            ):  # a lopsided tree, whose levels cost less than their threads do
                most = max(most, LOPSIDED_FACTOR * least)
            found = self.threads.map(self._split, large)
            parents += [each.parent for each in large]
            families = [
                [Branch(child, (len(pieces) + at, side)) for side, child in children]
                for at, (_, children, _) in enumerate(found)
            ]
            pieces += [piece for piece, _, _ in found]
            children = self._with_histograms(families, [histogram for _, _, histogram in found])
            small += [each for each in children if each.count <= most]
            large = sorted((each for each in children if each.count > most), key=_larger_first)
        small.sort(key=_larger_first)
        pieces += self.threads.map(self._grow_subtree, small)
        parents += [each.parent for each in small]
        whole = Piece.join(pieces, [each for each in parents if each])
        return whole.trees(np.zeros(1, np.int64), self._cell_type, False)

    def _measured_root(self, start: Start) -> Branch:
        with self._grower() as grower:
            grower.run(MEASURE, start, lambda _: None)
            growth = grower.growth
            self.root = RootWeight(growth.weight, growth.weight_shift)
            grid = growth.weight_shift, growth.target_shift.copy(), growth.centre.copy()
            root = Start(start.path, 0, growth.count, 0, np.inf, True, *grid)
            has_histogram = growth.count >= growth.min_row_histogram_rows
        return Branch(root, None, self._histograms([Branch(root)])[0] if has_histogram else None)

    def _split(self, branch: Branch) -> tuple[Piece, list[tuple[int, Start]], np.ndarray | None]:
        """The node, its children with the larger first, and its histogram if they can use it."""
        with self._grower() as grower:
            piece = grower.run(SPLIT, branch.start, self._on_pause, branch.histogram).copy()
            growth = grower.growth
            children = [grower.waiting_node(at) for at in range(growth.waiting.height)]
            waiting = growth.waiting
            is_needed = children and waiting.count[0] >= growth.min_row_histogram_rows
            is_needed = is_needed and waiting.depth[0] < growth.max_depth
            return piece, children, grower.row_histogram.copy() if is_needed else None

    def _with_histograms(
        self, families: list[list[Branch]], histograms: list[np.ndarray | None]
    ) -> list[Branch]:
        needy = [pair for pair in zip(families, histograms, strict=True) if pair[1] is not None]
        filled = self._histograms([family[1] for family, _ in needy])
        for (family, parents), smaller in zip(needy, filled, strict=True):
            family[0] = family[0]._replace(histogram=parents - smaller)
            family[1] = family[1]._replace(histogram=smaller)
        return [child for family in families for child in family]

    def _histograms(self, branches: list[Branch]) -> list[np.ndarray]:
        def fill(part: tuple[int, slice]) -> np.ndarray:
            start, rows = branches[part[0]].start, part[1]
            start = start._replace(start=start.start + rows.start, count=rows.stop - rows.start)
            with self._grower() as grower:
                grower.run(FILL, start, self._on_pause)
                return grower.row_histogram.copy()

        size = sum(each.count for each in branches) // (2 * self.threads.count) + 1
        parts = [
            (at, rows) for at, each in enumerate(branches) for rows in slices(each.count, size)
        ]
        totals = dict[int, np.ndarray]()
        for (at, _), histogram in zip(parts, self.threads.map(fill, parts), strict=True):
            totals[at] = totals[at] + histogram if at in totals else histogram
        return list(totals.values())

    def _grow_subtree(self, branch: Branch) -> Piece:
        with self._grower() as grower:
            return grower.run(GROW, branch.start, self._on_pause, branch.histogram).copy()


def _larger_first(branch: Branch) -> int:
    return -branch.count
