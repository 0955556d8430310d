"""Getting hold of matplotlib, which is optional, and what all plots do with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from gputree.export.colours import FAINT_INK, LINE
from gputree.export.diagram import wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # `$x$` is a name, not a formula
_USES_PYPLOT = ContextVar("uses_pyplot", default=True)


@contextmanager
def without_pyplot() -> Iterator[None]:
    """Within this, a chart's new figure needs no display, and pyplot does not keep it."""
    token = _USES_PYPLOT.set(False)
    try:
        yield
    finally:
        _USES_PYPLOT.reset(token)


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise ImportError(
            "Plots need matplotlib, which is in gputree's extra 'plot': "
            'pip install "gputree[plot]"',
            name="matplotlib",
        )


def chart_axes(ax: "Axes | None", inches: tuple[float, float] = (7.0, 4.2)) -> "Axes":
    """The caller's axes in the caller's style, or those of a new figure."""
    if ax is not None:
        return ax
    require_matplotlib()
    if _USES_PYPLOT.get():
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=inches, layout="constrained").add_subplot()
    else:
        from matplotlib.figure import Figure

        ax = Figure(figsize=inches, dpi=150, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["bottom", "left"]].set_color(LINE)
    ax.tick_params(which="both", color=LINE, labelcolor=FAINT_INK)
    return ax


def short_label(text: str) -> str:
    return "\n".join(wrapped(text, 32, 2))
