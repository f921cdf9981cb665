// Getting the selection's flame graph from the server, and then what its bars named "other" hold.
import { Notice } from "../base/pane.js";
import { state, update } from "../base/state.js";
import { sharedCall } from "../data/api.js";
import { measureOf } from "../data/measure.js";
import { divisorOf } from "../data/query.js";
import { isFunction, layOut, moveSelfToLeaves, pathTo, readFlameGraph } from "./model.js";

/** @typedef {import("./model.js").Bar} Bar */
/** @typedef {import("./model.js").Flame} Flame */
/** @typedef {import("../data/query.js").Query} Query */

const FEWEST_NODES = 1024,
  MOST_NODES = 1 << 18;

/**
 * The graph, and the total of each side.
 * @param {Query} query @param {AbortSignal} signal @param {object} more fields of each side
 */
export async function fetchStacks(query, signal, more = {}) {
  const right = { ...query.selection, maxNodes: state.flameNodes, ...more };
  if (!query.baseline) {
    const { flamegraph = {} } = await sharedCall("SelectMergeStacktraces", right, signal);
    return { flamegraph, total: flamegraph.total };
  }
  const message = { left: { ...right, ...query.baseline }, right, divisor: divisorOf(query) };
  const { flamegraph = {}, scaling } = await sharedCall("Diff", message, signal);
  return { flamegraph, total: flamegraph.rightTicks, baselineTotal: flamegraph.leftTicks, scaling };
}

/**
 * @param {Query} query @param {import("../data/messages.js").FlameGraph} graph
 * @param {import("../data/measure.js").Measure} measure
 */
function toFlame(query, graph, measure) {
  const flame = readFlameGraph(graph, measure);
  if (query.selection.view.invert) moveSelfToLeaves(flame, 1);
  return flame;
}

/** @param {Query} query @param {AbortSignal} signal */
export async function fetchFlame(query, signal) {
  const { flamegraph, total, baselineTotal, scaling } = await fetchStacks(query, signal);
  return toFlame(query, flamegraph, measureOf(query, total, baselineTotal, scaling));
}

/** The functions that are drawn beside it, or beside an `other` that it lies in. @param {Bar} other */
function namesBeside(other) {
  const names = new Set();
  for (let bar = other; bar.isOther && bar.parent; bar = bar.parent)
    for (const { name } of bar.parent.children.filter(isFunction)) names.add(name);
  return names;
}

/**
 * Asks for the stacks of its caller alone, with ever more nodes until some of what was cut shows.
 * @param {Query} query @param {Flame} flame @param {Bar} other @param {AbortSignal} signal
 * @returns {Promise<Bar[]>} none if nothing was cut, and it is a function of that name
 */
async function fetchContents(query, { measure }, other, signal) {
  const callSite = pathTo(other)
    .filter(isFunction)
    .map(({ name }) => ({ name }));
  const drawn = namesBeside(other);
  const first = Math.min(Math.max(4 * Number(state.flameNodes), FEWEST_NODES), MOST_NODES);
  for (let maxNodes = first; maxNodes <= MOST_NODES; maxNodes *= 4) {
    const more = { maxNodes, stackTraceSelector: { callSite } };
    const { flamegraph } = await fetchStacks(query, signal, more);
    const { levels, bars } = toFlame(query, flamegraph, measure);
    const callees = levels[callSite.length + 1] ?? [];
    const contents = callees.filter((bar) => bar.isOther || !drawn.has(bar.name));
    if (contents.some(isFunction)) return contents;
    if (bars.length < maxNodes) return [];
  }
  throw new Notice(
    "What “other” holds is too small to draw",
    "Ignore the large functions beside it, or search for a function and focus on it.",
    { "Reset zoom": () => update({ zoom: "" }) },
  );
}

/**
 * The same graph, with what `other` holds beneath it.
 * @param {Query} query @param {Flame} flame @param {Bar} other @param {AbortSignal} signal
 */
export async function openOther(query, flame, other, signal) {
  other.children = await fetchContents(query, flame, other, signal);
  for (const child of other.children) child.parent = other;
  if (other.children.length) other.self = other.baselineSelf = 0;
  else other.isOther = false;
  return layOut(flame.root, flame.measure);
}
