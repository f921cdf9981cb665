// The call graph tab: Graphviz's drawing, or without Graphviz the same graph as tables.
import { button, el, fill, set } from "../base/dom.js";
import { searchExpression, shortName } from "../base/names.js";
import { hideTooltip, showTooltip } from "../base/overlay.js";
import { Notice, Pane } from "../base/pane.js";
import { state, update } from "../base/state.js";
import { counted, formatValue } from "../base/units.js";
import { call, number, request } from "../data/api.js";
import { hasInferred, measureOf } from "../data/measure.js";
import { exportPath, requestOf } from "../data/query.js";
import { ServerError } from "../data/refusals.js";
import { Cursor } from "../graph/cursor.js";
import { readDrawing } from "../graph/drawing.js";
import { Viewport } from "../graph/viewport.js";
import {
  briefRows,
  describeScale,
  describeTotal,
  functionLink,
  nameCell,
  section,
  shortNameCell,
  statusParts,
} from "./cells.js";
import { filterBy } from "./details.js";

/** @typedef {import("../data/query.js").Query} Query */
/** @typedef {import("../graph/drawing.js").Drawing} Drawing */

const TABLE_ROWS = 40;

/** Nothing if the server has no Graphviz. @param {Query} query @param {AbortSignal} signal */
async function fetchPicture(query, signal) {
  try {
    const path = exportPath(query, "callgraph-svg", { maxNodes: state.graphNodes });
    const response = await request(path, { signal });
    return await response.text();
  } catch (error) {
    if (error instanceof ServerError && error.code === "unimplemented") return undefined;
    throw error;
  }
}

/**
 * @param {import("../data/messages.js").CallGraph} graph
 * @param {import("../data/measure.js").Measure} measure
 */
function tables({ nodes = [], edges = [] }, measure) {
  return [
    el(
      "p",
      { class: "banner", role: "alert" },
      "The server has no Graphviz, so the call graph is shown as tables. To draw it, install the package graphviz there.",
    ),
    section(
      "Functions, by total",
      nodes,
      (node) => briefRows([nameCell(functionLink(node.name))], node, measure),
      TABLE_ROWS,
    ),
    section(
      "Calls; ⇢ passes through functions left out",
      edges.sort((a, b) => number(b.weight) - number(a.weight)),
      (edge) =>
        briefRows(
          [
            shortNameCell(nodes[edge.caller ?? 0].name),
            el("td", {}, number(edge.direct) < number(edge.weight) ? "⇢" : "→"),
            shortNameCell(nodes[edge.callee ?? 0].name),
          ],
          edge,
          measure,
        ),
      TABLE_ROWS,
    ),
  ];
}

/**
 * @param {Drawing} drawing
 * @param {import("../data/messages.js").CallGraph} graph
 * @param {string} unit
 */
function attachListeners({ nodes, edges }, graph, unit) {
  const inferred = new Map(
    graph.nodes
      ?.filter(hasInferred)
      .map((node) => [node.name, `; inferred ${formatValue(unit, number(node.inferred))}`]),
  );
  /** @param {string} name @param {string} values */
  const hover = (name, values) => ({
    onpointermove: (/** @type {PointerEvent} */ event) =>
      showTooltip(event, el("div", { class: "name" }, name), values),
    onpointerleave: hideTooltip,
  });
  for (const [i, { element, name, values }] of nodes.entries())
    set(element, {
      id: `node-${i}`,
      role: "button",
      "aria-label": `${name}: ${values}`,
      ...hover(name, values + (inferred.get(name) ?? "")),
      "data-function": name,
      onclick: () => update({ function: name }),
    });
  for (const { element, ends, values } of edges)
    set(element, hover(ends.map(({ name }) => shortName(name)).join(" → "), values));
}

/**
 * Dims all but the chosen function and its neighbours, and marks the search.
 * @param {Drawing} drawing
 */
function highlight({ nodes, edges }) {
  const chosen = nodes.find(({ name }) => name === state.function);
  const near = edges.filter(({ ends }) => chosen && ends.includes(chosen));
  const expression = state.search ? searchExpression(state.search) : undefined;
  for (const edge of edges)
    edge.element.classList.toggle("far", Boolean(chosen) && !near.includes(edge));
  for (const node of nodes) {
    const { classList } = node.element,
      matches = Boolean(expression?.test(node.name));
    classList.toggle("chosen", node === chosen);
    classList.toggle("match", matches);
    classList.toggle(
      "far",
      Boolean(chosen) &&
        node !== chosen &&
        !matches &&
        !near.some(({ ends }) => ends.includes(node)),
    );
  }
  return { chosen, matches: nodes.filter(({ name }) => expression?.test(name)) };
}

