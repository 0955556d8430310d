"""DOT, as Graphviz reads it."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from gputree import export_graphviz
from gputree.export.reader import TreeReader
from tests.export.test_layout import AWKWARD, KINDS, awkward, broad, chain, fitted, one_leaf

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not on PATH")


def drawn(dot):
    """The lines of text of each node and edge, by its name in the graph."""
    result = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert not result.stderr
    return {
        group.findtext("{*}title"): [text.text for text in group.findall("{*}text")]
        for group in ElementTree.fromstring(result.stdout).findall(".//{*}g")
    }


@needs_dot
@pytest.mark.parametrize("kind", KINDS)
def test_every_node_and_branch_is_drawn(kind):
    reader = TreeReader(fitted(kind), as_trained=True)
    tree, texts = reader.tree, drawn(export_graphviz(fitted(kind)))
    assert len(texts) == 2 * tree.node_count
    for node in range(tree.node_count):
        if tree.is_leaf[node]:
            assert texts[str(node)][0] == reader.prediction(node)
            continue
        assert " ".join(texts[str(node)]).startswith(reader.test_name(node))
        for child, words in reader.branches(node):
            shown = words.removeprefix("is ") if child == node else words
            assert shown in " ".join(texts[str(node) if child == node else f"{node}->{child}"])


@needs_dot
@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text(name):
    texts = drawn(export_graphviz(awkward(name)))
    assert texts["0"][0] == name
    assert name in (texts["1"][0], texts["2"][0])
    assert f"= {'_a' if name == '_a' else repr(name)}" in (texts["0->1"][0], texts["0->2"][0])


@needs_dot
def test_a_single_leaf_and_an_empty_name():
    assert drawn(export_graphviz(one_leaf()))["0"] == ["5", "2 rows", "node 0"]
    assert "0->1" in drawn(export_graphviz(awkward("a"), feature_names=[""], class_names=["", " "]))


def test_nothing_is_folded_unless_asked():
    assert export_graphviz(chain()).count(" -> ") == 2998
    assert export_graphviz(chain(), max_depth=3).count(" -> ") == 6
    assert export_graphviz(broad()).count(" -> ") == 300
    assert export_graphviz(broad(), max_branches=5).count(" -> ") == 5


@pytest.mark.parametrize("options", [{"direction": "up"}, {"max_leaves": 1}, {"max_depth": -1}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        export_graphviz(one_leaf(), **options)
