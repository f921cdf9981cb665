// The flame graph tab.
import { button, el, fill } from "../base/dom.js";
import { shortName } from "../base/names.js";
import { Pane } from "../base/pane.js";
import { state, update } from "../base/state.js";
import { formatPercent, formatValue } from "../base/units.js";
import { call, number } from "../data/api.js";
import { measureOf } from "../data/query.js";
import { FlameCanvas } from "../flame/canvas.js";
import { isFunction, readFlameGraph } from "../flame/model.js";
import { changeKey, describeTotal, statusParts } from "./cells.js";

/** @typedef {import("../flame/model.js").Bar} Bar */

/** @param {import("../data/query.js").Query} query @param {AbortSignal} signal */
async function fetchFlame(query, signal) {
  const right = { ...query.selection, maxNodes: state.flameNodes };
  if (!query.baseline) {
    const { flamegraph = {} } = await call("SelectMergeStacktraces", right, signal);
    return readFlameGraph(flamegraph, await measureOf(query, number(flamegraph.total), 0, signal));
  }
  const { flamegraph = {} } = await call(
    "Diff",
    { left: { ...right, ...query.baseline }, right },
    signal,
  );
  const measure = await measureOf(
    query,
    number(flamegraph.rightTicks),
    number(flamegraph.leftTicks),
    signal,
  );
  return readFlameGraph(flamegraph, measure);
}

/** @param {Bar} bar */
function choose(bar) {
  update({
    zoom: bar.parent ? bar.path.toString(36) : "",
    function: isFunction(bar) ? bar.name : "",
  });
}

/** @param {Bar[]} found @param {import("../data/query.js").Measure} measure */
function describeMatches(found, { unit, total }) {
  if (!found.length) return "No frame matches";
  const sum = found.reduce((value, bar) => value + bar.total, 0);
  return `Matches hold ${formatValue(unit, sum)} (${formatPercent(sum, total)})`;
}

export function flameView() {
  const canvas = new FlameCanvas({ label: "Flame graph", choose });
  const status = el("div", { class: "status" });
  const pane = new Pane("column", canvas.root, status);
  /** @type {import("../flame/model.js").Flame | undefined} */
  let flame;

  function decorate() {
    if (!flame) return;
    const { bars, root, measure } = flame,
      path = parseInt(state.zoom, 36);
    const zoomed = (state.zoom && bars.find((bar) => bar.path === path)) || root;
    const found = canvas.mark(state.function, state.search);
    const isCut = bars.some((bar) => bar.parent && !isFunction(bar));
    canvas.zoom(zoomed);
    fill(
      status,
      ...statusParts(
        describeTotal(measure),
        `${formatValue("", bars.length - 1)} nodes${isCut ? "; smaller ones are in “other”" : ""}`,
        measure.compares && changeKey(),
        state.search && describeMatches(found, measure),
        zoomed !== root &&
          `Zoomed to ${shortName(zoomed.name)} (${formatPercent(zoomed.total, measure.total)})`,
        zoomed !== root && button("Reset zoom", () => update({ zoom: "" }), { class: "link more" }),
      ),
    );
  }

  return {
    root: pane.root,
    /** @param {import("../data/query.js").Query} query */
    update(query) {
      pane.load(
        [query, state.flameNodes],
        async (signal) => canvas.show((flame = await fetchFlame(query, signal))),
        decorate,
      );
      decorate();
    },
  };
}
