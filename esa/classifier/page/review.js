const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const examples = new Map(data.examples);
const storageKey = `esa-review-${data.format}-${data.key}`;
const SKIPPED = "";

let labels = new Map(); // From an image's row to its checked label, or SKIPPED.
let tiles = new Map(); // From a row to its tile, in the order of the view.
let current; // The row that the keys act on.
let anchor; // Where a range starts.
const selection = new Set();
const undoable = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const source = (picture) => `data:image/webp;base64,${picture}`;
const rowsOf = (view) => view.sections.flatMap((section) => section.rows);
const classes = () => [...new Set([...data.classes, ...labels.values()])].filter(Boolean);
const checked = () => [...labels].filter(([, label]) => label !== SKIPPED);
const typed = () => $("#label").value.normalize("NFC").replace(/\s/g, " ").trim();
const targets = () => (selection.size || current === undefined ? [...selection] : [current]);

// Keeping the work

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    $("#trouble").hidden = false;
  }
}

function restore() {
  withStorage((storage) => (labels = new Map(JSON.parse(storage.getItem(storageKey)))));
}

function keep() {
  withStorage((storage) => storage.setItem(storageKey, JSON.stringify([...labels])));
}

function save() {
  // A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
  const cell = (text) => `"${String(text).replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  // A group that is left unfinished may have had only its errors checked, and is then no sample.
  const isFinished = (rows) => rows.every((row) => labels.has(row));
  const sampled = new Set(data.views[0].sections.flatMap(({ rows }) => (isFinished(rows) ? rows : [])));
  const isWhole = isFinished(rowsOf(data.views[0]));
  const rows = checked().map(([row, label]) => {
    const { path, label: guess, why, chance } = data.images[row];
    return [path, label, guess, isWhole ? why : "", why && sampled.has(row) ? chance : "", data.format].map(cell).join(",");
  });
  const text = ["\ufeffpath,label,guess,why,chance,review_format", ...rows, ""].join("\n");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: `${data.name}-checked.csv` }).click();
}

// Showing

function showView() {
  tiles = new Map();
  current = anchor = undefined;
  selection.clear();
  $("main").replaceChildren(...data.views[$("#view").selectedIndex].sections.map(sectionOf));
  tiles.values().next().value.tabIndex = 0;
  refresh();
}

function sectionOf({ title, label, rows }) {
  const known = (examples.get(label) ?? []).map((each) => element("img", { src: source(each), alt: `A known ${label}` }));
  const heading = element(
    "div",
    { className: "heading" },
    element("h2", {}, title),
    element("button", { onclick: () => selectRest(rows) }, "Select unchecked"),
    element("div", { className: "known" }, known.length ? "Known:\u00a0" : "", ...known),
  );
  const roles = { role: "listbox", ariaMultiSelectable: true, ariaLabel: title };
  return element("section", {}, heading, element("div", { className: "grid", ...roles }, ...rows.map(tileOf)));
}

function tileOf(row) {
  const picture = element("img", { src: source(data.pictures[row]), alt: "", loading: "lazy", draggable: false });
  const tile = element("div", { role: "option", tabIndex: -1, title: data.images[row].path }, picture, element("span"));
  tile.onclick = (event) => select(row, event.shiftKey);
  tile.ondblclick = () => enlarge(row);
  tile.onfocus = () => (current = row);
  tiles.set(row, tile);
  return tile;
}

function captionOf(row) {
  const { label: guess, confidence } = data.images[row];
  const label = labels.get(row);
  if (label === undefined) return ["unchecked", `${Math.floor(100 * confidence)}% ${guess}`];
  if (label === SKIPPED) return ["skipped", "Skipped"];
  return label === guess ? ["confirmed", `✓ ${label}`] : ["relabelled", `→ ${label}`];
}

function refresh() {
  for (const [row, tile] of tiles) {
    const [state, caption] = captionOf(row);
    if (tile.lastChild.textContent !== caption) tile.lastChild.textContent = caption;
    tile.className = `tile ${state}`;
    tile.ariaSelected = selection.has(row);
  }
  const left = (rows) => rows.filter((row) => !labels.has(row)).length.toLocaleString("en");
  data.views.forEach((view, at) => ($("#view").options[at].text = `${view.title} (${left(rowsOf(view))} left)`));
  $("#progress").textContent = `${checked().length.toLocaleString("en")} of ${data.images.length.toLocaleString("en")} checked`;
  $("#selected").textContent = `${selection.size} selected`;
  $("#classes").replaceChildren(...classes().map((value) => element("option", { value })));
  $("#undo").disabled = !undoable.length;
  $("#save").disabled = !checked().length;
  for (const name of ["#confirm", "#skip", "#relabel"]) $(name).disabled = !selection.size;
  nameTheButton();
}

function nameTheButton() {
  $("#relabel").textContent = !typed() || classes().includes(typed()) ? "Relabel" : "New class";
}

function enlarge(row) {
  if (row === undefined) return;
  $("dialog img").src = source(data.pictures[row]);
  $("dialog p").textContent = `${captionOf(row)[1]}\n${data.images[row].path}`;
  $("dialog").showModal();
}

// Selecting and labelling

function select(row, asRange) {
  const order = [...tiles.keys()];
  const ends = [anchor ?? row, row].map((each) => order.indexOf(each));
  if (asRange) order.slice(Math.min(...ends), Math.max(...ends) + 1).forEach((each) => selection.add(each));
  else if (!selection.delete(row)) selection.add(row);
  anchor = row;
  refresh();
}

function selectRest(rows) {
  rows.filter((row) => !labels.has(row)).forEach((row) => selection.add(row));
  refresh();
}

function move(across, down, asRange) {
  const order = [...tiles.keys()];
  const from = current ?? order[0];
  const box = (row) => tiles.get(row).getBoundingClientRect();
  const ahead = across + down > 0 ? order.slice(order.indexOf(from) + 1) : order.slice(0, order.indexOf(from)).reverse();
  const otherLine = (row) => box(row).top !== box(from).top;
  const below = (row) => otherLine(row) && down * (box(row).left - box(from).left) > -1;
  const next = current === undefined ? from : across ? ahead[0] : (ahead.find(below) ?? ahead.find(otherLine));
  tiles.get(next ?? from).focus();
  if (!asRange) return;
  anchor = from;
  select(current, true);
}

function give(labelOf) {
  const rows = new Set(targets());
  if (!rows.size) return;
  undoable.push([...rows].map((row) => [row, labels.get(row)]));
  rows.forEach((row) => labels.set(row, labelOf(row)));
  const order = [...tiles.keys()];
  const next = order.slice(order.findIndex((row) => rows.has(row))).find((row) => !labels.has(row));
  tiles.get(next ?? current ?? order[0]).focus({ preventScroll: rows.size > 1 });
  selection.clear();
  keep();
  refresh();
}

function undo() {
  for (const [row, label] of undoable.pop() ?? []) label === undefined ? labels.delete(row) : labels.set(row, label);
  keep();
  refresh();
}

// Confirming leaves a label that the person gave as it is.
const confirmLabels = () => give((row) => labels.get(row) || data.images[row].label);
const skip = () => give(() => SKIPPED);

const keys = {
  arrowleft: (event) => move(-1, 0, event.shiftKey),
  arrowright: (event) => move(1, 0, event.shiftKey),
  arrowup: (event) => move(0, -1, event.shiftKey),
  arrowdown: (event) => move(0, 1, event.shiftKey),
  " ": (event) => current !== undefined && select(current, event.shiftKey),
  a: () => selectRest(data.views[$("#view").selectedIndex].sections.find(({ rows }) => rows.includes(current))?.rows ?? []),
  c: confirmLabels,
  s: skip,
  l: () => {
    targets().forEach((row) => selection.add(row));
    refresh();
    $("#label").focus();
  },
  e: () => enlarge(current),
  z: undo,
  escape: () => {
    selection.clear();
    refresh();
  },
};

document.onkeydown = (event) => {
  const key = event.key?.toLowerCase();
  if (event.target.matches("input") && key === "escape") tiles.get(current)?.focus();
  const isTaken = event.target.matches("input, select") || (key === " " && event.target.matches("button, summary"));
  const isTheBrowsers = (event.ctrlKey || event.metaKey || event.altKey) && key !== "z";
  if (isTaken || isTheBrowsers || $("dialog").open || !Object.hasOwn(keys, key)) return;
  event.preventDefault();
  keys[key](event);
};

$("form").onsubmit = (event) => {
  event.preventDefault();
  const label = typed();
  $("#label").value = "";
  if (label) give(() => label);
};
$("#label").oninput = nameTheButton;
$("#confirm").onclick = confirmLabels;
$("#skip").onclick = skip;
$("#enlarge").onclick = () => enlarge(current);
$("#undo").onclick = undo;
$("#save").onclick = save;
$("dialog").onclick = () => $("dialog").close();
$("#view").onchange = () => {
  showView();
  $("#view").blur();
  scrollTo(0, 0);
};
// Another tab has the same page open.
window.onstorage = () => {
  restore();
  refresh();
};

document.title = `Check labels: ${data.name}`;
$("#view").append(...data.views.map(() => element("option")));
restore();
showView();
