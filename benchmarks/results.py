"""The figures that a run produces. `dataclasses.asdict` gives their JSON form."""

from dataclasses import dataclass, field, fields
from typing import Any, Self


@dataclass
class Measurement:
    fit_seconds: float
    fit_runs: int
    predict_seconds: float | None = None  # for all the training rows, or one in a row-by-row case
    host_bytes: int | None = None  # peak extra memory while fitting
    device_bytes: int | None = None
    model_bytes: int | None = None
    predictor_bytes: int | None = None  # what a forest keeps beside its trees once it has predicted
    file_bytes: int | None = None  # a saved forest, which for scikit-learn is a pickle; an export
    impurity: float | None = None
    held_out_score: float | None = None
    leaves: int | None = None
    predict_proba_seconds: float | None = None  # of a boosted classifier


@dataclass
class CaseResult:
    case: str
    rows: int
    max_depth: int | None
    form: str
    columns: int | None = None
    input_bytes: int | None = None  # as a dense array; None for a table with strings
    measured: dict[str, Measurement] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # contender: reason
    failed: dict[str, str] = field(default_factory=dict)
    identical_trees: bool | None = None  # where gputree ran in more than one way
    estimator: str | None = None  # gputree's class
    trees: int = 1
    series: str | None = None

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        measured = {name: Measurement(**figures) for name, figures in entry["measured"].items()}
        # An entry kept from an earlier run also holds that run's environment.
        own = {each.name: entry[each.name] for each in fields(cls) if each.name in entry}
        return cls(**own | {"measured": measured})

    @property
    def passed(self) -> bool:
        return not self.failed and self.identical_trees is not False
