// The slowest single calls, each with its arguments and its stack.

import { data, slotStartNs } from "./data.js";
import { byId, element } from "./dom.js";
import { keepsRow, onSelect, selection } from "./selection.js";
import { formatDuration, formatMoment } from "./units.js";

const SHOWN_CALLS = 20;

/** @param {import("./data.js").SlowCall} call */
function isCallSelected({ lane, row, startNs, ns }) {
  const [fromNs, toNs] = selection.range?.map(slotStartNs) ?? [0, Infinity];
  const isAskedFor = selection.withIdle || selection.syscall !== null || selection.file !== null;
  return startNs < toNs && startNs + ns >= fromNs && (selection.lane ?? lane) === lane &&
    keepsRow(row, selection) && (isAskedFor || !data.rows[row].idle);
}

/** @param {import("./data.js").SlowCall} call */
function drawCall(call) {
  const where = `${call.thread} at ${formatMoment(call.startNs, 1e3)}`;
  const stack = call.stack.map((name) => element("li", {}, data.names[name]));
  if (!stack.length) stack.push(element("li", { class: "faint" }, "no stack"));
  return element("li", {}, element("details", {},
    element("summary", {},
      element("b", {}, formatDuration(call.ns)),
      element("code", {}, call.text),
      element("span", { class: "faint" }, where)),
    element("ol", {}, ...stack)));
}

export function startSlowest() {
  byId("slowest-section").hidden = !data.slowest.length;
  data.slowest.sort((a, b) => b.ns - a.ns);
  onSelect(() => {
    const calls = data.slowest.filter(isCallSelected).slice(0, SHOWN_CALLS).map(drawCall);
    const none = element("li", { class: "empty" }, "None of the kept calls is in the selection.");
    byId("slowest").replaceChildren(...(calls.length ? calls : [none]));
  });
}
