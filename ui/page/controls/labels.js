// The label picker: matchers as text, and a menu of the names and values that there are.
import { button, el, fill, menu, select, setChoices, setValue, textInput } from "../base/dom.js";
import { Notice, Pane } from "../base/pane.js";
import { state, update } from "../base/state.js";
import { call } from "../data/api.js";
import { currentQuery, currentWindow } from "../data/query.js";
import { matchersOf, selectorOf, withLabel } from "../data/selectors.js";

const MOST_VALUES = 200;

/** @typedef {"labels" | "baselineLabels"} Key */

/** The service and the times whose labels this field can match. @param {Key} key */
function scopeOf(key) {
  const baseline = key === "baselineLabels" ? currentQuery().baseline : undefined;
  const { start, end } = baseline ?? currentWindow();
  const service = (baseline && state.baselineService) || state.service;
  return { matchers: [selectorOf(service, "")], start, end };
}

/** Those that people gave. @param {Key} key @param {AbortSignal} signal */
export async function labelNames(key, signal) {
  const { names = [] } = await call("LabelNames", scopeOf(key), signal);
  return names.filter((name) => !name.startsWith("__"));
}

/** @param {Key} key @param {(name: string, value: string) => void} choose */
function browser(key, choose) {
  const values = new Pane("list");
  const names = select("Label", listValues);
  const filter = textInput("Filter the values", {
    placeholder: "Filter the values",
    oninput: show,
  });
  /** @type {string[]} */
  let known = [];

  function show() {
    const found = known.filter((value) => value.toLowerCase().includes(filter.value.toLowerCase()));
    const more = found.length - MOST_VALUES;
    fill(
      values.content,
      ...found
        .slice(0, MOST_VALUES)
        .map((value) => button(value, () => choose(names.value, value))),
      more > 0 && el("p", { class: "muted" }, `${more} more: type to narrow them`),
    );
  }

  /** @param {string} name */
  function listValues(name) {
    values.load(name, async (signal) => {
      known = (await call("LabelValues", { name, ...scopeOf(key) }, signal)).names ?? [];
      show();
    });
  }

  values.load("", async (signal) => {
    const found = (await labelNames(key, signal)).filter((name) => name !== "service_name");
    if (!found.length) throw new Notice("No labels", "These profiles have only their service.");
    setChoices(
      names,
      found.map((name) => [name, name]),
      found[0],
    );
    listValues(found[0]);
  });
  return [el("div", { class: "group" }, names, filter), values.root];
}

/** @param {Key} key @param {string} label @param {string} placeholder */
export function labelPicker(key, label, placeholder) {
  const input = textInput(label, {
    id: key,
    class: "code grow",
    placeholder,
    onchange() {
      // For the baseline, "{}" is no labels, and "" is the same as the selection's.
      input.value = matchersOf(input.value).join(", ") || input.value.trim();
      update({ [key]: input.value });
    },
  });
  const { root } = menu(
    "Labels",
    (close) =>
      browser(key, (name, value) => {
        close();
        update({ [key]: withLabel(state[key] || state.labels, name, value) });
      }),
    { id: `${key}-menu` },
  );
  return {
    root: el("span", { class: "group joined grow labels" }, root, input),
    update: () => setValue(input, state[key]),
  };
}
