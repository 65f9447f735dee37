// The summary that src/render/html/json.c writes.

import { byId } from "./dom.js";
import { formatCount, formatDuration } from "./units.js";

/**
 * Sums, a column for each field. Time is cut into slots. Each table has only its own columns.
 * @typedef {object} Cells
 * @property {number[]} slot
 * @property {number[]} lane
 * @property {number[]} node where the stack ends
 * @property {number[]} row 0 outside any syscall
 * @property {number[]} kind an index in STATES, unless the table says otherwise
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
 * @typedef {object} SlowRequest
 * @property {number | null} lane null unless one thread did its work
 * @property {number} startNs
 * @property {number} ns
 * @property {string} thread
 * @property {string} text
 * @property {string[]} lines of the text report
 *
 * @typedef {object} Cause or, in a profile, a function that samples fell in
 * @property {number} heading an index in `headings`
 * @property {number} ns for a function, its samples' periods
 * @property {number} whole what its share is of; 0 if it has none
 * @property {string} title
 * @property {string} details
 * @property {string[]} lines of the text report
 * @property {number} [event] a function's index in `events`
 * @property {number} [samples]
 *
 * @typedef {object} Recording
 * @property {string} scope
 * @property {number} durationNs
 * @property {number} slotNs
 * @property {number} leadNs the part of the first slot that lies before the start
 * @property {number} threads
 * @property {number} stacks calls and samples with a stack of known state
 * @property {number} wholeStacks
 * @property {number} lost events of any kind
 * @property {number} sampledHz 0 unless it was made with --sampled
 * @property {boolean} isProfile another tool's samples are all that it has
 * @property {boolean} hasFailed the command has
 * @property {{name: string, isClock: boolean}[]} events of another tool's samples
 * @property {string[]} headings
 * @property {Cause[]} causes in the order of the text report
 * @property {string[]} deadlocks lines of the text report, as are the next two
 * @property {string[]} failures
 * @property {string[]} steps
 * @property {string[]} warnings
 * @property {string[]} notes
 * @property {string[]} names
 * @property {{parent: number[], name: number[], isApplication: number[]}} nodes of stacks;
 *   parents first, 0 is the root
 * @property {{name: string, id: string}[]} lanes
 * @property {{syscall: string, file: string, idle: boolean, errno?: string}[]} rows
 * @property {Cells} states what each thread did
 * @property {Cells} time the same time, by stack
 * @property {Cells} calls by the slot in which they began; the kind is log2 of their duration
 * @property {Cells} path the critical path, by slot and lane
 * @property {Cells} samples the kind is an index in `events`; `ns` holds periods
 * @property {Cells} causeStacks by node and row; the kind is an index in `causes`
 * @property {SlowRequest[]} requests the slowest first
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

/**
 * What the flame graph can be weighed by.
 * @typedef {object} Weight
 * @property {string} id
 * @property {string} label
 * @property {Cells} cells
 * @property {(kind: number) => boolean} takes
 * @property {(weight: number) => string} format
 * @property {number} [event] an index in data.events
 */

/** @type {(id: string, label: string) => Weight} */
const timeWeight = (id, label) => ({
  id, label, cells: data.time, format: formatDuration,
  takes: (kind) => id === "wall" || STATES[kind].weight === id,
});

/** @type {Weight[]} */
const ALL_WEIGHTS = [
  timeWeight("wall", "Wall"), timeWeight("cpu", "CPU"), timeWeight("blocked", "Blocked"),
  {
    id: "calls", label: "Calls", cells: data.calls, takes: () => true,
    format: (count) => `${formatCount(count)} ${count === 1 ? "call" : "calls"}`,
  },
  ...data.events.map(({ name, isClock }, event) => /** @type {Weight} */ ({
    id: `event${event}`, label: name, cells: data.samples, event,
    takes: (kind) => kind === event,
    format: isClock ? formatDuration : (count) => `${formatCount(count)} ${name}`,
  })),
];

/** Those that the recording has something of. The first is the default. */
export const WEIGHTS = ALL_WEIGHTS.filter(({ cells, takes }) => cells.kind.some(takes));
if (!WEIGHTS.length) WEIGHTS.push(ALL_WEIGHTS[0]);

/** Where the lanes need scrolling, the busiest go first. */
function rankLanes() {
  const busyNs = data.lanes.map(() => 0);
  data.time.ns.forEach((ns, i) => {
    if (data.time.kind[i] !== IDLE) busyNs[data.time.lane[i]] += ns;
  });
  if (data.isProfile) data.samples.ns.forEach((ns, i) => (busyNs[data.samples.lane[i]] += ns));
  const order = data.lanes.map((_, lane) => lane).sort((a, b) => busyNs[b] - busyNs[a]);
  const rank = order.map((_, lane) => order.indexOf(lane));
  data.lanes = order.map((lane) => data.lanes[lane]);
  for (const cells of [data.states, data.time, data.calls, data.path, data.samples])
    cells.lane = cells.lane.map((lane) => rank[lane]);
  for (const one of [...data.slowest, ...data.requests])
    if (one.lane !== null) one.lane = rank[one.lane];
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
