"""The colours that all pictures of a tree share."""

import colorsys
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gputree.tree import Tree
from gputree.tree.targets import ClassWeights

INK, FAINT_INK, LINE, TRACK = "#1f2933", "#5c6773", "#b4bdc7", "#e3e7ec"
HIGHLIGHT = "#111827"  # darker than any class
CLASS_COLOURS = (
    *("#3f7fc4", "#ee8a2f", "#3fa66b", "#d9504f", "#9068be"),
    *("#37b3bf", "#d9b323", "#e27fb8", "#96664b", "#93b83a"),
)
VALUE_SCALE = ("#3566b0", "#62aac7", "#dcc76e", "#ec8b40", "#c43c39")  # from low to high

MAX_SEGMENTS = 10  # of a bar; the lighter classes are left blank
_VALUE_STEPS = 65
_SHORTEST_VALUE_BAR = 0.04
_GOLDEN_TURN = 0.381966  # each new hue falls in the widest gap


class NodeBars(NamedTuple):
    """A bar for each node: the mix of its classes, or its value within the tree's range.

    With several outputs it shows the first.
    """

    palette: list[str]
    colours: np.ndarray  # (nodes, segments): positions in `palette`
    lengths: np.ndarray  # (nodes, segments): parts of the whole bar
    predicted: np.ndarray  # the colour of each node's prediction; under costs, maybe a light class

    def segments(self, node: int) -> list[tuple[str, float]]:
        pairs = zip(self.colours[node].tolist(), self.lengths[node].tolist(), strict=True)
        return [(self.palette[colour], length) for colour, length in pairs if length]

    def main_colour(self, node: int) -> str:
        return self.palette[self.predicted[node]]


def node_bars(tree: Tree) -> NodeBars:
    if isinstance(tree.targets, ClassWeights):
        shares = tree.targets.value[:, tree.targets.outputs[0]]
        heaviest = np.sort((-shares).argsort(axis=1, kind="stable")[:, :MAX_SEGMENTS], axis=1)
        lengths = np.take_along_axis(shares, heaviest, axis=1)
        return NodeBars(
            class_colours(shares.shape[1]), heaviest, lengths, tree.targets.predicted[:, 0]
        )
    places = _places(tree, tree.targets.value[:, :1])
    palette = [_blend(VALUE_SCALE, place) for place in np.linspace(0, 1, _VALUE_STEPS).tolist()]
    steps = np.rint(places * (_VALUE_STEPS - 1)).astype(np.intp)
    return NodeBars(palette, steps, np.maximum(places, _SHORTEST_VALUE_BAR), steps[:, 0])


def value_colours(tree: Tree, values: np.ndarray) -> list[str]:
    """The colours that nodes of these values would have."""
    return [_blend(VALUE_SCALE, place) for place in _places(tree, values).tolist()]


def _places(tree: Tree, values: np.ndarray) -> np.ndarray:
    own = tree.targets.value[:, 0]
    return (values - own.min()) / (np.ptp(own) or 1)


def class_colours(n_classes: int) -> list[str]:
    further = (
        colorsys.hls_to_rgb(at * _GOLDEN_TURN % 1, (0.34, 0.68, 0.48)[at % 3], 0.55)
        for at in range(n_classes - len(CLASS_COLOURS))
    )
    return [*CLASS_COLOURS[:n_classes], *(_code(np.array(rgb) * 255) for rgb in further)]


@lru_cache(maxsize=1024)
def tint(colour: str, strength: float = 0.2) -> str:
    """The colour thinned with white, as a ground for dark text."""
    return _blend(("#ffffff", colour), strength)


def _blend(stops: tuple[str, ...], place: float) -> str:
    channels = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]).T
    places = np.linspace(0, 1, len(stops))
    return _code(np.array([np.interp(place, places, channel) for channel in channels]))


def _code(rgb: np.ndarray) -> str:
    return "#" + np.rint(rgb).astype(np.uint8).tobytes().hex()
