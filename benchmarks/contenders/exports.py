"""The exports of one large tree. The time of each is recorded in the place of a fit's."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import gputree
from benchmarks import require
from benchmarks.contenders.base import SelfTimed
from benchmarks.contenders.estimators import GputreeNumba
from benchmarks.results import Measurement
from benchmarks.tables.synthetic import Table
from benchmarks.timing import settled_seconds, timed


def _onnx_bytes(model: Any) -> int:
    require("onnx")
    return len(gputree.export_onnx(model).SerializeToString())


# Each exports a model, and gives the size of the result.
EXPORTS: dict[str, Callable[[Any], int]] = {
    "export-text": lambda model: len(gputree.export_text(model)),
    "export-html": lambda model: len(gputree.export_html(model)),
    "export-rules": lambda model: gputree.export_rules(model).nbytes,
    "export-dot": lambda model: len(gputree.export_graphviz(model)),
    "export-sql": lambda model: len(gputree.export_sql(model)),
    "export-onnx": _onnx_bytes,
}


class Export(SelfTimed):
    name: ClassVar[str]

    def measure(self, table: Table, folder: Path) -> Measurement:
        grower, export = GputreeNumba(self.setup), EXPORTS[self.name]
        export(grower.fit(table.X[:20], table.y[:20], table.classes))  # for its imports
        model = grower.fit(table.X, table.y, table.classes)
        call = partial(export, model)
        first_seconds, size = timed(call, None)
        seconds, runs = settled_seconds(call, first_seconds, None)
        return Measurement(seconds, runs, file_bytes=size, leaves=model.get_n_leaves())


EXPORT_CONTENDERS = {name: type(name, (Export,), {"name": name}) for name in EXPORTS}
