"""Draws the README's chart from the recorded results: `python -m benchmarks.chart`."""

import json

from benchmarks import REPOSITORY, require

RESULTS = REPOSITORY / "benchmarks" / "results" / "amd-epyc-2-cores.json"
CASES = {
    "continuous-8": "CART, 1M rows, depth 8",
    "regression-8": "CART regression, 1M rows, depth 8",
    "continuous-full": "CART, 1M rows, full depth",
    "noise-8": "CART, pure noise, depth 8",
    "flights-8": "CART, flights, depth 8",
    "forest-continuous": "Random forest, 200k rows",
    "forest-flights": "Random forest, flights",
    "forest-extra-trees": "Extra trees, 100k rows",
}
PEERS = {
    "scikit-learn": ("scikit-learn (exact)", "#0072b2", "o"),
    "xgboost": ("XGBoost", "#009e73", "s"),
    "lightgbm": ("LightGBM", "#e69f00", "D"),
    "numba": ("Numba histogram tree", "#999999", "^"),
}


def main() -> None:
    measured = {each["case"]: each["measured"] for each in json.loads(RESULTS.read_text())["cases"]}
    figure = require("matplotlib.figure").Figure((8, 3.8), layout="constrained")
    axes = figure.subplots()
    for peer, (label, colour, marker) in PEERS.items():
        points = [
            (own[peer]["fit_seconds"] / own["gputree-numpy"]["fit_seconds"], row)
            for row, own in enumerate(map(measured.__getitem__, CASES))
            if peer in own
        ]
        axes.scatter(*zip(*points, strict=True), 45, colour, marker=marker, label=label, zorder=3)
    ticks = [0.1, 0.3, 1, 3, 10, 30, 100]
    axes.axvspan(0.1, 1, color="#f3dede")
    axes.set(xscale="log", xlim=(0.1, 130), ylim=(len(CASES) - 0.5, -0.5))
    axes.set_xlabel("The peer's time to fit over gputree's, on 2 CPU cores. Shaded: gputree loses")
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_yticks(range(len(CASES)), CASES.values())
    axes.minorticks_off()
    axes.grid(color="#dddddd")
    axes.legend(loc="lower right")
    figure.savefig(RESULTS.with_name("speed.png"), dpi=110)


if __name__ == "__main__":
    main()
