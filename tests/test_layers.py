"""Imports point one way: down this list."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "gputree"
LAYERS = [
    ["__init__", "__main__"],
    ["cli"],
    ["estimators"],
    ["training"],
    ["distributed"],
    ["export", "selfcheck"],
    ["storage"],
    ["algorithms"],
    ["backends"],
    ["engine"],
    ["schema"],
    ["tree"],
    ["arrays", "cells", "missing_words", "moved_names", "ranges", "threads", "tuning", "warning"],
]
HEIGHT = {name: -at for at, layer in enumerate(LAYERS) for name in layer}


def test_every_folder_is_small_and_says_what_belongs_there():
    for folder in {path.parent for path in PACKAGE.rglob("*.py")}:
        assert len(list(folder.glob("*.py"))) <= 20, folder
        assert ast.get_docstring(ast.parse((folder / "__init__.py").read_text("utf-8"))), folder


def imported(path):
    """The parts of the package that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{each.name}" for each in node.names]
        else:
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1:] for name in names if name.startswith("gputree."))


def test_imports_point_down():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {'.'.join(parts)}"
        for path in PACKAGE.rglob("*.py")
        for own in [path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for parts in imported(path)
        if parts[0] != own
        and HEIGHT.get(parts[0], -len(LAYERS)) >= HEIGHT[own]
        and own != "__init__"
    ]
    assert upward == []


def test_the_backends_do_not_import_each_other():
    for own, other in (("numpy", "cuda"), ("cuda", "numpy")):
        for path in (PACKAGE / "backends" / own).glob("*.py"):
            assert ["backends", other] not in [parts[:2] for parts in imported(path)], path
