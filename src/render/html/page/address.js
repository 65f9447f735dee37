// Keeps the selection in the address, after the #, so that it can be reloaded and sent.

import { data, SLOTS, WEIGHTS } from "./data.js";
import { COLUMNS, GROUPINGS } from "./groups.js";
import { DEFAULTS, drawAll, NOTHING, onSelect, selection } from "./selection.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {keyof Selection} Setting
 */

/** Browsers refuse to change the address as often as a held key repeats. */
const ADDRESS_DELAY_MS = 100;

/** @param {string} text */
function readSlots(text) {
  const [from, to] = /^\d+,\d+$/.test(text) ? text.split(",").map(Number) : [0, 0];
  return from < to && to <= SLOTS ? /** @type {[number, number]} */ ([from, to]) : undefined;
}

/** @type {(list: unknown[]) => (text: string) => number | undefined} */
const readIndex = (list) => (text) =>
  /^\d+$/.test(text) && Number(text) < list.length ? Number(text) : undefined;
/** @type {(words: string[]) => (text: string) => string | undefined} */
const readWord = (words) => (text) => words.find((word) => word === text);
const readFlag = (/** @type {string} */ text) => text === "true";

/**
 * Each gives undefined for what does not fit this recording.
 * @type {{[Key in Setting]: (text: string) => Selection[Key] | undefined}}
 */
const READERS = {
  range: readSlots, view: readSlots,
  lane: readIndex(data.lanes), cause: readIndex(data.causes), request: readIndex(data.requests),
  syscall: String, file: String, frame: String, search: String, find: String,
  failedOnly: readFlag, withIdle: readFlag, reversed: readFlag,
  weight: readWord(WEIGHTS.map(({ id }) => id)),
  group: readWord(GROUPINGS),
  sort: readWord(COLUMNS.map(([column]) => column)),
};
const SETTINGS = /** @type {Setting[]} */ (Object.keys(READERS));

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  for (const key of SETTINGS) {
    const text = fields.get(key);
    const value = text === null ? undefined : READERS[key](text);
    Object.assign(selection, { [key]: value ?? DEFAULTS[key] });
  }
  if (selection.cause !== null) Object.assign(selection, NOTHING);
  if (!selection.range) Object.assign(selection, { view: null, request: null });
}

function writeAddress() {
  const changed = SETTINGS.filter((key) => selection[key] !== DEFAULTS[key]);
  const address = new URL(location.href);
  address.hash = String(new URLSearchParams(changed.map((key) => [key, String(selection[key])])));
  history.replaceState(null, "", address);
  delete document.body.dataset.addressIsStale;
}

export function startAddress() {
  let timer = 0;
  readAddress();
  onSelect(SETTINGS, () => {
    document.body.dataset.addressIsStale = "";
    clearTimeout(timer);
    timer = setTimeout(writeAddress, ADDRESS_DELAY_MS);
  });
  addEventListener("hashchange", () => {
    readAddress();
    drawAll();
  });
}
