"""The Python examples in the README and the docs run as written, and print what the docs show.

A page's `python` blocks run in order, as one program. Each of its `text` blocks must be
consecutive whole lines of what the blocks above it have printed.
"""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|text)\n(.*?)^```", re.DOTALL | re.MULTILINE)
TEXTS = {
    page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
PAGES = {name: BLOCK.findall(text) for name, text in sorted(TEXTS.items()) if "```python" in text}


ARCHITECTURE = TEXTS["architecture.md"]
COMMENTS = re.compile(r'""".*?"""|(#|//) [^\n]*', re.DOTALL)


def run_examples(blocks, capsys):
    """Returns the variables that they leave."""
    names, printed = {}, "\n"
    for kind, block in blocks:
        if kind == "python":
            exec(block, names)
            printed += capsys.readouterr().out
        else:
            assert f"\n{block}" in printed, f"The docs show:\n{block}but it prints:{printed}"
    return names


@pytest.mark.parametrize("page", PAGES)
def test_examples_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = run_examples(PAGES[page], capsys)
    assert any(hasattr(value, "tree_") for value in names.values() if not isinstance(value, type))


@pytest.mark.parametrize("shown", ["13\n", "2\n", "12\n56\n"])
def test_other_output_is_noticed(shown, capsys):
    example = ("python", "print(12, 34, 56, sep='\\n')")
    run_examples([example, ("text", "34\n56\n")], capsys)
    with pytest.raises(AssertionError, match="The docs show"):
        run_examples([example, ("text", shown)], capsys)


def missing_from_source(text):
    """The paths, and the identifiers in backticks, that the text names and the source lacks."""
    folders = ("gputree", "kernels", "tests", "benchmarks")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.*")]
    paths = "".join(f"/{path.relative_to(ROOT).as_posix()}\n" for path in files)
    code = [path for path in files if path.suffix in (".py", ".cu", ".cuh")]
    code = [path for path in code if "tests" not in path.relative_to(ROOT).parts]
    code += [ROOT / "tests/conftest.py", *(ROOT / "tests/executor").glob("*.py")]
    words = {path.stem for path in code}
    for path in code:
        words.update(re.findall(r"\w+", COMMENTS.sub("", path.read_text("utf-8"))))

    text = BLOCK.sub("", text)
    path_pattern = re.compile(r"(?<![\w/])(?:\w+/)*(?:\w+/|\w+\.(?:py|cuh?)\b)")
    endings = {path: "" if path.endswith("/") else "\n" for path in path_pattern.findall(text)}
    quoted = " ".join(re.findall(r"`([^`\n]+)`", path_pattern.sub(" ", text)))
    missing = [path for path, end in endings.items() if f"/{path}{end}" not in paths]
    return missing + [name for name in re.findall(r"[A-Za-z_]\w+", quoted) if name not in words]


def test_the_architecture_names_only_what_exists():
    outdated = "`engine/gone.py` `cart/trainer.py` `gone/` `Trainer.grow_nothing`"
    expected = ["engine/gone.py", "cart/trainer.py", "gone/", "grow_nothing"]
    assert missing_from_source(ARCHITECTURE + outdated) == expected
