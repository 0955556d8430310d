"""One self-contained page: a template, its style, its script and the tree as JSON."""

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template

from gputree.export.fitted import ClassNames, FittedModel
from gputree.export.html.notebook import size_in_words
from gputree.export.html.page_data import page_data
from gputree.export.reader import TreeReader, check_counts


def export_html(
    model: FittedModel,
    *,
    title: str | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: ClassNames | None = None,
    max_categories: int | None = 12,
    decimals: int | None = None,
    exact_thresholds: bool = False,
    max_rules: int | None = 2000,
) -> str:
    """Return a page with the collapsible tree, its rules and its importances. It uses no network.

    The tree is always whole. The rules are those of the `max_rules` heaviest leaves, or of all for
    None. The other keywords are those of `export_text`.
    """
    check_counts(1, max_rules=max_rules)
    reader = TreeReader(
        model,
        feature_names,
        class_names,
        max_categories,
        decimals,
        exact_thresholds,
        as_trained=True,
    )
    data = page_data(model, reader, max_rules)
    # Without "<", no name can end the script element that holds the data.
    as_json = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    page = Template(_asset("page.html")).substitute(
        title=html.escape(type(model).__name__ if title is None else title),
        size=html.escape(size_in_words(reader)),
        layout="equations" if reader.tree.models else "",
        style=_asset("page.css"),
        script=_asset("page.js"),
        data=as_json,
    )
    # ASCII reads the same in whichever encoding the caller writes it.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("ascii")
