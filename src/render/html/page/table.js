// The table of syscalls and files. It may have 100,000 rows, so only those in view are drawn.

import { data } from "./data.js";
import { byId, element, inputById, onChoice, showChoice } from "./dom.js";
import { COLUMNS, isDescending, sortGroups, sumGroups } from "./groups.js";
import { onSelect, select, selection } from "./selection.js";
import { formatCount, formatDuration } from "./units.js";

/**
 * @typedef {import("./groups.js").Group} Group
 * @typedef {import("./groups.js").Column} Column
 */

const MOST_ROWS_IN_VIEW = 14;
const SPARE_ROWS = 20;
const table = byId("table");
const rowsBox = byId("table-rows");
const allBins = [...new Set(data.calls.kind)];
const firstBin = Math.min(...allBins);
const endBin = Math.max(...allBins) + 1;

/** @type {Group[]} */
let tableGroups = [];
let mostGroupNs = 1;
/** The row that the keys move. */
let cursor = 0;
let firstDrawn = 0;

function rowPx() {
  return Number.parseFloat(getComputedStyle(table).getPropertyValue("--row"));
}

function shownColumns() {
  const dropped = { syscall: "file", file: "syscall" }[selection.group];
  return COLUMNS.filter(([column]) => column !== dropped);
}

/** @param {Group} group */
function drawHistogram({ bins }) {
  const most = Math.max(1, ...bins.filter(Boolean));
  const histogram = element("div", { class: "latency histogram", role: "gridcell" });
  const labels = [];
  for (let bin = firstBin; bin < endBin; bin++) {
    const calls = bins[bin] ?? 0;
    const title =
      `${formatDuration(2 ** bin)} to ${formatDuration(2 ** (bin + 1))}: ${formatCount(calls)}`;
    const style = `--height: ${calls && Math.max(10, (calls / most) * 100)}%`;
    histogram.append(element("i", { title, style }));
    if (calls) labels.push(title);
  }
  histogram.setAttribute("aria-label", labels.join("; "));
  return histogram;
}

/** @param {Group} group */
function drawErrors({ errors, errnos }) {
  const counts = Object.entries(errnos).sort((a, b) => b[1] - a[1]);
  const text = counts.map(([errno, count]) => `${formatCount(count)} ${errno}`).join(", ") ||
    (errors ? formatCount(errors) : "");
  return element("div", { class: "errors error", role: "gridcell", title: text }, text);
}

/**
 * @param {Group} group
 * @param {Column} column
 */
function drawCell(group, column) {
  if (column === "errors") return drawErrors(group);
  const value = group[column] ?? "";
  const cell = element("div", { class: column, role: "gridcell" });
  if (typeof value === "string") {
    cell.title = value;
    cell.append(element("bdi", { dir: "ltr" }, value));
  } else if (value) {
    cell.append((column === "calls" ? formatCount : formatDuration)(value));
  }
  if (column === "time") cell.style.setProperty("--share", String(group.time / mostGroupNs));
  return cell;
}

/** @param {Group} group */
function isGroupSelected({ syscall, file }) {
  return selection.syscall === syscall && selection.file === file;
}

/** @param {number} index */
function toggleRow(index) {
  const { syscall, file } = tableGroups[index];
  cursor = index;
  select(isGroupSelected(tableGroups[index]) ? { syscall: null, file: null } : { syscall, file });
}

/**
 * @param {Group} group
 * @param {number} index
 */
function drawRow(group, index) {
  const row = element("div", {
    id: `row-${index}`, role: "row", style: `top: calc(${index} * var(--row))`,
    "aria-rowindex": index + 2,
  }, ...shownColumns().map(([column]) => drawCell(group, column)), drawHistogram(group));
  row.addEventListener("click", () => toggleRow(index));
  return row;
}

function markRowsInView() {
  rowsBox.querySelectorAll("[role=row]").forEach((row, place) => {
    row.setAttribute("aria-selected", String(isGroupSelected(tableGroups[firstDrawn + place])));
    row.classList.toggle("cursor", firstDrawn + place === cursor);
  });
  table.setAttribute("aria-activedescendant", tableGroups.length ? `row-${cursor}` : "");
}

function firstRowToDraw() {
  return Math.max(0, Math.floor(table.scrollTop / rowPx() / SPARE_ROWS - 1) * SPARE_ROWS);
}

