// The first page: the findings of the window beside its services, which do not wait for them.
import { el, fill, select, setChoices, setValue, textInput } from "../base/dom.js";
import { searchExpression } from "../base/names.js";
import { Notice, Pane } from "../base/pane.js";
import { state, update } from "../base/state.js";
import { counted } from "../base/units.js";
import { call } from "../data/api.js";
import { defaultType, typeChoices, typesOf } from "../data/catalog.js";
import { currentWindow } from "../data/query.js";
import { ALL_SERVICES, selectorOf } from "../data/selectors.js";
import { showNewest } from "../data/start.js";
import { findingsParts, serviceOf } from "./findings.js";
import { plainRows, rankedRows } from "./services.js";

/** @typedef {import("../data/catalog.js").Catalog} Catalog */
/** @typedef {Required<import("../data/messages.js").Responses["SelectFindings"]>} Answer */

/** @param {object} message @param {AbortSignal} signal @returns {Promise<Answer>} */
async function fetchAnswer(message, signal) {
  const { findings = [], examined = [] } = await call("SelectFindings", message, signal);
  if (examined.length) return { findings, examined };
  throw new Notice("No profiles match", "Try other labels, or another range.", {
    ...(state.labels && { "Clear the labels": () => update({ labels: "" }) }),
    "Show the newest data": showNewest,
  });
}

/** @param {string} name */
function isWanted(name) {
  return !state.search || searchExpression(state.search).test(name);
}

/** @param {HTMLElement} part */
function linksOf(part) {
  return [...part.querySelectorAll("a")];
}

/** Up and down within a column, and left and right between the two. @param {HTMLElement[]} columns */
function listenToArrows(columns) {
  for (const column of columns)
    column.addEventListener("keydown", (event) => {
      const links = linksOf(column),
        at = links.findIndex((known) => known === event.target);
      const [first, second] = columns.map((part) => part !== column && linksOf(part)[0]);
      const next = {
        ArrowDown: links[at + 1],
        ArrowUp: links[at - 1],
        ArrowLeft: first,
        ArrowRight: second,
      }[event.key];
      if (at < 0 || !next || event.altKey) return;
      event.preventDefault();
      next.focus();
    });
}

/** @param {HTMLElement} root */
export function fleetView(root) {
  const pane = new Pane("sheet findings");
  const heading = el("h2", { class: "grow" }),
    rows = el("tbody");
  const rank = select("What ranks the services", (type) => update({ type }, { replace: true }), {
    id: "rank",
  });
  const search = textInput("Filter by service", {
    id: "fleet-search",
    type: "search",
    placeholder: "Filter  /",
    oninput: () => update({ search: search.value }, { replace: true }),
  });
  const columns = [
    el("section", { id: "findings", "aria-label": "Findings" }, pane.root),
    el(
      "section",
      { id: "services", "aria-label": "Services" },
      el("div", { class: "group" }, heading, search, rank),
      el("div", { class: "scroller" }, el("table", { class: "rows" }, rows)),
    ),
  ];
  /** @type {Catalog} */
  let catalog = new Map();
  /** @type {Answer | undefined} */
  let answer;
  /** The link that was last in focus, which gets it back when it is made anew or returned to. */
  let place = "";

  function showServices() {
    const types = typesOf(catalog, ALL_SERVICES),
      type = state.type || defaultType(types);
    const known = [...catalog].filter(([name]) => isWanted(name));
    const shown = answer
      ? rankedRows(answer.examined, answer.findings, type, isWanted)
      : plainRows(known, type);
    setChoices(rank, typeChoices(types), type);
    fill(rows, ...shown);
    heading.textContent = counted(shown.length, "service");
  }

  function showFindings() {
    if (!answer) return;
    const findings = answer.findings.filter((one) => isWanted(serviceOf(one)));
    const examined = answer.examined.filter((one) => isWanted(serviceOf(one)));
    const none = el("h2", {}, "No service has such a name");
    fill(pane.content, ...(examined.length ? findingsParts(findings, examined) : [none]));
  }

  function show() {
    showServices();
    showFindings();
    if (root.checkVisibility() && document.activeElement === document.body)
      linksOf(root)
        .findLast(({ href }) => href === place)
        ?.focus();
  }

  fill(root, ...columns);
  listenToArrows(columns);
  root.addEventListener("focusin", ({ target }) => {
    place = target instanceof HTMLAnchorElement ? target.href : "";
  });

  /** @param {Catalog} known */
  return (known) => {
    const message = { labelSelector: selectorOf("", state.labels), ...currentWindow(), limit: -1 };
    catalog = known;
    setValue(search, state.search);
    /** @param {AbortSignal} signal */
    async function load(signal) {
      try {
        answer = await fetchAnswer(message, signal);
      } catch (error) {
        if (signal.aborted) return;
        answer = undefined;
        show();
        throw error;
      }
    }
    pane.load(message, load, show);
    show();
  };
}
