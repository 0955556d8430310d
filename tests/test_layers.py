"""Imports point one way: down this list."""

import ast
from graphlib import TopologicalSorter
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
    [
        "arrays",
        "cells",
        "missing_words",
        "moved_names",
        "ranges",
        "threads",
        "tuning",
        "type_names",
        "warning",
    ],
]
CONCRETE_BACKENDS = [["backends", name] for name in ("numpy", "numba", "cuda")]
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


def test_only_the_top_of_backends_names_a_backend():
    for path in PACKAGE.rglob("*.py"):
        own = list(path.relative_to(PACKAGE).parts[:2])
        named = [parts[:2] for parts in imported(path) if parts[:2] in CONCRETE_BACKENDS]
        allowed = [own, ["backends", "numpy"]] if own == ["backends", "numba"] else [own]
        assert path.parent == PACKAGE / "backends" or all(each in allowed for each in named), path


def test_no_modules_import_each_other_in_a_cycle():
    def module_of(parts):
        """The file that defines a name, or that the name stands for."""
        path = PACKAGE.joinpath(*parts)
        found = [each for each in (path.with_suffix(".py"), path / "__init__.py") if each.exists()]
        return found[0] if found else module_of(parts[:-1])

    needs = {path: set(map(module_of, imported(path))) for path in PACKAGE.rglob("*.py")}
    needs[PACKAGE / "__init__.py"] = set()  # it imports lazily, and others read its version
    assert len(list(TopologicalSorter(needs).static_order())) == len(needs)
