// The flame graph, with its root at the top. A syscall is the leaf of the stack that made it.

import { data, STATES } from "./data.js";
import { addTooltip, byId, choice, element } from "./dom.js";
import { eachSelected, onSelect } from "./selection.js";
import { formatCount, formatDuration, formatPercent } from "./units.js";

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {"function" | "syscall" | "note"} type
 * @property {Frame | null} parent
 * @property {Frame[]} children
 * @property {number} weight with that of its children
 */

const ROW_PX = 19;
const LEAST_PX = 1;
const NAMED_PX = 24;
const flame = byId("flame");
const search = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {Frame[]} Those of data.nodes, then the leaves. Parents come first. */
const tree = [];
/** @type {Map<Frame, Map<string, Frame>>} */
const leaves = new Map();
/** @type {Map<Frame, HTMLElement>} */
const boxes = new Map();
/** @type {WeakMap<EventTarget, Frame>} */
const frameOfBox = new WeakMap();
/** @type {Frame} */
let zoomed;

/**
 * @param {Frame | null} parent
 * @param {string} name
 * @param {Frame["type"]} type
 */
function addFrame(parent, name, type) {
  /** @type {Frame} */
  const frame = { name, type, parent, children: [], weight: 0 };
  parent?.children.push(frame);
  tree.push(frame);
  return frame;
}

/**
 * @param {Frame} parent
 * @param {string} name
 * @param {Frame["type"]} type
 */
function leafOf(parent, name, type) {
  let known = leaves.get(parent);
  if (!known) leaves.set(parent, (known = new Map()));
  let leaf = known.get(name);
  if (!leaf) known.set(name, (leaf = addFrame(parent, name, type)));
  return leaf;
}

function weigh() {
  const weight = choice("weights");
  const cells = weight === "calls" ? data.calls : data.time;
  for (const frame of tree) frame.weight = 0;
  eachSelected(cells, {}, (i) => {
    const state = weight === "calls" ? null : STATES[cells.kind[i]];
    if (state && weight !== "wall" && weight !== state.weight) return;
    let frame = tree[cells.node[i]];
    if (cells.row[i]) frame = leafOf(frame, data.rows[cells.row[i]].syscall, "syscall");
    else if (state?.leaf) frame = leafOf(frame, state.leaf, "note");
    frame.weight += state ? cells.ns[i] : cells.calls[i];
  });
  for (let i = tree.length - 1; i > 0; i--) {
    const { parent, weight } = tree[i];
    if (parent) parent.weight += weight;
  }
}

/** @param {number} weight */
function describeWeight(weight) {
  const calls = `${formatCount(weight)} ${weight === 1 ? "call" : "calls"}`;
  const amount = choice("weights") === "calls" ? calls : formatDuration(weight);
  return `${amount} (${formatPercent(weight / (tree[0].weight || 1))})`;
}

/** The frames whose names hold the search text, in any case. Shows their total. */
function findMatches() {
  const text = search.value.trim().toLowerCase();
  /** @type {Set<Frame>} */
  const matches = new Set();
  /** @type {Set<Frame | null>} */
  const counted = new Set();
  let weight = 0;
  for (const frame of text ? tree.slice(1) : []) {
    if (frame.weight && frame.name.toLowerCase().includes(text)) matches.add(frame);
    if (counted.has(frame.parent)) {
      counted.add(frame);
    } else if (matches.has(frame)) {
      counted.add(frame);
      weight += frame.weight;
    }
  }
  byId("matches").textContent = text && (weight ? describeWeight(weight) : "no match");
  return matches;
}

/** @param {string} name */
function hueOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 9973;
  return 12 + (hash % 28);
}

/** @param {Frame} frame */
function shownChildren(frame) {
  return frame.children.filter((child) => boxes.has(child));
}

/**
 * Makes the boxes of the frames that are wide enough to see.
 * @param {Set<Frame>} matches
 */
