"""Draws the README's chart from the recorded results: `python -m benchmarks.chart`."""

import json
import sys
from pathlib import Path
from typing import Any

from benchmarks import RESULTS, require
from benchmarks.cases import CPU_TREES, OURS
from benchmarks.tables.speed_tables import HELD_BACK_HALF, SPEED_TABLES

RECORD = RESULTS / "amd-epyc-2-cores.json"
REAL_PANELS = {
    "forest": "Random forest",
    "extra-trees": "Extra trees",
    "frame": "Forest, raw frame",
    "tree": "One full tree",
}
SYNTHETIC_CASES = {
    "continuous-8": "One tree, 1M rows, depth 8",
    "continuous-full": "One full tree, 1M rows",
    "forest-continuous": "Random forest, 200k rows",
}
SCIKIT_LEARN = ("scikit-learn (exact)", "#0072b2", "o")
PEERS = {
    "scikit-learn": SCIKIT_LEARN,
    "scikit-learn-ordinal": SCIKIT_LEARN,
    "onedal": ("oneDAL", "#d55e00", "v"),
    "xgboost": ("XGBoost", "#009e73", "s"),
    "lightgbm": ("LightGBM", "#e69f00", "D"),
    "inexact-numba": ("Numba histogram tree", "#999999", "^"),
}
TICKS = (0.1, 0.3, 1, 3, 10, 30, 100, 300)

Ratios = dict[str, float]  # each peer's time to fit over gputree's


def _ratios(measured: dict[str, Any]) -> Ratios:
    ours = measured[OURS]["fit_seconds"]
    return {peer: measured[peer]["fit_seconds"] / ours for peer in PEERS if peer in measured}


def _table_label(table: str) -> str:
    return f"{table}{'*' if table in HELD_BACK_HALF else ''}, {SPEED_TABLES[table].rows:,} rows"


def _draw_panel(axes: Any, title: str, rows: dict[str, Ratios]) -> None:
    for peer, (label, colour, marker) in PEERS.items():
        if points := [(own[peer], row) for row, own in enumerate(rows.values()) if peer in own]:
            x, y = zip(*points, strict=True)
            axes.scatter(x, y, 36, colour, marker=marker, label=label, zorder=3)
    ratios = [1, *(ratio for own in rows.values() for ratio in own.values())]
    left, right = min(ratios) / 1.5, max(ratios) * 1.5
    ticks = [tick for tick in TICKS if left <= tick <= right]
    axes.axvspan(left, 1, color="#f3dede")
    axes.set(title=title, xscale="log", xlim=(left, right), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_yticks(range(len(rows)), rows)
    axes.minorticks_off()
    axes.grid(color="#dddddd")


def main(record: Path = RECORD) -> int:
    entries = json.loads(record.read_text())["cases"]
    ratios = {e["case"]: _ratios(e["measured"]) for e in entries if OURS in e["measured"]}
    tables = sorted(SPEED_TABLES, key=lambda table: SPEED_TABLES[table].rows)
    needed = [*(f"real-{kind}-{t}" for kind in REAL_PANELS for t in tables), *SYNTHETIC_CASES]
    if absent := [case for case in needed if case not in ratios]:
        command = f"python -m benchmarks --parts real large --json {record}"
        print(f"{absent[0]} is not recorded; `{command}` records it", file=sys.stderr)
        return 2

    figure = require("matplotlib.figure").Figure((10, 6), layout="constrained")
    mosaic = [list(REAL_PANELS), ["synthetic"] * len(REAL_PANELS)]
    panels = figure.subplot_mosaic(mosaic, height_ratios=(len(tables), len(SYNTHETIC_CASES)))
    for column, (kind, title) in enumerate(REAL_PANELS.items()):
        rows = {_table_label(table): ratios[f"real-{kind}-{table}"] for table in tables}
        _draw_panel(panels[kind], title, rows)
        panels[kind].tick_params(labelleft=column == 0)
    rows = {label: ratios[case] for case, label in SYNTHETIC_CASES.items()}
    _draw_panel(panels["synthetic"], "28 synthetic continuous columns", rows)
    panels["synthetic"].set_xlabel(
        "The peer's time to fit over gputree's, on 2 CPU cores. Shaded: gputree loses.\n"
        f"A forest has {CPU_TREES} trees. *Held back from tuning."
    )
    markers = {each.get_label(): each for axes in panels.values() for each in axes.collections}
    figure.legend(markers.values(), markers, loc="outside upper center", ncols=len(markers))
    figure.savefig(record.with_name("speed.png"), dpi=110)
    return 0


if __name__ == "__main__":
    sys.exit(main())
