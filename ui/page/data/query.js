// From the page's state to the requests that it stands for.
import { Notice } from "../base/pane.js";
import { NO_VIEW, now, state, update } from "../base/state.js";
import { parseRange } from "../base/time.js";
import { call } from "./api.js";
import { ALL_SERVICES, showNewest } from "./catalog.js";

/** @typedef {ReturnType<typeof currentQuery>} Query */
/** @typedef {{unit: string, total: number, baselineTotal: number, compares: boolean, scale: number}} Measure
 * `scale` is what a value of the baseline is multiplied by, to stand beside one of the selection. */

export const VIEW_KEYS = /** @type {(keyof typeof NO_VIEW)[]} */ (Object.keys(NO_VIEW));

/** @param {string} labels matchers, with or without their braces */
export function bareLabels(labels) {
  return labels
    .trim()
    .replace(/^\{(.*)\}$/s, "$1")
    .trim();
}

/** @param {string} service @param {string} labels */
export function selectorOf(service, labels) {
  const own = service && service !== ALL_SERVICES ? `service_name=${JSON.stringify(service)}` : "";
  return `{${[own, bareLabels(labels)].filter(Boolean).join(",")}}`;
}

/** "nodejs-package" as "NODEJS_PACKAGE". @param {string} choice */
function enumName(choice) {
  return choice.toUpperCase().replaceAll("-", "_");
}

/** What the timeline spans. */
export function currentWindow() {
  return parseRange(state.from, state.until, now);
}

export function currentQuery() {
  const [from, until = ""] = state.range.split("-");
  const range = state.range ? parseRange(from, until, now) : currentWindow();
  const view = {
    invert: Boolean(state.invert),
    packageName: Boolean(state.packageName),
    runtime: `STACK_RUNTIME_${enumName(state.runtime || "unspecified")}`,
    focus: state.focus,
    ignore: state.ignore,
    hide: state.hide,
    middleOut: state.middleOut,
  };
  const labelSelector = selectorOf(state.service, state.labels);
  const baseline = state.compare
    ? {
        labelSelector: selectorOf(
          state.baselineService || state.service,
          state.baselineLabels || state.labels,
        ),
        ...(state.baselineFrom
          ? parseRange(state.baselineFrom, state.baselineUntil || "now", now)
          : range),
      }
    : undefined;
  return {
    /** The fields that every Select method has. */
    selection: { profileTypeID: state.type, labelSelector, ...range, view },
    baseline,
    divisor: baseline ? state.divisor : "share",
    unit: state.type.split(":")[2] ?? "",
  };
}

/** A request to SelectFunctions. @param {Query} query @param {object} more */
export function functionsRequest({ selection, baseline, divisor }, more) {
  const compared = baseline && { baseline, divisor: `DIVISOR_${enumName(divisor)}` };
  return { ...selection, ...compared, ...more };
}

/** @param {import("./messages.js").FunctionRow | undefined} row */
export function scaleOf(row) {
  return (row?.divisor || 1) / (row?.baselineDivisor || 1);
}

/**
 * @param {Query} query
 * @param {number} total
 * @param {number} baselineTotal
 * @param {AbortSignal} signal
 * @returns {Promise<Measure>}
 */
export async function measureOf(query, total, baselineTotal, signal) {
  requireSamples(query, total, baselineTotal);
  const measure = { unit: query.unit, total, baselineTotal, compares: Boolean(query.baseline) };
  if (!query.baseline) return { ...measure, scale: 1 };
  if (query.divisor === "share") return { ...measure, scale: total / baselineTotal };
  const { functions } = await call(
    "SelectFunctions",
    functionsRequest(query, { limit: 1 }),
    signal,
  );
  return { ...measure, scale: scaleOf(functions?.[0]) };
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
      { "Stop comparing": () => update({ compare: "" }) },
    );
  if (total) return;
  /** @type {Record<string, () => unknown>} */
  const actions = {};
  if (VIEW_KEYS.some((key) => state[key])) actions["Clear the view"] = () => update(NO_VIEW);
  if (state.labels) actions["Clear the labels"] = () => update({ labels: "" });
  if (state.range) actions["Clear the selected range"] = () => update({ range: "" });
  actions["Show the newest data"] = showNewest;
  throw new Notice("No samples match", "Try another service, profile type or range.", actions);
}

/**
 * The path of the query as a file.
 * @param {Query} query
 * @param {string} format
 * @param {string} maxNodes
 */
export function exportPath({ selection, baseline, divisor }, format, maxNodes) {
  /** @param {number} time */
  const moment = (time) => new Date(time).toISOString();
  const parameters = new URLSearchParams({
    query: selection.profileTypeID + selection.labelSelector,
    from: moment(selection.start),
    until: moment(selection.end),
    title: selection.labelSelector,
    format,
    ...(maxNodes && { maxNodes }),
    ...(baseline && {
      baselineSelector: baseline.labelSelector,
      baselineFrom: moment(baseline.start),
      baselineUntil: moment(baseline.end),
      divisor,
    }),
  });
  for (const key of VIEW_KEYS) if (state[key]) parameters.set(key, state[key]);
  return `fornax/export?${parameters}`;
}
