// The functions tab: the top table.
import { button, el, fill, set } from "../base/dom.js";
import { Notice, Pane } from "../base/pane.js";
import { state, update } from "../base/state.js";
import { counted, formatCell } from "../base/units.js";
import { number, sharedCall } from "../data/api.js";
import { changeOfRow, hasInferred, measureOfTable } from "../data/measure.js";
import { nameFilter, requestOf } from "../data/query.js";
import {
  INFERRED_HINT,
  changeCells,
  describeScale,
  describeTotal,
  functionLink,
  nameCell,
  statusParts,
  valueCells,
} from "./cells.js";

/** @typedef {import("../data/messages.js").FunctionRow} Row */
/** @typedef {import("../data/query.js").Query} Query */
/** @typedef {import("../data/measure.js").Measure} Measure */

const ROWS = 500;

/**
 * In the order in which they are shown, after the name. Those of `change` are only in a comparison.
 * @type {{id: string, label: string, of: "self" | "total" | "inferred", change?: true}[]}
 */
const COLUMNS = [
  { id: "self", label: "Self", of: "self" },
  { id: "selfChange", label: "Change in self", of: "self", change: true },
  { id: "total", label: "Total", of: "total" },
  { id: "totalChange", label: "Change in total", of: "total", change: true },
  { id: "inferred", label: "Inferred", of: "inferred" },
];

/** `sort` is a column's ID, with "-" before it for the other way round. @param {Query} query */
function sortingOf(query) {
  const columns = COLUMNS.filter(({ change }) => !change || query.baseline);
  const wanted = state.sort.replace(/^-/, "");
  const usual = columns[query.baseline ? 1 : 0];
  const column = wanted === "name" ? undefined : (columns.find(({ id }) => id === wanted) ?? usual);
  const reversed = state.sort.startsWith("-");
  const isRanked =
    column && column.of !== "inferred" && (query.baseline ? column.change : !reversed);
  return { columns, column, id: column?.id ?? "name", reversed, isRanked };
}

/**
 * The server ranks where it can. Otherwise all rows are fetched, so that the first are the true
 * ones.
 * @param {Query} query
 */
export function tableRequest(query) {
  const { column, reversed, isRanked } = sortingOf(query);
  return requestOf(query, {
    limit: isRanked ? ROWS : -1,
    orderBy: column?.of === "total" ? "FUNCTION_ORDER_TOTAL" : "FUNCTION_ORDER_SELF",
    nameFilter: nameFilter(),
    groupBy: state.by ? [state.by] : [],
    ...(query.baseline && {
      direction: `CHANGE_DIRECTION_${reversed ? "DECREASE" : "INCREASE"}`,
    }),
  });
}

/** @param {Query} query @param {AbortSignal} signal */
async function fetchRows(query, signal) {
  const { column, reversed, isRanked } = sortingOf(query);
  const answer = await sharedCall("SelectFunctions", tableRequest(query), signal);
  const rows = answer.functions ?? [];
  if (!isRanked) {
    rows.sort((a, b) =>
      column ? number(b[column.of]) - number(a[column.of]) : a.name.localeCompare(b.name),
    );
    if (reversed) rows.reverse();
  }
  const measure = measureOfTable(query, answer, Boolean(state.by));
  return { rows: rows.slice(0, ROWS), count: number(answer.functionsTotal), measure };
}

/** @param {Query} query @param {typeof COLUMNS} columns */
function header(query, columns) {
  const { id: sorted, reversed } = sortingOf(query);
  /** @param {string} id @param {string} label */
  const cell = (id, label) =>
    el(
      "th",
      {
        colspan: id === "name" ? 1 : 2,
        class: id === "name" && "name",
        title: id === "inferred" && INFERRED_HINT,
        "aria-sort": id === sorted && (reversed === (id === "name") ? "descending" : "ascending"),
      },
      button(label, () => update({ sort: id === sorted && !reversed ? `-${id}` : id }), {
        class: "link",
      }),
    );
  return el(
    "tr",
    {},
    ...columns.map(({ id, label }) => cell(id, label)),
    state.by && el("th", { class: "label" }, state.by),
    cell("name", "Function"),
  );
}

