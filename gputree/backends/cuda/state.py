"""What the CUDA primitives share: the training data and a level of nodes, on the device."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.table import DeviceTable
from gputree.engine.problem import Criterion, Features, Limits
from gputree.tuning import Tuning


@dataclass(frozen=True)
class Training:
    runtime: Runtime
    table: DeviceTable
    edges: DeviceArray
    codes: DeviceArray
    targets: DeviceArray
    weights: DeviceArray | None
    criterion: Criterion
    limits: Limits
    features: Features
    is_constrained: bool
    tuning: Tuning
    # Free memory that optional speed-ups may use without breaking the documented limit of 1.5 x the
    # input plus 48 bytes a row.
    spare_bytes: int
    moves_codes: bool = False  # whether `Nodes.codes` are kept
    second_histogram: dict[str, Any] = field(
        default_factory=dict
        # The fields that differ for the second histogram; empty until one is first needed.
    )
    # Once C4.5 has sent parts of a row down several branches: the table's row for each part.
    origins: DeviceArray | None = None
    cached: dict[str, DeviceArray] = field(default_factory=dict)

    @property
    def row_data(self) -> tuple[DeviceArray | None, ...]:
        return self.targets, self.weights, self.origins

    def codes_of(self, nodes: "Nodes") -> tuple[DeviceArray, int]:
        """The bin codes to read, and 1 if they are in the order of `nodes.rows`, else 0."""
        return (nodes.codes, 1) if self.moves_codes and nodes.codes else (self.codes, 0)

    def shape_for(self, draw: range) -> np.ndarray:
        """The kernels' Shape, for searching these positions of each node's drawn features."""
        shape = self.table.shape.copy()
        shape["first_drawn"], shape["n_drawn"] = draw.start, len(draw)
        return shape

    @property
    def n_features(self) -> int:
        return len(self.features.n_levels)


@dataclass
class Nodes:
    """A level's nodes and their rows; kernels/core/spans.cuh explains `owners`."""

    records: DeviceArray
    rows: DeviceArray
    owners: DeviceArray
    known_ranges: tuple[np.ndarray, np.ndarray] | None = None
    codes: DeviceArray | None = None  # of the children of large nodes, in the order of `rows`

    def ranges(self, runtime: Runtime) -> tuple[np.ndarray, np.ndarray]:
        """Each node's start and count. They never change, so one copy serves the whole level."""
        if self.known_ranges is None:
            self.download(runtime)
        assert self.known_ranges
        return self.known_ranges

    def download(self, runtime: Runtime) -> np.ndarray:
        records = runtime.download(self.records)
        if self.known_ranges is None:
            self.known_ranges = records["start"].astype(np.intp), records["count"].astype(np.intp)
        return records

    @property
    def size(self) -> int:
        return self.records.shape[0]

    @property
    def n_spans(self) -> int:
        return self.size + self.owners.shape[0]

    @property
    def spans(self) -> tuple[DeviceArray, int, DeviceArray, int]:
        """The arguments from which a kernel's warp finds its span."""
        return self.records, self.size, self.owners, self.owners.shape[0]


@dataclass(frozen=True)
class Level:
    training: Training
    depth: int
    nodes: Nodes
    outputs: DeviceArray | None  # the grids of regression
    sums: DeviceArray
    statistics: DeviceArray
    small: DeviceArray  # the numbers of the open small nodes
    large: np.ndarray
    open_rows: int


class Candidates(NamedTuple):
    """A row of `splits` for each entry of `listed`. An entry's first int is its node's number."""

    splits: DeviceArray
    listed: DeviceArray
