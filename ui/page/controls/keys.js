// The keyboard, and the dialog that lists it.
import { button, byId, el, showDialog } from "../base/dom.js";
import { refresh, state, update } from "../base/state.js";
import { toggleTheme } from "../base/theme.js";
import { showFleet } from "../fleet/links.js";
import { toggleComparison } from "./baseline.js";
import { chooseFiles } from "./files.js";
import { TABS, toggle } from "./toolbar.js";

/** @typedef {[key: string, meaning: string, action: () => unknown]} Shortcut */

/** Undoes one thing at a time. */
function stepOut() {
  /** @type {(keyof typeof state)[]} */
  const steps = ["search", "function"];
  if (state.tab === "flame") steps.unshift("zoom");
  if (state.tab === "sandwich") steps.unshift("sandwichZoom");
  const key = steps.find((known) => state[known]);
  if (key) update({ [key]: "" });
}

function focusView() {
  const target = state.fleet
    ? document.querySelector("#fleet :is(.content:not([hidden]) .finding, #services a)")
    : byId("view").querySelector("[tabindex='0'], tbody button");
  if (target instanceof HTMLElement || target instanceof SVGElement) target.focus();
}

/** For a key that means nothing on the fleet's page, or beside a problem. @param {() => unknown} action */
function inService(action) {
  return () => document.body.dataset.shows === "profiles" && action();
}

/** @type {Shortcut[]} */
const SHORTCUTS = [
  ...Object.entries(TABS).map(
    ([tab, label], i) =>
      /** @type {Shortcut} */ ([`${i + 1}`, label, inService(() => update({ tab }))]),
  ),
  ["/", "Search", () => byId(state.fleet ? "fleet-search" : "search").focus()],
  ["g", "Go into the view", focusView],
  ["Escape", "Clear zoom, search, function", stepOut],
  ["f", "Fleet", showFleet],
  ["s", "Service", () => byId("service").focus()],
  ["l", "Labels", () => byId("labels").focus()],
  ["t", "Time range", () => byId("range").click()],
  ["r", "Refresh", () => refresh()],
  ["c", "Compare", inService(toggleComparison)],
  ["i", "Leaf first", inService(() => toggle("invert"))],
  ["p", "Panel", inService(() => toggle("panel", "off"))],
  ["o", "Open files", chooseFiles],
  ["y", "Link", () => byId("link").checkVisibility() && byId("link").click()],
  ["e", "Export", inService(() => byId("export").click())],
  ["d", "Light or dark", toggleTheme],
  ["?", "This list", showHelp],
];

const GESTURES = [
  ["Fleet", "Arrows move among findings and services, and Enter opens one"],
  ["Timeline", "Drag to select a range, Shift-drag for the baseline, click to clear"],
  ["Flame graph", "Click or Enter zooms, and opens “other”. Arrows move. n goes to the next match"],
  [
    "Call graph",
    "Drag or arrows pan, wheel or + − zoom, 0 fits. Click centres, double-click focuses. " +
      "Enter steps onto a function: arrows then move, Enter chooses, Enter again focuses, " +
      "and Escape steps off. n goes to the next match",
  ],
  ["Sandwich", "Click zooms. Double-click puts that function in the middle"],
];

export function showHelp() {
  const keys = SHORTCUTS.flatMap(([key, meaning]) => [
    el("dt", {}, el("kbd", {}, key)),
    el("dd", {}, meaning),
  ]);
  const gestures = GESTURES.flatMap(([where, how]) => [el("dt", {}, where), el("dd", {}, how)]);
  showDialog((close) => [
    el("h2", {}, "Keys"),
    el("dl", { class: "keys" }, ...keys),
    el("dl", {}, ...gestures),
    button("Close", close),
  ]);
}

export function listenToKeys() {
  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (document.querySelector("dialog, :popover-open")) return;
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
      if (key === "Enter" && target.type === "search") {
        event.preventDefault();
        focusView();
      }
      if (key === "Escape") target.blur();
      return;
    }
    const shortcut = SHORTCUTS.find(([known]) => known === key);
    if (!shortcut) return;
    event.preventDefault();
    shortcut[2]();
  });
}
