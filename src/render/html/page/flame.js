// Draws the flame graph, with its root at the top.

import { data, WEIGHTS } from "./data.js";
import { addTooltip, byId, element, inputById, onChoice, showChoice } from "./dom.js";
import { findMatches, growTree, tree, weighTree, zoomedFrame } from "./frames.js";
import { chosenWeight, FILTERS, onSelect, select, selection } from "./selection.js";
import { formatCount, formatDuration, formatPercent } from "./units.js";

/** @typedef {import("./frames.js").Frame} Frame */

const ROW_PX = 19;
const LEAST_PX = 1;
const NAMED_PX = 24;
const FEWEST_ROWS = 8;
const flame = byId("flame");
const search = inputById("search");

/** @type {Map<Frame, HTMLElement>} */
const boxes = new Map();
/** @type {WeakMap<EventTarget, Frame>} */
const frameOfBox = new WeakMap();

/** @param {number} weight */
function describeWeight(weight) {
  const isOfCause = selection.cause !== null && !data.isProfile;
  const amount = (isOfCause ? formatDuration : chosenWeight().format)(weight);
  return `${amount} (${formatPercent(weight / (tree[0].weight || 1))})`;
}

/** @param {string} name */
function shadeOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 9973;
  return hash % 20;
}

/** @param {Frame} frame */
function shownChildren(frame) {
  return frame.children.filter((child) => boxes.has(child));
}

/**
 * Makes the boxes of the frames that are wide enough to see.
 * @param {Frame} zoomed
 */
function layOut(zoomed) {
  const graph = element("div", { role: "none" });
  const widthPx = flame.clientWidth;
  /** @type {Frame[]} */
  const above = [];
  for (let frame = zoomed.parent; frame; frame = frame.parent) above.unshift(frame);
  let rows = 0;
  /** @type {(frame: Frame, left: number) => void} */
  const place = (frame, left) => {
    const { depth } = frame;
    const isAbove = depth < zoomed.depth;
    const width = isAbove ? 1 : frame.weight / zoomed.weight;
    if (width * widthPx < LEAST_PX) return;
    const box = element("div", {
      class: `frame ${frame.type}${isAbove ? " above" : ""}`,
      style: `left: ${left * 100}%; width: ${width * 100}%; top: ${depth * ROW_PX}px;` +
        `--shade: ${shadeOf(frame.name)}`,
      role: "treeitem",
      tabindex: frame === zoomed ? 0 : -1,
      "aria-level": depth + 1,
      "aria-label": frame.name,
    }, width * widthPx > NAMED_PX ? frame.name : "");
    graph.append(box);
    boxes.set(frame, box);
    frameOfBox.set(box, frame);
    rows = Math.max(rows, depth + 1);
    if (isAbove) return place(above[depth + 1] ?? zoomed, 0);
    for (const child of frame.children.sort((a, b) => b.weight - a.weight)) {
      place(child, left);
      left += child.weight / zoomed.weight;
    }
  };
  place(tree[0], 0);
  graph.style.height = `${rows * ROW_PX}px`;
  return graph;
}

/** A match that has no box, being tiny or outside the zoom, marks the nearest frame above it. */
function markMatches() {
  const { frames, weight, isElsewhere } = findMatches();
  for (const match of frames) {
    let frame = match;
    while (!boxes.has(frame) && frame.parent) frame = frame.parent;
    boxes.get(frame)?.classList.add(frame === match ? "match" : "holds-match");
  }
  const place = frames.indexOf(zoomedFrame()) + 1;
  const count = place ? `${place} of ${formatCount(frames.length)}`
    : `${formatCount(frames.length)} ${frames.length === 1 ? "match" : "matches"}`;
  const none = isElsewhere ? "only outside the selection" : "no match";
  byId("matches").textContent =
    selection.search.trim() && (weight ? `${describeWeight(weight)}, ${count}` : none);
  for (const id of ["previous-match", "next-match"])
    byId(id).toggleAttribute("disabled", !frames.length);
}

/** @param {1 | -1} step */
function goToMatch(step) {
  const { frames } = findMatches();
  const place = frames.indexOf(zoomedFrame());
  const match = frames.at(place < 0 ? Math.min(step, 0) : (place + step) % frames.length);
  if (!match) return;
  zoomTo(match);
  scrollToFrame(match);
}

