// The slowest single calls, each with its arguments and its stack.

import { data, slotStartNs } from "./data.js";
import { byId, element } from "./dom.js";
import { eachSelected, FILTERS, filtersRows, keepsRow, onSelect, selection } from "./selection.js";
import { formatDuration, formatMoment } from "./units.js";

/** @typedef {import("./data.js").SlowCall} SlowCall */

const SHOWN_CALLS = 20;

/** @type {Map<SlowCall, HTMLElement>} Each is made once, so that an open one stays open. */
const callItems = new Map();

/** @param {SlowCall} call */
function isCallSelected({ lane, row, startNs, ns }) {
  const [fromNs, toNs] = selection.range?.map(slotStartNs) ?? [0, Infinity];
  return startNs < toNs && startNs + ns >= fromNs && (selection.lane ?? lane) === lane &&
    keepsRow(row, selection);
}

function showsEveryWait() {
  return selection.withIdle || filtersRows(selection);
}

/** Of its waits for work, a thread shows each syscall's longest, which the table has as Max. */
function chooseCalls() {
  const waitedIn = new Set();
  return data.slowest.filter(isCallSelected).filter((call) => {
    const { idle, syscall } = data.rows[call.row];
    if (!idle || showsEveryWait()) return true;
    return selection.lane !== null && !waitedIn.has(syscall) && waitedIn.add(syscall);
  }).slice(0, SHOWN_CALLS);
}

/** The longest call that the sums know of, which need not be among those that were kept. */
function longestCallNs() {
  const { row, maxNs } = data.calls;
  const showsWaits = showsEveryWait() || selection.lane !== null;
  let ns = 0;
  eachSelected(data.calls, {}, (i) => {
    if (showsWaits || !data.rows[row[i]].idle) ns = Math.max(ns, maxNs[i]);
  });
  return ns;
}

/** @param {SlowCall} call */
function drawCall(call) {
  const wait = data.rows[call.row].idle ? ", waiting for work" : "";
  const where = `${call.thread} at ${formatMoment(call.startNs, 1e3)}${wait}`;
  const stack = call.stack.map((name) => element("li", {}, data.names[name]));
  if (!stack.length) stack.push(element("li", { class: "faint" }, "no stack"));
  const item = element("li", {}, element("details", {},
    element("summary", {},
      element("b", {}, formatDuration(call.ns)),
      element("code", {}, call.text),
      element("span", { class: "faint" }, where)),
    element("ol", {}, ...stack)));
  callItems.set(call, item);
  return item;
}

function drawSlowest() {
  const calls = chooseCalls();
  const longestNs = longestCallNs();
  let note = calls.length ? "" : "No calls in the selection.";
  if (longestNs > (calls[0]?.ns ?? 0))
    note = `The slowest call here took ${formatDuration(longestNs)}, and is not among those ` +
      "that the page keeps. callboard trace -i lists every call.";
  byId("slowest-note").textContent = note;
  const items = calls.map((call) => callItems.get(call) ?? drawCall(call));
  const list = byId("slowest");
  if (items.length !== list.children.length || items.some((item, i) => item !== list.children[i]))
    list.replaceChildren(...items);
}

export function startSlowest() {
  byId("slowest-section").hidden = !data.slowest.length;
  data.slowest.sort((a, b) => b.ns - a.ns);
  onSelect(FILTERS, drawSlowest);
}
