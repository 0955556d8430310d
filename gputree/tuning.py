"""Sizes that decide how the work is divided. None of them can change a tree."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from types import MappingProxyType


@dataclass(frozen=True)
class Tuning:
    small_node_rows: int  # a node up to this size is sorted whole, with no histogram
    subtract_rows: int  # a smaller node builds its histogram faster than it could subtract
    memory_budget: int  # bytes for histograms and for the cells of live bins
    block_cells: int  # cells per piece of work: a NumPy call, or the least for a CUDA block
    forest_rows: int  # trees grow together until they have this many rows in all
    forest_threads: int = 1  # and their batches are dealt evenly to this many
    max_bins: int = 255
    cached_code_bytes: int = 32 << 20  # this many bytes of bins stay in a GPU's cache


NUMPY = Tuning(
    small_node_rows=1024,
    subtract_rows=0,
    memory_budget=256 << 20,
    block_cells=1 << 18,
    forest_rows=1 << 20,
)
NUMBA = Tuning(
    small_node_rows=48,
    subtract_rows=48,
    memory_budget=256 << 20,
    block_cells=1 << 18,
    forest_rows=1 << 17,
)
CUDA = Tuning(
    small_node_rows=256,
    subtract_rows=4096,
    memory_budget=2 << 30,
    block_cells=1 << 16,
    forest_rows=1 << 25,
)

_overrides: ContextVar[Mapping[str, int]] = ContextVar("tuning", default=MappingProxyType({}))


@contextmanager
def override(**sizes: int) -> Iterator[None]:
    """Change sizes on both backends, so that small tables can reach every code path."""
    token = _overrides.set({**_overrides.get(), **sizes})
    try:
        yield
    finally:
        _overrides.reset(token)


def current(defaults: Tuning) -> Tuning:
    sizes = _overrides.get()
    return replace(defaults, **sizes) if sizes else defaults
