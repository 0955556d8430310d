"""Every table, by the name that cases know it by."""

from collections.abc import Callable
from functools import partial
from typing import get_args

from benchmarks import carried_tables
from benchmarks.sweep.inputs import INPUTS
from benchmarks.tables import flights, speed_tables, synthetic


def _from_sweep(name: str, rows: int) -> synthetic.Table:
    whole = INPUTS[name](rows + synthetic.held_out_rows(rows))
    X, y = whole.X, whole.labels
    return synthetic.Table(X[:rows], y[:rows], X[rows:], y[rows:], whole.n_classes)


TABLES: dict[str, Callable[..., synthetic.Table]] = {
    make.__name__: make
    for make in (
        *(synthetic.continuous, synthetic.regression, synthetic.skewed, synthetic.few_valued),
        *(synthetic.wide, synthetic.many_classes, synthetic.noise, synthetic.counts),
        *(synthetic.three_outputs, synthetic.mostly_zeros, synthetic.many_levels),
        *(synthetic.covertype_like, synthetic.word_counts),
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
