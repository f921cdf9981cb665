// The pieces that tables and tooltips are made of.
import { button, el } from "../base/dom.js";
import { shortName } from "../base/names.js";
import { update } from "../base/state.js";
import { formatChange, formatGrowth, formatPercent, formatValue } from "../base/units.js";
import { number } from "../data/api.js";

/** @typedef {import("../data/query.js").Measure} Measure */
/** @typedef {import("../data/messages.js").Integer} Integer */
/** @typedef {import("../base/dom.js").Child} Child */

/** A change up to this part of the whole gets no colour, so that those that matter stand out. */
const SLIGHT = 0.001;

/** @param {string} name */
export function functionLink(name, shown = name) {
  return button(shown, () => update({ function: name, panel: "" }), { class: "link", title: name });
}

/** @param {Child} content */
export function nameCell(content) {
  return el("td", { class: "name" }, content);
}

/** @param {string} name */
export function shortNameCell(name) {
  return nameCell(functionLink(name, shortName(name)));
}

/**
 * A value, and its share of the whole with a bar beside it.
 * @param {Integer} value
 * @param {Measure} measure
 */
export function valueCells(value, { unit, total }) {
  const share = el("td", { class: "share" }, formatPercent(number(value), total));
  share.style.setProperty("--share", `${number(value) / total}`);
  return [
    el(
      "td",
      { title: `${number(value).toLocaleString("en-US")} ${unit}` },
      formatValue(unit, number(value)),
    ),
    share,
  ];
}

/**
 * The change, and its size against the baseline.
 * @param {Integer} value
 * @param {Integer} baseline
 * @param {Measure} measure
 */
export function changeCells(value, baseline, { unit, scale, total }) {
  const before = number(baseline) * scale,
    change = number(value) - before;
  const text = formatChange(unit, change);
  const look = Math.abs(change) <= total * SLIGHT ? "muted" : change > 0 ? "grown" : "shrunk";
  const title = `${formatValue(unit, number(value))}, against ${formatValue(unit, before)} at the same scale`;
  return [text, formatGrowth(number(value), before)].map((cell) =>
    el("td", { class: look, title }, cell),
  );
}

/**
 * Two cells: the change in a comparison, and otherwise the value.
 * @param {Integer} value
 * @param {Integer} baseline
 * @param {Measure} measure
 */
export function briefCells(value, baseline, measure) {
  return measure.compares ? changeCells(value, baseline, measure) : valueCells(value, measure);
}

/** @param {import("../data/messages.js").Cost} cost @param {Measure} measure */
export function costTable(cost, measure) {
  /** @param {string} label @param {Integer} value @param {Integer} baseline */
  const row = (label, value, baseline) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, label),
      ...valueCells(value, measure),
      ...(measure.compares
        ? [
            el(
              "td",
              { class: "muted" },
              `was ${formatValue(measure.unit, number(baseline) * measure.scale)}`,
            ),
            ...changeCells(value, baseline, measure),
          ]
        : []),
    );
  return el(
    "table",
    { class: "cost" },
    row("Total", cost.total, cost.baselineTotal),
    row("Self", cost.self, cost.baselineSelf),
  );
}

/**
 * A titled table, of which only the first rows are made until the rest are asked for.
 * @template T
 * @param {string} title @param {T[]} items @param {(item: T) => Child[]} cells
 */
export function section(title, items, cells, first = 8) {
  const body = el("tbody");
  const more = button(`Show all ${items.length}`, () => add(items.slice(first), true), {
    class: "link more",
  });
  /** @param {T[]} some @param {boolean} isAll */
  function add(some, isAll) {
    for (const item of some) body.append(el("tr", {}, ...cells(item)));
    more.hidden = isAll;
  }
  add(items.slice(0, first), items.length <= first);
  return el(
    "section",
    { "aria-label": title },
    el("h3", {}, title),
    items.length ? el("table", { class: "rows" }, body) : el("p", { class: "muted" }, "None"),
    more,
  );
}

/** "Total 12.5 s", and what it was. @param {Measure} measure */
export function describeTotal({ unit, total, baselineTotal, compares, scale }) {
  const text = `Total ${formatValue(unit, total)}`;
  if (!compares) return text;
  const scaled = Math.abs(scale - 1) > 0.0005 ? ` × ${scale.toPrecision(3)}` : "";
  return `${text}, baseline ${formatValue(unit, baselineTotal)}${scaled}`;
}

/** The line beneath a view. @param {Child[]} parts */
export function statusParts(...parts) {
  return parts.map((part) => (typeof part === "string" && part ? el("span", {}, part) : part));
}

export function changeKey() {
  return el(
    "span",
    {},
    el("span", { class: "grown" }, "■ grown"),
    " ",
    el("span", { class: "shrunk" }, "■ shrunk"),
  );
}
