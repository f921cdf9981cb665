// The flame graph tab.
import { button, el, fill } from "../base/dom.js";
import { shortName } from "../base/names.js";
import { Pane } from "../base/pane.js";
import { now, state, update } from "../base/state.js";
import { counted, formatPart, formatPercent, formatValue } from "../base/units.js";
import { number, sharedCall } from "../data/api.js";
import { nameFilter } from "../data/query.js";
import { FlameCanvas } from "../flame/canvas.js";
import { fetchFlame, openOther } from "../flame/loading.js";
import { findBar, idOf, isFunction, pathTo } from "../flame/model.js";
import { changeKey, describeScale, describeTotal, inferredKey, statusParts } from "./cells.js";
import { overviewRequests } from "./overview.js";

/** @typedef {import("../flame/model.js").Bar} Bar */
/** @typedef {import("../flame/model.js").Flame} Flame */
/** @typedef {import("../data/query.js").Query} Query */

/** `zoom` lists each `other` that has to be opened on the way to the bar, and then the bar. */
const ZOOM_SEPARATOR = ".";

/** @param {Bar} bar */
function choose(bar) {
  const steps = pathTo(bar).filter((step) => step.isOther || step === bar);
  update({ zoom: steps.map(idOf).join(ZOOM_SEPARATOR), function: isFunction(bar) ? bar.name : "" });
}

/** The last bar of `zoom` that the graph has. @param {Flame} flame */
function zoomedBar(flame) {
  const bars = state.zoom.split(ZOOM_SEPARATOR).map((id) => findBar(flame, id));
  return bars.findLast(Boolean) ?? flame.root;
}

/** @param {Bar} bar */
function isClosed(bar) {
  return bar.isOther && !bar.children.length;
}

/**
 * The figure is the server's, as the graph has lost the matches that lie in `other`.
 * @param {Query} query @param {Flame} flame @param {Bar[]} drawn the outermost that match
 * @param {AbortSignal} signal
 */
async function describeMatches(query, flame, drawn, signal) {
  const table = await sharedCall("SelectFunctions", overviewRequests(query)[0], signal);
  if (!number(table.functionsTotal)) return ["No function matches"];
  const { unit } = query,
    [measured, inferred] = [table.matchedTotal, table.matchedInferred].map(number);
  const cut = drawn.reduce((rest, bar) => rest - bar.total, measured + inferred);
  const hasCut = cut > 0 && flame.bars.some(isClosed);
  const focus = () => update({ focus: nameFilter(), zoom: "" });
  return [
    `Matches hold ${formatPart(unit, measured, number(table.total))}`,
    inferred > 0 && `, and ${formatValue(unit, inferred)} more is inferred`,
    hasCut && `; ${formatValue(unit, cut)} of that is in “other” `,
    hasCut && !state.focus && button("Focus on the matches", focus, { class: "link more" }),
  ];
}

export function flameView() {
  const canvas = new FlameCanvas({ label: "Flame graph", choose });
  const status = el("div", { class: "status" });
  const matches = new Pane("matches");
  const pane = new Pane("column", canvas.root, status);
  /** @type {{key: string, query: Query, flame: Flame} | undefined} */
  let shown;

  function decorate() {
    if (!shown) return;
    const { key, query, flame } = shown,
      { bars, root, measure } = flame;
    const zoomed = zoomedBar(flame);
    const found = canvas.mark(state.function, state.search);
    canvas.zoom(zoomed);
    if (state.search && !pane.content.hidden)
      matches.load([key, bars.length, state.search, state.focus], async (signal) => {
        fill(matches.content, ...(await describeMatches(query, flame, found, signal)));
      });
    fill(
      status,
      ...statusParts(
        describeTotal(measure),
        describeScale(measure),
        root.self > 0 && `${formatPart(measure.unit, root.self, measure.total)} has no frames`,
        counted(bars.length - 1, "node") +
          (bars.some(isClosed) ? "; click “other” for the smaller ones" : ""),
        measure.compares && changeKey(),
        flame.hasInferred && inferredKey(),
        state.search && matches.root,
        zoomed !== root &&
          `Zoomed to ${shortName(zoomed.name)} (${formatPercent(zoomed.total, measure.total)}${zoomed.inferred ? ", with what is inferred" : ""})`,
        zoomed !== root && button("Reset zoom", () => update({ zoom: "" }), { class: "link more" }),
      ),
    );
  }

  /** A zoom keeps the graph, and only adds to it. @param {Query} query @param {AbortSignal} signal */
  async function load(query, signal) {
    const key = JSON.stringify([query, state.flameNodes, now]);
    /** @param {Flame} flame */
    function show(flame) {
      shown = { key, query, flame };
      canvas.show(flame);
      return flame;
    }
    let flame = shown?.key === key ? shown.flame : show(await fetchFlame(query, signal));
    for (let bar; isClosed((bar = zoomedBar(flame)));)
      flame = show(await openOther(query, flame, bar, signal));
  }

  return {
    root: pane.root,
    /** @param {Query} query */
    update(query) {
      pane.load([query, state.flameNodes, state.zoom], (signal) => load(query, signal), decorate);
      decorate();
    },
  };
}
