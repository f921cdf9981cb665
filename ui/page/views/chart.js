// Values over time as bars, on which a range can be dragged. It is laid out in percentages, and so
// needs no redrawing when its size changes.
import { el, fill, set, svgEl } from "../base/dom.js";
import { hideTooltip, showTooltip } from "../base/overlay.js";
import { state, update } from "../base/state.js";
import { formatRange, formatTick, roundStep, zoneOffset } from "../base/time.js";
import { formatValue } from "../base/units.js";
import { compareWith } from "../controls/baseline.js";
import { call, number } from "../data/api.js";
import { currentWindow } from "../data/query.js";

/** @typedef {import("../base/time.js").Range} Range */
/** @typedef {Awaited<ReturnType<typeof fetchSeries>>} History */

const COLOURS = 8,
  SHORTEST_DRAG = 4;

/** Types that say how much there is at a moment: adding up their profiles would mean nothing. */
const LEVELS = /^[^:]*:(inuse_|goroutine|live|threadcreate)/;

/**
 * Over the whole window, in about `count` steps. Each value is of the step that ends at its time.
 * @param {import("../data/query.js").Query} query
 * @param {object} more
 * @param {number} count
 * @param {AbortSignal} signal
 */
export async function fetchSeries({ selection, unit }, more, count, signal) {
  const window = currentWindow(),
    step = roundStep(window, count),
    isLevel = LEVELS.test(selection.profileTypeID);
  const { series = [] } = await call(
    "SelectSeries",
    {
      ...selection,
      ...more,
      step: step / 1000,
      start: (Math.floor(window.start / step) + 1) * step,
      end: Math.ceil(window.end / step) * step,
      aggregation: `TIME_SERIES_AGGREGATION_TYPE_${isLevel ? "AVERAGE" : "SUM"}`,
    },
    signal,
  );
  /**
   * @type {{label: string | undefined, values: Map<number, number>}[]} no label for all the rest
   */
  const groups = [];
  series.forEach(({ labels, points = [] }, rank) => {
    const isRest = rank >= COLOURS - 1 && series.length > COLOURS;
    const { values } = (groups[Math.min(rank, COLOURS - 1)] ??= {
      label: isRest ? undefined : (labels?.[0]?.value ?? ""),
      values: new Map(),
    });
    for (const { timestamp, value = 0 } of points)
      values.set(number(timestamp), value + (values.get(number(timestamp)) ?? 0));
  });
  const per = isLevel ? "a profile" : `in ${formatValue("ms", step).replace(/\.0+ /, " ")}`;
  return { window, step, unit, per, groups };
}

/** @param {number} rank */
export function swatch(rank) {
  return el("i", { class: `swatch series-${rank}` });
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
    const { window, step, groups, unit, per } = (this.#history = history);
    /** @type {Map<number, number>} */
    const sums = new Map();
    const pieces = groups.flatMap(({ values }, rank) =>
      [...values].map(([time, value]) => {
        const top = value + (sums.get(time) ?? 0);
        sums.set(time, top);
        return { time, value, top, rank };
      }),
    );
    const peak = Math.max(...sums.values(), 0),
      height = 76 / (peak || 1);
    fill(
      this.#bars,
      ...pieces.map(({ time, value, top, rank }) =>
        svgEl("rect", {
          class: `series-${rank}`,
          ...this.#across({ start: time - step * 0.92, end: time - step * 0.08 }),
          y: `${100 - top * height}%`,
          height: `${value * height}%`,
        }),
      ),
    );
    this.#peak.textContent = peak ? `peak ${formatValue(unit, peak)} ${per}` : "no samples";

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
    showTooltip(
      event,
      heading,
      el(
        "table",
        {},
        ...history.groups.map(({ label, values }, rank) =>
          el(
            "tr",
            {},
            el("th", {}, swatch(rank), label ?? "others"),
            el("td", {}, formatValue(history.unit, values.get(range.end) ?? 0)),
          ),
        ),
      ),
    );
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const pressed = this.#pressed;
    this.#pressed = undefined;
    if (!pressed || !this.#history) return;
    const { start, end } = this.#between(this.#history, pressed, event);
    if (!isDrag(pressed, event)) update({ range: "" });
    else update(pressed.shiftKey ? compareWith(start, end) : { range: `${start}-${end}` });
  }
}

/** @param {PointerEvent} from @param {PointerEvent} to */
function isDrag(from, to) {
  return Math.abs(to.clientX - from.clientX) >= SHORTEST_DRAG;
}
