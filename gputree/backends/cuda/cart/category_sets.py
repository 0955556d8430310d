"""Launching kernels/cart/category_sets.cu."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.cart.histogram import make_tiles
from gputree.backends.cuda.state import Candidates, Level, Training
from gputree.backends.cuda.table import DeviceRoutes
from gputree.ranges import slices

TILE_ROWS = 4096
STATIC_SHARED_BYTES = 2048  # more than `find_sets` declares


class BlockSize(NamedTuple):
    """The launch settings that suit one size of node."""

    threads: int
    shared_bytes: int
    per_multiprocessor: int


FOR_SMALL = BlockSize(32, 6 << 10, 32)
FOR_MEDIUM = BlockSize(128, 24 << 10, 8)
FOR_SUMMED = BlockSize(512, 96 << 10, 2)  # nodes whose rows many blocks have summed beforehand


class Job(NamedTuple):
    """The nodes that one launch of `find_sets` searches."""

    block: BlockSize
    listed: DeviceArray | None  # None for all of the level's nodes, up to `most_rows`
    n_nodes: int
    most_rows: int
    tiles: DeviceArray | None = None


class SetSearch:
    def __init__(self, training: Training) -> None:
        self._training, runtime = training, training.runtime
        n_levels = training.features.n_levels
        n_groups = np.where(n_levels, n_levels + 1, 0).astype(np.int64)
        self._most_groups = int(n_groups.max())
        self._first_groups = runtime.upload(np.append(0, n_groups.cumsum()))
        self._unordered = runtime.upload(np.flatnonzero(n_levels).astype(np.int32))
        self._slot_sums = int(n_groups.sum()) * training.criterion.n_channels
        self._room = training.tuning.memory_budget // 4

    def candidates(self, level: Level, draw: range) -> Iterator[Candidates]:
        training, runtime = self._training, self._training.runtime
        n_tried = len(draw) if training.features.are_drawn else self._unordered.shape[0]
        at_once = self._room // (n_tried * runtime.types["Candidate"].itemsize)
        jobs = [*self._small_jobs(level, at_once), *self._large_jobs(level, at_once)]
        for job in jobs:
            assert job.listed
            found = runtime.empty("Candidate", job.n_nodes, n_tried)
            self._run(level, job, training.shape_for(draw), n_tried, found, DeviceRoutes())
            yield Candidates(found, job.listed)

    def routes(self, level: Level, n_routes: int) -> DeviceRoutes:
        """Which child each category goes to, for the nodes that split by a set."""
        training, runtime = self._training, self._training.runtime
        routes = DeviceRoutes(
            runtime.empty("i64", n_routes), runtime.empty("int", n_routes), n_routes
        )
        jobs = list(self._large_jobs(level, level.nodes.size))
        # Searching further drawn features overwrites `level.small`, so go through all the nodes.
        if level.small.shape[0]:
            jobs.append(Job(FOR_SMALL, None, level.nodes.size, training.tuning.small_node_rows))
        for job in jobs:
            self._run(level, job, training.table.shape, 1, None, routes)
        return routes

    def _small_jobs(self, level: Level, at_once: int) -> Iterator[Job]:
        small, most_rows = level.small, self._training.tuning.small_node_rows
        for part in slices(small.shape[0], at_once):
            size = part.stop - part.start
            listed = small.view(small.dtype, size, offset=part.start * small.dtype.itemsize)
            yield Job(FOR_SMALL, listed, size, most_rows)

    def _large_jobs(self, level: Level, at_once: int) -> Iterator[Job]:
        training, runtime = self._training, self._training.runtime
        # Summing beforehand takes room for every group, which pays only with more rows than groups.
        is_summed = level.large["count"] > max(training.tuning.block_cells // 16, self._most_groups)
        n_slots = min(self._room // (self._slot_sums * runtime.types["Sum"].itemsize), at_once)
        for block, nodes, most in (
            (FOR_SUMMED, level.large[is_summed], n_slots),
            (FOR_MEDIUM, level.large[~is_summed], at_once),
        ):
            for part in slices(len(nodes), most):
                node, start, count = (nodes[name][part] for name in ("node", "start", "count"))
                listed, tiles = runtime.upload(np.ascontiguousarray(node)), None
                if block is FOR_SUMMED:
                    tiles = make_tiles(training, node, start, count, TILE_ROWS)
                yield Job(block, listed, len(node), int(count.max()), tiles)

    def _run(
        self,
        level: Level,
        job: Job,
        shape: np.ndarray,
        n_tried: int,
        found: DeviceArray | None,
        routes: DeviceRoutes,
    ) -> None:
        training, runtime, device = (
            self._training,
            self._training.runtime,
            self._training.runtime.device,
        )
        block_bytes = self._block_bytes(job)
        shared = min(block_bytes, job.block.shared_bytes, device.shared_bytes - STATIC_SHARED_BYTES)
        scratch_bytes = block_bytes if block_bytes > shared else 0
        n_blocks = min(
            job.n_nodes * n_tried,
            job.block.per_multiprocessor * device.multiprocessors,
            max(self._room // max(scratch_bytes, 1), 1),
        )
        scratch = runtime.empty("unsigned char", n_blocks, scratch_bytes)
        search = runtime.struct(
            "SetSearch",
            first_groups=self._first_groups.address,
            unordered=self._unordered.address,
            scratch=scratch.address,
            scratch_bytes=scratch_bytes,
            level_weight=training.features.level_weight,
            gain_unit=training.criterion.gain_unit,
            shared_bytes=shared,
            n_tried=n_tried,
            most_rows=job.most_rows,
            is_random=training.features.random_cuts,
        )
        data = training.table.cells, training.targets, training.weights, level.nodes.rows
        summed = None
        if job.tiles:
            summed = runtime.filled(0, "Sum", job.n_nodes, self._slot_sums)
            runtime.launch(
                "sum_categories",
                job.tiles.shape[0] * n_tried,
                *(*data, level.nodes.records, job.tiles, shape, search, int(not found), summed),
            )
        runtime.launch(
            "find_sets",
            n_blocks,
            *(*data, level.nodes.records, level.sums, job.listed, job.n_nodes, summed),
            *(shape, search, found, routes.keys, routes.children),
            threads=job.block.threads,
            shared=shared,
        )

    def _block_bytes(self, job: Job) -> int:
        """The most that `find_sets` takes from its Arena for one pair."""
        types = self._training.runtime.types
        sums_bytes = self._training.criterion.n_channels * types["Sum"].itemsize
        n_groups = min(self._most_groups, job.most_rows)
        n_places = 0 if job.tiles else min(self._most_groups, 2 * job.most_rows)
        per_group = types["RankedGroup"].itemsize + sums_bytes
        unaligned = n_groups * per_group + n_places * (4 + sums_bytes)
        return (unaligned // 16 + 4) * 16  # each array is rounded up to 16 bytes
