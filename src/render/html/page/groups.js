// The table's rows: the selected calls, joined by syscall, by file or by both.

import { data } from "./data.js";
import { eachSelected, selection } from "./selection.js";

/**
 * @typedef {object} Group
 * @property {string | null} syscall null if it joins all of them
 * @property {string | null} file
 * @property {number} calls
 * @property {number} errors
 * @property {Record<string, number>} errnos how many failed with each
 * @property {number} time within the selected range
 * @property {number} callNs the whole durations of its calls
 * @property {number} mean
 * @property {number} max
 * @property {number[]} bins calls by log2 of their duration
 *
 * @typedef {"syscall" | "file" | "calls" | "errors" | "time" | "mean" | "max"} Column
 */

/** @type {[Column, string][]} */
export const COLUMNS = [
  ["syscall", "Syscall"], ["file", "On"], ["time", "Time"], ["calls", "Calls"],
  ["errors", "Errors"], ["mean", "Mean"], ["max", "Max"],
];
export const GROUPINGS = ["both", "syscall", "file"];

/** Whether a row has every word that the reader is looking for, in any case. */
function rowFinder() {
  const words = selection.find.toLowerCase().split(/\s+/).filter(Boolean);
  return (/** @type {typeof data.rows[0]} */ { syscall, file, errno = "" }) => {
    const text = words.length ? `${syscall} ${file} ${errno}`.toLowerCase() : "";
    return words.every((word) => text.includes(word));
  };
}

export function sumGroups() {
  const isFound = rowFinder();
  /** @type {Map<string, Group>} */
  const groups = new Map();
  const groupOfRow = data.rows.map((row, index) => {
    const syscall = selection.group === "file" ? null : row.syscall;
    const file = selection.group === "syscall" ? null : row.file;
    if (!index || !(syscall || file) || !isFound(row)) return null;
    const key = `${syscall} ${file}`;
    const group = groups.get(key) ?? {
      syscall, file, calls: 0, errors: 0, errnos: {}, time: 0, callNs: 0, mean: 0, max: 0, bins: [],
    };
    groups.set(key, group);
    return group;
  });
  const { calls, time } = data;
  const anyRow = { syscall: null, file: null };
  eachSelected(time, anyRow, (i) => {
    const group = groupOfRow[time.row[i]];
    if (group) group.time += time.ns[i];
  });
  eachSelected(calls, anyRow, (i) => {
    const group = groupOfRow[calls.row[i]];
    const { errno } = data.rows[calls.row[i]];
    if (!group) return;
    group.calls += calls.calls[i];
    group.errors += calls.errors[i];
    if (errno) group.errnos[errno] = (group.errnos[errno] ?? 0) + calls.errors[i];
    group.callNs += calls.ns[i];
    group.mean = group.callNs / group.calls;
    group.max = Math.max(group.max, calls.maxNs[i]);
    group.bins[calls.kind[i]] = (group.bins[calls.kind[i]] ?? 0) + calls.calls[i];
  });
  return [...groups.values()].filter((group) => group.calls || group.time);
}

/** Names go up and figures go down, unless the reader has reversed that. */
export function isDescending() {
  return ["syscall", "file"].includes(selection.sort) === selection.reversed;
}

/** @param {Group[]} groups */
export function sortGroups(groups) {
  const column = /** @type {Column} */ (selection.sort);
  const direction = isDescending() ? -1 : 1;
  groups.sort((a, b) => {
    const [left, right] = [a[column] ?? "", b[column] ?? ""];
    return (left < right ? -1 : left > right ? 1 : 0) * direction || b.time - a.time;
  });
}
