// Saving what is shown as a file.
import { button, el, menu } from "../base/dom.js";
import { toastFailure } from "../base/overlay.js";
import { toNotice } from "../base/pane.js";
import { state } from "../base/state.js";
import { call, request } from "../data/api.js";
import { measureOfTable } from "../data/measure.js";
import { currentQuery, exportPath, requestOf } from "../data/query.js";
import { nameOf } from "../data/uploads.js";
import { tableAsText } from "../views/functions.js";

/** @typedef {import("../data/query.js").Query} Query */

/**
 * @typedef {object} Choice
 * @property {string} label
 * @property {string} [format] the server's; without one it is the page's own table
 * @property {"flameNodes" | "graphNodes"} [nodes] the limit that it has on the page
 * @property {"dropped" | "listed"} [baseline] unless the format shows changes
 */

/** @type {Choice[]} */
const CHOICES = [
  { format: "svg", label: "Flame graph (SVG)", nodes: "flameNodes" },
  { format: "callgraph-svg", label: "Call graph (SVG)", nodes: "graphNodes" },
  { format: "dot", label: "Call graph (DOT)", nodes: "graphNodes" },
  { label: "Functions (text)" },
  { format: "pprof", label: "pprof", baseline: "dropped" },
  { format: "folded", label: "Folded stacks", baseline: "listed" },
  { format: "speedscope", label: "speedscope", baseline: "dropped" },
  { format: "flamebearer", label: "Flamebearer JSON", nodes: "flameNodes", baseline: "listed" },
];
const KEEP_DOWNLOAD_MS = 60_000;

/**
 * It is fetched, not linked to, since a link cannot carry the tenant or the token.
 * @param {Query} shown @param {Choice} choice
 */
async function fetchFile(shown, { format, nodes, baseline }) {
  if (!format) return { content: await tableAsText(shown), ending: ".txt" };
  const query = baseline === "dropped" ? { ...shown, baseline: undefined } : shown;
  const path = exportPath(query, format, {
    ...(nodes && { maxNodes: state[nodes] }),
    ...(query.baseline && baseline === "listed" && { scaleBaseline: "true" }),
  });
  const [response, table] = await Promise.all([
    request(path, {}),
    call("SelectFunctions", requestOf(query, { limit: 1 })),
  ]);
  measureOfTable(query, table); // it refuses a side that has no samples, as the views do
  const disposition = response.headers.get("Content-Disposition") ?? "";
  return { content: await response.blob(), ending: /"profile(.*)"/.exec(disposition)?.[1] ?? "" };
}

/** @param {Choice} choice */
async function save(choice) {
  try {
    const name = `${nameOf(state.service)}-${state.type.split(":")[1]}`;
    const { content, ending } = await fetchFile(currentQuery(), choice);
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    el("a", { href, download: name + ending }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_DOWNLOAD_MS);
  } catch (error) {
    toastFailure("Nothing was saved", toNotice(error));
  }
}

/** @param {Choice} choice @param {() => void} close */
function entry(choice, close) {
  const remark = state.compare && choice.baseline === "dropped" ? ", without the baseline" : "";
  return button(choice.label + remark, () => {
    close();
    save(choice);
  });
}

export function exportMenu() {
  /** @param {() => void} close */
  const content = (close) => [
    el("div", { class: "list" }, ...CHOICES.map((choice) => entry(choice, close))),
  ];
  return menu("Export", content, { id: "export" }).root;
}
