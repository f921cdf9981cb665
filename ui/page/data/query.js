// From the page's state to the requests that it stands for.
import { searchExpression } from "../base/names.js";
import { NO_VIEW, now, state } from "../base/state.js";
import { parseRange } from "../base/time.js";
import { selectorOf } from "./selectors.js";
import { uploadId, uploadOf } from "./uploads.js";

/** @typedef {ReturnType<typeof currentQuery>} Query */

export const VIEW_KEYS = /** @type {(keyof typeof NO_VIEW)[]} */ (Object.keys(NO_VIEW));

/** "nodejs-package" as "NODEJS_PACKAGE". @param {string} choice */
function enumName(choice) {
  return choice.toUpperCase().replaceAll("-", "_");
}

/**
 * A file is shown whole, unless the window lies within it. Beside a file, a service has its last hour.
 * @param {string} service
 */
export function windowOf(service) {
  const whole = uploadOf(service)?.range;
  if (!whole && isOfFile()) return parseRange("now-1h", "now", now);
  if (!whole) return parseRange(state.from, state.until, now);
  if (service !== state.service || !/^\d+,\d+$/.test(`${state.from},${state.until}`)) return whole;
  const part = parseRange(state.from, state.until, now);
  return part.start >= whole.start && part.end <= whole.end ? part : whole;
}

/** Whether the selection is an uploaded file. */
export function isOfFile() {
  return Boolean(uploadId(state.service));
}

/** What the timeline spans. */
export function currentWindow() {
  return windowOf(state.service);
}

/** @param {import("../base/time.js").Range} range the selection's */
function baselineRange(range) {
  if (state.baselineFrom) return parseRange(state.baselineFrom, state.baselineUntil || "now", now);
  const service = state.baselineService;
  return service && (isOfFile() || uploadId(service)) ? windowOf(service) : range;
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
    asRecorded: Boolean(state.asRecorded),
  };
  const labelSelector = selectorOf(state.service, state.labels);
  const baseline = state.compare
    ? {
        labelSelector: selectorOf(
          state.baselineService || state.service,
          state.baselineLabels || state.labels,
        ),
        ...baselineRange(range),
      }
    : undefined;
  return {
    /** The fields that every Select method has. */
    selection: { profileTypeID: state.type, labelSelector, ...range, view },
    baseline,
    divisor: baseline ? state.divisor : "none",
    unit: state.type.split(":")[2] ?? "",
  };
}

/** The search, as the server's regular expression. */
export function nameFilter() {
  if (!state.search) return "";
  const { source, ignoreCase } = searchExpression(state.search);
  return (ignoreCase ? "(?i)" : "") + source;
}

/** As the API names it. @param {Query} query */
export function divisorOf({ divisor }) {
  return `DIVISOR_${enumName(divisor)}`;
}

/** A request to a method that takes a baseline. @param {Query} query @param {object} more */
export function requestOf(query, more) {
  const { selection, baseline } = query;
  return { ...selection, ...(baseline && { baseline, divisor: divisorOf(query) }), ...more };
}

/**
 * The path of the query as a file.
 * @param {Query} query
 * @param {string} format
 * @param {Record<string, string>} more parameters
 */
export function exportPath({ selection, baseline, divisor }, format, more) {
  /** @param {number} time */
  const moment = (time) => new Date(time).toISOString();
  const parameters = new URLSearchParams({
    query: selection.profileTypeID + selection.labelSelector,
    from: moment(selection.start),
    until: moment(selection.end),
    title: uploadOf(state.service)?.name ?? selection.labelSelector,
    format,
    ...more,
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
