"""Launching kernels/multiway/best_cuts.cu."""

from itertools import product

import numpy as np

from gputree.backends.cuda.keys import values_of
from gputree.backends.cuda.source import WARP_CELLS
from gputree.backends.cuda.state import Level
from gputree.engine.protocols.multiway import BestCuts, CutRules
from gputree.ranges import group_ranges, offsets, slices

CELL_BYTES = 28  # at most: a key, a row, a weight and a gain


def best_cuts(level: Level, node: np.ndarray, feature: np.ndarray, rules: CutRules) -> BestCuts:
    training, runtime = level.training, level.training.runtime
    count = level.nodes.ranges(runtime)[1][node]
    found = np.empty((len(node), len(feature)), runtime.types["BestCut"])
    max_cells = training.tuning.memory_budget // CELL_BYTES // 2
    for kernel, is_own in (
        ("best_cuts_of_small", count <= WARP_CELLS),
        ("best_cuts_of_large", count > WARP_CELLS),
    ):
        own = np.flatnonzero(is_own)
        width = min(max(max_cells // int(count[own].max(initial=1)), 1), len(feature))
        groups = group_ranges(count[own], max_cells // width)
        for group, features in product(groups, slices(len(feature), width)):
            at, n_features = own[group], features.stop - features.start
            fields = {name: values[at] for name, values in rules._asdict().items()}
            searches = runtime.struct(
                "CutSearch", len(at), node=node[at], rows_before=offsets(count[at]), **fields
            )
            n_cells, cuts = (
                int(count[at].sum()) * n_features,
                runtime.empty("BestCut", len(at), n_features),
            )
            runtime.launch(
                kernel,
                len(at) * n_features,
                *(training.table.cells, *training.row_data, level.nodes.rows, level.nodes.records),
                *(level.sums, runtime.upload(searches)),
                *(
                    runtime.upload(feature[features].astype(np.int32)),
                    n_features,
                    training.table.shape,
                ),
                *(runtime.empty(kind, n_cells) for kind in ("Key", "int", "Sum", "double")),
                cuts,
            )
            found[at, features] = runtime.download(cuts)
    columns = BestCuts(*(found[name].T for name in BestCuts._fields))
    low, high = (values_of(key.astype(runtime.types["Key"])) for key in (columns.low, columns.high))
    return columns._replace(low=low, high=high)
