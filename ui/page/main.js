// Puts the page together, and brings each part up to date when the state changes.
import { button, byId, fill, set } from "./base/dom.js";
import { hideTooltip } from "./base/overlay.js";
import { noticeElement, toNotice } from "./base/pane.js";
import { BLANK, linkTo, namesNothing, state, update, watch } from "./base/state.js";
import { toggleTheme } from "./base/theme.js";
import { askForAccess } from "./controls/access.js";
import { baselineControls, toggleComparison } from "./controls/baseline.js";
import { exportMenu } from "./controls/export.js";
import { acceptFiles, chooseFiles } from "./controls/files.js";
import { listenToKeys, showHelp } from "./controls/keys.js";
import { linkMenu } from "./controls/link.js";
import { selectionControls } from "./controls/selection.js";
import { toolbarControls } from "./controls/toolbar.js";
import { catalogOf } from "./data/catalog.js";
import { currentQuery, isOfFile, windowOf } from "./data/query.js";
import { ServerError } from "./data/refusals.js";
import { defaultSelection, defaultWindow, isOfFiles } from "./data/start.js";
import { listUploads, nameOf } from "./data/uploads.js";
import { fleetView } from "./fleet/fleet.js";
import { callGraphView } from "./views/callgraph.js";
import { coverageView } from "./views/coverage.js";
import { detailsView } from "./views/details.js";
import { flameView } from "./views/flame.js";
import { functionsView } from "./views/functions.js";
import { overviewView } from "./views/overview.js";
import { sandwichView } from "./views/sandwich.js";
import { timelineView } from "./views/timeline.js";

/** @typedef {{root: HTMLElement, update: (query: import("./data/query.js").Query) => void}} View */

/** @type {Map<string, View>} */
const views = new Map([
  ["flame", flameView()],
  ["graph", callGraphView()],
  ["functions", functionsView()],
  ["sandwich", sandwichView()],
]);
const timeline = timelineView(),
  details = detailsView(),
  overview = overviewView(),
  coverage = coverageView();
const updateFleet = fleetView(byId("fleet"));
const updateSelection = selectionControls(byId("selection"));
const updateBaseline = baselineControls(byId("baseline"));
const updateToolbar = toolbarControls(byId("toolbar"));
const compare = button("Compare", toggleComparison, {
  id: "compare",
  title: "Compare with a baseline (c)",
});
const access = button(state.tenant || "Access", askForAccess, {
  id: "access",
  title: "Tenant, token and signing out",
});

/** @type {import("./data/catalog.js").Catalog} */
let catalog = new Map();

/**
 * @param {string} id
 * @param {View | undefined} view
 * @param {import("./data/query.js").Query} query
 */
function place(id, view, query) {
  const holder = byId(id);
  holder.hidden = !view;
  if (view && view.root.parentElement !== holder) fill(holder, view.root);
  view?.update(query);
}

function showViews() {
  const query = currentQuery();
  showProblem(undefined);
  updateBaseline(catalog, query);
  const panel = state.function ? details : state.tab === "functions" ? undefined : overview;
  place("timeline", timeline, query);
  place("panel", state.panel ? undefined : panel, query);
  place("view", views.get(state.tab) ?? views.get("flame"), query);
  place("coverage", coverage, query);
}

/** @param {import("./base/pane.js").Notice | undefined} notice */
function showProblem(notice) {
  fill(byId("problem"), notice && noticeElement(notice)).hidden = !notice;
  byId("baseline").hidden = !state.compare || Boolean(notice || state.fleet);
  document.body.dataset.shows = notice ? "problem" : state.fleet ? "fleet" : "profiles";
}

function showFleet() {
  showProblem(undefined);
  updateFleet(catalog);
}

/** Or else the window, if that is still open. Both are asked for together with the files. */
async function findCatalog() {
  const finding = state.from || isOfFile() ? catalogOf(windowOf("")) : defaultWindow();
  const [listing] = await Promise.allSettled([listUploads(), finding]);
  if (listing.status === "rejected") throw listing.reason;
  return finding;
}

/** What the URL leaves open is settled first, which calls this again. */
async function render() {
  const rendering = state;
  hideTooltip();
  set(compare, { "aria-pressed": String(Boolean(state.compare)) });
  updateToolbar();
  set(document.body, { "aria-busy": "true" });
  try {
    const found = await findCatalog();
    if (rendering !== state) return;
    if (!(found instanceof Map)) return update(found, { replace: true });
    catalog = found;
    const opensOnFleet = namesNothing() && !(await isOfFiles(catalog));
    if (rendering !== state) return;
    if (opensOnFleet) return update({ fleet: "true" }, { replace: true });
    if (state.fleet) showFleet();
    else if (state.service && state.type) showViews();
    else return update(defaultSelection(catalog), { replace: true });
  } catch (error) {
    if (rendering !== state) return;
    if (error instanceof ServerError) catalog = new Map(); // the token may have been withdrawn
    showProblem(toNotice(error));
  }
  document.title = [state.function, nameOf(state.service), "fornax"].filter(Boolean).join(" · ");
  updateSelection(catalog);
  set(document.body, { "aria-busy": false });
}

fill(
  byId("actions"),
  compare,
  button("Open…", chooseFiles, { title: "Open a file, or two to compare (o)" }),
  linkMenu(),
  exportMenu(),
  access,
  button("◐", toggleTheme, {
    class: "quiet",
    title: "Light or dark (d)",
    "aria-label": "Light or dark",
  }),
  button("?", showHelp, { id: "help", class: "quiet", title: "Keys (?)", "aria-label": "Keys" }),
);
set(byId("home"), { href: linkTo({ ...BLANK, tenant: state.tenant }) });
addEventListener("askforaccess", askForAccess);
addEventListener("choosefiles", chooseFiles);
acceptFiles();
listenToKeys();
updateSelection(catalog);
watch(render);
