"""Where the boxes of a drawn tree go, across its levels, so that none overlap."""

from collections.abc import Sequence

import numpy as np


def tidy_centres(parents: Sequence[int], breadths: Sequence[float], gap: float) -> np.ndarray:
    """The centre of each box, measured from the picture's first edge.

    Box 0 is the root, and a parent comes before its children. As in Reingold and Tilford's method,
    each subtree moves up to its elder siblings until they are `gap` apart at some level, and a
    parent lies midway between its first and last child.
    """
    children: list[list[int]] = [[] for _ in parents]
    for box in range(1, len(parents)):
        children[parents[box]].append(box)

    # A contour has a subtree's two edges at each of its levels, relative to its top box.
    contours: dict[int, np.ndarray] = {}
    centres = np.zeros(len(parents))
    for box in reversed(range(len(parents))):
        contours[box] = np.array([[-breadths[box] / 2, breadths[box] / 2]])
        if own := children[box]:
            centres[own], below = _side_by_side([contours.pop(child) for child in own], gap)
            contours[box] = np.vstack([contours[box], below])
    centres[0] = -contours[0].min()
    for box in range(1, len(parents)):
        centres[box] += centres[parents[box]]
    return centres


def _side_by_side(contours: list[np.ndarray], gap: float) -> tuple[np.ndarray, np.ndarray]:
    """The subtrees' places around their middle, and the contour of them all."""
    # Packing from one side alone would leave small subtrees huddled there between large ones.
    mirrored = [-contour[:, ::-1] for contour in reversed(contours)]
    places = (_packed(contours, gap) - _packed(mirrored, gap)[::-1]) / 2
    places -= (places[0] + places[-1]) / 2
    joined = np.tile([np.inf, -np.inf], (max(map(len, contours)), 1))
    for contour, place in zip(contours, places, strict=True):
        near, far = joined[: len(contour)].T
        np.minimum(near, contour[:, 0] + place, out=near)
        np.maximum(far, contour[:, 1] + place, out=far)
    return places, joined


def _packed(contours: list[np.ndarray], gap: float) -> np.ndarray:
    places, reach = np.zeros(len(contours)), np.full(max(map(len, contours)), -np.inf)
    for at, contour in enumerate(contours):
        if at:
            places[at] = (reach[: len(contour)] - contour[:, 0]).max() + gap
        reach[: len(contour)] = contour[:, 1] + places[at]
    return places
