// Lines that the text report printed, laid out so that they can wrap.

import { element } from "./dom.js";

/** DETAIL_INDENT in src/render/text/row_details.h: where the figures before a line end. */
const MARGIN_COLUMNS = 12;

/**
 * Joins the lines of a stack that was too long for a terminal.
 * @param {string[]} lines
 */
function unwrap(lines) {
  return lines.length ? lines.join("\n").replace(/\n +> /g, " > ").split("\n") : [];
}

/**
 * The lines under a cause or a request, each with a margin for a figure or for "held by".
 * @param {string[]} lines
 */
export function drawDetails(lines) {
  return unwrap(lines).map((line) => element("span", { class: "line" },
    element("span", { class: "faint" }, line.slice(0, MARGIN_COLUMNS).trim()),
    element("code", {}, line.slice(MARGIN_COLUMNS).trim())));
}

/**
 * A whole section. Its headings are the lines that are not indented.
 * @param {string[]} lines
 */
export function drawSection(lines) {
  return unwrap(lines).map((line) => {
    const text = line.trim();
    const isInner = line.startsWith(" ".repeat(MARGIN_COLUMNS));
    return line === text ? element("h2", {}, text)
      : element("code", { class: isInner ? "printed inner" : "printed" }, text);
  });
}
