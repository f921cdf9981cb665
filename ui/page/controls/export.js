// Saving what is shown as a file.
import { button, el, menu } from "../base/dom.js";
import { toastFailure } from "../base/overlay.js";
import { toNotice } from "../base/pane.js";
import { state } from "../base/state.js";
import { request } from "../data/api.js";
import { currentQuery, exportPath } from "../data/query.js";
import { nameOf } from "../data/uploads.js";

/**
 * @type {{format: string, label: string, nodes?: "flameNodes" | "graphNodes", oneSide?: true}[]}
 */
const FORMATS = [
  { format: "svg", label: "Flame graph (SVG)", nodes: "flameNodes" },
  { format: "callgraph-svg", label: "Call graph (SVG)", nodes: "graphNodes" },
  { format: "dot", label: "Call graph (DOT)", nodes: "graphNodes" },
  { format: "top", label: "Top functions (text)" },
  { format: "pprof", label: "pprof", oneSide: true },
  { format: "folded", label: "Folded stacks" },
  { format: "speedscope", label: "speedscope", oneSide: true },
  { format: "flamebearer", label: "Flamebearer JSON", nodes: "flameNodes" },
];
const KEEP_DOWNLOAD_MS = 60_000;

/**
 * It is fetched, not linked to, since a link cannot carry the tenant or the token.
 * @param {(typeof FORMATS)[number]} choice
 */
async function save({ format, nodes, oneSide }) {
  try {
    const query = { ...currentQuery(), ...(oneSide && { baseline: undefined }) };
    const response = await request(exportPath(query, format, nodes ? state[nodes] : ""), {});
    const ending =
      /"profile(.*)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "";
    const href = URL.createObjectURL(
      new Blob([await response.blob()], { type: "application/octet-stream" }),
    );
    el("a", {
      href,
      download: `${nameOf(state.service)}-${state.type.split(":")[1]}${ending}`,
    }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_DOWNLOAD_MS);
  } catch (error) {
    toastFailure("Nothing was saved", toNotice(error));
  }
}

export function exportMenu() {
  return menu(
    "Export",
    (close) => [
      el(
        "div",
        { class: "list" },
        ...FORMATS.map((choice) =>
          button(
            choice.label + (choice.oneSide && state.compare ? ", without the baseline" : ""),
            () => {
              close();
              save(choice);
            },
          ),
        ),
      ),
    ],
    { id: "export" },
  ).root;
}
