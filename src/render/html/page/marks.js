// The two strips over the lanes: the critical path, and the slowest requests.

import { data, laneName, slotAt, SLOTS, slotStartNs } from "./data.js";
import { addTooltip, button, byId, element, refill } from "./dom.js";
import { drawDetails } from "./lines.js";
import { columnCount, columnNs, columnOf, firstSlot, position, slotsInView } from "./scale.js";
import { NOTHING, onSelect, select, selection } from "./selection.js";
import { formatDuration, formatMoment } from "./units.js";

const MARK_PX = 20;
const LABEL_PX = 52;
const MOST_LANES_NAMED = 5;
const MOST_MARK_ROWS = 4;
/** Of the timeline's width: what a request's mark takes, however short the request. */
const LEAST_MARK_SHARE = 0.008;

/** @type {Map<number, number>[]} By column and lane: the part of the time that it had the path. */
let sharesOnPath = [];
/** @type {number[]} By request: the row of its mark. */
const markRows = [];

/** @param {number} column */
export function pathShares(column) {
  return sharesOnPath[column];
}

function sumPath() {
  const [from, to] = slotsInView();
  sharesOnPath = Array.from({ length: columnCount() }, () => new Map());
  data.path.slot.forEach((slot, i) => {
    if (slot < from || slot >= to) return;
    const column = columnOf(slot);
    const share = sharesOnPath[column].get(data.path.lane[i]) ?? 0;
    sharesOnPath[column].set(data.path.lane[i],
      Math.min(1, share + data.path.ns[i] / (columnNs(column) || 1)));
  });
}

/**
 * @typedef {object} Stretch of the critical path
 * @property {number} from a slot
 * @property {number} to
 * @property {Map<number, number>} ns by lane
 */

/**
 * @param {Stretch[]} stretches
 * @param {(before: Stretch, after: Stretch) => boolean} belongTogether asked of the given ones
 */
function joinStretches(stretches, belongTogether) {
  /** @type {Stretch[]} */
  const joined = [];
  stretches.forEach((next, i) => {
    if (!i || !belongTogether(stretches[i - 1], next)) joined.push({ ...next, ns: new Map() });
    const last = joined[joined.length - 1];
    last.to = next.to;
    for (const [lane, ns] of next.ns) last.ns.set(lane, (last.ns.get(lane) ?? 0) + ns);
  });
  return joined;
}

/**
 * Pairs of a lane and its time, the heaviest first.
 * @param {Stretch} stretch
 */
function lanesOf(stretch) {
  return [...stretch.ns].sort((a, b) => b[1] - a[1]);
}

/** Runs of columns in which one lane had most of the path. Runs too short for a name are joined. */
function findStretches() {
  const columns = sharesOnPath.map((shares, column) => ({
    from: firstSlot(column), to: firstSlot(column + 1),
    ns: new Map([...shares].map(([lane, share]) => [lane, share * columnNs(column)])),
  })).filter(({ ns }) => ns.size);
  const runs = joinStretches(columns, (a, b) => lanesOf(a)[0][0] === lanesOf(b)[0][0]);
  const isShort = (/** @type {Stretch} */ { from, to }) =>
    !fitsLabel(slotStartNs(from), slotStartNs(to));
  return joinStretches(runs, (a, b) => isShort(a) && isShort(b));
}

/**
 * @param {number} startNs
 * @param {number} endNs
 */
function fitsLabel(startNs, endNs) {
  return (position(endNs) - position(startNs)) * byId("track").clientWidth >= LABEL_PX;
}

/**
 * @param {number} startNs
 * @param {number} endNs
 */
function spanStyle(startNs, endNs) {
  const [left, right] = [Math.max(0, position(startNs)), Math.min(1, position(endNs))];
  return `left: ${left * 100}%; width: ${(right - left) * 100}%`;
}

