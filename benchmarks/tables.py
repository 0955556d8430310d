"""Every table, by the name that cases know it by."""

from collections.abc import Callable
from functools import partial

from benchmarks import carried_tables, datasets, flights

TABLES: dict[str, Callable[..., datasets.Table]] = {
    make.__name__: make
    for make in (
        *(datasets.continuous, datasets.regression, datasets.skewed, datasets.few_valued),
        *(datasets.wide, datasets.many_classes, datasets.noise, datasets.counts),
        *(datasets.three_outputs, datasets.mostly_zeros, datasets.many_levels),
        datasets.covertype_like,
        *(flights.flights, flights.raw_flights, flights.flights_like),
    )
}
TABLES["carried_timetable"] = carried_tables.timetable
TABLES |= {
    f"carried_{name}": partial(carried_tables.raw_frame, name) for name in carried_tables.SOURCES
}
