// The line at the foot of the page: what each side of the answer rests on.
import { el, fill } from "../base/dom.js";
import { Pane } from "../base/pane.js";
import { state } from "../base/state.js";
import { formatRange } from "../base/time.js";
import { counted, formatPercent, formatValue } from "../base/units.js";
import { number, sharedCall } from "../data/api.js";
import { fetchStacks } from "../flame/loading.js";
import { tableRequest } from "./functions.js";
import { overviewRequests } from "./overview.js";

/** @typedef {import("../data/messages.js").Coverage} Coverage */
/** @typedef {import("../data/messages.js").Integer} Integer */

/** @param {Coverage} coverage */
function describeProfiles({ profiles, series, firstTime, lastTime, seconds = 0, isLevel }) {
  const count = number(profiles);
  if (!count) return "No profiles in this range";
  const parts = [
    `${counted(count, "profile")} of ${formatValue("", number(series))} series`,
    formatRange({ start: number(firstTime), end: number(lastTime) }),
    seconds >= 0.001 && `covering ${formatValue("seconds", seconds)}`,
  ];
  return `${isLevel ? "A level: the mean over time, from" : "From"} ${parts.filter(Boolean).join(", ")}`;
}

/**
 * @param {string | undefined} side
 * @param {Coverage | undefined} coverage
 * @param {Integer} kept the total of the table that the coverage came with
 * @param {Integer} shown the total of the view on the page
 * @param {string} unit
 */
function line(side, coverage = {}, kept, shown, unit) {
  const whole = number(coverage.removed) + number(kept),
    removed = whole - number(shown),
    unnamed = number(coverage.unnamed);
  const part = `${formatValue(unit, removed)} of ${formatValue(unit, whole)}`;
  return el(
    "p",
    {},
    side && el("span", { class: "side" }, side),
    ` ${describeProfiles(coverage)}`,
    removed > 0 && "; ",
    removed > 0 && el("strong", {}, `${part} (${formatPercent(removed, whole)}) filtered out`),
    unnamed > 0 &&
      `; ${formatPercent(unnamed, whole)} has frames without names, in ${coverage.unnamedFiles?.join(", ")}`,
  );
}

/**
 * Any table has the coverage, so this shares the request of the one that is likely shown.
 * @param {import("../data/query.js").Query} query
 * @param {boolean} isOfStacks a filter can take more from a flame graph than from a table, which
 * keeps a stack that passes either as recorded or as repaired
 * @param {AbortSignal} signal
 */
async function fetchLines(query, isOfStacks, signal) {
  const message = state.tab === "functions" ? tableRequest(query) : overviewRequests(query)[0];
  const [table, stacks] = await Promise.all([
    sharedCall("SelectFunctions", message, signal),
    isOfStacks ? fetchStacks(query, signal) : undefined,
  ]);
  const { baseline, unit } = query,
    { total } = stacks ?? table,
    { baselineTotal } = stacks && !stacks.scaling?.byService ? stacks : table;
  return [
    line(baseline && "Selection", table.coverage, table.total, total, unit),
    baseline && line("Baseline", table.baselineCoverage, table.baselineTotal, baselineTotal, unit),
  ];
}

export function coverageView() {
  const pane = new Pane("lines");
  return {
    root: pane.root,
    /** @param {import("../data/query.js").Query} query */
    update(query) {
      const isOfStacks = state.tab === "flame" && Boolean(state.focus || state.ignore);
      pane.load([query, isOfStacks], async (signal) => {
        fill(pane.content, ...(await fetchLines(query, isOfStacks, signal)));
      });
    },
  };
}
