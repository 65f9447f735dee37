// How the timeline's slots fall into columns of a few pixels.

import { SLOTS, slotStartNs } from "./data.js";
import { selection } from "./selection.js";

const LEAST_COLUMN_PX = 2;
let trackPx = 0;

/** @param {number} px the width of the lanes */
export function setTrackWidth(px) {
  trackPx = px;
}

export function slotsInView() {
  return selection.view ?? [0, SLOTS];
}

export function columnCount() {
  const [from, to] = slotsInView();
  return Math.max(1, Math.min(to - from, Math.floor(trackPx / LEAST_COLUMN_PX)));
}

/**
 * From 0 at the left of the view to 1 at its right.
 * @param {number} ns since the start
 */
export function position(ns) {
  const [startNs, endNs] = slotsInView().map(slotStartNs);
  return (ns - startNs) / (endNs - startNs || 1);
}

/** @param {number} column */
export function firstSlot(column) {
  const [from, to] = slotsInView();
  return from + Math.ceil((column * (to - from)) / columnCount());
}

/** @param {number} slot */
export function columnOf(slot) {
  const [from, to] = slotsInView();
  return Math.floor(((slot - from) * columnCount()) / (to - from));
}

/** @param {number} column */
export function columnNs(column) {
  return slotStartNs(firstSlot(column + 1)) - slotStartNs(firstSlot(column));
}
