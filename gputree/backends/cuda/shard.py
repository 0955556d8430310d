"""The CUDA primitives on some of a table's rows, and on subtrees gathered from several shards."""

from dataclasses import replace

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda import groups, levels, predict
from gputree.backends.cuda.boosting.scores import CudaScores
from gputree.backends.cuda.cart.histogram import histogram, make_tiles
from gputree.backends.cuda.device import Device
from gputree.backends.cuda.encode import encode
from gputree.backends.cuda.keys import keys_of, values_of
from gputree.backends.cuda.linear.quantized_rows import sampled_rows
from gputree.backends.cuda.state import Level, Nodes, Training
from gputree.backends.cuda.table import upload_categories
from gputree.backends.cuda.workspace import CudaWorkspace
from gputree.engine.candidates import Candidates
from gputree.engine.problem import Problem
from gputree.engine.protocols.boosting import ScoredRows
from gputree.engine.protocols.core import LARGE_NODE, MISSING_BIN, N_BINS, Groups, Roots
from gputree.engine.protocols.shards import SharedBins, SubtreeRoots
from gputree.engine.scoring import Grid
from gputree.engine.thresholds import Batch
from gputree.ranges import offsets
from gputree.tree import CategoryRoutes

TILE_ROWS = 8192


def last_keys(bins: SharedBins) -> np.ndarray:
    """The same bins as the kernels take them, by bisection, so that shards of both kinds add up."""
    infinity = np.full(bins.only_value.shape, np.inf, bins.centre.dtype)
    within, beyond = keys_of(-infinity), keys_of(infinity) + 1
    with np.errstate(all="ignore"):
        for _ in range(8 * within.itemsize):
            middle = within + (beyond - within) // 2
            is_within = bins.are_within(values_of(middle))
            within = np.where(is_within, middle, within)
            beyond = np.where(is_within, beyond, middle)
    within[:, MISSING_BIN] = np.iinfo(within.dtype).max
    return within


def _put_grid(training: Training, records: np.ndarray, grid: Grid) -> DeviceArray | None:
    """Write what `choose_grids` would. The records point into the result."""
    runtime, criterion = training.runtime, training.criterion
    records["weight_shift"] = grid.weight_shift
    records["weight_scale"] = np.ldexp(1.0, grid.weight_shift)
    if criterion.n_classes:
        return None
    shift = grid.target_shift.T.ravel()
    fields = {"centre": grid.centre.T.ravel(), "factor": grid.factors(criterion).T.ravel()}
    outputs = runtime.upload(
        runtime.struct("Output", len(shift), shift=shift, scale=np.ldexp(1.0, shift), **fields)
    )
    node_bytes = criterion.n_outputs * outputs.dtype.itemsize
    records["outputs"] = outputs.address + np.arange(len(records), dtype=np.uint64) * node_bytes
    records["target_shift"] = grid.target_shift.min(axis=0)
    return outputs


