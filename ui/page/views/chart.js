// Values over time as bars, on which a range can be dragged. It is laid out in percentages, and so
// needs no redrawing when its size changes.
import { el, fill, set, svgEl } from "../base/dom.js";
import { hideTooltip, showTooltip } from "../base/overlay.js";
import { state, update } from "../base/state.js";
import { formatRange, formatTick, roundStep, zoneOffset } from "../base/time.js";
import { formatCell, formatValue } from "../base/units.js";
import { compareWith, moveSelection } from "../controls/baseline.js";
import { hatchedSwatch } from "./cells.js";

/** @typedef {import("../base/time.js").Range} Range */
/** @typedef {import("../data/history.js").History} History */

const SHORTEST_DRAG = 4;

/** @param {number} rank */
export function swatch(rank) {
  return el("i", { class: `swatch series-${rank}` });
}

/**
 * The parts of each bar, stacked. Where the whole is known apart from them, they share its height.
 * @param {History} history
 */
function stack({ groups, whole }) {
  /** @type {Map<number, number>} */
  const sums = new Map();
  const pieces = groups.flatMap(({ values, isInferred }, rank) =>
    [...values].map(([time, value]) => {
      const top = value + (sums.get(time) ?? 0);
      sums.set(time, top);
      return { time, value, top, rank, isInferred };
    }),
  );
  return pieces.map((piece) => {
    const sum = sums.get(piece.time) ?? 0,
      fit = sum && (whole?.get(piece.time) ?? sum) / sum;
    return { ...piece, value: piece.value * fit, top: piece.top * fit };
  });
}

/** @param {History} history @param {ReturnType<typeof stack>} pieces */
function describePeak({ unit, step, isLevel }, pieces) {
  if (!pieces.length) return "no samples";
  const measured = pieces.filter(({ isInferred }) => !isInferred);
  const [peak, withInferred] = [measured, pieces].map((some) =>
    formatValue(unit, Math.max(...some.map(({ top }) => top))),
  );
  const per = isLevel ? "" : ` in ${formatValue("ms", step).replace(/\.0+ /, " ")}`;
  return `peak ${peak}${per}${withInferred === peak ? "" : `; ${withInferred} with what is inferred`}`;
}

/** Of the step that ends at `time`. @param {History} history @param {number} time */
function valueTable({ groups, whole, unit }, time) {
  /** @param {Map<number, number>} values @param {import("../base/dom.js").Child[]} label */
  const row = (values, ...label) => {
    const value = values.get(time);
    const text = value === undefined ? "–" : formatCell(unit, value);
    return el("tr", {}, el("th", {}, ...label), el("td", {}, text));
  };
  return el(
    "table",
    {},
    ...groups.map(({ label, values, isInferred }, rank) =>
      row(values, isInferred ? hatchedSwatch() : swatch(rank), label ?? "others"),
    ),
    whole && row(whole, "All"),
  );
}

export class Chart {
  #bars = svgEl("g");
  #baseline = svgEl("rect", { class: "band baseline", height: "100%" });
  #selected = svgEl("rect", { class: "band selected", height: "100%" });
  #plot = svgEl("svg", { class: "plot" }, this.#baseline, this.#selected, this.#bars);
  #peak = el("span", { class: "peak" });
  #axis = el("div", { class: "axis" });
  /** @type {History | undefined} */
  #history;
  /** @type {PointerEvent | undefined} */
  #pressed;
  #ticks;

  /** @param {number} ticks about how many times to name */
  constructor(ticks) {
    this.#ticks = ticks;
    this.root = el("div", { class: "chart" }, this.#plot, this.#peak, this.#axis);
    set(this.#plot, {
      onpointerdown: (event) => {
        if (event.button) return;
        this.#pressed = event;
        this.#plot.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => this.#move(event),
      onpointerup: (event) => this.#release(event),
      onpointercancel: () => (this.#pressed = undefined),
      onpointerleave: hideTooltip,
    });
  }

  /** @param {History} history */
  show(history) {
    const { window, step } = (this.#history = history);
    const pieces = stack(history);
    const height = 76 / (Math.max(...pieces.map(({ top }) => top), 0) || 1);
    fill(
      this.#bars,
      ...pieces.map(({ time, value, top, rank, isInferred }) =>
        svgEl("rect", {
          ...(isInferred
            ? { class: "inferred", fill: "url(#hatching)" }
            : { class: `series-${rank}` }),
          ...this.#across({ start: time - step * 0.92, end: time - step * 0.08 }),
          y: `${100 - top * height}%`,
          height: `${value * height}%`,
        }),
      ),
    );
    this.#peak.textContent = describePeak(history, pieces);

    const every = roundStep(window, Math.min(this.#ticks, innerWidth / 90)),
      offset = zoneOffset(window.start);
    fill(this.#axis);
    for (
      let time = Math.ceil((window.start + offset) / every) * every - offset;
      time < window.end;
      time += every
    )
      this.#axis.appendChild(el("span", {}, formatTick(time, every))).style.left = this.#across({
        start: time,
        end: time,
      }).x;
  }

  /** @param {import("../data/query.js").Query} query */
  mark({ selection, baseline }) {
    this.#place(this.#selected, state.range ? selection : undefined);
    this.#place(this.#baseline, state.baselineFrom ? baseline : undefined);
  }

  /** @param {Range} range */
  #across({ start, end }) {
    const { window = { start: 0, end: 1 } } = this.#history ?? {},
      scale = 100 / (window.end - window.start);
    return { x: `${(start - window.start) * scale}%`, width: `${(end - start) * scale}%` };
  }

  /** @param {SVGElement} band @param {Range | undefined} range */
  #place(band, range) {
    set(band, range ? this.#across(range) : { width: 0 });
  }

  /**
   * The whole steps from one pointer to the other.
   * @param {History} history
   * @param {PointerEvent[]} ends
   */
  #between({ window, step }, ...ends) {
    const { left, width } = this.#plot.getBoundingClientRect();
    const times = ends.map(
      ({ clientX }) =>
        window.start +
        Math.min(Math.max((clientX - left) / width, 0), 1) * (window.end - window.start),
    );
    return {
      start: Math.floor(Math.min(...times) / step) * step + 1,
      end: (Math.floor(Math.max(...times) / step) + 1) * step,
    };
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const history = this.#history,
      pressed = this.#pressed;
    if (!history) return;
    const range = this.#between(history, pressed ?? event, event);
    const heading = el(
      "div",
      { class: "muted" },
      formatRange({ ...range, start: range.start - 1 }).replaceAll(".000", ""),
    );
    if (pressed) {
      if (isDrag(pressed, event))
        this.#place(pressed.shiftKey ? this.#baseline : this.#selected, range);
      return showTooltip(event, heading);
    }
    showTooltip(event, heading, valueTable(history, range.end));
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const pressed = this.#pressed;
    this.#pressed = undefined;
    if (!pressed || !this.#history) return;
    const { start, end } = this.#between(this.#history, pressed, event);
    if (!isDrag(pressed, event)) update({ range: "" });
    else if (pressed.shiftKey) update(compareWith(start, end));
    else moveSelection({ range: `${start}-${end}` });
  }
}

/** @param {PointerEvent} from @param {PointerEvent} to */
function isDrag(from, to) {
  return Math.abs(to.clientX - from.clientX) >= SHORTEST_DRAG;
}
