// Shows the data of page_data.py. Only open nodes have elements, and those are a flat list, so
// neither a large tree nor a deep one strains the browser. Text never passes through HTML.
"use strict";

const PAGE_SIZE = 50; // items of a long list that appear at a time
const FIRST_ROWS = 32; // rows that are open at the start
const ROWS_PER_CLICK = 1000;
const MAX_INDENT = 16; // deeper rows state their depth
const MAX_PATH = 100;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const textOf = (column, node) => column.texts[column.codes[node]];
const counted = (number) => number.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

// Nodes are numbered level by level, so the counts of children give the whole shape.
const [firstChild, parentOf, depthOf] = [0, 0, 0].map(() => new Int32Array(data.childCount.length));
for (let node = 0, next = 1; node < data.childCount.length; node++) {
  firstChild[node] = next;
  next += data.childCount[node];
  parentOf.fill(node, firstChild[node], next);
  depthOf.fill(depthOf[node] + 1, firstChild[node], next);
}

function pathTo(node) {
  const path = [];
  for (let step = node; step > 0; step = parentOf[step]) path.push(step);
  return path.reverse();
}

const testName = (node) => textOf(data.tested, node);
const conditionOf = (node) =>
  node ? `${testName(parentOf[node])} ${textOf(data.words, node)}` : "all rows";

// Elements

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", className, ...children);

function styled(made, properties) {
  for (const [name, value] of Object.entries(properties)) made.style.setProperty(name, value);
  return made;
}

const swatch = (colour) => styled(span("swatch"), { background: colour });
const segment = (colour, length) =>
  styled(span(""), { background: colour, width: percent(length) });

function segmentsOf(node) {
  return data.barLengths
    .map((lengths, at) => ({ colour: data.barColours[at][node], length: lengths[node] }))
    .filter(({ length }) => length > 0);
}

const barOf = (node) =>
  span(
    "bar",
    ...segmentsOf(node).map(({ colour, length }) => segment(data.palette[colour], length)),
  );

function nodeRow(node, condition) {
  const prediction = span("prediction", textOf(data.prediction, node));
  prediction.title = prediction.textContent;
  const size = span("size", textOf(data.support, node));
  styled(size, { "--share": percent(data.share[node]) });
  size.title = `${percent(data.share[node])} of all`;
  const row = element("div", "row", condition, prediction, barOf(node), size);
  row.dataset.node = node;
  row.querySelector(".words").dataset.number = node;
  return row;
}

/** The first page of `count` items, and then a button that turns into the next page. */
function paged(count, makeItem, wrapButton = (button) => button, start = 0) {
  const end = Math.min(start + PAGE_SIZE, count);
  const items = Array.from({ length: end - start }, (_, at) => makeItem(start + at));
  if (end === count) return items;
  const button = element("button", "more", `Show more (${counted(count - end)} left)`);
  const holder = wrapButton(button);
  button.onclick = () => holder.replaceWith(...paged(count, makeItem, wrapButton, end));
  return [...items, holder];
}

// The tree

const tree = byId("tree");
const rowOf = new Map(); // by node, for those that are shown
const nodeOf = (row) => Number(row.dataset.node);
const levelOf = (row) => Number(row.getAttribute("aria-level"));
const isOpen = (row) => row.getAttribute("aria-expanded") === "true";
const isClosed = (row) => row.getAttribute("aria-expanded") === "false";
let selected = null;

function indented(depth, ...children) {
  const guides = styled(span("guides"), { "--depth": Math.min(depth, MAX_INDENT) });
  return span("condition", guides, span("toggle"), span("words", ...children));
}

function atDepth(depth, row) {
  row.setAttribute("role", "treeitem");
  row.setAttribute("aria-level", depth + 1);
  return row;
}

