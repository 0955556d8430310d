"""A tree in Graphviz's DOT language."""

import html
from collections.abc import Iterator, Sequence

from gputree.export.colours import FAINT_INK, INK, tint
from gputree.export.conditions import OR_MISSING
from gputree.export.diagram import (
    LABEL_WIDTH,
    TERM_WIDTH,
    Card,
    Diagram,
    check_direction,
    diagram,
    wrapped,
)
from gputree.export.fitted import ClassNames, FittedModel
from gputree.export.reader import TreeReader

_RANK_DIRECTIONS = {"down": "TB", "right": "LR"}
_BAR_WIDTH = 72
_MAX_LINES = 100  # far beyond the plots' limit, but within what Graphviz's parser takes
_TABLE = '<table border="0" cellborder="0" cellspacing="0" cellpadding="{}">{}</table>'


def export_graphviz(
    model: FittedModel,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: ClassNames | None = None,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    max_branches: int | None = None,
    max_categories: int | None = 12,
    decimals: int | None = None,
    exact_thresholds: bool = False,
    direction: str = "down",
) -> str:
    """Return the tree as DOT text. The keywords are those of `plot_tree`, but nothing is folded
    unless one of them says so.
    """
    check_direction(direction)
    reader = TreeReader(
        model,
        feature_names,
        class_names,
        max_categories,
        decimals,
        exact_thresholds,
        as_trained=True,
    )
    picture = diagram(reader, max_depth, max_leaves, max_branches)
    font = f'fontname="Helvetica", fontsize=11, fontcolor="{INK}"'
    lines = [
        f"graph [rankdir={_RANK_DIRECTIONS[direction]}, ordering=out, {font}, "
        f"label=<{_footer(picture)}>];",
        f'node [shape=box, margin="0.1,0.05", {font}];',
        f"edge [arrowhead=none, {font}];",
        *_statements(picture.cards),
    ]
    return "digraph tree {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _statements(cards: list[Card]) -> Iterator[str]:
    for at, card in enumerate(cards):
        width = TERM_WIDTH if card.parts else LABEL_WIDTH
        rows = [
            *(f"<b>{_text(line, width)}</b>" for line in card.title_lines),
            *(_faint(note) for note in card.small_print),
            *[_faint(card.heading)] * bool(card.heading),
        ]
        rows += [_bar(card)] if card.bar else []
        label = _TABLE.format(1, "".join(f"<tr><td>{row}</td></tr>" for row in rows))
        style = "rounded,filled" + ",dashed" * (card.kind == "folded")
        look = f'style="{style}", fillcolor="{card.ground}", color="{card.border}"'
        yield f"{at} [label=<{label}>, {look}];"
        if at:
            words = _text(card.branch) + f"<br/>{_faint(OR_MISSING.strip())}" * card.or_missing
            label = _TABLE.format(5, f"<tr><td>{words}</td></tr>")
            look = f'color="{tint(card.colour, 0.5)}", penwidth={1 + 8 * card.share:.1f}'
            yield f"{card.parent} -> {at} [label=<{label}>, {look}];"


def _bar(card: Card) -> str:
    rest = 1 - sum(length for _, length in card.bar)
    cells = [
        f'<td bgcolor="{colour}" width="{width}" height="5"></td>'
        for colour, length in [*card.bar, (card.track, rest)]
        if (width := round(length * _BAR_WIDTH))
    ]
    return _TABLE.format(0, f"<tr>{''.join(cells)}</tr>")


def _footer(picture: Diagram) -> str:
    keys = [f'<font color="{colour}">■</font> {_text(text)}' for colour, text in picture.legend]
    rows = ["   ".join(keys[start : start + 6]) for start in range(0, len(keys), 6)]
    return "<br/>".join([" ", *rows, *filter(None, [html.escape(picture.caption)])])


def _faint(text: str) -> str:
    return f'<font color="{FAINT_INK}" point-size="9">{_text(text)}</font>'


def _text(text: str, width: int = LABEL_WIDTH) -> str:
    lines = (html.escape(line) or " " for line in wrapped(text, width, _MAX_LINES))
    # Even in an HTML label, Graphviz reads \N as the node's name.
    return "<br/>".join(lines).replace("\\", "\\\\")
