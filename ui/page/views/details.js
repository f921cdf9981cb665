// The panel for one function: its cost, history, callers, callees and lines.
import { button, el, fill } from "../base/dom.js";
import { literal } from "../base/names.js";
import { Notice, Pane } from "../base/pane.js";
import { state, update } from "../base/state.js";
import { call, number } from "../data/api.js";
import { fetchHistory } from "../data/history.js";
import { hasInferred, measureOf } from "../data/measure.js";
import { currentWindow, requestOf } from "../data/query.js";
import { briefRows, costTable, nameCell, scaleNote, section, shortNameCell } from "./cells.js";
import { Chart } from "./chart.js";

/** @typedef {import("../data/query.js").Query} Query */
/** @typedef {import("../data/messages.js").Integer} Integer */

const RECURSION =
  "This function is recursive. One sample can pass through several of its callers, callees or " +
  "lines, so these lists can add up to more than 100%.";

const close = () => update({ function: "" });

/** Of the chosen function. @param {Query} query @param {object} more @param {AbortSignal} signal */
export async function fetchDetails(query, more, signal) {
  const name = state.function;
  const details = await call(
    "SelectFunctionDetails",
    requestOf(query, { function: name, ...more }),
    signal,
  );
  const { selectionTotal, baselineSelectionTotal, scaling } = details;
  const measure = measureOf(query, selectionTotal, baselineSelectionTotal, scaling);
  if (!number(details.total) && !number(details.baselineTotal) && !hasInferred(details))
    throw new Notice("No sample here has this function", name, {
      "Choose another": close,
    });
  return { details, measure };
}

/** @param {"focus" | "ignore" | "hide"} key @param {string} name */
export function filterBy(key, name) {
  const exact = `^${literal(name)}$`;
  if (key === "focus") update({ focus: exact, zoom: "" });
  else update({ [key]: state[key] ? `${state[key]}|${exact}` : exact, zoom: "", function: "" });
}

/** @param {string} name */
function heading(name) {
  return [
    el(
      "div",
      { class: "heading" },
      el("h2", { class: "name" }, name),
      button("×", close, { class: "quiet", "aria-label": "Close", title: "Close (Escape)" }),
    ),
    el(
      "div",
      { class: "group" },
      button("Sandwich", () => update({ tab: "sandwich" }), {
        title: "Its callers and callees as flame graphs",
      }),
      button("Focus", () => filterBy("focus", name), {
        title: "Keep only the stacks that have it",
      }),
      button("Ignore", () => filterBy("ignore", name), { title: "Drop the stacks that have it" }),
      button("Hide", () => filterBy("hide", name), { title: "Take it out of every stack" }),
    ),
  ];
}

/** As far as it shows in the lists. @param {import("../data/messages.js").Responses["SelectFunctionDetails"]} details */
function isRecursive({ total, callers = [], callees = [], lines = [] }) {
  /** @param {{weight?: Integer, total?: Integer}[]} items */
  const sum = (items) =>
    items.reduce((value, item) => value + number(item.weight ?? item.total), 0);
  return [callers, callees, lines].some((items) => sum(items) > number(total));
}

/** @param {Awaited<ReturnType<typeof fetchDetails>>} found */
function lists({ details, measure: whole }) {
  const { callers = [], callees = [], lines = [] } = details;
  // Shares are of the function, with what is inferred of it: its measured total can be 0.
  const own = number(details.total) + number(details.inferred);
  const measure = whole.compares ? whole : { ...whole, total: own };
  /**
   * The value, or in a comparison the size of its change.
   * @param {Integer} value
   * @param {Integer} baseline
   */
  const rank = (value, baseline) => Math.abs(number(value) - number(baseline) * measure.scale);
  /** @param {string} title @param {typeof callers} calls */
  const callSection = (title, calls) =>
    section(
      title,
      calls.sort((a, b) => rank(b.weight, b.baselineWeight) - rank(a.weight, a.baselineWeight)),
      (other) => briefRows([shortNameCell(other.name)], other, measure),
    );
  const known = lines
    .filter(({ file, line }) => file || line)
    .sort((a, b) => rank(b.total, b.baselineTotal) - rank(a.total, a.baselineTotal));
  return [
    isRecursive(details) && el("p", { class: "note" }, RECURSION),
    callSection("Callers", callers),
    callSection("Callees", callees),
    known.length > 0 &&
      section("Lines", known, (item) => {
        const { file = "", line } = item,
          place = line ? `${file}:${line}` : file;
        const name = el("span", { title: place }, place.replace(/^.*\/(?=.*\/)/, "…/"));
        return briefRows([nameCell(name)], item, measure);
      }),
  ];
}

export function detailsView() {
  const pane = new Pane("sheet"),
    chart = new Chart(3);
  return {
    root: pane.root,
    /** @param {Query} query */
    update(query) {
      const name = state.function;
      pane.load([query, name, currentWindow()], async (signal) => {
        const [found, history] = await Promise.all([
          fetchDetails(query, {}, signal),
          fetchHistory(query, { name }, 60, signal),
        ]);
        chart.show(history);
        chart.mark(query);
        fill(
          pane.content,
          ...heading(name),
          costTable(found.details, found.measure),
          scaleNote(found.measure),
          el("section", { "aria-label": "History" }, el("h3", {}, "History"), chart.root),
          ...lists(found),
        );
      });
    },
  };
}
