// A flame graph as a tree of bars, laid out with the largest child first.
import { hashText } from "../base/names.js";
import { number } from "../data/api.js";
import { hasInferred } from "../data/measure.js";

/**
 * @typedef {object} Bar
 * @property {string} name
 * @property {boolean} isOther it stands for the stacks that were cut, and has children once opened
 * @property {number} total with what is inferred of it
 * @property {number} self
 * @property {number} baselineTotal
 * @property {number} baselineSelf
 * @property {number} inferred
 * @property {number} baselineInferred
 * @property {number} size its total, and the baseline's at the same scale: what is gone is still seen
 * @property {number} start
 * @property {number} depth
 * @property {number} path a hash of the names down to it, which stands for it in the URL
 * @property {Bar | undefined} parent
 * @property {Bar[]} children
 */

/** @typedef {ReturnType<typeof layOut>} Flame */

/**
 * The largest change has the strongest colour, unless it is below this part of the root: noise
 * stays pale.
 */
const LEAST_FULL_HEAT = 0.025;

/** Whether it stands for a function, and not for the whole or for what was cut. @param {Bar} bar */
export function isFunction(bar) {
  return bar.parent ? !bar.isOther : bar.name !== "total";
}

/** As tables have it: the total is measured, and what is inferred stands beside it. @param {Bar} bar */
export function costOf({ total, self, inferred, baselineTotal, baselineSelf, baselineInferred }) {
  return {
    total: total - inferred,
    self: Math.min(self, total - inferred),
    inferred,
    baselineTotal: baselineTotal - baselineInferred,
    baselineSelf: Math.min(baselineSelf, baselineTotal - baselineInferred),
    baselineInferred,
  };
}

/**
 * The wire gives each bar's place, on both sides together, and that tells its parent.
 * @param {import("../data/messages.js").FlameGraph} graph
 * @param {import("../data/measure.js").Measure} measure
 */
function readTree({ names = [], levels = [] }, { compares, scale }) {
  const stride = compares ? 7 : 4;
  /** @type {Bar[]} */
  let above = [];
  /** @type {Bar | undefined} */
  let root;
  for (const { values = [], inferred = [] } of levels) {
    const level = [];
    for (let i = 0, end = 0, parent = 0; i < values.length; i += stride) {
      const at = (/** @type {number} */ offset) => number(values[i + offset]);
      const [baselineGap, baselineTotal, baselineSelf] = compares
        ? [at(0), at(1), at(2)]
        : [0, 0, 0];
      const total = at(stride - 3),
        start = end + baselineGap + at(stride - 4);
      end = start + baselineTotal + total;
      while (parent + 1 < above.length && above[parent + 1].start <= (start + end) / 2) parent++;
      /** @type {Bar} */
      const bar = {
        name: names[at(stride - 1)],
        isOther: names[at(stride - 1)] === "other",
        total,
        self: at(stride - 2),
        baselineTotal,
        baselineSelf,
        inferred: number(inferred[compares ? 2 * level.length + 1 : level.length]),
        baselineInferred: compares ? number(inferred[2 * level.length]) : 0,
        size: total + baselineTotal * scale,
        start,
        depth: 0,
        path: 0,
        parent: above[parent],
        children: [],
      };
      bar.parent?.children.push(bar);
      if (bar.parent) bar.parent.isOther = false; // it is a function of that name
      level.push(bar);
    }
    root ??= level[0];
    above = level;
  }
  return /** @type {Bar} */ (root);
}

/**
 * @param {import("../data/messages.js").FlameGraph} graph
 * @param {import("../data/measure.js").Measure} measure
 * @param {boolean} ofFunction it has one function beneath "total", which is then the root
 */
export function readFlameGraph(graph, measure, ofFunction = false) {
  const whole = readTree(graph, measure);
  const root = Object.assign(ofFunction ? whole.children[0] : whole, {
    start: 0,
    parent: undefined,
  });
  return layOut(root, measure);
}

/** Gives each bar its place. @param {Bar} root @param {import("../data/measure.js").Measure} measure */
export function layOut(root, measure) {
  /** @type {Bar[][]} */
  const levels = [];
  let fullHeat = root.size * LEAST_FULL_HEAT;
  for (let level = [root]; level.length; level = level.flatMap((bar) => bar.children)) {
    levels.push(level);
    for (const bar of level) {
      fullHeat = Math.max(fullHeat, Math.abs(bar.total - bar.baselineTotal * measure.scale));
      bar.children.sort((a, b) => Number(isFunction(b)) - Number(isFunction(a)) || b.size - a.size);
      let start = bar.start;
      for (const child of bar.children) {
        child.start = start;
        child.depth = levels.length;
        // A function that is called "other" may stand beside the real one.
        const isTwin =
          child.isOther && bar.children.some((one) => one.name === "other" && one !== child);
        child.path = hashText(isTwin ? ";" : `;${child.name}`, bar.path);
        start += child.size;
      }
    }
  }
  const bars = levels.flat();
  return { root, levels, bars, measure, fullHeat, hasInferred: bars.some(hasInferred) };
}

/**
 * In a graph that reads from callee to caller, the wire's self is where a stack ends, and so is with
 * the outermost callers. Self belongs to the leaves, which lie at `depth` if they are drawn at all.
 * @param {Flame} flame
 * @param {number} [depth]
 */
export function moveSelfToLeaves({ bars }, depth) {
  for (const bar of bars.slice(1)) {
    bar.self = bar.depth === depth ? bar.total : 0;
    bar.baselineSelf = bar.depth === depth ? bar.baselineTotal : 0;
  }
}

/** How the URL names a bar; "" is the root. @param {Bar} bar */
export function idOf(bar) {
  return bar.parent ? bar.path.toString(36) : "";
}

/** @param {Flame} flame @param {string} id */
export function findBar({ bars }, id) {
  const path = parseInt(id, 36);
  return bars.find((bar) => bar.parent && bar.path === path);
}

/** From beneath the root down to it. @param {Bar} bar */
export function pathTo(bar) {
  const path = [];
  for (let at = bar; at.parent; at = at.parent) path.push(at);
  return path.reverse();
}

/**
 * The index of the first bar that ends after `place`.
 * @param {Bar[]} level
 * @param {number} place
 */
export function firstAfter(level, place) {
  let low = 0,
    high = level.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (level[middle].start + level[middle].size <= place) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The names that match, and the matching bars that lie beneath no other, largest first.
 * @param {Flame} flame
 * @param {RegExp} expression
 */
export function findMatches({ bars, root }, expression) {
  const all = new Set(bars.filter(isFunction).map((bar) => bar.name));
  const names = new Set([...all].filter((name) => expression.test(name)));
  const outermost = [];
  for (let bar, left = [root]; (bar = left.pop());) {
    if (isFunction(bar) && names.has(bar.name)) outermost.push(bar);
    else for (const child of bar.children) left.push(child);
  }
  return { names, outermost: outermost.sort((a, b) => b.size - a.size) };
}