/** @param {Drawing} drawing @param {ReturnType<typeof highlight>} marks */
function describeDrawing({ legend }, { chosen, matches }) {
  const focus = () => filterBy("focus", state.function);
  return statusParts(
    state.function &&
      !chosen &&
      button(`${shortName(state.function)} is left out: focus on it`, focus, {
        class: "link more",
      }),
    state.search &&
      (matches.length
        ? `The search finds ${counted(matches.length, "drawn function")}`
        : "The search finds no drawn function"),
    ...legend,
  );
}

/** Enter on the chosen function does what a double click does. @param {{name: string}} node */
function choose({ name }) {
  if (name === state.function) filterBy("focus", name);
  else update({ function: name });
}

/** What a graph is of. A refresh moves its times, and leaves this as it is. @param {Query} query */
function subjectOf({ selection, baseline, divisor }) {
  const { from, until, range, baselineFrom, baselineUntil, graphNodes } = state;
  const sides = [selection, baseline].map((side) => side && { ...side, start: 0, end: 0 });
  return JSON.stringify([
    sides,
    divisor,
    from,
    until,
    range,
    baselineFrom,
    baselineUntil,
    graphNodes,
  ]);
}

export function callGraphView() {
  const viewport = new Viewport("Call graph"),
    cursor = new Cursor(viewport),
    status = el("div", { class: "status" });
  const zoom = el(
    "div",
    { class: "group joined zoom" },
    button("+", () => viewport.zoom(1.25), { "aria-label": "Zoom in" }),
    button("−", () => viewport.zoom(0.8), { "aria-label": "Zoom out" }),
    button("Fit", () => viewport.fit()),
  );
  const pane = new Pane("column");
  /** @type {Drawing | undefined} */
  let drawing;
  let subject = "";
  /** What the viewport was last moved for. */
  let placed = { subject: "", chosen: "", search: "" };

  // The first click has begun to move the node away, so the second is not sent to it.
  let clicked = false;
  viewport.root.addEventListener("click", ({ detail, target }) => {
    if (detail === 1) clicked = Boolean(/** @type {Element} */ (target).closest(".node"));
    else if (clicked) filterBy("focus", placed.chosen);
  });

  /** @param {KeyboardEvent} event */
  function press(event) {
    if (!drawing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (cursor.press(event.key, drawing, { ...highlight(drawing), choose })) event.preventDefault();
  }
  viewport.root.addEventListener("keydown", press, { capture: true }); // before the viewport pans

  function decorate() {
    if (!drawing || !viewport.root.clientWidth) return; // it cannot be measured while out of sight
    const marks = highlight(drawing),
      { chosen, matches } = marks;
    fill(status, ...describeDrawing(drawing, marks));
    // Only now is it known how much room the status leaves.
    const isNew = placed.subject !== subject;
    if (isNew) viewport.start(drawing.nodes[0].element);
    if (chosen && (isNew || placed.chosen !== state.function)) viewport.centre(chosen.element);
    else if (matches.length && (isNew || placed.search !== state.search))
      viewport.centre(matches[0].element);
    placed = { subject, chosen: state.function, search: state.search };
  }

  /** @param {Query} query @param {AbortSignal} signal */
  async function load(query, signal) {
    const message = requestOf(query, { maxNodes: state.graphNodes });
    const asked = subjectOf(query);
    const [{ callGraph: graph = {}, scaling }, picture] = await Promise.all([
      call("SelectCallGraph", message, signal),
      fetchPicture(query, signal),
    ]);
    const measure = measureOf(query, graph.total, graph.baselineTotal, scaling);
    if (!graph.nodes)
      throw new Notice("There are no functions to draw", "None of these samples has a frame.");
    const names = graph.nodes.map(({ name }) => name);
    drawing = picture ? readDrawing(picture, names) : undefined;
    subject = asked;
    cursor.moveTo(undefined);
    if (!drawing)
      return void fill(
        pane.content,
        el("div", { class: "scroller sheet" }, ...tables(graph, measure)),
        el(
          "div",
          { class: "status" },
          ...statusParts(describeTotal(measure), describeScale(measure)),
        ),
      );
    attachListeners(drawing, graph, query.unit);
    viewport.show(drawing.root);
    if (!viewport.root.parentNode) fill(pane.content, viewport.root, zoom, status);
  }

  return {
    root: pane.root,
    /** @param {Query} query */
    update(query) {
      pane.load([query, state.graphNodes], (signal) => load(query, signal), decorate);
      decorate();
    },
  };
}
