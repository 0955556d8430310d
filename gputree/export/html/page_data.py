"""What page.js shows, as columns of plain values. All of its words come from `TreeReader`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gputree.export.colours import node_bars
from gputree.export.diagram import legend
from gputree.export.fitted import FittedModel, weighted_nodes
from gputree.export.folding import leaves_below
from gputree.export.reader import TreeReader
from gputree.export.rules import node_rules


def page_data(model: FittedModel, reader: TreeReader, max_rules: int | None) -> dict[str, Any]:
    tree, bars = reader.tree, node_bars(reader.tree)
    nodes = range(tree.node_count)
    words, stopping = [""] * len(nodes), [""] * len(nodes)
    for test in np.flatnonzero(~tree.is_leaf).tolist():
        for node, text in reader.branches(test):
            (stopping if node == test else words)[node] = text
    shares = tree.targets.weight / tree.targets.weight[0]
    return {
        "names": reader.names,
        "importances": np.asarray(model.feature_importances_).tolist(),
        "classNames": reader.class_names[0] if reader.is_classifier else None,
        "isWeighted": bool(weighted_nodes(tree).any()),
        "legend": legend(reader, bars, set(bars.palette)),
        "palette": bars.palette,
        "rules": _heaviest_rules(reader, max_rules),
        # The rest is by node.
        "childCount": tree.n_children.tolist(),
        "tested": _coded("" if tree.is_leaf[node] else reader.test_name(node) for node in nodes),
        "leafCount": leaves_below(tree).tolist(),
        "share": shares.round(4).tolist(),
        "barColours": bars.colours.T.tolist(),
        "barLengths": bars.lengths.T.round(3).tolist(),
        "words": _coded(words),
        "stopping": _coded(stopping),
        "missing": _coded(map(reader.missing_note, nodes)),
        "unseen": _coded(map(reader.unseen_note, nodes)),
        "prediction": _coded(map(reader.prediction, nodes)),
        "support": _coded(map(reader.support, nodes)),
        "details": _details(reader),
    }


def _coded(texts: Iterable[str]) -> dict[str, list[Any]]:
    """Each distinct text once, since most repeat in a large tree."""
    code_of: dict[str, int] = {}
    codes = [code_of.setdefault(text, len(code_of)) for text in texts]
    return {"texts": list(code_of), "codes": codes}


def _details(reader: TreeReader) -> dict[str, Any]:
    by_node = [reader.details(node) for node in range(reader.tree.node_count)]
    labels = dict.fromkeys(label for details in by_node for label in details)
    return {label: _coded(details.get(label, "") for details in by_node) for label in labels}


def _heaviest_rules(reader: TreeReader, max_rules: int | None) -> list[tuple[int, str, str]]:
    """The leaf, rule and `otherwise` of each, the heaviest first."""
    tree = reader.tree
    leaves = np.flatnonzero(tree.is_leaf)
    leaves = leaves[(-tree.targets.weight[leaves]).argsort(kind="stable")[:max_rules]]

    # Wording every rule of a large tree would take longer than all the rest of the page.
    is_wanted, nodes = np.zeros(tree.node_count, bool), leaves
    while len(nodes := np.unique(tree.parent[nodes[nodes > 0]])):
        nodes = nodes[~is_wanted[nodes]]
        is_wanted[nodes] = True
    is_wanted[leaves] = True
    rules = {node: (rule, exits) for node, rule, exits in node_rules(reader, is_wanted)}
    return [(at, *rules[at]) for at in leaves.tolist()]
