// Quantities as people read them.

/** @type {[number, string][]} */
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
const COUNTS = new Intl.NumberFormat("en-US");

/** @param {number} count */
export function formatCount(count) {
  return COUNTS.format(count);
}

/** @param {number} ns */
export function formatDuration(ns) {
  const [size, unit] = TIME_UNITS.find(([size]) => ns >= size * 0.9995) ?? [1, "ns"];
  const value = ns / size;
  return `${value.toFixed(size === 1 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${unit}`;
}

/**
 * A time since the start, with the digits that tell it from one `stepNs` later.
 * @param {number} ns
 * @param {number} stepNs
 */
export function formatMoment(ns, stepNs) {
  if (!ns) return "0";
  const [size, unit] = TIME_UNITS.find(([size]) => ns >= size) ?? [1, "ns"];
  const digits = Math.max(0, Math.ceil(Math.log10(size / stepNs)));
  return `${Number((ns / size).toFixed(digits))} ${unit}`;
}

/** @param {number} share from 0 to 1 */
export function formatPercent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}
