"""The top of a tree as a fragment of HTML, with no script and no style sheet.

Notebooks strip both from untrusted output, and a style sheet would reach the rest of the page.
"""

from html import escape

from gputree.export import wording
from gputree.export.conditions import OR_MISSING
from gputree.export.diagram import Card, diagram, wrapped
from gputree.export.fitted import FittedModel
from gputree.export.reader import TreeReader

_MAX_LEAVES, _MAX_BRANCHES, _MAX_CATEGORIES, _MAX_CHARACTERS = 16, 8, 6, 120
_GREY = "#8884"  # shows on light and dark themes
_NOT_FORMULAS = "tex2jax_ignore mathjax_ignore"


def notebook_html(model: FittedModel) -> str:
    """Return the heaviest part of the tree as nested, collapsible lines."""
    reader = TreeReader(model, max_categories=_MAX_CATEGORIES, as_trained=True)
    cards, legend, caption = diagram(reader, None, _MAX_LEAVES, _MAX_BRANCHES)
    below: list[list[str]] = [[] for _ in cards]
    for at in reversed(range(len(cards))):  # children are finished before their parent
        card = cards[at]
        line = _line(card, cards[card.parent].title)
        if card.stopping:
            below[at].append(_end(_faint(f"({card.title}: {card.stopping})")))
        if below[at]:
            nested = f"margin-left:.35em;padding-left:1em;border-left:1px solid {_GREY}"
            element = (
                '<details open><summary style="display:list-item;cursor:pointer">'
                f'{line}</summary><div style="{nested}">{"".join(below[at])}</div></details>'
            )
        else:
            element = _end(line)
        below[card.parent].insert(0, element)

    keys = [f'<span style="color:{colour}">■</span>&nbsp;{_text(name)}' for colour, name in legend]
    is_folded = any(card.kind == "folded" for card in cards)
    notes = [caption, "gputree.export_html(model) shows the whole tree." * is_folded]
    return (
        f'<div class="{_NOT_FORMULAS}" style="font:13px/1.7 system-ui,sans-serif;text-align:left">'
        f"<div><b>{escape(type(model).__name__)}</b> {_faint(size_in_words(reader))}</div>{element}"
        f"<div>{' &ensp;'.join(keys)}</div><div>{_faint(' '.join(notes).strip())}</div></div>"
    )


def size_in_words(reader: TreeReader) -> str:
    leaves = wording.count(reader.tree.n_leaves, "leaf", "leaves")
    features = wording.count(reader.tree.n_features, "feature")
    return f"{leaves} · depth {reader.tree.max_depth:,} · {reader.support(0)} · {features}"


def _end(line: str) -> str:
    return f'<div style="padding-left:1.05em">{line}</div>'


def _line(card: Card, tested: str) -> str:
    condition = f"{_text(tested)} {_text(card.branch)}" if card.parent >= 0 else "all rows"
    condition += f"<i>{OR_MISSING}</i>" * card.or_missing
    outcome = "" if card.kind == "test" else f" → <b>{_text(card.title)}</b>"
    notes = " · ".join([*card.notes, *[f"node {card.node}"] * (card.node is not None)])
    return f"{_bar(card)} {condition}{outcome}&ensp;{_faint(notes)}"


def _bar(card: Card) -> str:
    stops, end = [], 0.0
    for colour, length in [*card.bar, (_GREY, 1)]:
        end = min(end + length, 1)
        stops.append(f"{colour} 0 {end:.0%}")
    shape = "display:inline-block;width:3.5em;height:.65em;margin-right:.3em;border-radius:2px"
    return f'<span style="{shape};background:linear-gradient(90deg,{",".join(stops)})"></span>'


def _faint(text: str) -> str:
    return f'<span style="opacity:.65">{_text(text, 2 * _MAX_CHARACTERS)}</span>'


def _text(text: str, width: int = _MAX_CHARACTERS) -> str:
    return escape(wrapped(text, width, 1)[0])