/** @param {Stretch} stretch */
function drawStretch(stretch) {
  const [startNs, endNs] = [stretch.from, stretch.to].map(slotStartNs);
  const all = lanesOf(stretch).slice(0, MOST_LANES_NAMED);
  const main = all.filter(([, ns], rank) => !rank || ns > (endNs - startNs) / 5);
  const mark = element("span", { style: spanStyle(startNs, endNs) },
    main.map(([lane]) => laneName(lane)).join(", "));
  mark.dataset.tip = [`${formatDuration(endNs - startNs)} of the critical path`,
    ...all.map(([lane, ns]) => `${laneName(lane)}: ${formatDuration(ns)}`)].join("\n");
  const lane = all[0][1] > (endNs - startNs) * 0.8 ? all[0][0] : null;
  mark.addEventListener("click",
    () => select({ ...NOTHING, lane, range: [stretch.from, stretch.to] }));
  return mark;
}

/** Each request goes to the first row that has room for it, or else to the last. */
function placeRequests() {
  const endOf = (/** @type {import("./data.js").SlowRequest} */ { startNs, ns }) =>
    startNs + Math.max(ns, data.durationNs * LEAST_MARK_SHARE);
  for (const request of data.requests) {
    const taken = markRows.filter((_, placed) => {
      const other = data.requests[placed];
      return other.startNs < endOf(request) && request.startNs < endOf(other);
    });
    let row = 0;
    while (taken.includes(row) && row < MOST_MARK_ROWS - 1) row++;
    markRows.push(row);
  }
  byId("request-marks").style.height = `${(Math.max(0, ...markRows) + 1) * MARK_PX}px`;
}

/** @param {number} index */
function selectRequest(index) {
  const { startNs, ns, lane } = data.requests[index];
  const end = Math.min(slotAt(startNs + ns) + 1, SLOTS);
  select({ ...NOTHING, request: index, lane, range: [Math.min(slotAt(startNs), end - 1), end] });
}

/** @param {import("./data.js").SlowRequest} request */
function describeRequest({ startNs, text, thread }) {
  return `${text}, in ${thread} at ${formatMoment(startNs, 1e6)}`;
}

function drawRequests() {
  const marks = data.requests.flatMap((request, index) => {
    const { startNs, ns } = request;
    if (position(startNs) > 1 || position(startNs + ns) < 0) return [];
    const isChosen = selection.request === index;
    const mark = button("plain", () => (isChosen ? select(NOTHING) : selectRequest(index)),
      fitsLabel(startNs, startNs + ns) ? formatDuration(ns) : "");
    mark.style.cssText = spanStyle(startNs, startNs + ns);
    mark.style.top = `${markRows[index] * MARK_PX}px`;
    mark.style.zIndex = String(data.requests.length + (isChosen ? 1 : -index));
    mark.dataset.key = String(index);
    mark.dataset.tip = `${formatDuration(ns)}\n${describeRequest(request)}`;
    mark.ariaLabel = `A request of ${formatDuration(ns)}`;
    mark.setAttribute("aria-pressed", String(isChosen));
    return [mark];
  });
  refill(byId("request-marks"), marks);
}

/** What the chosen request's time went to; until one is chosen, the slowest's. */
function drawRequestDetails() {
  const index = selection.request ?? 0;
  const request = data.requests[index];
  const name = index ? `Slow request ${index + 1}` : "The slowest request";
  byId("request").replaceChildren(
    element("p", {}, element("strong", {}, `${name}: ${formatDuration(request.ns)}`),
      ` ${describeRequest(request)}`),
    ...drawDetails(request.lines));
}

/** Once the scale is set. */
export function drawMarks() {
  sumPath();
  byId("path").replaceChildren(...findStretches().map(drawStretch));
  drawRequests();
}

export function startMarks() {
  byId("path-row").hidden = !data.path.ns.length;
  byId("requests-row").hidden = byId("request").hidden = !data.requests.length;
  placeRequests();
  for (const id of ["path", "request-marks"])
    addTooltip(byId(id), (event) => /** @type {HTMLElement} */ (event.target).dataset.tip ?? "");
  if (data.requests.length) onSelect(["request"], drawRequestDetails);
}