function drawRows() {
  rowsBox.style.height = `calc(${tableGroups.length} * var(--row))`;
  firstDrawn = firstRowToDraw();
  const drawn = tableGroups.slice(firstDrawn, firstDrawn + MOST_ROWS_IN_VIEW + 3 * SPARE_ROWS);
  const none = selection.find.trim() ? "No call in the selection matches the search."
    : "No calls in the selection.";
  rowsBox.replaceChildren(...drawn.map((group, place) => drawRow(group, firstDrawn + place)));
  if (!tableGroups.length) rowsBox.append(element("p", { class: "empty" }, none));
  markRowsInView();
}

/** @param {string} sort */
function sortBy(sort) {
  select({ sort, reversed: sort === selection.sort && !selection.reversed });
}

/** @param {[Column, string]} heading */
function drawHeading([column, label]) {
  const heading = element("div", { class: column, role: "columnheader" }, label);
  heading.addEventListener("click", () => sortBy(column));
  if (column === selection.sort)
    heading.setAttribute("aria-sort", isDescending() ? "descending" : "ascending");
  return heading;
}

function drawTable() {
  const scale = allBins.length
    ? [formatDuration(2 ** firstBin), "Latency", formatDuration(2 ** endBin)] : [];
  table.dataset.group = selection.group;
  byId("table-head").replaceChildren(...shownColumns().map(drawHeading),
    element("div", { class: "latency", role: "columnheader" },
      ...scale.map((text) => element("span", {}, text))));
  tableGroups = sumGroups();
  sortGroups(tableGroups);
  mostGroupNs = tableGroups.reduce((most, group) => Math.max(most, group.time), 1);
  cursor = Math.max(0, Math.min(cursor, tableGroups.length - 1));
  table.setAttribute("aria-rowcount", String(tableGroups.length + 1));
  byId("row-count").textContent =
    `${formatCount(tableGroups.length)} ${tableGroups.length === 1 ? "row" : "rows"}`;
  drawRows();
}

/** @param {number} index */
function moveCursor(index) {
  cursor = Math.max(0, Math.min(index, tableGroups.length - 1));
  const roomPx = table.clientHeight - byId("table-head").offsetHeight;
  table.scrollTop =
    Math.max((cursor + 1) * rowPx() - roomPx, Math.min(table.scrollTop, cursor * rowPx()));
  drawRows();
}

/** @param {number} step */
function moveSort(step) {
  const columns = shownColumns().map(([column]) => /** @type {string} */ (column));
  sortBy(columns.at((columns.indexOf(selection.sort) + step) % columns.length) ?? "time");
}

/** @param {KeyboardEvent} event */
function handleTableKey(event) {
  const toggle = () => tableGroups.length && toggleRow(cursor);
  const pageRows = Math.floor(table.clientHeight / rowPx()) - 1;
  /** @type {Record<string, () => unknown>} */
  const actions = {
    ArrowUp: () => moveCursor(cursor - 1),
    ArrowDown: () => moveCursor(cursor + 1),
    PageUp: () => moveCursor(cursor - pageRows),
    PageDown: () => moveCursor(cursor + pageRows),
    Home: () => moveCursor(0),
    End: () => moveCursor(Infinity),
    ArrowLeft: () => moveSort(-1),
    ArrowRight: () => moveSort(1),
    "-": () => sortBy(selection.sort),
    Enter: toggle,
    " ": toggle,
  };
  if (!(event.key in actions) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  actions[event.key]();
}

function startTableControls() {
  const [find, failed] = [inputById("find"), inputById("failed")];
  /** @param {Partial<typeof selection>} change to which rows there are */
  const fromTheTop = (change) => {
    table.scrollTop = cursor = 0;
    select(change);
  };
  byId("failed-label").hidden = !data.rows.some((row) => row.errno);
  find.addEventListener("input", () => fromTheTop({ find: find.value }));
  failed.addEventListener("change", () => fromTheTop({ failedOnly: failed.checked }));
  onChoice("groups", (group) => fromTheTop({ group }));
  onSelect(["find", "failedOnly", "group"], () => {
    if (find.value !== selection.find) find.value = selection.find;
    failed.checked = selection.failedOnly;
    showChoice("groups", selection.group);
  });
}

export function startTable() {
  byId("table-section").hidden = data.rows.length < 2;
  table.style.setProperty("--rows", String(Math.min(data.rows.length + 1, MOST_ROWS_IN_VIEW)));
  startTableControls();
  table.addEventListener("keydown", handleTableKey);
  table.addEventListener("scroll", () => firstRowToDraw() === firstDrawn || drawRows());
  onSelect(["range", "lane", "failedOnly", "withIdle", "group", "sort", "reversed", "find"],
    drawTable);
  onSelect(["syscall", "file"], markRowsInView);
}
