// Values over the whole window of time, for a chart.
import { now } from "../base/state.js";
import { roundStep } from "../base/time.js";
import { call, number } from "./api.js";
import { currentWindow } from "./query.js";
import { matcher, matchersOf } from "./selectors.js";

/** @typedef {import("./query.js").Query} Query */
/** @typedef {import("./messages.js").Series} Series */
/** @typedef {Awaited<ReturnType<typeof fetchHistory>>} History */

/**
 * @typedef {object} Group
 * @property {string | undefined} label none for all the rest
 * @property {Map<number, number>} values each of the step that ends at its time
 * @property {boolean} [isInferred]
 */

const COLOURS = 8;

/** @type {{key: string, answer: Promise<boolean>} | undefined} */
let lastType;

/**
 * Whether the type is of snapshots, which read as levels. The server knows, and tells it even of a
 * range that has nothing to read.
 * @param {Query} query
 */
function isLevelType({ selection: { profileTypeID } }) {
  const key = JSON.stringify([profileTypeID, now]);
  if (lastType?.key !== key) {
    const asked = call("SelectFunctions", { profileTypeID, labelSelector: "{}", start: 1, end: 2 });
    lastType = { key, answer: asked.then(({ coverage }) => Boolean(coverage?.isLevel)) };
  }
  return lastType.answer;
}

/** @param {Series[]} series @param {"value" | "inferred"} field */
function addUp(series, field = "value") {
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (const point of series.flatMap(({ points = [] }) => points)) {
    const time = number(point.timestamp);
    sums.set(time, (sums.get(time) ?? 0) + (point[field] ?? 0));
  }
  return sums;
}

/** @param {Series} series */
function labelOf({ labels }) {
  return labels?.[0]?.value ?? "";
}

/** @param {string} selector @param {string} by @param {Series[]} series */
function without(selector, by, series) {
  const matchers = series.map((one) => matcher(by, labelOf(one), "!="));
  return `{${[...matchers, ...matchersOf(selector)].join(",")}}`;
}

/**
 * In about `count` steps. The levels of groups that take each other's place within a step do not
 * add up, so those of the whole and of the rest are asked for too.
 * @param {Query} query
 * @param {{by?: string, name?: string}} part the label to split by, or the function to follow
 * @param {number} count
 * @param {AbortSignal} signal
 */
export async function fetchHistory(query, { by = "", name }, count, signal) {
  const { selection, unit } = query,
    window = currentWindow(),
    step = roundStep(window, count);
  const message = {
    ...selection,
    function: name,
    step: step / 1000,
    start: (Math.floor(window.start / step) + 1) * step,
    end: Math.ceil(window.end / step) * step,
  };
  /** @param {object} more */
  const ask = async (more) =>
    (await call("SelectSeries", { ...message, ...more }, signal)).series ?? [];
  const [series, isLevel] = await Promise.all([
    ask(by ? { groupBy: [by] } : {}),
    isLevelType(query),
  ]);
  signal.throwIfAborted(); // the question of the type is shared, and so is not given up

  const named = series.length > COLOURS ? series.slice(0, COLOURS - 1) : series;
  const hasRest = named.length < series.length;
  const [whole, rest] = await Promise.all([
    isLevel && series.length > 1 ? ask({}) : undefined,
    isLevel && hasRest
      ? ask({ labelSelector: without(selection.labelSelector, by, named) })
      : series.slice(named.length),
  ]);
  /** @type {Group[]} */
  const groups = named.map((one) => ({ label: labelOf(one), values: addUp([one]) }));
  if (hasRest) groups.push({ label: undefined, values: addUp(rest) });
  const inferred = addUp(series, "inferred");
  if ([...inferred.values()].some(Boolean))
    groups.push({ label: "inferred", values: inferred, isInferred: true });
  return { window, step, unit, isLevel, groups, whole: whole && addUp(whole) };
}
