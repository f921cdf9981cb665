// What the values of an answer are held against: its total, and its baseline at the same scale.
import { Notice } from "../base/pane.js";
import { NO_COMPARISON, NO_VIEW, state, update } from "../base/state.js";
import { number } from "./api.js";
import { VIEW_KEYS, isOfFile } from "./query.js";
import { showNewest } from "./start.js";

/** @typedef {import("./query.js").Query} Query */
/** @typedef {import("./messages.js").Integer} Integer */
/** @typedef {import("./messages.js").FunctionRow} Row */
/** @typedef {import("./messages.js").FunctionTable} Table */

/**
 * @typedef {object} Measure
 * @property {string} unit
 * @property {number} total
 * @property {number} baselineTotal
 * @property {boolean} compares
 * @property {number} scale what a value of the baseline is multiplied by, to stand beside the others
 * @property {boolean} byService the server has scaled the baseline's values, each service apart
 * @property {Rate} [rate] of a table whose rows have no common scale
 */

/**
 * @typedef {object} Rate
 * @property {string} unit
 * @property {string} suffix
 * @property {string} meaning
 * @property {number} factor from a value over its divisor to what is shown
 * @property {number} whole about what the total comes to
 */

/** A difference up to this part of a value is an error of rounding. */
const ROUNDING = 1e-12;

/**
 * @param {Query} query
 * @param {Integer} total
 * @param {Integer} baselineTotal
 * @param {import("./messages.js").Scaling} [scaling]
 * @returns {Measure}
 */
export function measureOf(query, total, baselineTotal, { factor = 1, byService = false } = {}) {
  requireSamples(query, number(total), number(baselineTotal));
  return {
    unit: query.unit,
    total: number(total),
    baselineTotal: number(baselineTotal),
    compares: Boolean(query.baseline),
    scale: factor,
    byService,
  };
}

/** A side that has no data takes the other's. @param {Row} row */
function divisorsOf({ divisor, baselineDivisor }) {
  return [divisor || baselineDivisor || 1, baselineDivisor || divisor || 1];
}

/**
 * Nothing where values are compared as they are.
 * @param {Query} query
 * @param {Table} table
 * @returns {Rate | undefined}
 */
function rateOf({ divisor, unit, selection }, { coverage = {}, total }) {
  /** @param {string} meaning @param {string} suffix @param {number} size */
  const per = (meaning, suffix, size) => ({
    unit,
    suffix,
    meaning,
    factor: 1,
    whole: number(total) / (size || 1),
  });
  if (divisor === "series-second")
    return coverage.isLevel
      ? per("for one instance", "", number(coverage.series))
      : per("for one instance and second", "/s", number(coverage.seconds));
  if (divisor === "second" && !coverage.isLevel)
    return per("for one second", "/s", (selection.end - selection.start) / 1000);
  if (divisor !== "share") return undefined;
  const meaning = "in percentage points of the group’s total";
  return { unit: "", suffix: " pt", meaning, factor: 100, whole: 100 };
}

/**
 * Groups and services have divisors of their own, so their changes are shown as what ranks them.
 * @param {Query} query
 * @param {Table} table
 * @returns {Measure}
 */
export function measureOfTable(query, table, isGrouped = false) {
  const measure = measureOf(query, table.total, table.baselineTotal);
  const rows = table.functions ?? [];
  if (isGrouped || rows.some(({ rates }) => rates))
    return { ...measure, rate: rateOf(query, table) };
  const [own, baseline] = rows.length ? divisorsOf(rows[0]) : [1, 1];
  return { ...measure, scale: own / baseline };
}

/** @param {number} value @param {number} before @param {Omit<Rate, "meaning" | "factor">} terms */
function changeBetween(value, before, { unit, suffix, whole }) {
  const size = Math.abs(value - before) > value * ROUNDING ? value - before : 0;
  return { value, before, size, unit, suffix, whole };
}

/** @typedef {ReturnType<typeof changeBetween>} Change */

/** At the selection's scale. @param {Integer} value @param {Integer} baseline @param {Measure} measure */
export function changeOf(value, baseline, { unit, scale, total }) {
  return changeBetween(number(value), number(baseline) * scale, { unit, suffix: "", whole: total });
}

/** @param {Row} row @param {"self" | "total"} of @param {Measure} measure */
export function changeOfRow(row, of, measure) {
  const { rate } = measure,
    baselineOf = of === "self" ? "baselineSelf" : "baselineTotal";
  if (!rate) return changeOf(row[of], row[baselineOf], measure);
  const cost = row.rates ?? row,
    [own, baseline] = row.rates ? [1, 1] : divisorsOf(row);
  return changeBetween(
    (number(cost[of]) / own) * rate.factor,
    (number(cost[baselineOf]) / baseline) * rate.factor,
    rate,
  );
}

/** @param {import("./messages.js").Inferred} item */
export function hasInferred({ inferred, baselineInferred }) {
  return number(inferred) > 0 || number(baselineInferred) > 0;
}

/**
 * Says what to try, if a side is empty.
 * @param {Query} query
 * @param {number} total
 * @param {number} baselineTotal
 */
function requireSamples(query, total, baselineTotal) {
  if (total && query.baseline && !baselineTotal)
    throw new Notice(
      "The baseline has no samples",
      "Shift-drag on the timeline to choose another, or change its service or labels.",
      { "Stop comparing": () => update(NO_COMPARISON) },
    );
  if (total) return;
  /** @type {Record<string, () => unknown>} */
  const actions = {};
  if (VIEW_KEYS.some((key) => state[key])) actions["Clear the view"] = () => update(NO_VIEW);
  if (state.labels) actions["Clear the labels"] = () => update({ labels: "" });
  if (state.range) actions["Clear the selected range"] = () => update({ range: "" });
  if (!isOfFile()) actions["Show the newest data"] = showNewest;
  throw new Notice("No samples match", "Try another service, profile type or range.", actions);
}
