"""A set of one column's values, in the user's own terms."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from gputree.export import wording
from gputree.export.branches import Condition
from gputree.schema import CategoryColumn, Column, RankedColumn
from gputree.tree import Cut

OR_MISSING = " or missing"
# A quoted category that could not be taken for anything else without its quotes.
_PLAIN_WORD = re.compile(r"'(?!(?:missing|unseen|and|or|True|False|None)')([^\W\d]\w*)'")


def conjunction(phrases: Collection[str]) -> str:
    if len(phrases) > 1:
        phrases = [f"({each})" if each.endswith(OR_MISSING) else each for each in phrases]
    return " and ".join(phrases) or "always"


@dataclass
class ColumnWords:
    """Puts the conditions on one column into words."""

    name: str
    column: Column
    max_categories: int | None
    has_lone_categories: bool  # branches mostly take one category, which then needs no braces
    exact_thresholds: bool
    _thresholds: dict[Cut, str] = field(default_factory=dict)
    uses_equals: bool = field(default=False, kw_only=True)  # for a column of two categories

    @property
    def has_two_levels(self) -> bool:
        column = self.column
        return (
            isinstance(column, CategoryColumn)
            and len(column.levels) == 2
            and not column.is_withheld
        )

    def after_name(self, condition: Condition) -> str:
        """Such as `in (30, 45] or missing`."""
        if not condition.takes_known:
            return "is missing"
        words = self._known_values(condition)
        return words + OR_MISSING if condition.takes_missing else words

    def with_name(self, condition: Condition) -> str:
        """Such as `30 < age <= 45 or missing`."""
        above, up_to = condition.above, condition.up_to
        if above and up_to and condition.takes_known and self.column.kind != "ordered":
            words = f"{self.threshold(above)} < {self.name} <= {self.threshold(up_to)}"
            return words + OR_MISSING if condition.takes_missing else words
        return f"{self.name} {self.after_name(condition)}"

    def _known_values(self, condition: Condition) -> str:
        above, up_to = condition.above, condition.up_to
        if condition.categories is not None:
            return self._set_of(sorted(condition.categories), condition.excludes)
        if above and up_to:
            if self.column.kind == "ordered":
                return self._set_of(range(int(above.threshold) + 1, int(up_to.threshold) + 1))
            return f"in ({self.threshold(above)}, {self.threshold(up_to)}]"
        if (cut := above or up_to) is None:
            return "is not missing"
        if self.column.kind == "boolean":
            return "is True" if above else "is False"
        if self.uses_equals and self.has_two_levels:
            return self._set_of([int(above is not None)])
        return f"{'>' if above else '<='} {self.threshold(cut)}"

    def _set_of(self, codes: Collection[int], excludes: bool = False) -> str:
        shown = [self.level(code) for code in list(codes)[: self.max_categories]]
        if len(codes) == 1 and self.has_lone_categories:
            return f"is {'not ' * excludes}{shown[0]}"
        if len(codes) == 1 and self.uses_equals and self.has_two_levels and not excludes:
            is_word = _PLAIN_WORD.fullmatch(shown[0])
            return f"= {is_word[1] if is_word else shown[0]}"
        if len(shown) < len(codes):
            shown.append(f"... {len(codes) - len(shown):,} more")
        return f"{'not ' * excludes}in {{{', '.join(shown)}}}"

    def level(self, code: int) -> str:
        column = self.column
        assert isinstance(column, CategoryColumn)
        return wording.level(column.levels[code], column.level_kind, column.zone)

    def threshold(self, cut: Cut) -> str:
        if (words := self._thresholds.get(cut)) is None:
            words = self._thresholds[cut] = self._word_threshold(cut)
        return words

    def _word_threshold(self, cut: Cut) -> str:
        column = self.column
        if isinstance(column, CategoryColumn):
            return self.level(int(cut.threshold))
        if not isinstance(column, RankedColumn):
            if self.exact_thresholds:
                return wording.number(cut.threshold)
            return wording.number_between(*cut)
        at = int(cut.threshold)
        if self.exact_thresholds or column.kind == "integer":
            return wording.level(column.cuts[at], column.kind, column.zone)
        low, high = column.low[at], column.high[at]
        return wording.time_between(low, high, column.cuts[at], column.kind, column.zone)
