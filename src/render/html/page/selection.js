// What the reader has selected, and the cells that it leaves.

import { data, IDLE } from "./data.js";

/**
 * @typedef {object} Selection
 * @property {[number, number] | null} range of slots; the second is past its end
 * @property {number | null} lane
 * @property {string | null} syscall
 * @property {string | null} file
 * @property {boolean} withIdle time spent waiting for work counts
 */

/** @type {Selection} */
export const selection = { range: null, lane: null, syscall: null, file: null, withIdle: false };

/** @type {(() => void)[]} */
const views = [];

/** @param {() => void} draw called after each change */
export function onSelect(draw) {
  views.push(draw);
}

/** @param {Partial<Selection>} change */
export function select(change) {
  Object.assign(selection, change);
  for (const draw of views) draw();
}

/**
 * @param {number} row
 * @param {Selection} by
 */
export function keepsRow(row, by) {
  const { syscall, file } = data.rows[row];
  if (by.syscall === null && by.file === null) return true;
  return row > 0 && (by.syscall ?? syscall) === syscall && (by.file ?? file) === file;
}

/**
 * Visits the index of each selected cell of data.time or data.calls.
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
