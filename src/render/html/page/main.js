// The header, the selection's chips and the keys that work everywhere.

import { data, IDLE, laneName, slotStartNs } from "./data.js";
import { button, byId, element } from "./dom.js";
import { startFlame } from "./flame.js";
import { onSelect, select, selection } from "./selection.js";
import { startSlowest } from "./slowest.js";
import { startTable } from "./table.js";
import { startTimeline } from "./timeline.js";
import { formatCount, formatDuration, formatMoment, formatPercent } from "./units.js";

/** @param {number[]} values */
function total(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

function drawHeader() {
  document.title = `${data.scope} – callboard`;
  byId("scope").textContent = byId("scope").title = data.scope;
  const facts = [
    ["recorded", formatDuration(data.durationNs)],
    ["calls", formatCount(total(data.calls.calls))],
    ["failed", formatCount(total(data.calls.errors))],
    [data.threads === 1 ? "thread" : "threads", formatCount(data.threads)],
    ["lost", formatCount(data.lost)],
  ];
  if (data.stacks)
    facts.push(["of stacks whole", `${Math.floor((data.wholeStacks / data.stacks) * 1000) / 10}%`]);
  for (const [label, value] of facts)
    byId("facts").append(element("div", {}, element("dt", {}, label), element("dd", {}, value)));
  byId("warnings").append(...data.warnings.map((text) => element("li", {}, text)));
  byId("notes").append(...data.notes.map((text) => element("li", {}, text)));
}

function drawCauses() {
  byId("causes-section").hidden = !data.causesHeading;
  byId("causes-title").textContent = data.causesHeading;
  byId("causes").append(...data.causes.map(({ ns, share, title, details, stack, by }) =>
    element("li", { "data-ns": ns },
      element("span", { class: "amount", style: `--share: ${share}` },
        `${formatDuration(ns)}  ${formatPercent(share)}`),
      element("div", {},
        element("strong", {}, title), details ? `: ${details}` : "",
        ...[stack, by].filter(Boolean).map((text) => element("code", {}, text))))));
}

function drawChips() {
  const { range, lane, syscall, file } = selection;
  /** @type {HTMLElement[]} */
  const chips = [];
  /** @type {(text: string, change: Partial<typeof selection>) => number} */
  const add = (text, change) => chips.push(button("", () => select(change), text));
  if (range) {
    const ends = range.map((slot) => formatMoment(slotStartNs(slot), data.slotNs));
    add(ends.join(" to "), { range: null });
  }
  if (lane !== null) add(laneName(lane), { lane: null });
  if (syscall !== null) add(syscall, { syscall: null });
  if (file !== null) add(file || "on no file", { file: null });
  const hint = "Drag over the timeline, or pick a thread or a table row, to filter the rest.";
  if (!chips.length) chips.push(element("span", { class: "faint" }, hint));
  byId("chips").replaceChildren(...chips);
}

function startIdleSwitch() {
  const box = /** @type {HTMLInputElement} */ (byId("idle"));
  const idleNs = total(data.time.ns.filter((_, i) => data.time.kind[i] === IDLE));
  byId("idle-label").hidden = !idleNs;
  byId("idle-text").textContent = `Count waiting for work (${formatDuration(idleNs)})`;
  box.addEventListener("change", () => select({ withIdle: box.checked }));
  selection.withIdle = box.checked || !idleNs;
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const classes = document.documentElement.classList;
  /** @param {boolean} isDark */
  const apply = (isDark) => {
    classes.toggle("dark", isDark);
    byId("theme").textContent = isDark ? "Light" : "Dark";
    select({});
  };
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () => apply(!classes.contains("dark")));
  apply(system.matches);
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  if (event.defaultPrevented || event.target === byId("search")) return;
  if (event.key === "Escape") select({ range: null, lane: null, syscall: null, file: null });
  if (event.key !== "/") return;
  event.preventDefault();
  byId("search").focus();
}

drawHeader();
drawCauses();
onSelect(drawChips);
startIdleSwitch();
startTimeline();
startFlame();
startTable();
startSlowest();
startTheme();
addEventListener("keydown", handleKey);
addEventListener("resize", () => select({}));
document.body.dataset.readyMs = String(performance.now());
