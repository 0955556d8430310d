"""Named values inside one expression, as a subquery whose stages each read the one before.

They keep a long sum within the databases' limits on depth, and let a value be used many times
though its text is written once.
"""

from collections.abc import Sequence
from itertools import count

from gputree.export.sql.dialects import Dialect

MAX_TERMS = 250  # in one stage's sum. SQLite allows a depth of 1,000, the query's own included
MAX_STAGE_LENGTH = 2**25  # PostgreSQL compiles a stage into one array, which must fit in 1 GB


def unused_prefix(names: list[str]) -> str:
    """A subquery's own names must not hide the table's."""
    prefixes = ("tree" + "_" * length for length in count(1))
    return next(p for p in prefixes if not any(name.lower().startswith(p) for name in names))


class Stages:
    def __init__(self, dialect: Dialect, names: list[str]) -> None:
        self.dialect, self._prefix = dialect, unused_prefix(names)
        self._stages: list[str] = []

    def named(self, meaning: str, values: Sequence[str]) -> list[str]:
        """Add a stage. Its values' names hold until the next one is added."""
        number = len(self._stages) + 1
        names = [f"{self._prefix}{meaning}{number}_{at}" for at in range(len(values))]
        columns = ",\n".join(f"{v} AS {name}" for v, name in zip(values, names, strict=True))
        query = f"SELECT\n{columns}{self._from_last()}{self.dialect.no_inlining}"
        self._stages.append(f"{self._prefix}stage{number} AS ({query})")
        return names

    def sums(self, terms: Sequence[Sequence[str]]) -> list[str]:
        """Add up equally long lists from left to right, so that they round as `predict` does."""
        if list_sum := self.dialect.list_sum:
            return [list_sum.format(",\n".join(own)) for own in terms]
        totals = [own[0] for own in terms]
        longest = max(sum(map(len, together)) for together in zip(*terms, strict=True))
        n_terms = max(1, min(MAX_TERMS, MAX_STAGE_LENGTH // longest))
        for start in range(1, len(terms[0]), n_terms):
            if start > 1:
                totals = self.named("sum", totals)
            totals = [
                "\n+ ".join([total, *own[start : start + n_terms]])
                for total, own in zip(totals, terms, strict=True)
            ]
        return totals

    def expression(self, result: str) -> str:
        """All the stages and then `result`, in a form that is safe beside any operator."""
        if not self._stages:
            return f"({result})"
        stages = ",\n".join(self._stages)
        return f"(WITH\n{stages}\nSELECT {result}{self._from_last()})"

    def _from_last(self) -> str:
        return f"\nFROM {self._prefix}stage{len(self._stages)}" if self._stages else ""
