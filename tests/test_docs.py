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
