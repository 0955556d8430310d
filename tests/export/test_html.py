"""The page, used in headless Chromium, and the notebook's fragment."""

import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree import export_html, export_rules
from gputree.export.html import notebook_html
from gputree.export.reader import TreeReader
from tests.export.test_layout import AWKWARD, KINDS, awkward, broad, chain, fitted, one_leaf

CHROMIUM = shutil.which("chromium")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
# Runs after the page's own script, and leaves what `steps` returns in an attribute.
DRIVER = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((each) => each.textContent);
const click = (selector) => document.querySelector(selector).click();
const count = () => all("#tree [data-node]").length;
const chosen = () => Number(document.querySelector("[aria-selected]").dataset.node);
const press = (key) =>
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
document.body.dataset.result = JSON.stringify((() => { %s })());
</script>"""


@pytest.fixture
def browse(tmp_path):
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")

    def run(page, steps):
        (path := tmp_path / "page.html").write_text(page + DRIVER % steps)
        options = [f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr"]
        command = [CHROMIUM, *FLAGS, *options, "--dump-dom", path.as_uri()]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
        # Script errors land on the console, and so do requests that the page's policy blocks.
        assert not re.findall(r".*:CONSOLE.*", result.stderr)
        return json.loads(html.unescape(re.search('data-result="(.*?)"', result.stdout)[1]))

    return run


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(dict(attributes))

    def handle_data(self, text):
        self.texts.append(text)


def data_of(page):
    return json.loads(re.search('type="application/json">(.*?)</script>', page)[1])


def test_clicks_and_keys_open_close_and_select(browse):
    model = fitted("CHAIDClassifier")
    reader, n_children = TreeReader(model, as_trained=True), int(model.tree_.n_children[0])
    seen = browse(
        export_html(model),
        """click("#close-all");
        const counts = [count()];
        click("#tree .row"); counts.push(count());
        const details = texts("#details .fact, #details p");
        press("ArrowDown"); press("ArrowRight"); counts.push(count());
        const moves = [chosen()];
        press("ArrowLeft"); counts.push(count());
        press("ArrowLeft"); moves.push(chosen());
        for (let level = 0; level < 9; level++) click("#open-level");
        const rows = all("#tree [data-node]").map((row) => [row.dataset.node, [
          row.querySelector(".words").firstChild.data, row.querySelector(".prediction").title]]);
        click("#tree .toggle"); counts.push(count());
        return { counts, moves, details, rows: Object.fromEntries(rows) };""",
    )
    first_level, second = 1 + n_children, model.tree_.n_children[1]
    assert seen["counts"] == [1, first_level, first_level + second, first_level, 1]
    assert seen["moves"] == [1, 0]
    assert {"".join(pair) for pair in reader.details(0).items()} <= set(seen["details"])
    assert f"Missing values {reader.missing_note(0)}." in seen["details"]
    assert seen["rows"] == {"0": ["all rows", reader.prediction(0)]} | {
        str(child): [f"{reader.test_name(test)} {words}", reader.prediction(child)]
        for test in np.flatnonzero(~model.tree_.is_leaf).tolist()
        for child, words in reader.branches(test)
        if child != test
    }


def test_a_rule_leads_to_its_leaf_among_many_branches(browse):
    seen = browse(
        export_html(broad()),
        """const counts = [count()];
        click("#tree .more"); counts.push(count());
        click("[data-panel=rules-panel]");
        const panels = all("main:not([hidden])");
        const filter = document.querySelector("#rule-filter");
        filter.value = "'287'"; filter.dispatchEvent(new Event("input"));
        const rules = texts("#rules .words");
        click("#rules .row");
        panels.push(...all("main:not([hidden])"));
        return { counts, rules, panels: panels.map((each) => each.id), node: chosen(),
          last: texts("#tree .words").at(-1) };""",
    )
    [rule] = seen.pop("rules")
    assert rule.startswith("id is '287'")
    assert seen == {
        "counts": [51, 101],
        "panels": ["rules-panel", "tree-panel"],
        "node": 288,
        "last": "id is '299'",
    }


def test_a_deep_chain_opens_lazily_down_to_its_last_leaf(browse):
    steps = """const before = count();
        while (document.querySelector("#rules .more")) click("#rules .more");
        click("#rules [data-node='2998']");
        const outline = document.querySelector("#outline");
        return [before, count(), texts("#details p")[0], outline.scrollWidth < 1500];"""
    assert browse(export_html(chain()), steps) == [31, 2999, "Leaf 2998, depth 1499", True]


def test_names_stay_text_in_the_browser(browse):
    X = pd.DataFrame(np.eye(len(AWKWARD)), columns=AWKWARD)
    page = export_html(gputree.DecisionTreeClassifier().fit(X, AWKWARD), title="</title>$size")
    steps = """return [document.title, texts("#legend > span"), texts("#tree .row > .prediction"),
        texts("#importances .row > :first-child"), texts("#tree .words").join()];"""
    title, *lists, conditions = browse(page, steps)
    assert title == "</title>$size"
    assert all(set(names) == set(AWKWARD) for names in lists)
    assert sum(f"{name} > " in conditions for name in AWKWARD) == len(AWKWARD) - 1


def test_a_single_leaf(browse):
    steps = 'click("#open-level"); click("#rules .row"); return texts(".words");'
    assert browse(export_html(one_leaf()), steps) == ["all rows", "always"]


@pytest.mark.parametrize("name", AWKWARD)
def test_the_page_is_ascii_and_refers_to_nothing(name):
    page = export_html(awkward(name), title=name)
    assert page.isascii()
    assert Parsed(page).tags.count("script") == 2
    assert not Parsed(page).attributes & {"src", "href"}
    assert not re.search(r"url\(|@import|https?:", page)
    assert data_of(page)["names"] == [name]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("max_rules", [3, None])
def test_the_rules_are_those_of_the_heaviest_leaves(kind, max_rules):
    rules = export_rules(fitted(kind)).sort_by([("weight", "descending"), ("node", "ascending")])
    words = gputree.export_nodes(fitted(kind))["rule"].to_pylist()
    expected = [[node, words[node]] for node in rules["node"].to_pylist()]
    shown = data_of(export_html(fitted(kind), max_rules=max_rules))["rules"]
    assert [rule[:2] for rule in shown] == expected[:max_rules]


@pytest.mark.parametrize("kind", KINDS)
def test_a_notebook_gets_plain_elements_with_no_style_sheet(kind):
    fragment = fitted(kind)._repr_mimebundle_()["text/html"]
    assert set(Parsed(fragment).tags) <= {"div", "span", "b", "i", "details", "summary"}
    assert Parsed(fragment).attributes == {"class", "style", "open"}
    assert "missing" in fragment.lower()


@pytest.mark.parametrize("model", [chain, broad, one_leaf, lambda: awkward("long " * 9999)])
def test_the_notebook_form_stays_small(model):
    assert len(notebook_html(model())) < 20_000


@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text_in_a_notebook(name):
    texts = Parsed(notebook_html(awkward(name))).texts
    assert name in texts
    assert any(f"{name} = {'_a' if name == '_a' else repr(name)}" in text for text in texts)
