// The second row, when comparing: what the selection is compared with.
import { button, el, fill, select, setChoices } from "../base/dom.js";
import { toast } from "../base/overlay.js";
import { NO_COMPARISON, NO_TIMES, state, update } from "../base/state.js";
import { DAY, HOUR, roundStep } from "../base/time.js";
import { serviceChoices, typesOf } from "../data/catalog.js";
import { currentQuery, isOfFile } from "../data/query.js";
import { uploadOf, uploads } from "../data/uploads.js";
import { labelPicker } from "./labels.js";
import { rangePicker } from "./range.js";

/** @typedef {import("../data/query.js").Query} Query */
/** @typedef {import("../data/catalog.js").Catalog} Catalog */

const DIVISORS = [
  ["series-second", "Per instance and second"],
  ["second", "Per second"],
  ["share", "By share of the total"],
  ["none", "By plain sums"],
];

/** A new comparison has the default divisor. @param {number} start @param {number} end */
export function compareWith(start, end) {
  const divisor = state.compare ? state.divisor : "";
  return { compare: "true", baselineFrom: `${start}`, baselineUntil: `${end}`, divisor };
}

/** The present type if both sides have it, or else another. @param {string[]} own @param {string[]} other */
function commonType(own, other) {
  return [state.type, ...own].find((type) => other.includes(type));
}

/**
 * With the newest other file that it can be compared with. Most files are of one moment, so halving
 * one would leave a side empty.
 * @param {string[]} own the file's types
 */
function compareFile(own) {
  const others = uploads.filter(({ service }) => service !== state.service);
  const file =
    others.find(({ types }) => types.includes(state.type)) ??
    others.find(({ types }) => commonType(own, types));
  const type = commonType(own, file?.types ?? own);
  update({ compare: "true", baselineService: file?.service ?? "", type, divisor: "none" });
  if (!file) toast("Choose a service as the baseline, or open another file of this type.");
}

/** @param {string} baselineService @param {Catalog} catalog */
function chooseService(baselineService, catalog) {
  const hasFile = isOfFile() || uploadOf(baselineService) || uploadOf(state.baselineService);
  // A service's labels would leave nothing of a file, nor a file's of a service.
  const isUnlike = baselineService && isOfFile() !== Boolean(uploadOf(baselineService));
  const baselineLabels = isUnlike && state.labels ? "{}" : "";
  // Plain sums suit two files, but not a file beside an hour of a service.
  const divisor = isOfFile() && !isUnlike ? "none" : "";
  const type = commonType(typesOf(catalog, state.service), typesOf(catalog, baselineService));
  update({
    baselineService,
    type: type ?? state.type,
    ...(hasFile && { baselineFrom: "", baselineUntil: "", baselineLabels, divisor }),
  });
}

/** A selected range against the time before it, or else half of the window against the other. */
function earlierBaseline() {
  const { start, end } = currentQuery().selection;
  if (state.range) return compareWith(start - 1 - (end - start), start - 1);
  const step = roundStep({ start, end }, 120),
    middle = Math.round((start + end) / 2 / step) * step;
  return { ...compareWith(start, middle), range: `${middle + 1}-${end}` };
}

/** Whether the same profiles are on both sides. @param {Query} query */
function sidesOverlap({ selection, baseline }) {
  return (
    baseline?.labelSelector === selection.labelSelector &&
    baseline.start < selection.end &&
    selection.start < baseline.end
  );
}

/**
 * Changes the selection's times, and moves a baseline that would then lie within them.
 * @param {Partial<import("../base/state.js").State>} changes
 */
export function moveSelection(changes, apply = update) {
  apply(changes);
  if (!state.compare || !state.baselineFrom || !sidesOverlap(currentQuery())) return;
  const instead = state.range ? "the time just before it" : "the first half, against the second";
  update(earlierBaseline(), { replace: true });
  toast(`The old baseline overlapped the new range. It is now ${instead}.`);
}

/** A file starts against another file, and anything else against an earlier time. */
export function toggleComparison() {
  if (state.compare) return update({ ...NO_COMPARISON, sort: "" });
  const file = uploadOf(state.service);
  if (file && !state.range) compareFile(file.types);
  else update(earlierBaseline());
}

function swap() {
  const { selection, baseline = selection } = currentQuery();
  const { service, labels, baselineService, baselineLabels, baselineFrom } = state;
  update({
    ...(baselineService && { service: baselineService, baselineService: service }),
    ...(baselineLabels && { labels: baselineLabels, baselineLabels: labels || "{}" }),
    ...(baselineFrom && {
      range: `${baseline.start}-${baseline.end}`,
      ...compareWith(selection.start, selection.end),
    }),
    ...(baselineService && (isOfFile() || uploadOf(baselineService)) && NO_TIMES),
  });
}

/** @returns {import("./range.js").Preset[]} */
function presets() {
  const { start, end } = currentQuery().selection;
  const shifts = {
    "Just before": end - start + 1,
    "An hour before": HOUR,
    "A day before": DAY,
    "A week before": 7 * DAY,
  };
  /** @type {import("./range.js").Preset[]} */
  const earlier = Object.entries(shifts).map(([label, by]) => [
    label,
    `${start - by}`,
    `${end - by}`,
  ]);
  const unset = isOfFile() && state.baselineService ? "Last hour" : "Same range";
  return [[unset, "", ""], ...earlier];
}

/** @param {HTMLElement} root */
export function baselineControls(root) {
  /** @type {Catalog} */
  let known = new Map();
  const service = select("Baseline service", (name) => chooseService(name, known));
  const labels = labelPicker("baselineLabels", "Baseline label matchers", "same labels");
  const range = rangePicker(
    "baseline-range",
    presets,
    () => [state.baselineFrom, state.baselineUntil],
    (baselineFrom, baselineUntil) => update({ baselineFrom, baselineUntil }),
  );
  const divisor = select("How unequal sides are compared", (name) => update({ divisor: name }), {
    id: "divisor",
  });
  const overlap = el(
    "p",
    { id: "overlap", class: "banner", role: "alert" },
    "The baseline overlaps the selection, so changes look smaller than they are. ",
    button("Compare with an earlier time", () => update(earlierBaseline()), { class: "link more" }),
  );
  fill(
    root,
    el("span", { class: "tag" }, "Baseline"),
    service,
    labels.root,
    range.root,
    divisor,
    button("Swap", swap, { title: "Exchange the selection and the baseline" }),
    overlap,
  );

  /** @param {Catalog} catalog @param {Query} query */
  return (catalog, query) => {
    known = catalog;
    overlap.hidden = !sidesOverlap(query);
    setChoices(service, [["", "Same service"], ...serviceChoices(catalog)], state.baselineService);
    setChoices(divisor, DIVISORS, state.divisor);
    range.root.hidden = Boolean(uploadOf(state.baselineService));
    labels.update();
    range.update();
  };
}