function treeRow(node) {
  const depth = depthOf[node];
  const isTest = data.childCount[node] > 0;
  const words = [conditionOf(node)];
  if (depth > MAX_INDENT) words.push(span("tag", `depth ${counted(depth)}`));
  if (isTest) words.push(span("tag folded", `${counted(data.leafCount[node])} leaves`));
  const row = atDepth(depth, nodeRow(node, indented(depth, ...words)));
  row.tabIndex = -1;
  if (isTest) row.setAttribute("aria-expanded", false);
  rowOf.set(node, row);
  return row;
}

function expand(row) {
  if (!isClosed(row)) return;
  const node = nodeOf(row);
  const depth = depthOf[node] + 1;
  const otherRow = (words, ...cells) =>
    atDepth(depth, element("div", "row faint", indented(depth, words), ...cells));
  const rows = paged(data.childCount[node], (at) => treeRow(firstChild[node] + at), otherRow);
  const stopping = textOf(data.stopping, node);
  if (stopping) {
    const words = `if ${testName(node)} ${stopping} (no training rows)`;
    rows.push(otherRow(words, span("prediction", textOf(data.prediction, node))));
  }
  row.after(...rows);
  row.setAttribute("aria-expanded", true);
}

function collapse(row) {
  if (!isOpen(row)) return;
  for (let next; (next = row.nextElementSibling) && levelOf(next) > levelOf(row); next.remove()) {
    rowOf.delete(nodeOf(next));
  }
  row.setAttribute("aria-expanded", false);
}

/** Opens closed rows, the heaviest first, as far as `room` new rows allow. */
function openLevel(room) {
  const closed = [...rowOf.values()].filter(isClosed);
  const before = rowOf.size;
  for (const row of closed.sort((a, b) => data.share[nodeOf(b)] - data.share[nodeOf(a)])) {
    const added = Math.min(data.childCount[nodeOf(row)], PAGE_SIZE);
    if (rowOf.size - before + added <= room) expand(row);
  }
  return rowOf.size > before;
}

function select(row) {
  selected?.removeAttribute("aria-selected");
  selected?.setAttribute("tabindex", -1);
  selected = row;
  row.setAttribute("aria-selected", true);
  row.tabIndex = 0;
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
  showDetails(nodeOf(row));
}

function reveal(node) {
  showPanel("tree-panel");
  for (const step of pathTo(node)) {
    let row = rowOf.get(parentOf[step]);
    expand(row);
    while (!rowOf.has(step)) {
      // It is on a later page of its siblings.
      const next = row.nextElementSibling;
      const more = levelOf(next) === depthOf[step] + 1 && next.querySelector(".more");
      if (more) more.click();
      else row = next;
    }
  }
  select(rowOf.get(node));
}

tree.onclick = ({ target }) => {
  const row = target.closest("[data-node]");
  if (!row) return;
  // A first click on an open row only shows its details.
  if (isOpen(row) && (row === selected || target.closest(".toggle"))) collapse(row);
  else expand(row);
  select(row);
};

function neighbour(row, side) {
  let next = row[side];
  while (next && !next.dataset.node) next = next[side];
  return next ?? row;
}

const KEYS = {
  ArrowDown: (row) => select(neighbour(row, "nextElementSibling")),
  ArrowUp: (row) => select(neighbour(row, "previousElementSibling")),
  ArrowRight: expand,
  ArrowLeft: (row) => (isOpen(row) ? collapse(row) : select(rowOf.get(parentOf[nodeOf(row)]))),
  Enter: (row) => row.click(),
};

