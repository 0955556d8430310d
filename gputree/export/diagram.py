"""What a picture of a tree says, whether matplotlib, Graphviz or a notebook draws it."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gputree.export import wording
from gputree.export.branches import branches
from gputree.export.colours import LINE, TRACK, NodeBars, node_bars, tint
from gputree.export.conditions import OR_MISSING
from gputree.export.equations import EFFECT_LEGEND, SUM_LEGEND, SumWords
from gputree.export.folding import leaves_below, open_tests
from gputree.export.reader import STOPPING_LEGEND, TreeReader, check_counts

MAX_LEGEND_ENTRIES = 20
HEAVIER_LEGEND = "A value that no branch names takes the thicker one."
LABEL_WIDTH, TERM_WIDTH = 28, 44


class Card(NamedTuple):
    """A node, or the branches of a test for which there is no room."""

    parent: int  # a position among the cards; -1 for the root
    branch: str  # the words that lead here from the parent's title
    or_missing: bool  # missing values come this way as well
    kind: str  # "test", "leaf" or "folded"
    title: str
    notes: list[str]
    bar: list[tuple[str, float]]  # colours and lengths
    colour: str
    share: float  # of the root's weight
    stopping: str = ""  # the values that no branch takes, and their prediction
    parts: Sequence[str] = ()  # of a title that is an equation
    node: int | None = None
    heading: str = ""  # the node's number and size

    @property
    def title_lines(self) -> list[str]:
        """An equation breaks between its terms."""
        lines = [*self.parts[:1]] or [self.title]
        for part in self.parts[1:]:
            if len(lines[-1]) + len(part) < LABEL_WIDTH:
                lines[-1] += f" {part}"
            else:
                lines.append(part)
        return lines

    @property
    def small_print(self) -> list[str]:
        return [*self.notes, self.stopping] if self.stopping else self.notes

    @property
    def ground(self) -> str:
        return "#ffffff" if self.kind == "test" else tint(self.colour)

    @property
    def border(self) -> str:
        return LINE if self.kind == "test" else self.colour

    @property
    def track(self) -> str:
        """The blank part of the bar."""
        return TRACK if self.kind == "test" else "#ffffff"


class Diagram(NamedTuple):
    cards: list[Card]  # level by level
    legend: list[tuple[str, str]]  # colours and their meanings
    caption: str


class Highlight(NamedTuple):
    path: list[int]  # one row's nodes, from the root down
    cells: dict[int, str]  # the row's value at each of their tests
    caption: str


def diagram(
    reader: TreeReader,
    max_depth: int | None,
    max_leaves: int | None,
    max_branches: int | None,
    path: Sequence[int] = (),
) -> Diagram:
    check_counts(0, max_depth=max_depth)
    check_counts(2, max_leaves=max_leaves, max_branches=max_branches)
    opened = open_tests(reader.tree, max_depth, max_leaves, max_branches, path)
    writer = _CardWriter(reader, opened)
    cards = writer.cards()
    used = {colour for card in cards for colour, _ in card.bar} | {each.colour for each in cards}
    caption = " ".join(_captions(reader, cards))
    return Diagram(cards, legend(reader, writer.bars, used), caption)


def _captions(reader: TreeReader, cards: list[Card]) -> Iterator[str]:
    tree, tests = reader.tree, [card.node for card in cards if card.kind == "test"]
    if any(reader.told_branches(at) != branches(tree, at) for at in tests if at is not None):
        yield STOPPING_LEGEND if tree.is_multiway else HEAVIER_LEGEND
    if tree.shares_missing and tests:
        yield f"Missing values {reader.missing_note(0)}."
    if any(card.parts and card.kind == "test" for card in cards):
        yield SUM_LEGEND
    elif any(len(card.parts) > 1 for card in cards):
        means = "In an equation, a missing value is taken as a mean; export_text lists them."
        yield EFFECT_LEGEND if reader.effects else means


def legend(reader: TreeReader, bars: NodeBars, used: set[str]) -> list[tuple[str, str]]:
    """What the colours mean. Of very many classes, it names the heaviest that are in use."""
    values = reader.tree.targets.value
    if not reader.is_classifier:
        ends = {"lowest": int(values[:, 0].argmin()), "highest": int(values[:, 0].argmax())}
        of = " mean" * bool(reader.tree.models)
        return [
            (bars.main_colour(at), f"{end}{of}: {reader.constant(at)}") for end, at in ends.items()
        ]
    names = reader.class_names[0]
    by_weight = (-values[0, : len(names)]).argsort(kind="stable").tolist()
    shown = [at for at in by_weight if bars.palette[at] in used][:MAX_LEGEND_ENTRIES]
    entries = [(bars.palette[at], names[at]) for at in sorted(shown)]
    if n_others := len(names) - len(shown):
        entries.append(("#00000000", wording.count(n_others, "more class", "more classes")))
    return entries


def check_direction(direction: str) -> None:
    if direction not in ("down", "right"):
        raise ValueError(f"direction must be 'down' or 'right'; it is {direction!r}.")


def wrapped(text: str, width: int = LABEL_WIDTH, max_lines: int = 3) -> list[str]:
    """The lines of a label. One too long loses its middle, as its end may tell it from others."""
    if len(text) <= width:
        return [text]
    lines = textwrap.wrap(text, width, break_on_hyphens=False) or [""]
    if len(lines) <= max_lines:
        return lines
    if max_lines == 1:
        return [f"{text[: width // 2]}…{text[-width // 2 :]}"]
    return [*lines[: max_lines - 1], f"…{text[-width:]}"]


class _CardWriter:
    def __init__(self, reader: TreeReader, opened: dict[int, list[int]]) -> None:
        self._reader, self._opened = reader, opened
        self.bars, self._n_leaves = node_bars(reader.tree), leaves_below(reader.tree)
        self._shares = reader.tree.targets.weight / reader.tree.targets.weight[0]

    def cards(self) -> list[Card]:
        cards, tests = [self._card(0, -1, "")], [(0, 0)] if self._opened else []
        for node, at in tests:  # the list grows as tests are met
            words = dict(self._reader.branches(node))
            if stopping := words.pop(node, None):
                stopping = f"if {stopping.removeprefix('is ')} → {self._reader.prediction(node)}"
                cards[at] = cards[at]._replace(stopping=stopping)
            for child in self._opened[node]:
                if child in self._opened:
                    tests.append((child, len(cards)))
                cards.append(self._card(child, at, words.pop(child)))
            if words:
                cards.append(self._other_branches(node, at, list(words)))
        return cards

    def _card(self, node: int, parent: int, words: str) -> Card:
        reader, significance = self._reader, self._reader.significance(node)
        parts: Sequence[str] = ()
        if node in self._opened:
            if isinstance(tested := reader.tested(node), SumWords):
                parts = tested.parts
            kind, title, notes = "test", reader.test_name(node), self._summary(node)
            notes += [" ".join(pair) for pair in significance.items()]
        else:
            notes = [reader.share_note(node) if reader.is_classifier else reader.support(node)]
            kind, title = "leaf" if reader.tree.is_leaf[node] else "folded", reader.prediction(node)
        if leaf := reader.linear_leaf(node):
            parts, notes = leaf.parts, notes + leaf.notes[:1]
        if kind == "folded":
            notes.append(f"{self._n_leaves[node]:,} leaves folded")
        branch = words.removesuffix(OR_MISSING)
        look = self.bars.segments(node), self.bars.main_colour(node), self._shares.item(node)
        card = Card(parent, branch, branch != words, kind, title, notes, *look, parts=parts)
        size = f" · {wording.share(card.share)} of all" if node else ""
        return card._replace(node=node, heading=f"node {node}{size}")

    def _summary(self, node: int) -> list[str]:
        """What a test would predict as a leaf, such as `setosa: 98.0% of 50 rows`."""
        reader = self._reader
        if reader.is_classifier:
            parts = [f"{reader.constant(node)}:", reader.share_note(node)]
        else:
            parts = [f"value {reader.constant(node)},", reader.support(node)]
        return [line] if len(line := " ".join(parts)) <= LABEL_WIDTH else parts

    def _other_branches(self, node: int, parent: int, children: list[int]) -> Card:
        tree = self._reader.tree
        notes = [f"{self._n_leaves[children].sum():,} leaves folded"]
        if not tree.shares_missing:  # a shared row would count many times
            notes.insert(0, wording.count(int(tree.n_node_samples[children].sum()), "row"))
        told = self._reader.told_branches(node)
        or_missing = any(each.condition.takes_missing and each.node in children for each in told)
        title, share = f"{len(children):,} more branches", float(np.sum(self._shares[children]))
        return Card(parent, "other values", or_missing, "folded", title, notes, [], LINE, share)