function layOut(matches) {
  const graph = element("div", { role: "none" });
  const widthPx = flame.clientWidth;
  /** @type {Frame[]} */
  const above = [];
  for (let frame = zoomed.parent; frame; frame = frame.parent) above.unshift(frame);
  let rows = 0;
  let namedRows = 0;
  /** @type {(frame: Frame, depth: number, left: number) => void} */
  const place = (frame, depth, left) => {
    const isAbove = depth < above.length;
    const width = isAbove ? 1 : frame.weight / zoomed.weight;
    if (width * widthPx < LEAST_PX) return;
    const box = element("div", {
      class: `frame ${frame.type}${isAbove ? " above" : ""}${matches.has(frame) ? " match" : ""}`,
      style: `left: ${left * 100}%; width: ${width * 100}%; top: ${depth * ROW_PX}px;` +
        `--hue: ${hueOf(frame.name)}`,
      role: "treeitem",
      tabindex: frame === zoomed ? 0 : -1,
      "aria-level": depth + 1,
      "aria-label": frame.name,
    }, width * widthPx > NAMED_PX ? frame.name : "");
    graph.append(box);
    boxes.set(frame, box);
    frameOfBox.set(box, frame);
    rows = Math.max(rows, depth + 1);
    if (box.textContent) namedRows = Math.max(namedRows, depth + 1);
    if (isAbove) return place(above[depth + 1] ?? zoomed, depth + 1, 0);
    for (const child of frame.children.sort((a, b) => b.weight - a.weight)) {
      place(child, depth + 1, left);
      left += child.weight / zoomed.weight;
    }
  };
  place(tree[0], 0, 0);
  graph.style.height = `${rows * ROW_PX}px`;
  // Thin, deep stacks are left to the scroll bar.
  flame.style.maxHeight = `min(80vh, ${(namedRows + 1.5) * ROW_PX}px)`;
  return graph;
}

/** @param {Frame} frame */
function showDetail(frame) {
  byId("flame-detail").textContent = `${describeWeight(frame.weight)}  ${frame.name}`;
}

function drawFlame() {
  const hadFocus = flame.contains(document.activeElement);
  const matches = findMatches();
  while (!zoomed.weight && zoomed.parent) zoomed = zoomed.parent;
  boxes.clear();
  flame.replaceChildren(zoomed.weight ? layOut(matches)
    : element("p", { class: "empty" }, "Nothing of this kind in the selection."));
  flame.dataset.total = String(tree[0].weight);
  showDetail(zoomed);
  if (hadFocus) boxes.get(zoomed)?.focus({ preventScroll: true });
}

/** @param {Frame} frame */
function zoomTo(frame) {
  zoomed = frame;
  drawFlame();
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
  else if (event.key === "Escape" && zoomed.parent) zoomTo(tree[0]);
  else return;
  event.preventDefault();
}

/** @param {Event} event */
function frameAt(event) {
  return event.target ? frameOfBox.get(event.target) : undefined;
}

export function startFlame() {
  zoomed = addFrame(null, "all", "note");
  for (let node = 1; node < data.nodes.name.length; node++) {
    const name = data.names[data.nodes.name[node]];
    const parent = data.nodes.parent[node];
    addFrame(tree[parent], name, !parent || name.startsWith("[") ? "note" : "function");
  }
  const redraw = () => {
    weigh();
    drawFlame();
  };
  flame.addEventListener("click", (event) => zoomTo(frameAt(event) ?? zoomed));
  flame.addEventListener("focusin", (event) => showDetail(frameAt(event) ?? zoomed));
  flame.addEventListener("keydown", (event) => moveFocus(frameAt(event) ?? zoomed, event));
  addTooltip(flame, (event) => {
    const frame = frameAt(event);
    return frame ? `${frame.name}\n${describeWeight(frame.weight)}` : "";
  });
  search.addEventListener("input", drawFlame);
  byId("weights").addEventListener("change", redraw);
  onSelect(redraw);
}
