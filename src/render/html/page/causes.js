// The text report's first screen. Each cause leads to its stacks.

import { data } from "./data.js";
import { button, byId, element } from "./dom.js";
import { drawDetails, drawSection } from "./lines.js";
import { onSelect, select, selection } from "./selection.js";
import { formatCount, formatDuration, formatPercent } from "./units.js";

/** @param {number} index */
function showStacksOf(index) {
  if (selection.cause === index) return select({ cause: null });
  select({ cause: index });
  byId("flame-section").scrollIntoView({ block: "nearest" });
}

/**
 * @param {import("./data.js").Cause} cause
 * @param {number} index
 */
function drawCause({ ns, whole, title, details, lines, samples }, index) {
  const amount = samples === undefined ? formatDuration(ns) : `${formatCount(samples)}×`;
  const head = button("plain", () => showStacksOf(index),
    element("span", { class: "amount", style: `--share: ${whole && ns / whole}` },
      element("b", {}, amount), element("span", {}, whole ? formatPercent(ns / whole) : "")),
    element("span", {}, element("strong", {}, title), details ? `: ${details}` : "", " ",
      element("span", { class: "lead" }, "Stacks ↓")));
  onSelect(["cause"], () => head.setAttribute("aria-pressed", String(selection.cause === index)));
  return element("li", { "data-ns": ns }, head, ...drawDetails(lines));
}

export function startCauses() {
  const items = data.causes.map(drawCause);
  const [leading = [], ...lesser] = data.headings.map((text, heading) => [
    element("h2", {}, text),
    element("ol", {}, ...items.filter((_, index) => data.causes[index].heading === heading)),
  ]);
  const failures = drawSection(data.failures);
  byId("causes").append(...drawSection(data.deadlocks), ...(data.hasFailed ? failures : []),
    ...leading, ...drawSection(data.steps), ...(data.hasFailed ? [] : failures), ...lesser.flat());
  byId("causes-section").hidden = !byId("causes").children.length;
}
