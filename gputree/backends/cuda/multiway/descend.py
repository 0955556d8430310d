"""Launching kernels/multiway/descend.cu."""

from dataclasses import replace

import numpy as np

from gputree.backends.cuda.groups import tiles_of
from gputree.backends.cuda.levels import listed_nodes
from gputree.backends.cuda.state import Level, Nodes, Training
from gputree.backends.cuda.table import upload_categories
from gputree.engine.protocols.multiway import Descent


def descend(level: Level, descent: Descent) -> tuple[Training, Nodes]:
    training, runtime, n_rows = level.training, level.training.runtime, int(descent.n_rows.sum())
    children = listed_nodes(training, descent.n_rows, descent.parent, np.uint64(0))
    shares, next_training = None, training
    if descent.share is not None:
        shares = runtime.upload(descent.share)
        next_training = replace(
            training,
            targets=runtime.empty("Target", n_rows, 1),
            weights=runtime.empty("Weight", n_rows, 1),
            origins=runtime.empty("int", n_rows),
        )
    splits = runtime.struct(
        "Split",
        len(descent.node),
        pivot=descent.pivot,
        feature=descent.feature,
        first_child=descent.first_child,
        n_children=descent.n_children,
    )
    tiles, _ = tiles_of(level, descent.node)
    runtime.launch(
        "descend",
        tiles.shape[0],
        *(training.table.cells, *training.row_data, level.nodes.rows, tiles),
        *(
            runtime.upload(splits),
            training.table.shape,
            *upload_categories(runtime, descent.routes),
        ),
        *(shares, children.records, children.size, children.rows, *next_training.row_data),
    )
    return next_training, children
