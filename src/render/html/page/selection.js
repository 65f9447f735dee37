// All that the reader has chosen, and the cells that it leaves. Controls and pictures are both
// drawn from it, so they cannot disagree.

import { data, IDLE, WEIGHTS } from "./data.js";
import { hideTooltip } from "./dom.js";

/**
 * @typedef {object} Selection
 * @property {[number, number] | null} range of slots; the second is past its end
 * @property {number | null} lane
 * @property {string | null} syscall
 * @property {string | null} file
 * @property {boolean} failedOnly
 * @property {boolean} withIdle time spent waiting for work counts
 * @property {number | null} cause the flame graph shows its stacks
 * @property {number | null} request the slow one that the range is of
 * @property {[number, number] | null} view the slots that the timeline is zoomed in on
 * @property {string} weight
 * @property {string} frame the key of the one that the flame graph is zoomed in on
 * @property {string} search in the flame graph
 * @property {string} group how the table joins its rows
 * @property {string} sort the table's column
 * @property {boolean} reversed
 * @property {string} find in the table
 */

/** No part of the recording is filtered out. */
export const NOTHING = { range: null, lane: null, syscall: null, file: null, failedOnly: false };

/** @type {Selection} */
export const DEFAULTS = {
  ...NOTHING, withIdle: false, cause: null, request: null, view: null, weight: WEIGHTS[0].id,
  frame: "0", search: "", group: "both", sort: "time", reversed: false, find: "",
};

/** @type {(keyof Selection)[]} What eachSelected() goes by. */
export const FILTERS = ["range", "lane", "syscall", "file", "failedOnly", "withIdle"];

export const selection = { ...DEFAULTS };

/** @type {{keys: (keyof Selection)[], draw: () => void}[]} */
const views = [];

/**
 * @param {(keyof Selection)[]} keys
 * @param {() => void} draw called after a change to any of them
 */
export function onSelect(keys, draw) {
  views.push({ keys, draw });
}

export function drawAll() {
  hideTooltip();
  for (const { draw } of views) draw();
}

/**
 * What else must change. A cause is of the whole recording, so it goes with no filter.
 * @param {Partial<Selection>} change
 * @returns {Partial<Selection>}
 */
function consequences(change) {
  if (typeof change.cause === "number")
    return { ...NOTHING, request: null, view: null, frame: DEFAULTS.frame };
  return {
    ...([...FILTERS, "weight"].some((key) => key in change) && { cause: null }),
    ...("range" in change && { request: null }),
    ...(change.range === null && { view: null }),
  };
}

/** @param {Partial<Selection>} change */
export function select(change) {
  const before = { ...selection };
  Object.assign(selection, consequences(change), change);
  hideTooltip();
  // A page that got shorter would scroll, and move what was clicked.
  document.body.style.minHeight = `${scrollY + document.documentElement.clientHeight}px`;
  for (const { keys, draw } of views)
    if (keys.some((key) => before[key] !== selection[key])) draw();
}

export function chosenWeight() {
  const event = selection.cause === null ? undefined : data.causes[selection.cause].event;
  const id = event === undefined ? selection.weight : `event${event}`;
  return WEIGHTS.find((weight) => weight.id === id) ?? WEIGHTS[0];
}

/** @param {Selection} by */
export function filtersRows(by) {
  return by.syscall !== null || by.file !== null || by.failedOnly;
}

/**
 * @param {number} row
 * @param {Selection} by
 */
export function keepsRow(row, by) {
  if (!filtersRows(by)) return true;
  const { syscall, file, errno } = data.rows[row];
  return row > 0 && (by.syscall ?? syscall) === syscall && (by.file ?? file) === file &&
    (!by.failedOnly || errno !== undefined);
}

/**
 * Visits the index of each selected cell of data.time, data.calls or data.samples.
 * @param {import("./data.js").Cells} cells
 * @param {Partial<Selection>} overrides a view does not filter itself
 * @param {(index: number) => void} visit
 */
export function eachSelected(cells, overrides, visit) {
  const by = { ...selection, ...overrides };
  const [from, to] = by.range ?? [0, Infinity];
  const rows = data.rows.map((_, row) => keepsRow(row, by));
  const hiddenKind = cells === data.time && !by.withIdle ? IDLE : -1;
  const { slot, lane, row, kind } = cells;
  for (let i = 0; i < slot.length; i++) {
    if (slot[i] < from || slot[i] >= to || !rows[row[i]] || kind[i] === hiddenKind) continue;
    if (by.lane === null || by.lane === lane[i]) visit(i);
  }
}
