"""Every table, by the name that cases know it by."""

from collections.abc import Callable
from functools import partial
from typing import get_args

from benchmarks import carried_tables, datasets, flights, speed_tables
from benchmarks.sweep.inputs import INPUTS


def _from_sweep(name: str, rows: int) -> datasets.Table:
    whole = INPUTS[name](rows + datasets.held_out_rows(rows))
    X, y = whole.X, whole.labels
    return datasets.Table(X[:rows], y[:rows], X[rows:], y[rows:], whole.n_classes)


TABLES: dict[str, Callable[..., datasets.Table]] = {
    make.__name__: make
    for make in (
        *(datasets.continuous, datasets.regression, datasets.skewed, datasets.few_valued),
        *(datasets.wide, datasets.many_classes, datasets.noise, datasets.counts),
        *(datasets.three_outputs, datasets.mostly_zeros, datasets.many_levels),
        *(datasets.covertype_like, datasets.word_counts),
        *(flights.flights, flights.raw_flights, flights.flights_like),
    )
}
TABLES["carried_timetable"] = carried_tables.timetable
TABLES |= {
    f"carried_{name}": partial(carried_tables.raw_frame, name) for name in carried_tables.SOURCES
}
TABLES |= {f"sweep_{name}": partial(_from_sweep, name) for name in INPUTS}
TABLES |= {
    f"real_{name}_{encoding}": partial(speed_tables.load, name, encoding)
    for name in speed_tables.SPEED_TABLES
    for encoding in get_args(speed_tables.Encoding)
}
