"""Talking to one actor on each worker. Nothing is retried: a lost worker ends the fit."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from distributed import Client, Future, wait
from distributed.system import MEMORY_LIMIT

from gputree import tuning
from gputree.distributed import WorkerLostError
from gputree.distributed.worker import POLL_SECONDS, Sealed, Settings, WorkerActor, reply

PAUSED_SECONDS = 60
FETCH_SECONDS = 30
BUDGETS_PER_MEMORY_LIMIT = 16
# For each worker that is called, by its rank: its position in `Team.addresses`.
Arguments = Mapping[int, tuple[object, ...]]


class Team:
    """The workers that the cluster has when the fit begins."""

    def __init__(self, client: Client) -> None:
        self.client, workers = client, _workers(client)
        if not workers:
            raise RuntimeError(
                "The Dask cluster has no workers; call client.wait_for_workers(n) before fit."
            )
        self.addresses = sorted(workers)
        self._workers = [workers[address] for address in self.addresses]
        on_host = Counter(worker["host"] for worker in self._workers)
        self.memory_limit = min(
            worker["memory_limit"] or MEMORY_LIMIT // on_host[worker["host"]]
            for worker in self._workers
        )
        sizes = tuning.current(tuning.NUMPY)
        self.budget = min(sizes.memory_budget, self.memory_limit // BUDGETS_PER_MEMORY_LIMIT)
        self._futures: list[Future] = []
        self._actors: list[Any] = []

    def __len__(self) -> int:
        return len(self.addresses)

    def wait_for(self, futures: list[Future]) -> None:
        """Wait for tasks, and raise the first one's error."""
        running_at = time.monotonic()
        while True:
            with suppress(TimeoutError, CancelledError):
                wait(futures, timeout=POLL_SECONDS)
            if failed := [future for future in futures if future.status in ("error", "cancelled")]:
                self._check()
                failed[0].result()
            if all(future.status == "finished" for future in futures):
                return
            if all(worker["status"] != "paused" for worker in self._check().values()):
                running_at = time.monotonic()
            elif time.monotonic() > running_at + PAUSED_SECONDS:
                raise MemoryError("A Dask worker has paused for lack of memory; use more workers.")

    def results(self, futures: list[Future]) -> list[Any]:
        """Unlike `Client.gather`, this does not wait for a lost worker to come back."""
        self.wait_for(futures)
        found: list[Any] = []
        while len(found) < len(futures):
            try:
                found.append(futures[len(found)].result(timeout=FETCH_SECONDS))
            except TimeoutError:
                self._check()
        return found

    def place(self, partitions: list[Future]) -> list[list[int]]:
        """Assign partitions to workers. Each stays where it is, unless that overloads a worker."""
        keys = [partition.key for partition in partitions]
        homes, n_bytes = self.client.who_has(partitions), self.client.nbytes(keys, summary=False)
        share, rank_of = (
            sum(n_bytes.values()) / len(self),
            {a: r for r, a in enumerate(self.addresses)},
        )
        load, taken, moving = np.zeros(len(self)), [list[int]() for _ in self.addresses], []
        for at, key in enumerate(keys):
            rank = next((rank_of[home] for home in homes[key] if home in rank_of), None)
            if rank is None or load[rank] + n_bytes[key] / 2 > share:
                moving.append(at)
            else:
                taken[rank].append(at)
                load[rank] += n_bytes[key]
        for at in sorted(moving, key=lambda at: -n_bytes[keys[at]]):
            taken[load.argmin()].append(at)
            load[load.argmin()] += n_bytes[keys[at]]
        if load.max() > self.memory_limit * 0.6:
            raise MemoryError(
                f"A worker would hold {load.max() / 2**20:,.0f} MiB of the table, which leaves "
                f"too little of its {self.memory_limit / 2**20:,.0f} MiB; use more workers, or "
                "more partitions."
            )
        return [sorted(own) for own in taken]

    def start(self, partitions: list[list[Future]], n_jobs: int | None, backend: str) -> None:
        now = vars(tuning.current(tuning.NUMPY))
        sizes = {name: size for name, size in now.items() if size != getattr(tuning.NUMPY, name)}
        if self.budget < tuning.NUMPY.memory_budget:
            sizes["memory_budget"] = self.budget
        for address, worker, own in zip(self.addresses, self._workers, partitions, strict=True):
            jobs = n_jobs or -1
            n_threads = jobs if jobs > 0 else max(worker["nthreads"] + 1 + jobs, 1)
            settings = Settings(n_threads, backend, sizes)
            self._futures.append(
                self.client.submit(
                    WorkerActor, own, settings, actor=True, workers=[address], pure=False
                )
            )
        self._actors = self.results(self._futures)

    def ask[Reply](self, function: Callable[..., Reply], arguments: Arguments) -> list[Reply]:
        """Call `function(worker, *arguments)` on these workers."""
        return self._call("run", {r: (Sealed((function, own)),) for r, own in arguments.items()})

    def ask_all[Reply](self, function: Callable[..., Reply], *arguments: object) -> list[Reply]:
        return self.ask(function, dict.fromkeys(range(len(self)), arguments))

    def exchange[Reply](
        self,
        pack: Callable[..., dict[int, Any]],
        packing: Arguments,
        unpack: Callable[..., Reply],
        unpacking: Arguments,
    ) -> list[Reply]:
        """Move data directly between workers, without it passing through this process.

        `pack` runs on the workers in `packing`, and returns a parcel for each receiver. `unpack`
        then runs on those in `unpacking`, with the parcels from each sender.
        """
        posted = self._call("post", {r: (Sealed((pack, own)),) for r, own in packing.items()})
        senders = {rank: list[Any]() for rank in unpacking}
        for sender, receivers in zip(packing, posted, strict=True):
            for receiver in receivers:
                senders[receiver].append((sender, self._actors[sender]))
        return self._call(
            "receive",
            {r: (Sealed((unpack, own)), r, Sealed(senders[r])) for r, own in unpacking.items()},
        )

    def _call(self, method: str, arguments: Arguments) -> list[Any]:
        try:
            calls = [getattr(self._actors[rank], method)(*own) for rank, own in arguments.items()]
            return [reply(call, self._check) for call in calls]
        except WorkerLostError:
            raise
        except OSError as error:
            raise WorkerLostError(f"a Dask worker could not be reached ({error})") from error
        except Exception:
            self._check()  # a lost worker can cause any error on the others
            raise

    def _check(self) -> dict[str, Any]:
        """Raise if a worker was lost. Otherwise return the scheduler's report on each."""
        if self.client.status != "running":
            raise WorkerLostError("the connection to the Dask scheduler was lost")
        workers = _workers(self.client)
        for address in self.addresses:
            if address not in workers:
                raise WorkerLostError(f"the Dask worker {address} was lost")
        if self._actors and any(future.status != "finished" for future in self._futures):
            raise WorkerLostError("a Dask worker dropped its shard")
        return {address: workers[address] for address in self.addresses}

    def disband(self) -> None:
        """Stop the actors. Only dropping their futures would let their current work run on."""
        calls = []
        for actor in self._actors:
            with suppress(RuntimeError):  # it is lost
                calls.append(actor.stop())
        deadline = time.monotonic() + 4 * POLL_SECONDS
        for call in calls:
            with suppress(Exception):
                call.result(timeout=max(deadline - time.monotonic(), 0.01))
        if self.client.status == "running":
            self.client.cancel(self._futures)
        self._actors, self._futures = [], []


def _workers(client: Client) -> dict[str, Any]:
    return client.scheduler_info(n_workers=-1).get("workers", {})


@contextmanager
def team_of(client: Client) -> Iterator[Team]:
    team = Team(client)
    try:
        yield team
    finally:
        team.disband()
