// The header, the selection's chips and the keys that work everywhere.

import { startAddress } from "./address.js";
import { startCauses } from "./causes.js";
import { data, IDLE, laneName, slotStartNs } from "./data.js";
import { button, byId, element, hideTooltip, inputById } from "./dom.js";
import { startFlame } from "./flame.js";
import { startMarks } from "./marks.js";
import { drawAll, FILTERS, NOTHING, onSelect, select, selection } from "./selection.js";
import { startSlowest } from "./slowest.js";
import { startTable } from "./table.js";
import { startTimeline } from "./timeline.js";
import { formatCount, formatDuration, formatMoment } from "./units.js";

/** @param {number[]} values */
function total(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/** Pairs of a label and a value. */
function listFacts() {
  const facts = [["recorded", formatDuration(data.durationNs)]];
  const calls = formatCount(total(data.calls.calls));
  if (data.sampledHz) facts.push(["sampling", `${data.sampledHz} Hz`]);
  else if (data.rows.length > 1 || !(data.events.length || data.calls.calls.length))
    facts.push(["calls", calls], ["failed", formatCount(total(data.calls.errors))]);
  else if (data.calls.calls.length) facts.push(["function calls", calls]);
  data.events.forEach(({ name }, event) => {
    const samples = total(data.samples.calls.filter((_, i) => data.samples.kind[i] === event));
    facts.push([`${samples === 1 ? "sample" : "samples"} of ${name}`, formatCount(samples)]);
  });
  facts.push([data.threads === 1 ? "thread" : "threads", formatCount(data.threads)]);
  facts.push(["lost", formatCount(data.lost)]);
  if (data.stacks)
    facts.push(["of stacks whole", `${Math.floor((data.wholeStacks / data.stacks) * 1000) / 10}%`]);
  return facts;
}

function drawHeader() {
  const title = data.scope || (data.isProfile ? "A profile" : "A recording");
  document.title = `${title} – callboard`;
  byId("scope").textContent = byId("scope").title = title;
  byId("is-profile").hidden = !data.isProfile;
  for (const [label, value] of listFacts())
    byId("facts").append(element("div", {}, element("dt", {}, label), element("dd", {}, value)));
  byId("warnings").append(...data.warnings.map((text) => element("li", {}, text)));
  byId("notes").append(...data.notes.map((text) => element("li", {}, text)));
}

function drawChips() {
  const { range, lane, syscall, file, failedOnly, cause } = selection;
  /** @type {HTMLElement[]} */
  const chips = [];
  /** @type {(text: string, change: Partial<typeof selection>) => number} */
  const add = (text, change) => chips.push(button("", () => select(change), text));
  if (cause !== null) add(`Stacks of: ${data.causes[cause].title}`, { cause: null });
  if (range) {
    const ends = range.map((slot) => formatMoment(slotStartNs(slot), data.slotNs));
    add(ends.join(" to "), { range: null });
  }
  if (lane !== null) add(laneName(lane), { lane: null });
  if (syscall !== null) add(syscall, { syscall: null });
  if (file !== null) add(file || "on no file", { file: null });
  if (failedOnly) add("failed calls", { failedOnly: false });
  const hint = "Pick a cause, a thread or a row, or drag over the timeline.";
  if (!chips.length) chips.push(element("span", { class: "faint" }, hint));
  byId("chips").replaceChildren(...chips);
}

function startIdleSwitch() {
  const box = inputById("idle");
  const idleNs = total(data.time.ns.filter((_, i) => data.time.kind[i] === IDLE));
  byId("idle-label").hidden = !idleNs;
  byId("idle-text").textContent = `Count waiting for work (${formatDuration(idleNs)})`;
  box.addEventListener("change", () => select({ withIdle: box.checked }));
  onSelect(["withIdle"], () => (box.checked = selection.withIdle));
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const classes = document.documentElement.classList;
  /** @param {boolean} isDark */
  const apply = (isDark) => {
    classes.toggle("dark", isDark);
    byId("theme").textContent = isDark ? "Light" : "Dark";
    drawAll();
  };
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () => apply(!classes.contains("dark")));
  apply(system.matches);
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  if (event.defaultPrevented || event.target === byId("search") || event.target === byId("find"))
    return;
  if (event.key === "Escape") select({ ...NOTHING, cause: null });
  if (event.key !== "/") return;
  event.preventDefault();
  byId("search").focus();
}

drawHeader();
startCauses();
onSelect([...FILTERS, "cause"], drawChips);
startIdleSwitch();
startMarks();
startTimeline();
startFlame();
startTable();
startSlowest();
startAddress();
startTheme();
addEventListener("keydown", handleKey);
addEventListener("resize", drawAll);
addEventListener("scroll", hideTooltip, { capture: true });
document.body.dataset.readyMs = String(performance.now());
