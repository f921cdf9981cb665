// What the page shows, all of which is in its URL. docs/web-page.md lists the parameters.

/** The options that rewrite stacks, all off. */
export const NO_VIEW = {
  invert: "",
  packageName: "",
  runtime: "",
  focus: "",
  ignore: "",
  hide: "",
  middleOut: "",
  asRecorded: "",
};

export const NO_COMPARISON = {
  compare: "",
  baselineService: "",
  baselineLabels: "",
  baselineFrom: "",
  baselineUntil: "",
  divisor: "",
};

/** For going to or from a file, whose times mean nothing to anything else. */
export const NO_TIMES = { from: "", until: "", range: "", baselineFrom: "", baselineUntil: "" };

/** What an empty URL stands for. */
export const BLANK = {
  tenant: "",
  fleet: "",
  service: "",
  type: "",
  labels: "",
  from: "",
  until: "now",
  range: "",
  by: "",
  ...NO_COMPARISON,
  divisor: "series-second",
  tab: "flame",
  function: "",
  search: "",
  zoom: "",
  sandwichZoom: "",
  sort: "",
  panel: "",
  flameNodes: "16384",
  graphNodes: "30",
  ...NO_VIEW,
};

/** @typedef {typeof BLANK} State */

const KEYS = /** @type {(keyof State)[]} */ (Object.keys(BLANK));
const SWITCHES = /** @type {const} */ (["fleet", "compare", "invert", "packageName", "asRecorded"]);
const OFF = /^(false|off|no|0)$/i;

/** @type {Readonly<State>} */
export let state = read();

/** Everything is asked as of one moment, so that all parts agree. A refresh moves it. */
export let now = Date.now();

let listener = () => {};

function read() {
  const parameters = new URLSearchParams(location.search);
  const found = { ...BLANK };
  for (const key of KEYS) found[key] = parameters.get(key) || BLANK[key];
  for (const key of SWITCHES) found[key] = found[key] && !OFF.test(found[key]) ? "true" : "";
  found.panel = OFF.test(found.panel) ? "off" : "";
  return found;
}

/** @param {State} wanted */
function givenKeys(wanted) {
  return KEYS.filter((key) => wanted[key] && wanted[key] !== BLANK[key]);
}

/** Whether the URL says no more than whose profiles to show, and of which window. */
export function namesNothing() {
  return givenKeys(state).every((key) => ["tenant", "from", "until"].includes(key));
}

/** @param {State} wanted */
export function linkTo(wanted) {
  const parameters = new URLSearchParams(givenKeys(wanted).map((key) => [key, wanted[key]]));
  return `?${parameters}`.replaceAll("%3A", ":");
}

/**
 * "" restores a default. With `replace`, it is no step of its own for the Back button.
 * @param {Partial<State>} changes
 */
export function update(changes, { replace = false } = {}) {
  const hasOtherMiddle = (changes.function ?? state.function) !== state.function;
  const search = linkTo({ ...state, ...(hasOtherMiddle && { sandwichZoom: "" }), ...changes });
  if (search !== (location.search || "?")) {
    if (replace) history.replaceState(history.state, "", search);
    else history.pushState({ followsOwnPage: true }, "", search);
  }
  followUrl();
}

function followUrl() {
  const wanted = read();
  if (wanted.tenant !== state.tenant) return reloadAt(wanted);
  state = wanted;
  listener();
}

/**
 * Loads the page anew, for another tenant or token. No part then has to remember to forget what the
 * last one was shown.
 * @param {State} wanted
 */
export function reloadAt(wanted) {
  listener = () => {};
  document.body.hidden = true;
  history.replaceState(history.state, "", linkTo(wanted));
  location.reload();
}

/** Whether the Back button stays on this page. */
export function canGoBack() {
  return Boolean(history.state?.followsOwnPage);
}

/** As `update`, and asks for everything again. @param {Partial<State>} changes */
export function refresh(changes = {}) {
  now = Math.max(Date.now(), now + 1);
  update(changes);
}

/** Nothing of the last selection, search or view stays on. @param {Partial<State>} wanted */
export function startOver(wanted = {}) {
  const { tenant, tab, panel } = state;
  refresh({ ...BLANK, tenant, tab, panel, ...wanted });
}

/** Calls `render` now, and after each change. @param {() => void} render */
export function watch(render) {
  listener = render;
  addEventListener("popstate", followUrl);
  // A page that the browser has kept may be of a token that has been given up since.
  addEventListener("pageshow", ({ persisted }) => persisted && reloadAt(read()));
  render();
}
