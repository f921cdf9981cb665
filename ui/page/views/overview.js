// The panel while no function is chosen: where to look first.
import { fill } from "../base/dom.js";
import { Pane } from "../base/pane.js";
import { state } from "../base/state.js";
import { call, number } from "../data/api.js";
import { functionsRequest, scaleOf } from "../data/query.js";
import { briefCells, section, shortNameCell } from "./cells.js";
import { nameFilter } from "./functions.js";

const ROWS = 14;
const RANKINGS = {
  single: [
    { title: "Most self", orderBy: "FUNCTION_ORDER_SELF" },
    { title: "Most total", orderBy: "FUNCTION_ORDER_TOTAL" },
  ],
  compared: [
    { title: "Grown most, in self", direction: "CHANGE_DIRECTION_INCREASE" },
    { title: "Shrunk most, in self", direction: "CHANGE_DIRECTION_DECREASE" },
  ],
};

/**
 * @param {import("../data/query.js").Query} query
 * @param {{title: string, orderBy?: string, direction?: string}} ranking
 * @param {AbortSignal} signal
 */
async function ranked(query, { title, ...order }, signal) {
  const message = functionsRequest(query, { ...order, limit: ROWS, nameFilter: nameFilter() });
  const { functions = [], total, baselineTotal } = await call("SelectFunctions", message, signal);
  const measure = {
    unit: query.unit,
    total: number(total),
    baselineTotal: number(baselineTotal),
    compares: Boolean(query.baseline),
    scale: scaleOf(functions[0]),
  };
  const sign = order.direction === "CHANGE_DIRECTION_DECREASE" ? -1 : 1;
  const rows = functions
    .map((row) =>
      order.orderBy === "FUNCTION_ORDER_TOTAL"
        ? { name: row.name, value: row.total, baseline: row.baselineTotal }
        : { name: row.name, value: row.self, baseline: row.baselineSelf },
    )
    .filter(({ value, baseline }) => sign * (number(value) - number(baseline) * measure.scale) > 0);
  return section(
    title,
    rows,
    ({ name, value, baseline }) => [shortNameCell(name), ...briefCells(value, baseline, measure)],
    ROWS,
  );
}

export function overviewView() {
  const pane = new Pane("sheet");
  return {
    root: pane.root,
    /** @param {import("../data/query.js").Query} query */
    update(query) {
      pane.load([query, state.search], async (signal) => {
        const rankings = query.baseline ? RANKINGS.compared : RANKINGS.single;
        fill(
          pane.content,
          ...(await Promise.all(rankings.map((ranking) => ranked(query, ranking, signal)))),
        );
      });
    },
  };
}
