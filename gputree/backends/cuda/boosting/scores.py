"""Launching kernels/boosting/scores.cu. Twin: gputree/backends/numpy/boosting/scores.py."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.columns import read_column
from gputree.backends.cuda.device import Device
from gputree.backends.cuda.keys import values_of
from gputree.backends.cuda.runtime import Argument, Runtime, blocks_for
from gputree.backends.cuda.source import ANY_VARIANT, MAX_SHARED_SUMS, signatures
from gputree.engine.losses import HUBER, Loss
from gputree.engine.protocols.boosting import N_ROLES, ScoredRows
from gputree.engine.protocols.core import Roots
from gputree.tree import Tree

BLOCKS_PER_MULTIPROCESSOR = 8
KEY_BITS = 64


class CudaScores:
    def __init__(
        self, device: Device, rows: ScoredRows, walk: Callable[[Tree], DeviceArray]
    ) -> None:
        self._runtime = runtime = Runtime(device, ANY_VARIANT)
        self._walk, self._n_rows, self._n_columns = walk, rows.n_rows, rows.start.shape[1]
        targets = runtime.upload(rows.targets)
        self._targets = (
            targets if targets.dtype == np.float64 else read_column(device, targets).values
        )
        self._weights = None if rows.weights is None else runtime.upload(rows.weights)
        self._held_out = None if rows.held_out is None else runtime.upload(rows.held_out.view("u1"))
        self._numbers = None if rows.row_numbers is None else runtime.upload(rows.row_numbers)
        self._rows = runtime.struct(
            "ScoredRows",
            targets=self._targets.address,
            weights=self._weights.address if self._weights else 0,
            weight_unit=rows.weight_unit,
            weight_scale=rows.weight_scale,
            n_rows=rows.n_rows,
        )
        self._all_can_be_drawn = rows.held_out is None and not rows.has_zero_weights
        self._scores, self._gradients = (
            runtime.empty("double", self._n_columns, rows.n_rows) for _ in range(2)
        )
        self._roles, self._bag = (runtime.empty("unsigned char", rows.n_rows) for _ in range(2))
        self._leaves = runtime.empty("int", rows.n_rows)
        start, step = runtime.upload(np.ascontiguousarray(rows.start)), self._n_columns
        arguments = start, step * (len(rows.start) > 1), rows.n_rows, self._n_columns, self._scores
        self._launch("start_scores", *arguments)

    def _launch(self, name: str, *arguments: Argument, n_sums: int = 0) -> None:
        """Run a kernel whose threads share out the rows, and may add to this many sums."""
        most = BLOCKS_PER_MULTIPROCESSOR * self._runtime.device.multiprocessors
        blocks = min(blocks_for(self._n_rows, signatures()[name].max_threads), most)
        shared = 8 * n_sums * (n_sums <= MAX_SHARED_SUMS)
        self._runtime.launch(name, blocks, *arguments, shared=shared)

    def _column(self, array: DeviceArray, column: int) -> DeviceArray:
        return array.view(array.dtype, self._n_rows, 1, offset=8 * self._n_rows * column)

    def draw_bag(self, seed: int, share: float) -> np.ndarray:
        self._is_whole_table = self._all_can_be_drawn and share == 1
        weights = self._runtime.filled(0, "i64", N_ROLES)
        arguments = self._rows, self._held_out, self._numbers, seed, share
        self._launch("draw_bag", *arguments, self._roles, self._bag, weights)
        return self._runtime.download(weights)

    def update_gradients(self, loss: Loss, scale: float) -> tuple[np.ndarray, float]:
        totals = self._runtime.filled(0, "i64", N_ROLES + 1)
        self._launch(
            "update_gradients",
            *(self._rows, self._roles, self._scores, self._n_columns, *loss, scale),
            *(self._gradients, totals),
        )
        found = self._runtime.download(totals)
        return found[:N_ROLES], found.view(np.float64).item(N_ROLES)

    def roots(self, column: int, seed: np.ndarray) -> Roots:
        bag = None if self._is_whole_table else self._bag
        return Roots(seed, None, bag, self._column(self._gradients, column), self._leaves)

    def find_leaves(self, tree: Tree, leaf_of_node: np.ndarray | None) -> None:
        if self._numbers:
            self._launch("settle_leaves", None, None, self._walk(tree), self._n_rows, self._leaves)
            return
        if leaf_of_node is None and self._is_whole_table:
            return
        places = None if leaf_of_node is None else self._runtime.upload(leaf_of_node)
        # A copy, so that the model's tree does not keep device memory in its cache.
        walked = None if self._is_whole_table else self._walk(replace(tree))
        self._launch("settle_leaves", self._bag, places, walked, self._n_rows, self._leaves)

    def leaf_sums(
        self, column: int, loss: Loss, centre: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        runtime, n_nodes = self._runtime, len(scale)
        values = self._column(self._scores if loss.kind == HUBER else self._gradients, column)
        per_node, totals = (
            runtime.upload(np.stack([centre, scale])),
            runtime.filled(0, "i64", n_nodes),
        )
        arguments = self._rows, self._bag, self._leaves, values, *loss, per_node, n_nodes, totals
        self._launch("leaf_sums", *arguments, n_sums=n_nodes)
        return runtime.download(totals)

    def leaf_quantiles(self, share: float, n_nodes: int) -> np.ndarray:
        return self._quantiles(share, self._leaves, n_nodes)

    def error_quantile(self, share: float) -> float:
        return self._quantiles(share, None, 1).item()

    def _quantiles(self, share: float, leaves: DeviceArray | None, n_groups: int) -> np.ndarray:
        runtime, bits = self._runtime, 8 if n_groups << 8 <= MAX_SHARED_SUMS else 4
        keys, wanted = runtime.filled(0, "u64", n_groups), runtime.filled(0, "i64", n_groups)
        weights = runtime.filled(0, "i64", n_groups << bits)
        for shift in reversed(range(0, KEY_BITS, bits)):
            arguments = self._rows, self._roles, leaves, self._scores, keys, n_groups, shift, bits
            self._launch("weigh_digits", *arguments, weights, n_sums=n_groups << bits)
            runtime.launch_threads(
                "choose_digits", n_groups, weights, n_groups, bits, share, wanted, keys
            )
        found = runtime.download(keys)
        return np.where(found > 0, values_of(found), 0.0)

    def add(self, column: int, steps: np.ndarray) -> None:
        scores = self._column(self._scores, column)
        self._launch("add_steps", self._leaves, self._runtime.upload(steps), self._n_rows, scores)
