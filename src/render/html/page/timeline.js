// A lane for each thread. Each column is split among the states of that stretch of time.

import { data, laneName, slotAt, SLOTS, slotStartNs, STATES } from "./data.js";
import { addTooltip, button, byId, element, refill } from "./dom.js";
import { eachSelected, onSelect, select, selection } from "./selection.js";
import { formatDuration, formatMoment, formatPercent } from "./units.js";

const LANE_PX = 22;
const BAR_PX = 18;
const track = byId("track");
const canvas = /** @type {HTMLCanvasElement} */ (byId("states"));

/** The slots in view. */
let view = [0, SLOTS];
let columns = 1;
/** Nanoseconds by lane, column and state. */
let columnNs = new Float64Array();

/** @param {number} slot */
function position(slot) {
  const startNs = slotStartNs(view[0]);
  return (slotStartNs(slot) - startNs) / (slotStartNs(view[1]) - startNs || 1);
}

/** @param {number} column */
function firstSlot(column) {
  return view[0] + Math.ceil((column * (view[1] - view[0])) / columns);
}

/** @param {number} slot */
function columnOf(slot) {
  return Math.floor(((slot - view[0]) * columns) / (view[1] - view[0]));
}

/**
 * @param {number} lane
 * @param {number} column
 */
function statesAt(lane, column) {
  const at = (lane * columns + column) * STATES.length;
  return columnNs.subarray(at, at + STATES.length);
}

/**
 * The time that fills a bar. A lane of several threads can hold more than the clock's.
 * @param {Float64Array} states
 * @param {number} column
 */
function fullNs(states, column) {
  const clockNs = slotStartNs(firstSlot(column + 1)) - slotStartNs(firstSlot(column));
  return Math.max(clockNs, states.reduce((sum, ns) => sum + ns));
}

function sumColumns() {
  const byStack = selection.syscall !== null || selection.file !== null || !data.states.ns.length;
  const cells = byStack ? data.time : data.states;
  columns = Math.max(1, Math.min(view[1] - view[0], Math.floor(track.clientWidth / 2)));
  columnNs = new Float64Array(data.lanes.length * columns * STATES.length);
  /** @param {number} i */
  const add = (i) => {
    if (cells.slot[i] < view[0] || cells.slot[i] >= view[1]) return;
    const at = cells.lane[i] * columns + columnOf(cells.slot[i]);
    columnNs[at * STATES.length + cells.kind[i]] += cells.ns[i];
  };
  if (byStack) eachSelected(cells, { range: null, lane: null, withIdle: true }, add);
  else cells.ns.forEach((_, i) => add(i));
}

function paintLanes() {
  const style = getComputedStyle(canvas);
  const colors = STATES.map((state) => style.getPropertyValue(state.color));
  const scale = devicePixelRatio;
  canvas.style.height = `${data.lanes.length * LANE_PX}px`;
  canvas.width = track.clientWidth * scale;
  canvas.height = data.lanes.length * LANE_PX * scale;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  for (let lane = 0; lane < data.lanes.length; lane++) {
    pen.globalAlpha = (selection.lane ?? lane) === lane ? 1 : 0.3;
    for (let column = 0; column < columns; column++) {
      const left = Math.round(position(firstSlot(column)) * canvas.width);
      const width = Math.round(position(firstSlot(column + 1)) * canvas.width) - left;
      const states = statesAt(lane, column);
      const pxPerNs = (BAR_PX * scale) / fullNs(states, column);
      let y = (lane * LANE_PX + (LANE_PX + BAR_PX) / 2) * scale;
      states.forEach((ns, state) => {
        if (!ns) return;
        y -= ns * pxPerNs;
        pen.fillStyle = colors[state];
        pen.fillRect(left, y, width, ns * pxPerNs);
      });
    }
  }
}

function drawAxis() {
  const [startNs, endNs] = view.map(slotStartNs);
  const leastNs = Math.max(1, ((endNs - startNs) * 100) / Math.max(track.clientWidth, 100));
  const power = 10 ** Math.floor(Math.log10(leastNs));
  const stepNs = power * ([1, 2, 5].find((factor) => factor * power >= leastNs) ?? 10);
  const ticks = element("div", {});
  for (let ns = Math.ceil(startNs / stepNs) * stepNs; ns < endNs - leastNs / 2; ns += stepNs) {
    const style = `left: ${((ns - startNs) / (endNs - startNs)) * 100}%`;
    ticks.append(element("span", { style }, formatMoment(ns, stepNs)));
  }
  byId("axis").replaceChildren(ticks);
}

