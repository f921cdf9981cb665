// The pieces that tables and tooltips are made of.
import { button, el } from "../base/dom.js";
import { shortName } from "../base/names.js";
import { update } from "../base/state.js";
import {
  formatCell,
  formatChange,
  formatGrowth,
  formatPart,
  formatPercent,
  formatValue,
} from "../base/units.js";
import { number } from "../data/api.js";
import { changeOf, hasInferred } from "../data/measure.js";

/** @typedef {import("../data/measure.js").Measure} Measure */
/** @typedef {import("../data/messages.js").Integer} Integer */
/** @typedef {import("../base/dom.js").Child} Child */

/** A change up to this part of the whole gets no colour, so that those that matter stand out. */
const SLIGHT = 0.001;

export const INFERRED_HINT =
  "What the repair of cut Go stacks adds to the measured total. It is a guess, and can be wrong.";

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
      formatCell(unit, number(value)),
    ),
    share,
  ];
}

/** The change, and its size against the baseline. @param {import("../data/measure.js").Change} change */
export function changeCells({ value, before, size, unit, suffix, whole }) {
  const text = formatChange(unit, size) + (size ? suffix : "");
  const look = Math.abs(size) <= whole * SLIGHT ? "muted" : size > 0 ? "grown" : "shrunk";
  const sides = [value, before].map((side) => formatCell(unit, side) + suffix);
  const title = `${sides.join(", against ")} at the same scale`;
  return [text, formatGrowth(value, before)].map((cell) => el("td", { class: look, title }, cell));
}

/**
 * Two cells: the change in a comparison, and otherwise the value.
 * @param {Integer} value
 * @param {Integer} baseline
 * @param {Measure} measure
 */
function briefCells(value, baseline, measure) {
  return measure.compares
    ? changeCells(changeOf(value, baseline, measure))
    : valueCells(value, measure);
}

/**
 * A row with the total or the weight, and beneath it one with what is inferred, if there is any.
 * @param {HTMLElement[]} names the cells that begin it
 * @param {import("../data/messages.js").Cost & import("../data/messages.js").Weight} item
 * @param {Measure} measure
 */
export function briefRows(names, item, measure) {
  const value = item.total ?? item.weight,
    baseline = item.baselineTotal ?? item.baselineWeight;
  const measured = el("tr", {}, ...names, ...briefCells(value, baseline, measure));
  if (!hasInferred(item)) return [measured];
  const inferred = el(
    "tr",
    { class: "inferred" },
    el("td", { colspan: names.length, title: INFERRED_HINT }, hatchedSwatch(), "inferred"),
    ...briefCells(item.inferred, item.baselineInferred, measure),
  );
  return [measured, inferred];
}

/** @param {import("../data/messages.js").Cost} cost @param {Measure} measure */
export function costTable(cost, measure) {
  /** @param {string} label @param {Integer} value @param {Integer} baseline */
  const row = (label, value, baseline, title = "") =>
    el(
      "tr",
      {},
      el("th", { scope: "row", title }, label),
      ...valueCells(value, measure),
      ...(measure.compares
        ? [
            el(
              "td",
              { class: "muted" },
              `was ${formatCell(measure.unit, number(baseline) * measure.scale)}`,
            ),
            ...changeCells(changeOf(value, baseline, measure)),
          ]
        : []),
    );
  return el(
    "table",
    { class: "cost" },
    row("Total", cost.total, cost.baselineTotal),
    hasInferred(cost) && row("Inferred", cost.inferred, cost.baselineInferred, INFERRED_HINT),
    row("Self", cost.self, cost.baselineSelf),
  );
}

/**
 * A titled table, of which only the first rows are made until the rest are asked for.
 * @template T
 * @param {string} title @param {T[]} items @param {(item: T) => Node[]} rows
 */
export function section(title, items, rows, first = 8) {
  const body = el("tbody");
  const more = button(`Show all ${items.length}`, () => add(items.slice(first), true), {
    class: "link more",
  });
  /** @param {T[]} some @param {boolean} isAll */
  function add(some, isAll) {
    for (const item of some) body.append(...rows(item));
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

/** "12.5 s, 40.0% of the total". @param {import("../data/messages.js").Cost} cost @param {Measure} measure */
export function describeShare({ total, inferred }, { unit, total: whole }) {
  const measured = `${formatValue(unit, number(total))}, ${formatPercent(number(total), whole)} of the total`;
  return number(inferred)
    ? `${measured}; ${formatPart(unit, number(inferred), whole)} more is inferred`
    : measured;
}

/** What is to be known of a comparison that has no single scale. @param {Measure} measure */
export function describeScale({ byService, rate }) {
  if (rate) return `Changes are ${rate.meaning}`;
  return byService && "Each service’s baseline is scaled to its present size";
}

/** The same, for the panel. @param {Measure} measure */
export function scaleNote(measure) {
  const text = describeScale(measure);
  return text && el("p", { class: "note" }, `${text}.`);
}

/** The line beneath a view. @param {Child[]} parts */
export function statusParts(...parts) {
  return parts.map((part) => (typeof part === "string" && part ? el("span", {}, part) : part));
}

export function hatchedSwatch() {
  return el("i", { class: "swatch hatched" });
}

export function inferredKey() {
  return el("span", { title: INFERRED_HINT }, hatchedSwatch(), "inferred");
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
