"""Keeping a model tree from chasing one outlier in the target.

The charges for splits and terms assume normal errors, so a split or a steep slope that fits only an
outlier would seem worth its charge. They are therefore judged as if that row's error would stay,
whatever they did.
"""

import numpy as np

from gputree.algorithms.linear.node_moments import NodeMoments

OUTLIER_DEVIATIONS = 5


def with_outliers_discounted(moments: NodeMoments, unexplained: float) -> NodeMoments:
    """Add to each node's squared error the excess of its farthest target over the others' spread.

    The excess is scaled by `unexplained`, the share of the variance that the tree would leave.
    Where that is small, an extreme target is more likely part of the pattern.
    """
    scatter = moments.scatter
    squares, weight = scatter.squares[:, -1], scatter.weight
    ends = np.stack([moments.lowest[:, -1], moments.highest[:, -1]]) / 2 - moments.origin[-1]
    farthest = ((ends / moments.span[-1] - scatter.mean[:, -1]) ** 2).max(axis=0)
    of_others = np.maximum(squares - farthest * weight / np.maximum(weight - 1, 1), 0)
    allowed = OUTLIER_DEVIATIONS**2 * of_others / np.maximum(weight - 2, 1)
    # The cap lets an outlier whose error exceeds the rest of the table's still get its own leaf.
    excess = np.clip(np.minimum(farthest, squares) - allowed, 0, of_others[0])
    products = scatter.products.copy()
    products[:, -1, -1] += unexplained * excess
    return moments._replace(scatter=scatter._replace(products=products))
