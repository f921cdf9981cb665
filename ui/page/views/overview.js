// The panel while no function is chosen: where to look first.
import { el, fill } from "../base/dom.js";
import { Pane } from "../base/pane.js";
import { state } from "../base/state.js";
import { number, sharedCall } from "../data/api.js";
import { changeOfRow, measureOfTable } from "../data/measure.js";
import { nameFilter, requestOf } from "../data/query.js";
import { briefRows, changeCells, scaleNote, section, shortNameCell } from "./cells.js";

/** @typedef {import("../data/query.js").Query} Query */
/** @typedef {import("../data/messages.js").FunctionRow} Row */
/** @typedef {import("../data/measure.js").Measure} Measure */

const ROWS = 14;

/** For its two lists. @param {Query} query */
export function overviewRequests(query) {
  const orders = query.baseline
    ? [{ direction: "CHANGE_DIRECTION_INCREASE" }, { direction: "CHANGE_DIRECTION_DECREASE" }]
    : [{ orderBy: "FUNCTION_ORDER_SELF" }, { orderBy: "FUNCTION_ORDER_TOTAL" }];
  return orders.map((order) =>
    requestOf(query, { ...order, limit: ROWS, nameFilter: nameFilter() }),
  );
}

/** @param {Row[][]} lists by self, and by total @param {Measure} measure */
function hottest([bySelf, byTotal], measure) {
  /** @param {string} title @param {Row[]} rows */
  const list = (title, rows) =>
    section(title, rows, (row) => briefRows([shortNameCell(row.name)], row, measure), ROWS);
  const selves = bySelf.filter(({ self }) => number(self));
  return [
    list(
      "Most self",
      selves.map(({ name, self }) => ({ name, total: self })),
    ),
    list("Most total", byTotal),
  ];
}

/** @param {Row[][]} lists by increase, and by decrease @param {Measure} measure */
function mostChanged([grown, shrunk], measure) {
  /** @param {string} title @param {Row[]} rows @param {number} sign */
  const list = (title, rows, sign) =>
    section(
      title,
      rows
        .map((row) => ({ name: row.name, change: changeOfRow(row, "self", measure) }))
        .filter(({ change }) => sign * change.size > 0),
      ({ name, change }) => [el("tr", {}, shortNameCell(name), ...changeCells(change))],
      ROWS,
    );
  return [
    scaleNote(measure),
    list("Grown most, in self", grown, 1),
    list("Shrunk most, in self", shrunk, -1),
  ];
}

export function overviewView() {
  const pane = new Pane("sheet");
  return {
    root: pane.root,
    /** @param {Query} query */
    update(query) {
      pane.load([query, state.search], async (signal) => {
        const tables = await Promise.all(
          overviewRequests(query).map((message) => sharedCall("SelectFunctions", message, signal)),
        );
        const lists = tables.map(({ functions = [] }) => functions);
        const measure = measureOfTable(query, tables[0]);
        fill(pane.content, ...(query.baseline ? mostChanged : hottest)(lists, measure));
      });
    },
  };
}
