// The functions tab: the top table.
import { button, el, fill, set } from "../base/dom.js";
import { searchExpression } from "../base/names.js";
import { Notice, Pane } from "../base/pane.js";
import { state, update } from "../base/state.js";
import { formatValue } from "../base/units.js";
import { call, number } from "../data/api.js";
import { functionsRequest, measureOf, scaleOf } from "../data/query.js";
import {
  changeCells,
  describeTotal,
  functionLink,
  nameCell,
  statusParts,
  valueCells,
} from "./cells.js";

/** @typedef {import("../data/messages.js").FunctionRow} Row */
/** @typedef {import("../data/query.js").Query} Query */
/** @typedef {import("../data/query.js").Measure} Measure */

const ROWS = 500;

/**
 * In the order in which they are shown, after the name. Those of `change` are only in a comparison.
 * @type {{id: string, label: string, of: "self" | "total", change?: true}[]}
 */
const COLUMNS = [
  { id: "self", label: "Self", of: "self" },
  { id: "selfChange", label: "Change in self", of: "self", change: true },
  { id: "total", label: "Total", of: "total" },
  { id: "totalChange", label: "Change in total", of: "total", change: true },
];

/** The search, as the server's regular expression. */
export function nameFilter() {
  if (!state.search) return "";
  const { source, ignoreCase } = searchExpression(state.search);
  return (ignoreCase ? "(?i)" : "") + source;
}

/** @param {Row} row @param {"self" | "total"} of */
function baselineOf(row, of) {
  return of === "self" ? row.baselineSelf : row.baselineTotal;
}

/** `sort` is a column's ID, with "-" before it for the other way round. @param {Query} query */
function sortingOf(query) {
  const columns = COLUMNS.filter(({ change }) => !change || query.baseline);
  const wanted = state.sort.replace(/^-/, "");
  const usual = columns[query.baseline ? 1 : 0];
  const column = wanted === "name" ? undefined : (columns.find(({ id }) => id === wanted) ?? usual);
  return { columns, column, id: column?.id ?? "name", reversed: state.sort.startsWith("-") };
}

/**
 * The server ranks where it can. Otherwise all rows are fetched, so that the first are the true
 * ones.
 * @param {Query} query
 * @param {AbortSignal} signal
 */
async function fetchRows(query, signal) {
  const { column, reversed } = sortingOf(query);
  const isRanked = column && (query.baseline ? column.change : !reversed);
  const answer = await call(
    "SelectFunctions",
    functionsRequest(query, {
      limit: isRanked ? ROWS : -1,
      orderBy: column?.of === "total" ? "FUNCTION_ORDER_TOTAL" : "FUNCTION_ORDER_SELF",
      nameFilter: nameFilter(),
      groupBy: state.by ? [state.by] : [],
      ...(query.baseline && {
        direction: `CHANGE_DIRECTION_${reversed ? "DECREASE" : "INCREASE"}`,
      }),
    }),
    signal,
  );
  const rows = answer.functions ?? [];
  if (!isRanked) {
    rows.sort((a, b) =>
      column ? number(b[column.of]) - number(a[column.of]) : a.name.localeCompare(b.name),
    );
    if (reversed) rows.reverse();
  }
  const measure = await measureOf(
    query,
    number(answer.total),
    number(answer.baselineTotal),
    signal,
  );
  return { rows: rows.slice(0, ROWS), count: number(answer.functionsTotal), measure };
}

/** @param {Query} query */
function header(query) {
  const { columns, id: sorted, reversed } = sortingOf(query);
  /** @param {string} id @param {string} label */
  const cell = (id, label) =>
    el(
      "th",
      {
        colspan: id === "name" ? 1 : 2,
        class: id === "name" && "name",
        "aria-sort": id === sorted && (reversed === (id === "name") ? "descending" : "ascending"),
      },
      button(label, () => update({ sort: id === sorted && !reversed ? `-${id}` : id }), {
        class: "link",
      }),
    );
  return el(
    "thead",
    {},
    el(
      "tr",
      {},
      ...columns.map(({ id, label }) => cell(id, label)),
      state.by && el("th", { class: "label" }, state.by),
      cell("name", "Function"),
    ),
  );
}

/** @param {Row} row @param {typeof COLUMNS} columns @param {Measure} measure */
function rowElement(row, columns, measure) {
  const own = { ...measure, scale: scaleOf(row) }; // each group has its own divisors
  return el(
    "tr",
    { "data-function": row.name },
    ...columns.flatMap(({ of, change }) =>
      change ? changeCells(row[of], baselineOf(row, of), own) : valueCells(row[of], own),
    ),
    state.by && el("td", { class: "label" }, row.labels?.[0]?.value ?? ""),
    nameCell(functionLink(row.name)),
  );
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
    const { rows, count, measure } = await fetchRows(query, signal);
    if (!rows.length && state.search)
      throw new Notice("No function matches", state.search, {
        "Clear the search": () => update({ search: "" }),
      });
    const { columns } = sortingOf(query);
    const wasInHeader = table.tHead?.contains(document.activeElement);
    fill(
      table,
      header(query),
      el("tbody", {}, ...rows.map((row) => rowElement(row, columns, measure))),
    );
    if (wasInHeader) /** @type {HTMLElement} */ (table.querySelector("[aria-sort] button")).focus();
    const all = `${formatValue("", count)} ${state.by ? "rows" : "functions"}`;
    fill(
      status,
      ...statusParts(
        describeTotal(measure),
        count > ROWS ? `The first ${ROWS} of ${all}; search for the others` : all,
      ),
    );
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
