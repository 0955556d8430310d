"""Counting the bytes that a fit on Dask moves, and scaling them to a larger cluster."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import cloudpickle

from gputree import tuning
from gputree.distributed.live_bins import LiveBinSearch
from gputree.distributed.subtrees import ShardedPolicy
from gputree.distributed.team import Team
from gputree.engine.thresholds import BUDGET_PER_LIVE_CELL

LINK_BYTES_PER_SECOND = 10e9 / 8
ROUND_TRIP_SECONDS = 0.002
BYTES_PER_CELL = 5  # a float32 and a class


def _size(value: Any) -> int:
    return len(cloudpickle.dumps(value, protocol=5))


def _pack_and_weigh(worker: Any, pack: Any, rank: int, *arguments: Any) -> dict[int, Any]:
    parcels = pack(worker, *arguments)
    worker.kept["weighed"] = sum(_size(own) for to, own in parcels.items() if to != rank)
    return parcels


def _weighed(worker: Any) -> int:
    return worker.kept.pop("weighed", 0)


@contextmanager
def metered() -> Iterator[list[dict[str, Any]]]:
    """A line for the setup, one for each level, and one for finishing the subtrees.

    Bytes are those of the pickled messages, without Dask's framing or the loading of partitions.
    """
    lines: list[dict[str, Any]] = []
    call, exchange, search = Team._call, Team.exchange, LiveBinSearch.__call__
    open_level, make_tree = ShardedPolicy.open_level, ShardedPolicy.make_tree

    def begin(depth: int | str) -> None:
        names = "messages", "client_bytes", "peer_bytes", "live_cells", "cell_bytes_to_client"
        names += ("live_cell_seconds",)
        lines.append({"depth": depth} | dict.fromkeys(names, 0))

    def counted_call(team: Team, method: str, arguments: Any) -> list[Any]:
        replies = call(team, method, arguments)
        lines[-1]["messages"] += 1
        lines[-1]["client_bytes"] += sum(map(_size, [*arguments.values(), *replies]))
        return replies

    def counted_exchange(team: Team, pack: Any, packing: Any, *rest: Any) -> list[Any]:
        packing = {rank: (pack, rank, *own) for rank, own in packing.items()}
        replies, before = exchange(team, _pack_and_weigh, packing, *rest), dict(lines[-1])
        before["peer_bytes"] += sum(team.ask_all(_weighed))
        lines[-1] = before
        return replies

    def counted_search(searcher: Any, nodes: Any, insides: Any) -> Any:
        n_cells, before = int(insides.n_rows.sum()), lines[-1]["peer_bytes"]
        start, found = time.perf_counter(), search(searcher, nodes, insides)
        lines[-1]["live_cell_seconds"] += time.perf_counter() - start
        lines[-1]["live_cells"] += n_cells
        if lines[-1]["peer_bytes"] == before:
            lines[-1]["cell_bytes_to_client"] += n_cells * BYTES_PER_CELL
        return found

    begin("setup")
    with (
        patch.multiple(Team, _call=counted_call, exchange=counted_exchange),
        patch.object(LiveBinSearch, "__call__", counted_search),
        patch.multiple(
            ShardedPolicy,
            open_level=lambda policy, level: begin(level.depth) or open_level(policy, level),
            make_tree=lambda *arguments: begin("end") or make_tree(*arguments),
        ),
    ):
        yield lines


def estimate(
    lines: list[dict[str, Any]], rows: int, workers: int, target_rows: int, gpus: int
) -> dict[str, Any]:
    """What sharding adds to the GPUs' own work, for more rows and workers. None of it is measured.

    Every worker sends the client histograms of one size, whatever its rows. Live cells grow with
    the rows, and each crosses once between workers, whose links all work at once. Finding and
    sorting them is charged at the measured pace of a worker's one CPU thread.
    """
    levels = [line for line in lines if isinstance(line["depth"], int)]
    per_worker = (
        sum(line["client_bytes"] - line["cell_bytes_to_client"] for line in levels) / workers
    )
    cells = sum(line["live_cells"] for line in levels) * target_rows / rows
    client_bytes, peer_bytes = per_worker * gpus, cells * BYTES_PER_CELL * (1 - 1 / gpus)
    # Each further turn, of as many cells as the workers' budgets hold, takes two messages.
    turns = cells / gpus / (tuning.NUMPY.memory_budget // BUDGET_PER_LIVE_CELL)
    messages = sum(line["messages"] for line in levels) + 2 * turns
    return {
        "is_estimate": True,
        "rows": target_rows,
        "gpus": gpus,
        "assumes": "10 Gb/s links, 2 ms a round trip, and the measured share of live cells",
        "live_cells_per_worker": cells / gpus,
        "live_cell_thread_seconds_per_worker": sum(line["live_cell_seconds"] for line in levels)
        * (target_rows / gpus)
        / (rows / workers),
        "client_bytes": client_bytes,
        "peer_bytes": peer_bytes,
        "network_seconds": (client_bytes + peer_bytes / gpus) / LINK_BYTES_PER_SECOND
        + messages * ROUND_TRIP_SECONDS,
    }