tree.onkeydown = (event) => {
  if (!event.target.dataset.node || !KEYS[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key](event.target);
};

byId("open-level").onclick = () => openLevel(ROWS_PER_CLICK);
byId("close-all").onclick = () => {
  collapse(rowOf.get(0));
  select(rowOf.get(0));
};

// A node's details

function showDetails(node) {
  const fact = (label, value) => element("div", "fact", label, span("", value));
  const parts = [
    element(
      "p",
      "faint",
      `${data.childCount[node] ? "Node" : "Leaf"} ${node}, depth ${depthOf[node]}`,
    ),
    element("h2", "", textOf(data.prediction, node)),
    barOf(node),
  ];
  if (data.classNames && data.isWeighted) parts.push(element("p", "faint", "Shares by weight"));
  for (const { colour, length } of data.classNames ? segmentsOf(node) : []) {
    parts.push(
      fact(span("", swatch(data.palette[colour]), data.classNames[colour]), percent(length)),
    );
  }
  parts.push(element("h3", "", "Training"));
  for (const [label, column] of Object.entries(data.details)) {
    if (textOf(column, node)) parts.push(fact(span("faint", label), textOf(column, node)));
  }
  if (data.childCount[node]) {
    parts.push(
      element("h3", "", "Test"),
      element("p", "", element("b", "", testName(node))),
    );
  }
  const missing = textOf(data.missing, node);
  if (missing) parts.push(element("p", "", `Missing values ${missing}.`));
  const unseen = textOf(data.unseen, node);
  if (unseen) parts.push(element("p", "", `New categories ${unseen}.`));
  if (node) parts.push(element("h3", "", "Path"), pathList(node));
  byId("details").replaceChildren(...parts);
}

function pathList(node) {
  const steps = pathTo(node).slice(-MAX_PATH);
  const items = steps.map((step) => {
    const item = element("li", "", conditionOf(step));
    item.onclick = () => reveal(step);
    return item;
  });
  return Object.assign(element("ol", "", ...items), { start: depthOf[steps[0]] });
}

// Rules and importances

function ruleRow([node, rule, otherwise]) {
  const words = span("words", rule);
  if (otherwise) words.append(element("div", "faint", `otherwise: ${otherwise}`));
  const row = nodeRow(node, words);
  row.tabIndex = 0;
  row.onclick = () => reveal(node);
  row.onkeydown = ({ key }) => key === "Enter" && reveal(node);
  return row;
}

function showRules() {
  const wanted = byId("rule-filter").value.toLowerCase();
  const rules = data.rules.filter(([node, rule]) =>
    `${rule} ${textOf(data.prediction, node)}`.toLowerCase().includes(wanted),
  );
  const [listed, leaves] = [data.rules.length, data.leafCount[0]];
  const scope =
    listed < leaves
      ? `the ${counted(listed)} heaviest of ${counted(leaves)} rules`
      : `${counted(leaves)} rule${leaves > 1 ? "s, the heaviest first" : ""}`;
  byId("rule-count").textContent = wanted ? `${counted(rules.length)} found in ${scope}` : scope;
  byId("rules").replaceChildren(...paged(rules.length, (at) => ruleRow(rules[at])));
}

function showImportances() {
  const { importances, names } = data;
  const order = [...names.keys()].sort((a, b) => importances[b] - importances[a]);
  const largest = importances[order[0]] || 1;
  const row = (feature) =>
    element(
      "div",
      "row",
      span("", names[feature]),
      span("bar", segment("var(--accent)", importances[feature] / largest)),
      span("size", importances[feature].toFixed(3)),
    );
  byId("importances").replaceChildren(...paged(order.length, (at) => row(order[at])));
}

function showPanel(id) {
  for (const tab of document.querySelectorAll("nav button")) {
    tab.setAttribute("aria-pressed", tab.dataset.panel === id);
    byId(tab.dataset.panel).hidden = tab.dataset.panel !== id;
  }
}

for (const tab of document.querySelectorAll("nav button")) {
  tab.onclick = () => showPanel(tab.dataset.panel);
}
byId("rule-filter").oninput = showRules;
byId("legend").append(...data.legend.map(([colour, meaning]) => span("", swatch(colour), meaning)));
tree.append(treeRow(0));
expand(rowOf.get(0));
while (openLevel(FIRST_ROWS - rowOf.size));
select(rowOf.get(0));
selected.blur();
showRules();
showImportances();