/** In a comparison, the baseline's stands in place of the share. @param {Row} row @param {Measure} measure */
function inferredCells(row, measure) {
  if (!hasInferred(row)) return [el("td", { colspan: 2 })];
  const [value, share] = valueCells(row.inferred, measure);
  if (!measure.compares) return [value, share];
  const before = formatCell(measure.unit, number(row.baselineInferred) * measure.scale);
  return [value, el("td", { class: "muted" }, `${measure.rate ? "baseline" : "was"} ${before}`)];
}

/** @param {Row} row @param {typeof COLUMNS} columns @param {Measure} measure */
function rowElement(row, columns, measure) {
  return el(
    "tr",
    { "data-function": row.name },
    ...columns.flatMap(({ of, change }) => {
      if (of === "inferred") return inferredCells(row, measure);
      return change ? changeCells(changeOfRow(row, of, measure)) : valueCells(row[of], measure);
    }),
    state.by && el("td", { class: "label" }, row.labels?.[0]?.value ?? ""),
    nameCell(functionLink(row.name)),
  );
}

/** @param {Query} query @param {AbortSignal} signal */
async function makeTable(query, signal) {
  const { rows, count, measure } = await fetchRows(query, signal);
  if (!rows.length && state.search)
    throw new Notice("No function matches", state.search, {
      "Clear the search": () => update({ search: "" }),
    });
  const { columns: possible, id: sorted } = sortingOf(query);
  const showsInferred = sorted === "inferred" || rows.some(hasInferred);
  const columns = possible.filter(({ of }) => of !== "inferred" || showsInferred);
  const all = counted(count, state.by ? "row" : "function");
  return {
    head: header(query, columns),
    rows: rows.map((row) => rowElement(row, columns, measure)),
    summary: [
      describeTotal(measure),
      describeScale(measure),
      count > ROWS ? `The first ${ROWS} of ${all}; search for the others` : all,
    ],
  };
}

/** The table just as it is shown, in aligned columns. @param {Query} query */
export async function tableAsText(query) {
  const { head, rows, summary } = await makeTable(query, new AbortController().signal);
  const cells = [head, ...rows].map((row) =>
    [...row.cells].flatMap((cell) => [cell.textContent, ...Array(cell.colSpan - 1).fill("")]),
  );
  const widths = cells[0].map((_, i) => Math.max(...cells.map((row) => row[i].length)));
  const lines = cells.map((row) =>
    row.map((text, i) => (i < row.length - 1 ? text.padStart(widths[i]) : text)).join("  "),
  );
  const title = [...summary, state.search && `Search: ${state.search}`].filter(Boolean).join(". ");
  return [title, ...lines].map((line) => `${line.replace(/\p{Cc}/gu, "\ufffd")}\n`).join("");
}

/** @param {KeyboardEvent} event */
function walkRows(event) {
  const row = /** @type {Element} */ (event.target).closest("tbody tr");
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[
    event.key
  ];
  if (!next) return;
  event.preventDefault();
  next.querySelector("button")?.focus();
}

export function functionsView() {
  const table = el("table", { class: "rows functions", onkeydown: walkRows });
  const status = el("div", { class: "status" });
  const pane = new Pane("column", el("div", { class: "scroller" }, table), status);

  function decorate() {
    for (const row of table.querySelectorAll("tr"))
      set(row, { "aria-current": row.dataset.function === state.function && "true" });
  }

  /** @param {Query} query @param {AbortSignal} signal */
  async function load(query, signal) {
    const { head, rows, summary } = await makeTable(query, signal);
    const wasInHeader = table.tHead?.contains(document.activeElement);
    fill(table, el("thead", {}, head), el("tbody", {}, ...rows));
    if (wasInHeader) /** @type {HTMLElement} */ (table.querySelector("[aria-sort] button")).focus();
    fill(status, ...statusParts(...summary));
  }

  return {
    root: pane.root,
    /** @param {Query} query */
    update(query) {
      pane.load(
        [query, state.search, state.sort, state.by],
        (signal) => load(query, signal),
        decorate,
      );
      decorate();
    },
  };
}