class CudaShard:
    def __init__(self, problem: Problem, chosen: SharedBins, device: Device) -> None:
        self._whole = training = encode(device, problem, last_keys(chosen))
        self._runtime = runtime = training.runtime
        self.only_value, has_guess = chosen.only_value.copy(), ~np.isnan(chosen.only_value)
        if has_guess.any():
            guesses = keys_of(chosen.only_value)
            guesses[~has_guess] = np.iinfo(guesses.dtype).max
            is_refuted = runtime.filled(0, "int", *guesses.shape)
            runtime.launch_threads(
                "check_only_values",
                training.table.n_rows * training.n_features,
                *(training.table.cells, training.codes, training.table.shape),
                *(runtime.upload(guesses), is_refuted),
            )
            self.only_value[runtime.download(is_refuted) != 0] = np.nan

    def scores(self, rows: ScoredRows) -> CudaScores:
        runtime, table = self._runtime, self._whole.table
        return CudaScores(runtime.device, rows, lambda tree: predict.leaves(tree, runtime, table))

    def start(self, roots: Roots) -> None:
        self._training = self._whole
        if roots.weights is not None:
            self._training = replace(self._whole, weights=self._runtime.upload(roots.weights))
        if roots.targets is not None:
            self._training = replace(self._training, targets=self._runtime.upload(roots.targets))
        self._enter(levels.root_nodes(self._training, roots))

    def _enter(self, nodes: Nodes) -> None:
        """Sums and splits are known only where all the shards' answers meet."""
        self._start, self.n_rows = nodes.ranges(self._runtime)
        unused = self._runtime.empty("int", 0)
        self._level = Level(
            self._training, 0, nodes, None, unused, unused, unused, levels.NO_NODES, open_rows=1
        )

    def _tiles(self, node: np.ndarray) -> DeviceArray:
        return make_tiles(self._training, node, self._start[node], self.n_rows[node], TILE_ROWS)

    def _launch_on_spans(self, kernel: str, result: DeviceArray | None) -> np.ndarray:
        training, nodes = self._training, self._level.nodes
        row_data = training.targets, training.weights, nodes.rows
        arguments = *row_data, *nodes.spans, training.table.shape, result
        self._runtime.launch_warps(kernel, nodes.n_spans, *arguments)
        return self._runtime.download(nodes.records)

    def extremes(self, node: np.ndarray) -> np.ndarray:
        criterion, outputs = self._training.criterion, None
        if not criterion.n_classes:
            outputs = self._runtime.filled(0, "Output", len(self.n_rows), criterion.n_outputs)
        records = self._launch_on_spans("find_extremes", outputs)[node]
        heaviest = values_of(records["heaviest"]) if criterion.weighted else np.ones(len(node))
        if outputs is None:
            return np.column_stack([np.zeros((len(node), 2)), heaviest])
        found = self._runtime.download(outputs)[node]
        lowest, highest = values_of(~found["inverted_lowest"]), values_of(found["highest"])
        return np.column_stack([-lowest, highest, heaviest])

    def use_grid(self, grid: Grid) -> None:
        with groups.edited_records(self._level) as records:
            self._level = replace(self._level, outputs=_put_grid(self._training, records, grid))

    def sums(self, node: np.ndarray) -> np.ndarray:
        sums = self._runtime.filled(0, "Sum", len(self.n_rows), self._training.criterion.n_channels)
        fractions = self._launch_on_spans("sum_rows", sums)["spread_fractions"]
        return np.column_stack([self._runtime.download(sums), fractions])[node]

    def histogram(self, node: np.ndarray, summed: np.ndarray, draw: range) -> np.ndarray:
        slots = np.zeros(len(node), LARGE_NODE)
        slots["node"], slots["start"] = node, self._start[summed]
        slots["count"] = self.n_rows[summed]
        built = histogram(self._training, self._level, Batch.built_whole(slots), None, draw)
        return self._runtime.download(built.sums)

    def rows_in_bins(
        self, node: np.ndarray, feature: np.ndarray, bins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        runtime, training = self._runtime, self._training
        is_first = (np.diff(node, prepend=-1) | np.diff(feature, prepend=-1)) != 0
        wanted = np.full((is_first.sum(), N_BINS), -1, np.int32)
        wanted[is_first.cumsum() - 1, bins] = np.arange(len(bins))
        tiles, features = self._tiles(node[is_first]), feature[is_first].astype(np.int32)
        arguments = (
            *(training.codes, self._level.nodes.rows, tiles, runtime.upload(features)),
            *(runtime.upload(wanted), training.table.shape),
        )
        counts = runtime.filled(0, "int", len(bins))
        runtime.launch("list_rows_in_bins", tiles.shape[0], *arguments, counts, None)
        n_rows = runtime.download(counts).astype(np.intp)
        cursors = runtime.upload(offsets(n_rows).astype(np.int32))
        rows = runtime.empty("int", int(n_rows.sum()))
        runtime.launch("list_rows_in_bins", tiles.shape[0], *arguments, cursors, rows)
        return runtime.download(rows).astype(np.intp), n_rows

    def group_sums(self, node: np.ndarray, feature: np.ndarray) -> Groups:
        return groups.group_sums(self._level, node, feature)

    def value_ranges(self, node: np.ndarray, feature: np.ndarray) -> np.ndarray:
        runtime, table, tiles = self._runtime, self._training.table, self._tiles(node)
        ranges, features = runtime.filled(0, "u64", len(node), 2), feature.astype(np.int32)
        arguments = table.cells, self._level.nodes.rows, tiles, runtime.upload(features)
        runtime.launch("find_value_ranges", tiles.shape[0], *arguments, table.shape, ranges)
        inverted_lowest, highest = runtime.download(ranges).astype(runtime.types["Key"]).T
        return np.column_stack([-values_of(~inverted_lowest), values_of(highest)])

    def side_sums(self, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray) -> np.ndarray:
        return groups.side_sums(self._level, node, feature, pivot)

    def rows_of(self, node: np.ndarray) -> np.ndarray:
        """The level's own list is as long as the shard, and unwritten where a leaf's rows were."""
        return self._runtime.download(sampled_rows(self._level, node, np.ones(len(node)))[0])

    def partition(self, splits: Candidates, routes: CategoryRoutes) -> tuple[np.ndarray, ...]:
        runtime, table, level, node = self._runtime, self._training.table, self._level, splits.node
        with groups.edited_records(level) as records:
            records["gain"][node], records["feature"][node] = 0, splits.feature
            records["low"][node] = keys_of(splits.low)
            records["missing_child"][node] = splits.missing_right
        tiles, counts = self._tiles(node), runtime.filled(0, "int", len(node), 2)
        categories = upload_categories(runtime, routes)
        runtime.launch(
            "count_left",
            tiles.shape[0],
            *(table.cells, level.nodes.rows, level.nodes.records, tiles, table.shape),
            *(*categories, counts),
        )
        n_left, n_missing = runtime.download(counts).T
        with groups.edited_records(level) as records:
            records["left_count"][node] = n_left
        children, _ = levels.make_children(self._training, level, 0.0)
        assert children
        levels.partition(self._training, level, children, categories)
        high = runtime.download(level.nodes.records)["high"][node].astype(runtime.types["Key"])
        self._enter(children)
        return values_of(high), n_missing > 0


class CudaSubtrees(CudaWorkspace):
    def __init__(self, training: Training, weights: np.ndarray | None, roots: SubtreeRoots) -> None:
        super().__init__(training, Roots(roots.path, weights))
        self._subtree_roots = roots

    def root(self) -> Level:
        training, runtime, roots = self.training, self.training.runtime, self._subtree_roots
        weight, shift = roots.root
        self._root = runtime.upload(runtime.struct("Node", weight=weight, weight_shift=shift))
        nodes = levels.listed_nodes(training, roots.n_rows, np.arange(len(roots.node)), roots.path)
        runtime.device.copy_in(nodes.rows.address, np.arange(training.table.n_rows, dtype=np.int32))
        parents = runtime.struct("Node", len(roots.node))
        self._inherited_outputs = _put_grid(training, parents, roots.grid)  # kept alive
        return levels.summarise(training, nodes, None, runtime.upload(parents))
