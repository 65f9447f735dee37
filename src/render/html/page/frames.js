// The flame graph's tree, and its weights. A syscall is the leaf of the stack that made it.

import { data, STATES } from "./data.js";
import { chosenWeight, eachSelected, selection } from "./selection.js";

/**
 * @typedef {object} Frame
 * @property {string} key the same at every load
 * @property {string} name
 * @property {"application" | "library" | "syscall" | "note"} type
 * @property {Frame | null} parent
 * @property {Frame[]} children
 * @property {number} depth
 * @property {number} weight with that of its children
 */

/** @type {Frame[]} Those of data.nodes, then the leaves. Parents come first. */
export const tree = [];
/** @type {Map<string, Frame>} */
const leaves = new Map();

/**
 * @param {Frame | null} parent
 * @param {string} key
 * @param {string} name
 * @param {Frame["type"]} type
 */
function addFrame(parent, key, name, type) {
  const depth = parent ? parent.depth + 1 : 0;
  /** @type {Frame} */
  const frame = { key, name, type, parent, children: [], depth, weight: 0 };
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
  const key = `${parent.key}:${name}`;
  let leaf = leaves.get(key);
  if (!leaf) leaves.set(key, (leaf = addFrame(parent, key, name, type)));
  return leaf;
}

export function growTree() {
  addFrame(null, "0", "all", "note");
  for (let node = 1; node < data.nodes.name.length; node++) {
    const name = data.names[data.nodes.name[node]];
    const parent = data.nodes.parent[node];
    const code = data.nodes.isApplication[node] ? "application" : "library";
    addFrame(tree[parent], String(node), name, !parent || name.startsWith("[") ? "note" : code);
  }
}

/**
 * @param {import("./data.js").Cells} cells
 * @param {number} i
 */
function addCell(cells, i) {
  const note = cells === data.time && STATES[cells.kind[i]].leaf;
  let frame = tree[cells.node[i]];
  if (cells.row[i]) frame = leafOf(frame, data.rows[cells.row[i]].syscall, "syscall");
  else if (note) frame = leafOf(frame, note, "note");
  frame.weight += cells === data.calls ? cells.calls[i] : cells.ns[i];
}

export function weighTree() {
  const { cells, takes } = chosenWeight();
  for (const frame of tree) frame.weight = 0;
  if (selection.cause === null)
    eachSelected(cells, {}, (i) => takes(cells.kind[i]) && addCell(cells, i));
  else
    data.causeStacks.kind.forEach((cause, i) =>
      cause === selection.cause && addCell(data.causeStacks, i));
  for (let i = tree.length - 1; i > 0; i--) {
    const { parent, weight } = tree[i];
    if (parent) parent.weight += weight;
  }
}

/** The one that was zoomed in on, or the nearest above it that has a weight now. */
export function zoomedFrame() {
  const node = Number.parseInt(selection.frame);
  let frame = leaves.get(selection.frame) ?? tree[node] ?? tree[0];
  while (!frame.weight && frame.parent) frame = frame.parent;
  return frame;
}

/**
 * @typedef {object} Matches
 * @property {Frame[]} frames whose names hold the search text, in any case; the heaviest first
 * @property {number} weight of them all, with a match under another counted once
 * @property {boolean} isElsewhere some match has no weight in the selection
 */

/** @returns {Matches} */
export function findMatches() {
  const text = selection.search.trim().toLowerCase();
  const named = text ? tree.slice(1).filter(({ name }) => name.toLowerCase().includes(text)) : [];
  const frames = named.filter((frame) => frame.weight);
  const all = new Set(frames);
  let weight = 0;
  for (const frame of frames) {
    let outer = frame.parent;
    while (outer && !all.has(outer)) outer = outer.parent;
    if (!outer) weight += frame.weight;
  }
  frames.sort((a, b) => b.weight - a.weight);
  return { frames, weight, isElsewhere: named.length > frames.length };
}
