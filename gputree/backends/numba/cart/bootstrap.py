"""Counting how often each tree draws each row. Twin: `Sampling.counts`."""

import numpy as np

from gputree.backends.numba.runtime.compiling import Entry
from gputree.backends.numba.runtime.records import Doubles, Hashes, Ints, Record
from gputree.engine.draws import Sampling, bootstrap_share
from gputree.engine.elementwise import where, whole


class Bootstrap(Record):
    n_rows: int
    n_draws: int
    chances: Doubles
    seeds: Hashes
    counts: Ints


def count_draws(sampling: Sampling, seeds: np.ndarray) -> np.ndarray:
    counts = np.zeros((len(seeds), sampling.n_rows), np.int32)
    job = Bootstrap(n_rows=sampling.n_rows, n_draws=sampling.n_draws, seeds=seeds, counts=counts)
    if sampling.chances is not None:
        job.chances = sampling.chances
    run_bootstrap(job)
    return counts


@Entry
def run_bootstrap(job: Bootstrap) -> None:
    for tree in range(len(job.seeds)):
        counts = job.counts[tree * job.n_rows :]
        for number in range(job.n_draws):
            share = bootstrap_share(job.seeds[tree], number)
            row, n_left = (0, job.n_rows) if len(job.chances) else (whole(share * job.n_rows), 1)
            while n_left > 1:
                half = n_left >> 1
                row += where(job.chances[row + half - 1] <= share, half, 0)
                n_left -= half
            counts[row] += 1
