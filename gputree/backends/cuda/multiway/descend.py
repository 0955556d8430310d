"""Launching kernels/multiway/descend.cu."""

from dataclasses import replace

import numpy as np

from gputree.backends.cuda.groups import tiles_of
from gputree.backends.cuda.levels import listed_nodes
from gputree.backends.cuda.state import Level, Nodes, Training
from gputree.backends.cuda.table import upload_categories
from gputree.engine.protocols.multiway import ChildPlan


def descend(level: Level, plan: ChildPlan) -> tuple[Training, Nodes]:
    training, runtime, n_rows = level.training, level.training.runtime, int(plan.n_rows.sum())
    children = listed_nodes(training, plan.n_rows, plan.parent, np.uint64(0))
    shares, next_training = None, training
    if plan.share is not None:
        shares = runtime.upload(plan.share)
        next_training = replace(
            training,
            targets=runtime.empty("Target", n_rows, 1),
            weights=runtime.empty("Weight", n_rows, 1),
            origins=runtime.empty("int", n_rows),
        )
    splits = runtime.struct(
        "Split",
        len(plan.node),
        pivot=plan.pivot,
        feature=plan.feature,
        first_child=plan.first_child,
        n_children=plan.n_children,
    )
    tiles, _ = tiles_of(level, plan.node)
    runtime.launch(
        "descend",
        tiles.shape[0],
        *(training.table.cells, *training.row_data, level.nodes.rows, tiles),
        *(
            runtime.upload(splits),
            training.table.shape,
            *upload_categories(runtime, plan.routes),
        ),
        *(shares, children.records, children.size, children.rows, *next_training.row_data),
    )
    return next_training, children