/** @param {[number, number] | null} range */
function drawBrush(range) {
  const brush = byId("brush");
  brush.hidden = !range;
  if (!range) return;
  brush.style.left = `${position(range[0]) * 100}%`;
  brush.style.right = `${(1 - position(range[1])) * 100}%`;
}

function drawLaneNames() {
  refill(byId("lanes"), data.lanes.map(({ name, id }, lane) => {
    const toggle = () => select({ lane: selection.lane === lane ? null : lane });
    const label = button("plain", toggle, `${name} `, element("span", { class: "faint" }, id));
    label.setAttribute("aria-pressed", String(selection.lane === lane));
    label.dataset.key = String(lane);
    return label;
  }));
}

function canZoomIn() {
  return selection.range !== null && String(selection.range) !== String(view);
}

function toggleZoom() {
  view = selection.range && canZoomIn() ? selection.range : [0, SLOTS];
  drawTimeline();
}

function drawTimeline() {
  if (!selection.range) view = [0, SLOTS];
  byId("timeline-zoom").textContent = selection.range && !canZoomIn() ? "Zoom out" : "Zoom in";
  byId("timeline-zoom").toggleAttribute("disabled", !selection.range);
  drawLaneNames();
  sumColumns();
  paintLanes();
  drawAxis();
  drawBrush(selection.range);
}

/** @param {MouseEvent} event */
function slotUnder(event) {
  const box = track.getBoundingClientRect();
  const [startNs, endNs] = view.map(slotStartNs);
  const ns = startNs + ((event.clientX - box.left) / box.width) * (endNs - startNs);
  return Math.max(view[0], Math.min(view[1] - 1, slotAt(ns)));
}

/** @param {PointerEvent} down */
function dragRange(down) {
  if (down.button) return;
  /**
   * @param {PointerEvent} event
   * @returns {[number, number] | null}
   */
  const rangeTo = (event) => {
    if (Math.abs(event.clientX - down.clientX) < 3) return null;
    const ends = [slotUnder(down), slotUnder(event)];
    return [Math.min(...ends), Math.max(...ends) + 1];
  };
  track.setPointerCapture(down.pointerId);
  track.onpointermove = (event) => drawBrush(rangeTo(event));
  track.onpointerup = track.onpointercancel = (event) => {
    track.onpointermove = track.onpointerup = track.onpointercancel = null;
    select(event.type === "pointerup" ? { range: rangeTo(event) } : {});
  };
}

/** @param {KeyboardEvent} event */
function moveRange(event) {
  if (event.key === "Enter") toggleZoom();
  if (event.key !== "ArrowLeft" && event.key !== "ArrowRight") return;
  event.preventDefault();
  const size = Math.ceil((view[1] - view[0]) / 20);
  const step = event.key === "ArrowLeft" ? -size : size;
  if (!selection.range) return select({ range: [view[0], view[0] + size] });
  const [from, to] = selection.range;
  const shift = Math.max(view[0] - from, Math.min(step, view[1] - to));
  const end = Math.max(from + 1, Math.min(to + step, view[1]));
  select({ range: event.shiftKey ? [from, end] : [from + shift, to + shift] });
}

/** @param {PointerEvent} event */
function describeColumn(event) {
  const lane = Math.floor((event.clientY - track.getBoundingClientRect().top) / LANE_PX);
  if (event.buttons || !data.lanes[lane]) return "";
  const column = columnOf(slotUnder(event));
  const states = statesAt(lane, column);
  const lines = [...states].flatMap((ns, state) => {
    const share = formatPercent(ns / fullNs(states, column));
    return ns ? [`${STATES[state].label}: ${formatDuration(ns)} (${share})`] : [];
  });
  const moment = formatMoment(slotStartNs(firstSlot(column)), data.slotNs);
  return [`${laneName(lane)} at ${moment}`, ...lines].join("\n");
}

export function startTimeline() {
  const seen = new Set(data.states.ns.length ? data.states.kind : data.time.kind);
  for (const { label, color } of STATES.filter((_, state) => seen.has(state))) {
    const swatch = element("i", { style: `background: var(${color})` });
    byId("legend").append(element("li", {}, swatch, label));
  }
  track.addEventListener("pointerdown", dragRange);
  track.addEventListener("keydown", moveRange);
  addTooltip(track, describeColumn);
  byId("timeline-zoom").addEventListener("click", toggleZoom);
  onSelect(drawTimeline);
}
