"""One thread's grower: its memory, and running the compiled loop on it."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.cart import growth as tasks
from gputree.backends.numba.cart.kinds import Kind
from gputree.backends.numba.cart.pieces import Piece
from gputree.backends.numba.cart.search.live_bins import MAX_BOUNDED, N_FIELDS
from gputree.backends.numba.cart.search.node_codes import MAX_RANKED
from gputree.backends.numba.cart.search.thresholds import MAX_COUNTED_WORDS
from gputree.backends.numba.cart.state import WHOLE_TREE, Growth, Nodes, RowData, Waiting
from gputree.backends.numba.columns import Columns
from gputree.backends.numba.runtime.scalars import LANES
from gputree.backends.numba.sorting import new_sorter
from gputree.engine.problem import Criterion, Problem
from gputree.engine.protocols.core import N_BINS
from gputree.tuning import Tuning

CELLS_BETWEEN_PAUSES = 1 << 24  # a tenth of a second or so, after which Ctrl-C can be seen
FIRST_NODES, FIRST_NODE_BYTES = 1 << 16, 1 << 24  # room for more is made as it is needed
MAX_HEIGHT = 34  # of the stack above its roots, since the smaller child is always visited first
LOCAL_CODES = 1 << 17  # that stay in a core's own cache
NEVER = 1 << 62


class Start(NamedTuple):
    """Nodes from which to grow. Each field is as in `Waiting`, or one value for all."""

    path: np.ndarray
    start: np.ndarray | int = 0
    count: np.ndarray | int = WHOLE_TREE  # type: ignore[assignment]
    depth: np.ndarray | int = 0
    weakest_gain: np.ndarray | float = np.inf
    has_grid: np.ndarray | bool = False
    weight_shift: np.ndarray | int = 0
    target_shift: np.ndarray | int = 0
    centre: np.ndarray | float = 0.0


def n_words(criterion: Criterion) -> int:
    """In the sums of some rows: see sums.py."""
    is_counted = criterion.whole_weights or not criterion.weighted
    return (criterion.n_classes or criterion.n_outputs + 2) + (not is_counted)


def n_row_histograms(n_rows: int, sizes: Tuning) -> int:
    return (n_rows // max(sizes.subtract_rows, 1)).bit_length() + 2


class Grower:
    def __init__(
        self, problem: Problem, kind: Kind, columns: Columns, targets: np.ndarray, sizes: Tuning
    ) -> None:
        criterion, limits, features = problem.criterion, problem.limits, problem.features
        n_rows, n_features, width = columns.n_rows, columns.n_features, n_words(criterion)
        n_levels, n_outputs = int(features.n_levels.max()), criterion.n_outputs
        n_bounded = min(MAX_BOUNDED, n_features, max(MAX_BOUNDED * 16 // width, 1))
        self._first_row_histogram = (n_bounded * N_BINS + 1) * width + MAX_COUNTED_WORDS
        self._row_histogram_words, least_rows = 0, NEVER
        n_kept = n_row_histograms(n_rows, sizes)
        if "first_row_bin" in vars(columns):
            n_bins = columns.first_row_bin.item(-1)
            self._row_histogram_words = n_bins * width
            least_rows = np.sort(columns.least_rows).item(n_features // 3)
            least_rows = max(least_rows, n_bins // n_features // 2, sizes.subtract_rows)
        self._n_outputs, self._own_rows = n_outputs, np.empty(n_rows, np.int32)
        self.growth = growth = Growth(
            **kind._asdict(),
            **_tables(problem, kind, columns, targets, sizes),
            columns=columns,
            n_outputs=n_outputs,
            n_classes=criterion.n_classes,
            n_first_classes=criterion.classes_per_output[0],
            max_depth=limits.max_depth,
            min_split_rows=limits.min_split_rows,
            min_leaf_rows=limits.min_leaf_rows,
            min_gain=limits.min_gain,
            min_weight_fraction=limits.min_weight_fraction,
            is_constrained=problem.is_constrained,
            n_drawn=features.n_drawn,
            directions=features.directions.astype(np.int32),
            level_weight=features.level_weight,
            gain_unit=criterion.gain_unit,
            max_sorted_rows=sizes.small_node_rows,
            max_bins=sizes.max_bins,
            min_row_histogram_rows=least_rows,
            budget=CELLS_BETWEEN_PAUSES,
            most_routes=n_levels + 1,
            waiting=Waiting(),
            nodes=_new_nodes(problem, kind),
            spare_rows=np.empty(n_rows, np.int32),
            best_gains=np.empty(min((limits.max_leaves or 1) - 1, n_rows)),
            constant_ranges=np.empty(2 * n_features, np.int32),
            target_shift=np.zeros(n_outputs, np.int64),
            centre=np.zeros(n_outputs),
            total=np.empty(width + 1, np.int64),
            mass=np.empty(n_rows, np.int64),
            amounts=np.empty(n_rows * n_outputs, np.int64),
            drawn=np.arange(n_features, dtype=np.int32),
            codes=np.empty(n_rows + LANES, np.uint16),
            sides=np.empty(n_rows, np.uint8),
            sorter=new_sorter(problem.table.nnz + 1 if kind.is_sparse else n_rows),
            rank_keys=np.empty(MAX_RANKED + LANES, np.int32),
            left=np.empty(2 * width, np.int64),
            other_sums=np.empty(width, np.int64),
            histograms=np.empty(
                self._first_row_histogram + n_kept * self._row_histogram_words, np.int64
            ),
            first_row_histogram=self._first_row_histogram,
            bounded=np.empty(n_bounded * N_FIELDS, np.int64),
            bounds=np.empty(n_bounded * 2 * N_BINS),
            edge_terms=np.empty(width),
            is_live=np.empty(N_BINS, np.uint8),
        )
        if kind.has_classes:
            growth.term_of_class = np.empty(criterion.n_classes, np.int32)
        else:
            growth.spreads, growth.extremes = np.empty(n_rows, np.int64), np.empty(2 * n_outputs)
            growth.factors, growth.target_scales = np.empty((2, n_outputs))
        if n_levels:
            growth.group_sums = np.empty((min(n_levels, n_rows) + 2) * width, np.int64)
            growth.group_codes, growth.set_routes = np.empty((2, n_levels + 2), np.int32)
            growth.group_sides, growth.code_sides = np.empty((2, n_levels + 2), np.uint8)
        if kind.is_sparse:
            growth.item_of_row = np.zeros(n_rows, np.int32)
            growth.stamps = np.zeros(n_features, np.int64)

    def use_rows(
        self,
        weights: np.ndarray | None,
        included: np.ndarray | None,
        rows: np.ndarray | None,
        targets: np.ndarray | None,
    ) -> None:
        """Threads that work on one tree share its list of `rows`."""
        growth = self.growth
        growth.rows = self._own_rows if rows is None else rows
        growth.whole_table.first_weight = 0
        growth.included = np.empty(0, np.uint8) if included is None else included.view(np.uint8)
        if targets is not None:
            growth.whole_table.targets = targets
        if weights is not None:
            setattr(growth.whole_table, "draws" if growth.counts_rows else "weights", weights)

    @property
    def row_histogram(self) -> np.ndarray:
        """That of a root."""
        return self.growth.histograms[self._first_row_histogram :][: self._row_histogram_words]

    def run(
        self,
        task: int,
        start: Start,
        on_pause: Callable[[int], None],
        histogram: np.ndarray | None = None,
    ) -> Piece:
        """`on_pause` is told how many more rows have reached their leaves."""
        growth, n_roots = self.growth, len(start.path)
        waiting, nodes = growth.waiting, growth.nodes
        if len(vars(waiting).get("link", ())) < n_roots + MAX_HEIGHT:
            _make_stack(waiting, n_roots + MAX_HEIGHT, self._n_outputs)
        for name, value in zip(start._fields, start, strict=True):
            getattr(waiting, name)[:n_roots] = value
        waiting.link[:n_roots], waiting.histogram[:n_roots] = -1 - np.arange(n_roots), 0
        waiting.has_histogram[:n_roots] = histogram is not None
        if histogram is not None:
            self.row_histogram[:] = histogram
        growth.task, waiting.height, nodes.size, nodes.n_routes = task, n_roots, 0, 0
        nodes.roots = np.empty(n_roots, np.int64)
        while True:
            growth.rows_done = 0
            status = _run_interruptibly(growth)
            if growth.columns.is_abandoned:
                raise CancelledError
            on_pause(growth.rows_done)
            if status == tasks.DONE:
                return Piece.of(nodes)
            if status == tasks.NEEDS_ROOM:
                _enlarge(nodes, growth.most_routes)

    def waiting_node(self, at: int) -> tuple[int, Start]:
        """A child that the task SPLIT left on the stack: its side, and how to go on from it."""
        waiting = self.growth.waiting
        fields = (getattr(waiting, name)[at : at + 1].copy() for name in Start._fields)
        return waiting.link.item(at) & 1, Start._make(fields)


def _run_interruptibly(growth: Growth) -> int:
    """Only the main thread sees Ctrl-C, so where one node may take long, that thread just waits."""
    is_long = growth.columns.n_rows * growth.n_drawn >= CELLS_BETWEEN_PAUSES // 4
    if not (is_long and threading.current_thread() is threading.main_thread()):
        return tasks.run(growth)
    run = tasks.run.compiled_for(growth)
    with ThreadPoolExecutor(1, "gputree") as pool:
        try:
            return pool.submit(run, growth).result()
        except BaseException:
            growth.columns.is_abandoned = True
            raise


def blank_growth(kind: Kind) -> Growth:
    """One with no memory, for compiling."""
    inner = {"columns": Columns(), "waiting": Waiting(), "nodes": Nodes(), "sorter": new_sorter(0)}
    inner |= dict.fromkeys(("whole_table", "local_table", "table"), RowData())
    return Growth(**kind._asdict(), **inner)


def _tables(
    problem: Problem, kind: Kind, columns: Columns, targets: np.ndarray, sizes: Tuning
) -> dict[str, object]:
    n_rows, n_features = problem.table.shape
    name = "labels" if kind.has_classes else "targets"
    whole, local = RowData(**{name: targets}), RowData()
    size = min(LOCAL_CODES, sizes.block_cells) // n_features
    # Every feature is copied, which only pays if each will be drawn often enough.
    if kind.is_sparse or n_rows < 4 * size or n_features > 16 * problem.features.n_drawn:
        size = 0
    if not kind.is_sparse:
        whole.codes, whole.code_step = columns.codes, columns.code_step
    if size:
        local.codes = np.empty((n_features, size | 63), np.uint16)
        local.draws, local.weights = np.empty(size, np.int32), np.empty(size)
        setattr(local, name, np.empty((size, targets.shape[1]), targets.dtype))
    origins = np.empty(size, np.int32)
    return {"whole_table": whole, "local_table": local, "table": whole, "origins": origins}


def _make_stack(waiting: Waiting, size: int, n_outputs: int) -> None:
    for name in (*Start._fields, "link", "histogram", "has_histogram"):
        shape = (size, n_outputs) if name in ("centre", "target_shift") else size
        setattr(waiting, name, np.empty(shape, waiting.dtype_of(name)))


def _new_nodes(problem: Problem, kind: Kind) -> Nodes:
    criterion, nodes = problem.criterion, Nodes(routes=np.empty(FIRST_NODES, np.int32))
    n_statistics = criterion.n_classes or criterion.n_outputs + 2
    size = max(min(FIRST_NODES, FIRST_NODE_BYTES // 8 // n_statistics), 1)
    statistics = "class_counts" if kind.has_classes and kind.counts_rows else "statistics"
    shapes = {"children": (size, 2), statistics: (size, n_statistics)}
    for name in {*Piece._fields, statistics} - {"routes", "statistics"} | {statistics}:
        setattr(nodes, name, np.empty(shapes.get(name, size), nodes.dtype_of(name)))
    return nodes


def _enlarge(nodes: Nodes, most_routes: int) -> None:
    def doubled(name: str, more: int = 0) -> None:
        old = getattr(nodes, name)
        new = np.empty((2 * len(old) + more, *old.shape[1:]), old.dtype)
        new[: len(old)] = old
        setattr(nodes, name, new)

    if nodes.size < len(nodes.feature):
        doubled("routes", most_routes)
        return
    for name in vars(nodes).keys() & {*Piece._fields[:-1], "class_counts"}:
        doubled(name)
