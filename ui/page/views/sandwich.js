// The sandwich tab: a function with all its callers above it, and all its callees below.
import { button, el, fill } from "../base/dom.js";
import { Notice, Pane } from "../base/pane.js";
import { state, update } from "../base/state.js";
import { FlameCanvas } from "../flame/canvas.js";
import { findBar, idOf, isFunction, moveSelfToLeaves, readFlameGraph } from "../flame/model.js";
import { changeKey, describeScale, describeShare, inferredKey, statusParts } from "./cells.js";
import { fetchDetails } from "./details.js";

/** `sandwichZoom` has a bar of the callers, a dot, and a bar of the callees. */
function zooms() {
  const [callers, callees = ""] = state.sandwichZoom.split(".");
  return [callers, callees];
}

/**
 * A half cannot be asked for in part, so `other` is opened by asking for more nodes.
 * @param {number} half @param {import("../flame/model.js").Bar} bar
 */
function choose(half, bar) {
  const ids = zooms().with(half, idOf((bar.isOther && bar.parent) || bar));
  const limit = Number(state.flameNodes);
  update({
    sandwichZoom: ids.some(Boolean) ? ids.join(".") : "",
    ...(bar.isOther && limit > 0 && { flameNodes: `${4 * limit}` }),
  });
}

/** @param {string} label @param {number} half */
function makeHalf(label, half) {
  const canvas = new FlameCanvas({
    label,
    upward: half === 0,
    choose: (bar) => choose(half, bar),
    open: (bar) => isFunction(bar) && update({ function: bar.name }),
  });
  return { canvas, root: el("div", { class: "half" }, el("h3", {}, label), canvas.root) };
}

export function sandwichView() {
  const halves = ["Callers", "Callees"].map(makeHalf);
  const status = el("div", { class: "status" });
  const reset = button("Reset zoom", () => update({ sandwichZoom: "" }), { class: "link more" });
  const pane = new Pane("column", halves[0].root, halves[1].root, status);
  /** @type {import("../flame/model.js").Flame[]} */
  let flames = [];

  function decorate() {
    flames.forEach((flame, i) => {
      halves[i].canvas.mark(state.function, state.search);
      halves[i].canvas.zoom(findBar(flame, zooms()[i]) ?? flame.root);
    });
    reset.hidden = !state.sandwichZoom;
  }

  /** @param {import("../data/query.js").Query} query @param {AbortSignal} signal */
  async function load(query, signal) {
    if (!state.function)
      throw new Notice(
        "Choose a function",
        "Pick one in the panel, or in any other tab, to see everything that calls it and that it calls.",
        { "List the functions": () => update({ tab: "functions" }) },
      );
    const { details, measure } = await fetchDetails(
      query,
      { sandwich: true, maxNodes: state.flameNodes },
      signal,
    );
    const graphs = [
      details.callersDiff ?? details.callersFlamegraph,
      details.calleesDiff ?? details.calleesFlamegraph,
    ];
    if (!graphs[0]?.levels?.[1])
      throw new Notice(
        "The view leaves no repaired stack with this function",
        "Its samples are filtered out for frames that were inferred.",
        { "Show the stacks as recorded": () => update({ asRecorded: "true" }) },
      );
    flames = graphs.map((graph = {}) => readFlameGraph(graph, measure, true));
    const { self, baselineSelf } = flames[1].root;
    Object.assign(flames[0].root, { self, baselineSelf });
    moveSelfToLeaves(flames[0]);
    flames.forEach((flame, i) => {
      halves[i].root.style.flexGrow = `${Math.min(flame.levels.length, 20) + 4}`;
      halves[i].canvas.show(flame);
    });
    fill(
      status,
      ...statusParts(
        describeShare(details, measure),
        describeScale(measure),
        measure.compares && changeKey(),
        flames.some((flame) => flame.hasInferred) && inferredKey(),
        "Double-click a function to put it in the middle",
        reset,
      ),
    );
  }

  return {
    root: pane.root,
    /** @param {import("../data/query.js").Query} query */
    update(query) {
      pane.load(
        [query, state.function, state.flameNodes],
        (signal) => load(query, signal),
        decorate,
      );
      decorate();
    },
  };
}
