// The row above the view: its tabs, the search, and the options that rewrite stacks.
import {
  button,
  el,
  field,
  fill,
  menu,
  select,
  set,
  setChoices,
  setValue,
  textInput,
} from "../base/dom.js";
import { state, update } from "../base/state.js";
import { VIEW_KEYS } from "../data/query.js";

export const TABS = {
  flame: "Flame graph",
  graph: "Call graph",
  functions: "Functions",
  sandwich: "Sandwich",
};

const VIEW_LABELS = {
  invert: "Leaf first",
  packageName: "Packages",
  runtime: "Runtime",
  focus: "Focus",
  ignore: "Ignore",
  hide: "Hide",
  middleOut: "Middle out",
  asRecorded: "As recorded",
};
const RUNTIMES = [
  ["", "None"],
  ["go", "Go: hide its frames"],
  ["java", "Java"],
  ["nodejs", "Node.js"],
  ["nodejs-package", "Node.js packages"],
];
const NODE_LIMITS = {
  flameNodes: ["1024", "4096", "16384", "65536", "-1"],
  graphNodes: ["10", "20", "30", "50", "80", "150", "300"],
};
const TYPING_PAUSE_MS = 120;

/** @param {"invert" | "packageName" | "asRecorded" | "panel"} key */
export function toggle(key, on = "true") {
  update({ [key]: state[key] ? "" : on });
}

function viewMenu() {
  /** @param {"invert" | "packageName" | "asRecorded"} key @param {string} hint */
  const box = (key, hint) =>
    field(
      VIEW_LABELS[key],
      el(
        "span",
        { class: "group muted" },
        el("input", {
          type: "checkbox",
          checked: Boolean(state[key]),
          onchange: () => toggle(key),
        }),
        hint,
      ),
    );
  /** @param {"focus" | "ignore" | "hide" | "middleOut"} key @param {string} placeholder */
  const text = (key, placeholder) =>
    field(
      VIEW_LABELS[key],
      textInput(VIEW_LABELS[key], {
        class: "code",
        placeholder,
        value: state[key],
        onchange: (event) => update({ [key]: event.target.value }),
      }),
    );
  const runtime = select("Runtime", (name) => update({ runtime: name }));
  setChoices(runtime, RUNTIMES, state.runtime);
  return [
    box("invert", "turn the flame graph over"),
    box("packageName", "group leaves by package"),
    box("asRecorded", "leave out inferred frames"),
    field("Runtime", runtime),
    text("focus", "keep stacks that match"),
    text("ignore", "drop stacks that match"),
    text("hide", "take out frames that match"),
    text("middleOut", "start at such a frame"),
    el("p", { class: "muted" }, "Focus, Ignore and Hide are regular expressions."),
  ];
}

/** What is in force, each with a way out. */
function viewChips() {
  return VIEW_KEYS.filter((key) => state[key]).map((key) => {
    const text = state[key] === "true" ? VIEW_LABELS[key] : `${VIEW_LABELS[key]}: ${state[key]}`;
    return button(el("span", {}, text), () => update({ [key]: "" }), {
      class: "chip",
      title: `Remove ${text}`,
    });
  });
}

/** @param {HTMLElement} root */
export function toolbarControls(root) {
  const tabs = Object.entries(TABS).map(([tab, label], i) =>
    button(label, () => update({ tab }), {
      role: "tab",
      "data-tab": tab,
      title: `${label} (${i + 1})`,
    }),
  );
  let typing = 0;
  const search = textInput("Search", {
    id: "search",
    type: "search",
    class: "code",
    placeholder: "Search  /",
  });
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => update({ search: search.value }, { replace: true }), TYPING_PAUSE_MS);
  });
  const limitKey = () => (state.tab === "graph" ? "graphNodes" : "flameNodes");
  const nodes = select("Node limit", (limit) => update({ [limitKey()]: limit }), { id: "nodes" });
  const chips = el("span", { class: "group grow chips" });
  const panel = button("Panel", () => toggle("panel", "off"), {
    title: "Show or hide the panel (p)",
  });
  fill(
    root,
    el("div", { role: "tablist", "aria-label": "View" }, ...tabs),
    search,
    menu("View", viewMenu, { id: "view-menu" }).root,
    nodes,
    chips,
    panel,
  );

  return () => {
    for (const tab of tabs) set(tab, { "aria-selected": String(tab.dataset.tab === state.tab) });
    setValue(search, state.search);
    const limits = [...new Set([...NODE_LIMITS[limitKey()], state[limitKey()]])].map((limit) => [
      limit,
      `${limit === "-1" ? "All" : Number(limit).toLocaleString("en-US")} nodes`,
    ]);
    setChoices(nodes, limits, state[limitKey()]);
    nodes.hidden = state.tab === "functions";
    fill(chips, ...viewChips());
    set(panel, { "aria-pressed": String(!state.panel) });
  };
}
