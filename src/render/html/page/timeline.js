// A lane for each thread. Each column is split among the states of that stretch of time.

import { data, laneName, slotAt, slotStartNs, STATES } from "./data.js";
import { addTooltip, button, byId, element, refill } from "./dom.js";
import { drawMarks, pathShares } from "./marks.js";
import { columnCount, columnNs, columnOf, firstSlot, position } from "./scale.js";
import { setTrackWidth, slotsInView } from "./scale.js";
import { chosenWeight, eachSelected, filtersRows, FILTERS, onSelect } from "./selection.js";
import { select, selection } from "./selection.js";
import { formatDuration, formatMoment, formatPercent } from "./units.js";

const LANE_PX = 22;
const BAR_PX = 16;
const PATH_PX = 3;
const TICK_PX = 70;
const track = byId("track");
const canvas = /** @type {HTMLCanvasElement} */ (byId("states"));

/** Nanoseconds by lane, column and state. For a profile, periods, all in the first state. */
let amounts = new Float64Array();
/** For a profile: the most periods that any bar has for each nanosecond. */
let peakRate = 0;

/**
 * @param {number} lane
 * @param {number} column
 */
function statesAt(lane, column) {
  const at = (lane * columnCount() + column) * STATES.length;
  return amounts.subarray(at, at + STATES.length);
}

/**
 * The amount that fills a bar. A lane of several threads can hold more than the clock's time.
 * @param {Float64Array} states
 * @param {number} column
 */
function fullBar(states, column) {
  const full = columnNs(column) * (data.isProfile ? peakRate : 1);
  return Math.max(full, states.reduce((sum, ns) => sum + ns));
}

function sumColumns() {
  const byStack = filtersRows(selection) || !data.states.ns.length;
  const { event } = chosenWeight();
  const cells = data.isProfile ? data.samples : byStack ? data.time : data.states;
  const [from, to] = slotsInView();
  const columns = columnCount();
  amounts = new Float64Array(data.lanes.length * columns * STATES.length);
  peakRate = 0;
  /** @param {number} i */
  const add = (i) => {
    if (cells.slot[i] < from || cells.slot[i] >= to) return;
    if (data.isProfile && cells.kind[i] !== event) return;
    const column = columnOf(cells.slot[i]);
    const at = (cells.lane[i] * columns + column) * STATES.length +
      (data.isProfile ? 0 : cells.kind[i]);
    amounts[at] += cells.ns[i];
    if (data.isProfile)
      peakRate = Math.max(peakRate, amounts[at] / Math.max(columnNs(column), data.slotNs));
  };
  if (byStack) eachSelected(cells, { range: null, lane: null, withIdle: true }, add);
  else cells.ns.forEach((_, i) => add(i));
}

function paintLanes() {
  const style = getComputedStyle(canvas);
  const colors = STATES.map((state) => style.getPropertyValue(state.color));
  const pathColor = style.getPropertyValue("--path");
  const scale = devicePixelRatio;
  canvas.style.height = `${data.lanes.length * LANE_PX}px`;
  canvas.width = track.clientWidth * scale;
  canvas.height = data.lanes.length * LANE_PX * scale;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  for (let column = 0; column < columnCount(); column++) {
    const left = Math.round(position(slotStartNs(firstSlot(column))) * canvas.width);
    const width = Math.round(position(slotStartNs(firstSlot(column + 1))) * canvas.width) - left;
    for (let lane = 0; lane < data.lanes.length; lane++) {
      const states = statesAt(lane, column);
      const pxPerNs = (BAR_PX * scale) / fullBar(states, column);
      let y = (lane * LANE_PX + 1 + BAR_PX) * scale;
      pen.globalAlpha = pathShares(column).get(lane) ?? 0;
      pen.fillStyle = pathColor;
      if (pen.globalAlpha) pen.fillRect(left, y + scale, width, PATH_PX * scale);
      pen.globalAlpha = (selection.lane ?? lane) === lane ? 1 : 0.3;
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
  const [startNs, endNs] = slotsInView().map(slotStartNs);
  const leastNs = Math.max(1, ((endNs - startNs) * TICK_PX) / Math.max(track.clientWidth, 1));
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
  brush.style.left = `${position(slotStartNs(range[0])) * 100}%`;
  brush.style.right = `${(1 - position(slotStartNs(range[1]))) * 100}%`;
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
  return selection.range !== null && String(selection.range) !== String(slotsInView());
}

function toggleZoom() {
  select({ view: canZoomIn() ? selection.range : null });
}

function drawTimeline() {
  byId("timeline-zoom").textContent = selection.range && !canZoomIn() ? "Zoom out" : "Zoom in";
  byId("timeline-zoom").toggleAttribute("disabled", !selection.range);
  drawLaneNames();
  setTrackWidth(track.clientWidth);
  drawMarks();
  sumColumns();
  paintLanes();
  drawAxis();
  drawBrush(selection.range);
}

/** @param {MouseEvent} event */
function slotUnder(event) {
  const box = track.getBoundingClientRect();
  const view = slotsInView();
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
    if (event.type === "pointerup") select({ range: rangeTo(event) });
    drawBrush(selection.range);
  };
}

/** @param {KeyboardEvent} event */
function moveRange(event) {
  if (event.key === "Enter") toggleZoom();
  if (event.key !== "ArrowLeft" && event.key !== "ArrowRight") return;
  event.preventDefault();
  const view = slotsInView();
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
    if (!ns) return [];
    if (data.isProfile) return [chosenWeight().format(ns)];
    const share = formatPercent(ns / fullBar(states, column));
    return [`${STATES[state].label}: ${formatDuration(ns)} (${share})`];
  });
  const onPath = pathShares(column).get(lane);
  if (onPath) lines.push(`On the critical path for ${formatPercent(onPath)} of this time`);
  const moment = formatMoment(slotStartNs(firstSlot(column)), data.slotNs);
  return [`${laneName(lane)} at ${moment}`, ...lines].join("\n");
}

function drawLegend() {
  const seen = new Set(data.states.ns.length ? data.states.kind : data.time.kind);
  const entries = STATES.filter((_, state) => seen.has(state));
  if (data.isProfile) entries.push({ label: "Samples", color: STATES[0].color });
  if (data.path.ns.length) entries.push({ label: "On the critical path", color: "--path" });
  for (const { label, color } of entries) {
    const swatch = element("i", { class: color.slice(2), style: `background: var(${color})` });
    byId("legend").append(element("li", {}, swatch, label));
  }
}

export function startTimeline() {
  drawLegend();
  track.addEventListener("pointerdown", dragRange);
  track.addEventListener("keydown", moveRange);
  addTooltip(track, describeColumn);
  byId("timeline-zoom").addEventListener("click", toggleZoom);
  onSelect([...FILTERS, "view", "request", "weight"], drawTimeline);
}
