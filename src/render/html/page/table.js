// The table of syscalls and files, with a latency histogram in each row.

import { data } from "./data.js";
import { button, byId, choice, element, refill } from "./dom.js";
import { eachSelected, onSelect, select, selection } from "./selection.js";
import { formatCount, formatDuration } from "./units.js";

/**
 * @typedef {object} Group
 * @property {string | null} syscall null if it joins all of them
 * @property {string | null} file
 * @property {number} calls
 * @property {number} errors
 * @property {number} time within the selected range
 * @property {number} callNs the whole durations of its calls
 * @property {number} mean
 * @property {number} max
 * @property {number[]} bins calls by log2 of their duration
 *
 * @typedef {"syscall" | "file" | "calls" | "errors" | "time" | "mean" | "max"} Column
 */

/** @type {[Column, string][]} */
const COLUMNS = [
  ["syscall", "Syscall"], ["file", "On"], ["time", "Time"], ["calls", "Calls"],
  ["errors", "Errors"], ["mean", "Mean"], ["max", "Max"],
];
const FIRST_ROWS = 12;
const MORE_ROWS = 100;
const table = /** @type {HTMLTableElement} */ (byId("table"));
const allBins = [...new Set(data.calls.kind)];
const firstBin = Math.min(...allBins);
const endBin = Math.max(...allBins) + 1;

/** @type {Column} */
let sortColumn = "time";
let isDescending = true;
let rowLimit = FIRST_ROWS;

function sumGroups() {
  const grouping = choice("groups");
  /** @type {Map<string, Group>} */
  const groups = new Map();
  const groupOfRow = data.rows.map((row, index) => {
    const syscall = grouping === "file" ? null : row.syscall;
    const file = grouping === "syscall" ? null : row.file;
    const key = JSON.stringify([syscall, file]);
    const group = groups.get(key) ??
      { syscall, file, calls: 0, errors: 0, time: 0, callNs: 0, mean: 0, max: 0, bins: [] };
    if (index && (syscall || file)) groups.set(key, group);
    return index ? group : { ...group, bins: [] };
  });
  const { calls, time } = data;
  const anyRow = { syscall: null, file: null };
  eachSelected(time, anyRow, (i) => (groupOfRow[time.row[i]].time += time.ns[i]));
  eachSelected(calls, anyRow, (i) => {
    const group = groupOfRow[calls.row[i]];
    group.calls += calls.calls[i];
    group.errors += calls.errors[i];
    group.callNs += calls.ns[i];
    group.mean = group.callNs / group.calls;
    group.max = Math.max(group.max, calls.maxNs[i]);
    group.bins[calls.kind[i]] = (group.bins[calls.kind[i]] ?? 0) + calls.calls[i];
  });
  return [...groups.values()].filter((group) => group.calls || group.time);
}

/**
 * @param {Group} a
 * @param {Group} b
 */
function compareGroups(a, b) {
  const [left, right] = [a[sortColumn] ?? "", b[sortColumn] ?? ""];
  return (left < right ? -1 : left > right ? 1 : 0) * (isDescending ? -1 : 1) || b.time - a.time;
}

/** @param {Group} group */
function drawHistogram({ bins }) {
  const most = Math.max(1, ...bins.filter(Boolean));
  const histogram = element("div", { class: "histogram", role: "img" });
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

/**
 * @param {Group} group
 * @param {Column} column
 * @param {number} mostNs
 */
function drawCell(group, column, mostNs) {
  const value = group[column] ?? "";
  if (typeof value === "string")
    return element("td", { class: column, title: value }, element("bdi", { dir: "ltr" }, value));
  const isCount = column === "calls" || column === "errors";
  const text = value ? (isCount ? formatCount : formatDuration)(value) : "";
  const cell = element("td", { class: column === "errors" ? "error" : column }, text);
  if (column === "time") cell.style.setProperty("--share", String(value / mostNs));
  return cell;
}

/**
 * @param {Group} group
 * @param {Column[]} shown
 * @param {number} mostNs
 */
function drawRow(group, shown, mostNs) {
  const { syscall, file } = group;
  const isSelected = selection.syscall === syscall && selection.file === file;
  const row = element("tr",
    { tabindex: 0, "aria-current": isSelected, "data-key": JSON.stringify([syscall, file]) },
    ...shown.map((column) => drawCell(group, column, mostNs)),
    element("td", {}, drawHistogram(group)));
  const toggle = () => select(isSelected ? { syscall: null, file: null } : { syscall, file });
  row.addEventListener("click", toggle);
  row.addEventListener("keydown", (event) => {
    const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling }[event.key];
    if (next instanceof HTMLElement) next.focus();
    else if (event.key === "Enter" || event.key === " ") toggle();
    else return;
    event.preventDefault();
  });
  return row;
}

/** @param {[Column, string]} heading */
function drawHeading([column, label]) {
  const sort = button("plain", () => {
    isDescending = column === sortColumn ? !isDescending : !["syscall", "file"].includes(column);
    sortColumn = column;
    drawTable();
  }, label);
  sort.dataset.key = column;
  const heading = element("th", { class: column, scope: "col" }, sort);
  if (column === sortColumn)
    heading.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
  return heading;
}

function drawTable() {
  const dropped = { syscall: "file", file: "syscall" }[choice("groups")];
  const headings = COLUMNS.filter(([column]) => column !== dropped);
  const shown = headings.map(([column]) => column);
  const groups = sumGroups().sort(compareGroups);
  const mostNs = groups.reduce((most, group) => Math.max(most, group.time), 1);
  const scale = [formatDuration(2 ** firstBin), "Latency", formatDuration(2 ** endBin)];
  const latency = element("th", { class: "latency", scope: "col" },
    element("div", {}, ...scale.map((text) => element("span", {}, text))));
  refill(table.children[0], [element("tr", {}, ...headings.map(drawHeading), latency)]);
  refill(table.tBodies[0], groups.slice(0, rowLimit).map((group) => drawRow(group, shown, mostNs)));
  byId("more").hidden = groups.length <= rowLimit;
  byId("more").textContent = `Show more (${formatCount(groups.length - rowLimit)} left)`;
}

export function startTable() {
  byId("table-section").hidden = data.rows.length < 2;
  byId("groups").addEventListener("change", drawTable);
  byId("more").addEventListener("click", () => {
    rowLimit += MORE_ROWS;
    drawTable();
  });
  onSelect(drawTable);
}
