"""The SQL for a test: whether a row takes one of its branches."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from gputree.export.branches import Condition
from gputree.export.sql.dialects import Dialect
from gputree.schema import CategoryColumn, Column, NumberColumn, RankedColumn
from gputree.tree import Cut


class Predicates:
    """Each is true for the rows that meet it, false or NULL for the rest, and safe beside AND."""

    def __init__(self, dialect: Dialect, columns: Sequence[Column], names: list[str]) -> None:
        self.dialect, self.names = dialect, names
        self._columns = columns
        self._name_counts = Counter(map(dialect.resolved, names))
        self._tested: dict[int, _TestedColumn] = {}

    def meets(self, condition: Condition) -> str:
        if not condition.terms:
            return self._column(condition.feature).meets(condition)
        (first, _), *others = condition.terms
        total = self.weighted_sum(self.number(first), ((self.number(at), by) for at, by in others))
        return _TestedColumn(self.dialect, NumberColumn("number"), f"({total})").meets(condition)

    def number(self, feature: int) -> str:
        """A column in float64, whichever type holds it."""
        return f"CAST({self._column(feature).value} AS {self.dialect.double})"

    def look_up(self, feature: int, values: list[float]) -> str:
        """The value of a row's level, or the last one if it is missing. An unseen level has 0."""
        return self._column(feature).look_up(values)

    def weighted_sum(self, start: str, terms: Iterable[tuple[str, float]]) -> str:
        """From left to right, so that it rounds as `predict` does."""
        return start + "".join(f" + {value} * ({self.dialect.real(by)})" for value, by in terms)

    def _column(self, feature: int) -> "_TestedColumn":
        if feature not in self._tested:
            self._tested[feature] = self._open(feature)
        return self._tested[feature]

    def _open(self, feature: int) -> "_TestedColumn":
        name, dialect = self.names[feature], self.dialect
        if not name or "\0" in name or self._name_counts[dialect.resolved(name)] > 1:
            raise ValueError(
                f"{dialect.name} cannot have a column named {name!r}, or cannot tell it from "
                "another of the model's; give the table's names as feature_names."
            )
        return _TestedColumn(dialect, self._columns[feature], dialect.identifier(name))


def missing_value(feature: int) -> Condition:
    return Condition(feature, takes_known=False, takes_missing=True)


class _TestedColumn:
    def __init__(self, dialect: Dialect, column: Column, identifier: str) -> None:
        self.dialect, self.column = dialect, column
        self.kind = column.level_kind if isinstance(column, CategoryColumn) else column.kind
        self.zone = getattr(column, "zone", None)
        self.value = dialect.operand(identifier, self.kind, self.zone)
        self.nan = dialect.nan if self.kind in ("number", "integer") else None

    def meets(self, condition: Condition) -> str:
        if self.column.kind == "ordered":
            return self._ordered(condition)
        choices = [self._known(condition)] if condition.takes_known else []
        if condition.takes_missing:
            choices.append(f"{self.value} IS NULL")
            choices += [f"{self.value} = {self.nan}"] if self.nan else []
        return f"({' OR '.join(choices)})" if len(choices) > 1 else "".join(choices) or "FALSE"

    def look_up(self, values: list[float]) -> str:
        real, (*of_levels, if_missing) = self.dialect.real, values
        otherwise = if_missing if self.column.kind == "ordered" else 0.0
        whens = "".join(
            f" WHEN {level} THEN {real(value)}"
            for level, value in zip(self._levels, of_levels, strict=True)
            if level and value != otherwise
        )
        known = f"CASE {self.value}{whens} ELSE {real(otherwise)} END" if whens else real(otherwise)
        if if_missing == otherwise:
            return known
        return f"CASE WHEN {self.meets(missing_value(0))} THEN {real(if_missing)} ELSE {known} END"

    def _known(self, condition: Condition) -> str:
        if condition.categories is not None and not condition.excludes:
            return self._among(condition.categories)
        parts = [f"{self.value} > {self._threshold(condition.above)}"] if condition.above else []
        if condition.up_to:
            return " AND ".join([*parts, f"{self.value} <= {self._threshold(condition.up_to)}"])
        if excluded := self._listed(condition.categories or ()):
            parts.append(f"{self.value} NOT IN ({excluded})")
        if self.nan and not condition.takes_missing:
            parts.append(f"{self.value} <> {self.nan}")
        return " AND ".join(parts) or f"{self.value} IS NOT NULL"

    def _ordered(self, condition: Condition) -> str:
        """The database knows no order of levels, and a value outside them is missing."""
        everything = range(len(self._levels))
        start = int(condition.above.threshold) + 1 if condition.above else 0
        end = int(condition.up_to.threshold) + 1 if condition.up_to else None
        taken = set(everything[start:end] if condition.takes_known else ())
        if condition.categories is not None:
            listed = condition.categories
            taken = taken - listed if condition.excludes else taken & listed
        if not condition.takes_missing:
            return self._among(taken)
        return f"({self._among(set(everything) - taken)}) IS NOT TRUE"

    def _threshold(self, cut: Cut) -> str:
        if isinstance(self.column, RankedColumn):
            return self.dialect.at_most(self.column.cuts[int(cut.threshold)], self.kind, self.zone)
        return "0" if self.kind == "boolean" else self.dialect.real(cut.threshold)

    def _among(self, positions: Iterable[int]) -> str:
        listed = self._listed(positions)
        return f"{self.value} IN ({listed})" if listed else "FALSE"

    def _listed(self, positions: Iterable[int]) -> str:
        """Without the levels that the database cannot hold, since no row has them."""
        return ", ".join(filter(None, (self._levels[at] for at in sorted(positions))))

    @cached_property
    def _levels(self) -> list[str | None]:
        assert isinstance(self.column, CategoryColumn)
        return [self.dialect.literal(level, self.kind, self.zone) for level in self.column.levels]
