// The time picker: usual ranges, or any two times.
import { button, el, field, menu, textInput } from "../base/dom.js";
import { toNotice } from "../base/pane.js";
import { state } from "../base/state.js";
import { formatRange, formatTime, parseRange, parseTime } from "../base/time.js";

/** @typedef {[label: string, from: string, until: string]} Preset */

/** @param {string} time */
function asTyped(time) {
  return /^\d{1,14}$/.test(time) ? formatTime(Number(time)).replace(/\.000$/, "") : time;
}

/**
 * A date as milliseconds, so that a link means the same in every time zone.
 * @param {string} typed
 */
function asStored(typed) {
  return typed.startsWith("now") ? typed : String(parseTime(typed, 0));
}

/**
 * A time of day alone, such as "10:30", takes the day of the other end, or else that of `shown`.
 * @param {string[]} typed @param {string} shown the end of the present range
 */
function withDays(typed, shown) {
  const [day] = [...typed, shown, "now"]
    .map((text) => parseTime(text, Date.now()))
    .filter((time) => !Number.isNaN(time))
    .map((time) => formatTime(time).slice(0, 10));
  return typed.map((text) => (/^\d\d?:\d\d/.test(text) ? `${day} ${text}` : text));
}

/** @param {string[]} current @param {(from: string, until: string) => void} choose */
function rangeForm(current, choose) {
  const inputs = ["From", "Until"].map((label, i) =>
    textInput(label, {
      class: "code",
      value: asTyped(current[i]),
      placeholder: "14:30, or 2025-01-31 14:30",
    }),
  );
  const problem = el("p", { class: "grown", role: "alert" });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const [from, until] = withDays(
      inputs.map((input) => input.value.trim()),
      current[1] || state.until, // a baseline may have the selection's times
    );
    try {
      parseRange(from, until, Date.now());
      choose(asStored(from), asStored(until));
    } catch (error) {
      problem.textContent = toNotice(error).hint;
    }
  }
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return el(
    "form",
    { onsubmit },
    field("From", inputs[0]),
    field("Until", inputs[1]),
    problem,
    el(
      "div",
      { class: "group" },
      el("span", { class: "muted grow" }, zone),
      el("button", {}, "Apply"),
    ),
  );
}

/**
 * @param {string} id @param {() => Preset[]} presets @param {() => string[]} current
 * @param {(from: string, until: string) => void} choose
 */
export function rangePicker(id, presets, current, choose) {
  const { root, opener } = menu(
    "Range",
    (close) => {
      /** @type {typeof choose} */
      const done = (from, until) => {
        close();
        choose(from, until);
      };
      const buttons = presets().map(([label, from, until]) =>
        button(label, () => done(from, until)),
      );
      return [el("div", { class: "list columns" }, ...buttons), rangeForm(current(), done)];
    },
    { id },
  );

  function describe() {
    const [from, until] = current();
    const preset = presets().find((known) => known[1] === from && known[2] === until);
    if (preset || !from) return preset?.[0] ?? "Range";
    if (/^\d{1,14},\d{1,14}$/.test(`${from},${until}`))
      return formatRange({ start: Number(from), end: Number(until) });
    return `${asTyped(from)} – ${asTyped(until)}`;
  }
  return { root, update: () => void (opener.textContent = describe()) };
}
