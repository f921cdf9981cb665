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
  compare: "",
  baselineService: "",
  baselineLabels: "",
  baselineFrom: "",
  baselineUntil: "",
  divisor: "series-second",
  tab: "flame",
  function: "",
  search: "",
  zoom: "",
  sort: "",
  panel: "",
  flameNodes: "16384",
  graphNodes: "30",
  ...NO_VIEW,
};

/** @typedef {typeof BLANK} State */

const KEYS = /** @type {(keyof State)[]} */ (Object.keys(BLANK));

/** @type {Readonly<State>} */
export let state = read();

/** Everything is asked as of one moment, so that all parts agree. A refresh moves it. */
export let now = Date.now();

let listener = () => {};

function read() {
  const parameters = new URLSearchParams(location.search);
  const found = { ...BLANK };
  for (const key of KEYS) found[key] = parameters.get(key) || BLANK[key];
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
  const search = linkTo({ ...state, ...changes });
  if (search !== (location.search || "?"))
    history[replace ? "replaceState" : "pushState"](null, "", search);
  state = read();
  listener();
}

/** As `update`, and asks for everything again. @param {Partial<State>} changes */
export function refresh(changes = {}) {
  now = Math.max(Date.now(), now + 1);
  update(changes);
}

/** Calls `render` now, and after each change. @param {() => void} render */
export function watch(render) {
  listener = render;
  addEventListener("popstate", () => {
    state = read();
    render();
  });
  render();
}
