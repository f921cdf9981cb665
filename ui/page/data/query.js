// From the page's state to the requests that it stands for.
import { NO_VIEW, now, state } from "../base/state.js";
import { parseRange } from "../base/time.js";
import { ALL_SERVICES } from "./catalog.js";

/** @typedef {ReturnType<typeof currentQuery>} Query */

export const VIEW_KEYS = /** @type {(keyof typeof NO_VIEW)[]} */ (Object.keys(NO_VIEW));

/** @param {string} labels matchers, with or without their braces */
export function bareLabels(labels) {
  return labels
    .trim()
    .replace(/^\{(.*)\}$/s, "$1")
    .trim();
}

/** Each as it is written. @param {string} labels */
export function matchersOf(labels) {
  const matchers = bareLabels(labels).match(/(?:"(?:\\.|[^"\\])*"|[^,])+/g) ?? [];
  return matchers.map((text) => text.trim());
}

/** As a matcher has it. @param {string} name */
export function labelName(name) {
  return /^[a-zA-Z_]\w*$/.test(name) ? name : JSON.stringify(name);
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
    asRecorded: Boolean(state.asRecorded),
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
    divisor: baseline ? state.divisor : "none",
    unit: state.type.split(":")[2] ?? "",
  };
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
