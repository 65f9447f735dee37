// The summary that src/render/html/json.c writes.

import { byId } from "./dom.js";

/**
 * Sums, a column for each field. Time is cut into slots. Each table has only its own columns.
 * @typedef {object} Cells
 * @property {number[]} slot
 * @property {number[]} lane
 * @property {number[]} node where the stack ends
 * @property {number[]} row 0 outside any syscall
 * @property {number[]} kind an index in STATES; for calls, log2 of their duration
 * @property {number[]} ns
 * @property {number[]} calls
 * @property {number[]} errors
 * @property {number[]} maxNs
 *
 * @typedef {object} SlowCall
 * @property {number} lane
 * @property {number} row
 * @property {number} startNs
 * @property {number} ns
 * @property {string} thread
 * @property {string} text
 * @property {number[]} stack indexes in `names`, leaf first
 *
 * @typedef {object} Cause
 * @property {number} ns
 * @property {number} share of the time of all leading causes
 * @property {string} title
 * @property {string} details
 * @property {string} stack shortened, as in the text report
 * @property {string} by the holder's or waker's, or ""
 *
 * @typedef {object} Recording
 * @property {string} scope
 * @property {number} durationNs
 * @property {number} slotNs
 * @property {number} leadNs the part of the first slot that lies before the start
 * @property {number} threads
 * @property {number} stacks calls with a stack of known state
 * @property {number} wholeStacks
 * @property {number} lost events of any kind
 * @property {string} causesHeading
 * @property {Cause[]} causes the leading ones, the heaviest first
 * @property {string[]} warnings
 * @property {string[]} notes
 * @property {string[]} names
 * @property {{parent: number[], name: number[]}} nodes of stacks; parents first, 0 is the root
 * @property {{name: string, id: string}[]} lanes
 * @property {{syscall: string, file: string, idle: boolean}[]} rows
 * @property {Cells} states what each thread did
 * @property {Cells} time the same time, by stack
 * @property {Cells} calls by the slot in which they began
 * @property {SlowCall[]} slowest
 */

const LANES_IN_VIEW = 11;

/** @type {Recording} */
export const data = JSON.parse(byId("data").textContent ?? "");

export const SLOTS = slotAt(data.durationNs) + 1;

/** In the order of enum thread_state. `leaf` ends the stacks of time outside any syscall. */
export const STATES = [
  { label: data.rows.length > 1 ? "User code" : "On a CPU", color: "--user", weight: "cpu" },
  { label: "Kernel, in a call", color: "--kernel", weight: "cpu" },
  { label: "Blocked in a call", color: "--blocked", weight: "blocked" },
  { label: "Waiting for a CPU", color: "--runnable", leaf: "[waiting for a CPU]" },
  { label: "Blocked outside calls", color: "--outside", weight: "blocked", leaf: "[blocked]" },
  { label: "In a call", color: "--in-call" },
  { label: "Unknown: events were lost", color: "--in-call", leaf: "[events were lost]" },
  { label: "Waiting for work", color: "--idle", weight: "blocked" },
];

export const IDLE = STATES.length - 1;

/** Where the lanes need scrolling, the busiest go first. */
function rankLanes() {
  const busyNs = data.lanes.map(() => 0);
  data.time.ns.forEach((ns, i) => {
    if (data.time.kind[i] !== IDLE) busyNs[data.time.lane[i]] += ns;
  });
  const order = data.lanes.map((_, lane) => lane).sort((a, b) => busyNs[b] - busyNs[a]);
  const rank = order.map((_, lane) => order.indexOf(lane));
  data.lanes = order.map((lane) => data.lanes[lane]);
  for (const cells of [data.states, data.time, data.calls])
    cells.lane = cells.lane.map((lane) => rank[lane]);
  for (const call of data.slowest) call.lane = rank[call.lane];
}

if (data.lanes.length > LANES_IN_VIEW) rankLanes();

/** @param {number} slot */
export function slotStartNs(slot) {
  return Math.max(0, Math.min(slot * data.slotNs - data.leadNs, data.durationNs));
}

/** @param {number} ns since the start */
export function slotAt(ns) {
  return Math.floor((ns + data.leadNs) / data.slotNs);
}

/** @param {number} lane */
export function laneName(lane) {
  return `${data.lanes[lane].name} ${data.lanes[lane].id}`.trim();
}