/** @param {Frame} frame */
function scrollToFrame(frame) {
  const top = frame.depth * ROW_PX;
  if (top < flame.scrollTop || top + ROW_PX > flame.scrollTop + flame.clientHeight)
    flame.scrollTop = top - flame.clientHeight / 2;
}

/** Where the heaviest stack leaves the application's code; or else its end. */
function heaviestSite() {
  let [frame, site] = [tree[0], tree[0]];
  for (let next; (next = shownChildren(frame)[0]); frame = next)
    if (next.type === "application") site = next;
  return site.parent ? site : frame;
}

/** @param {Frame} frame */
function showDetail(frame) {
  byId("flame-detail").textContent = `${describeWeight(frame.weight)}  ${frame.name}`;
}

function drawFlame() {
  const hadFocus = flame.contains(document.activeElement);
  const zoomed = zoomedFrame();
  boxes.clear();
  flame.replaceChildren(zoomed.weight ? layOut(zoomed)
    : element("p", { class: "empty" }, "Nothing of this kind in the selection."));
  flame.dataset.total = String(tree[0].weight);
  markMatches();
  showDetail(zoomed);
  if (hadFocus) boxes.get(zoomed)?.focus({ preventScroll: true });
}

function drawFlameControls() {
  const { cause } = selection;
  showChoice("weights", cause === null || data.isProfile ? chosenWeight().id : null);
  if (search.value !== selection.search) search.value = selection.search;
}

/** It is set once, for the stacks that have a real share, so that nothing below it ever moves. */
function setHeight() {
  weighTree();
  const rows = tree.reduce((most, { depth, weight }) =>
    (weight > tree[0].weight / 50 ? Math.max(most, depth + 1) : most), FEWEST_ROWS);
  flame.style.height = `min(65vh, ${(rows + 1.5) * ROW_PX}px)`;
}

/** @param {Frame} frame */
function zoomTo(frame) {
  select({ frame: frame.key });
}

/**
 * @param {Frame} frame
 * @param {KeyboardEvent} event
 */
function moveFocus(frame, event) {
  const siblings = frame.parent ? shownChildren(frame.parent) : [];
  /** @type {Record<string, Frame | null>} */
  const neighbours = {
    ArrowUp: frame.parent,
    ArrowDown: shownChildren(frame)[0],
    ArrowLeft: siblings[siblings.indexOf(frame) - 1],
    ArrowRight: siblings[siblings.indexOf(frame) + 1],
  };
  if (event.key in neighbours) boxes.get(neighbours[event.key] ?? frame)?.focus();
  else if (event.key === "Enter" || event.key === " ") zoomTo(frame);
  else if (event.key === "Escape" && zoomedFrame().parent) zoomTo(tree[0]);
  else return;
  event.preventDefault();
}

/** @param {Event} event */
function frameAt(event) {
  return event.target ? frameOfBox.get(event.target) : undefined;
}

function startSearch() {
  search.addEventListener("input", () => select({ search: search.value }));
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter") goToMatch(event.shiftKey ? -1 : 1);
  });
  byId("previous-match").addEventListener("click", () => goToMatch(-1));
  byId("next-match").addEventListener("click", () => goToMatch(1));
}

/** Before the address is read. */
export function startFlame() {
  growTree();
  setHeight();
  startSearch();
  byId("syscall-legend").hidden = data.rows.length < 2;
  byId("weights").append(...WEIGHTS.map(({ id, label }) => element("label", {},
    element("input", { type: "radio", name: "weight", value: id, autocomplete: "off" }), label)));
  onChoice("weights", (weight) => select({ weight }));
  flame.addEventListener("click", (event) => zoomTo(frameAt(event) ?? zoomedFrame()));
  flame.addEventListener("focusin", (event) => showDetail(frameAt(event) ?? zoomedFrame()));
  flame.addEventListener("keydown", (event) => moveFocus(frameAt(event) ?? zoomedFrame(), event));
  addTooltip(flame, (event) => {
    const frame = frameAt(event);
    return frame ? `${frame.name}\n${describeWeight(frame.weight)}` : "";
  });
  onSelect(["cause", "weight", "search"], drawFlameControls);
  onSelect([...FILTERS, "cause", "weight"], weighTree);
  onSelect([...FILTERS, "cause", "weight", "frame", "search"], drawFlame);
  onSelect(["cause"], () => {
    const zoomed = zoomedFrame();
    scrollToFrame(selection.cause === null || zoomed.parent ? zoomed : heaviestSite());
  });
}
