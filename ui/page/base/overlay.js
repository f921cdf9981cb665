// What floats over the page: the tooltip, and short messages.
import { button, byId, el, fill } from "./dom.js";

const tooltip = document.body.appendChild(el("div", { id: "tooltip", hidden: true }));
const GAP = 14,
  TOAST_MS = 6000;
let toastTimer = 0;

/** @param {{clientX: number, clientY: number}} at @param {import("./dom.js").Child[]} content */
export function showTooltip({ clientX: x, clientY: y }, ...content) {
  fill(tooltip, ...content).hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const left = Math.max(Math.min(x + GAP, innerWidth - width - 4), 0);
  const top = y + GAP + height < innerHeight ? y + GAP : y - GAP - height;
  tooltip.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/** One that `stays` does so until it is dismissed or replaced. @param {string} text */
export function toast(text, { stays = false } = {}) {
  const box = byId("toast");
  const hide = () => (box.hidden = true);
  fill(box, el("span", {}, text), button("×", hide, { class: "quiet", "aria-label": "Dismiss" }));
  box.hidden = false;
  clearTimeout(toastTimer);
  if (!stays) toastTimer = setTimeout(hide, TOAST_MS);
}

/** @param {string} what @param {import("./pane.js").Notice} notice */
export function toastFailure(what, { message, hint }) {
  toast(`${what}. ${message}.\n${hint}`, { stays: true });
}
