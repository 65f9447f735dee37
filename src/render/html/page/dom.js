// Small pieces of the page. Text from the recording only ever becomes text nodes.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {Record<string, string | number | boolean>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {(Node | string)[]} children
 */
export function button(className, action, ...children) {
  const made = element("button", { type: "button", class: className }, ...children);
  made.addEventListener("click", action);
  return made;
}

/**
 * Replaces an element's children. If one had the focus, the one with its data-key gets it.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function refill(parent, children) {
  const focused = document.activeElement;
  const key = parent.contains(focused) ? focused?.getAttribute("data-key") : null;
  parent.replaceChildren(...children);
  if (!key) return;
  const heir = parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} groupId of a set of radio buttons
 * @param {string | null} value of the one to check, or null for none
 */
export function showChoice(groupId, value) {
  for (const radio of byId(groupId).querySelectorAll("input"))
    radio.checked = radio.value === value;
}

/**
 * @param {string} groupId
 * @param {(value: string) => void} action
 */
export function onChoice(groupId, action) {
  byId(groupId).addEventListener("change",
    (event) => action(/** @type {HTMLInputElement} */ (event.target).value));
}

export function hideTooltip() {
  byId("tip").hidden = true;
}

/**
 * Shows a tooltip while the pointer is over `area`.
 * @param {HTMLElement} area
 * @param {(event: PointerEvent) => string} describe "" for none
 */
export function addTooltip(area, describe) {
  const tip = byId("tip");
  area.addEventListener("pointerleave", hideTooltip);
  area.addEventListener("pointermove", (event) => {
    tip.textContent = describe(event);
    tip.hidden = !tip.textContent;
    tip.style.left = "0";
    const { clientWidth, clientHeight } = document.documentElement;
    const below = event.clientY + 18;
    const fits = below + tip.offsetHeight < clientHeight;
    tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 8}px`;
    tip.style.left = `${Math.min(event.clientX + 12, clientWidth - tip.offsetWidth - 4)}px`;
  });
}
