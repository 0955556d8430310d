"""A tree as indented text."""

from collections.abc import Iterator, Sequence

from gputree.export.branches import Branch, branches, sum_of
from gputree.export.equations import SUM_LEGEND
from gputree.export.fitted import ClassNames, FittedModel
from gputree.export.reader import STOPPING_LEGEND, TreeReader, check_counts
from gputree.schema import CategoryColumn

MAX_INDENT = 40  # deeper lines state their depth, so that the text grows in step with the tree
_MARK = " *"
_MARK_LEGEND = "* Missing values go this way; the test met none in training."
_UNSEEN_MARK = " +"
_UNSEEN_LEGEND = "+ A category that training never saw goes this way."
_SHARING_LEGEND = "A missing value goes down every branch of a test, in proportion to its weight."


def export_text(
    model: FittedModel,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: ClassNames | None = None,
    max_depth: int | None = None,
    max_categories: int | None = 12,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    exact_thresholds: bool = False,
) -> str:
    """Return the fitted tree as text, folding what lies below `max_depth`.

    A set shows its first `max_categories` members, or all for None. `class_names` follow the
    order of `classes_`. `show_weights` adds the weight of each class to a classifier's leaves.
    `decimals` rounds predicted values and weights, never thresholds: those have six digits, more
    where training values lie close, or all theirs with `exact_thresholds`, which also writes
    equations in full.
    """
    reader = TreeReader(
        model,
        feature_names,
        class_names,
        max_categories,
        decimals,
        exact_thresholds,
        as_trained=True,
    )
    check_counts(0, max_depth=max_depth)
    check_counts(1, spacing=spacing)
    lines = _Outline(reader, max_depth, spacing, show_weights).lines()
    return "\n".join(lines) + "\n"


class _Outline:
    def __init__(
        self, reader: TreeReader, max_depth: int | None, spacing: int, show_weights: bool
    ) -> None:
        self._reader, self._max_depth, self._spacing = reader, max_depth, spacing
        self._shows_weights = show_weights and reader.is_classifier
        self._legends: set[str] = set()
        self._with_effects: set[int] = set()

    def lines(self) -> Iterator[str]:
        tree = self._reader.tree
        # A line, and the node to print below it, if any.
        waiting: list[tuple[str, int | None, int]] = [("", 0, 0)]
        while waiting:
            line, node, depth = waiting.pop()
            if line:
                yield line
            if node is None:
                continue
            indent, significance = self._indent(depth), self._significance(node)
            if tree.is_leaf[node]:
                yield (
                    indent + self._outcome(node) + (significance and f" [unsplit: {significance}]")
                )
                if (leaf := self._reader.linear_leaf(node)) and leaf.notes:
                    yield indent.replace("-", " ") + "; ".join(leaf.notes)
                    self._with_effects.update(leaf.categories)
            elif depth == self._max_depth:
                further = ", splits further" + (significance and f" [{significance}]")
                yield indent + self._outcome(node) + further
            else:
                if significance:
                    yield f"{indent}[{self._reader.test_name(node)}: {significance}]"
                for branch in reversed(branches(tree, node)):
                    if branch.node != node:
                        line = indent + self._branch(node, branch)
                        waiting.append((line, branch.node, depth + 1))
                        continue
                    self._legends.add(STOPPING_LEGEND)
                    if note := self._other_levels(node, branch):
                        waiting.append((indent.replace("-", " ") + note, None, depth))
                if sum_of(tree, node):
                    self._legends.add(SUM_LEGEND)
                if tree.shares_missing:
                    self._legends.add(_SHARING_LEGEND)
        yield from (self._reader.effects[at].definition for at in sorted(self._with_effects))
        every_legend = SUM_LEGEND, _MARK_LEGEND, _UNSEEN_LEGEND, _SHARING_LEGEND, STOPPING_LEGEND
        yield from (legend for legend in every_legend if legend in self._legends)

    def _other_levels(self, node: int, stopping: Branch) -> str:
        """A note for a test that lacks a branch for some categories of the training table."""
        words, met = self._reader.tested(node), stopping.condition.categories
        if not (met and isinstance(words.column, CategoryColumn)):
            return ""
        if len(met) == len(words.column.levels):
            return ""
        return f"(any other {words.name} => {self._reader.prediction(node)})"

    def _branch(self, node: int, branch: Branch) -> str:
        reader, mark = self._reader, ""
        told = reader.as_told(node, branch)
        if branch.condition.takes_missing and not told.condition.takes_missing:
            mark += _MARK
            self._legends.add(_MARK_LEGEND)
        if branch.condition.excludes and not told.condition.excludes:
            mark += _UNSEEN_MARK
            self._legends.add(_UNSEEN_LEGEND)
        phrase, name = reader.phrase(node, told), reader.test_name(node)
        if phrase.startswith(above := f"{name} > "):  # line the threshold up with its sibling's
            phrase = f"{above} {phrase.removeprefix(above)}"
        return phrase + mark

    def _outcome(self, node: int) -> str:
        outcome = self._reader.outcome(node)
        if self._shows_weights:
            return f"weights: {self._reader.class_weights(node)} {outcome}"
        return outcome

    def _significance(self, node: int) -> str:
        return ", ".join(map(" ".join, self._reader.significance(node).items()))

    def _indent(self, depth: int) -> str:
        branch = ("|" + " " * self._spacing) * min(depth, MAX_INDENT) + "|" + "-" * self._spacing
        return f"{branch} " if depth <= MAX_INDENT else f"{branch} [depth {depth}] "
