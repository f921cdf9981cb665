// The timeline above the views.
import { button, el, fill, select, setChoices } from "../base/dom.js";
import { Pane } from "../base/pane.js";
import { state, update } from "../base/state.js";
import { formatRange } from "../base/time.js";
import { moveSelection } from "../controls/baseline.js";
import { labelNames } from "../controls/labels.js";
import { fetchHistory } from "../data/history.js";
import { currentWindow, isOfFile } from "../data/query.js";
import { withLabel } from "../data/selectors.js";
import { statusParts } from "./cells.js";
import { Chart, swatch } from "./chart.js";

/** @param {string | undefined} value @param {number} rank */
function legendEntry(value, rank) {
  if (value === undefined) return el("span", {}, swatch(rank), "others");
  const only =
    state.by === "service_name" && !isOfFile()
      ? { service: value }
      : { labels: withLabel(state.labels, state.by, value) };
  return button(el("span", {}, swatch(rank), value || "(none)"), () => update(only), {
    class: "link",
    title: `Show only ${value || "(none)"}`,
  });
}

function zoomOut() {
  const { start, end } = currentWindow(),
    length = end - start;
  const until = Math.max(Math.min(end + Math.round(length / 2), Date.now()), end);
  moveSelection({ from: `${Math.max(until - 2 * length, 0)}`, until: `${until}` });
}

/** @param {import("../base/time.js").Range} range */
function rangeControls({ start, end }) {
  const link = { class: "link more" };
  if (!state.range)
    return ["Drag to select; Shift-drag for a baseline", button("Zoom out", zoomOut, link)];
  return [
    `Selected ${formatRange({ start, end })}`,
    button("Zoom in", () => update({ from: `${start}`, until: `${end}`, range: "" }), link),
    button("Clear", () => update({ range: "" }), link),
  ];
}

export function timelineView() {
  const chart = new Chart(12);
  const by = select("Split the timeline and the table by a label", (name) => update({ by: name }), {
    id: "by",
    class: "quiet",
  });
  const legend = el("span", { class: "legend groups grow" }),
    controls = el("span", { class: "legend" });
  const pane = new Pane("strip", chart.root, el("div", { class: "caption" }, by, legend, controls));
  /** @type {import("../data/query.js").Query} */
  let latest;

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const [history, names] = await Promise.all([
      fetchHistory(latest, { by: state.by }, 120, signal),
      labelNames("labels", signal),
    ]);
    chart.show(history);
    chart.mark(latest);
    setChoices(by, [["", "Split by…"], ...names.map((name) => [name, `By ${name}`])], state.by);
    fill(
      legend,
      ...(state.by ? history.groups.map(({ label }, rank) => legendEntry(label, rank)) : []),
    );
  }

  return {
    root: pane.root,
    /** @param {import("../data/query.js").Query} query */
    update(query) {
      latest = query;
      pane.load([{ ...query.selection, ...currentWindow() }, state.by], load);
      chart.mark(query);
      fill(controls, ...statusParts(...rangeControls(query.selection)));
    },
  };
}
