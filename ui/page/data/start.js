// Where to start when the URL names no window or no service.
import { toast } from "../base/overlay.js";
import { Notice } from "../base/pane.js";
import { NO_COMPARISON, now, refresh, startOver, state } from "../base/state.js";
import { DAY, HOUR, MINUTE, SECOND } from "../base/time.js";
import { call, number, request } from "./api.js";
import { defaultType, fetchCatalog, typesOf } from "./catalog.js";
import { ALL_SERVICES, selectorOf } from "./selectors.js";
import { listUploads, uploadOf, uploads } from "./uploads.js";

/** @typedef {import("./catalog.js").Catalog} Catalog */
/** @typedef {import("../base/time.js").Range} Range */

/** Data this near to the present is still coming, and gets a window that moves with it. */
const RECENT = 30 * MINUTE;
const STEPS = 400,
  FINEST_STEP = 10 * SECOND;

/** Of the service, type and labels that are chosen. */
export function showNewest() {
  refresh({ from: "", until: "", range: "", ...NO_COMPARISON });
}

/**
 * The end of the last short step of `range` that has a profile of this type; 0 if none has.
 * @param {string} profileTypeID @param {Range} range @returns {Promise<number>}
 */
async function lastStep(profileTypeID, { start, end }) {
  const step = Math.ceil((end - start + 1) / STEPS);
  const { series = [] } = await call("SelectSeries", {
    profileTypeID,
    labelSelector: selectorOf(state.service, state.labels),
    start: end - Math.floor((end - start) / step) * step,
    end,
    step: step / SECOND,
  });
  const last = number(series[0]?.points?.at(-1)?.timestamp);
  if (!last || step <= FINEST_STEP) return last;
  return (await lastStep(profileTypeID, { start: last - step, end: last })) || last;
}

/**
 * The chosen type, or else each that the service has, with the default first. The labels cannot
 * narrow them, as they may be those of samples.
 * @param {Range} range
 */
async function typesToSearch(range) {
  if (state.type && !state.fleet) return [state.type];
  const types = typesOf(await fetchCatalog(range, [selectorOf(state.service, "")]), ALL_SERVICES);
  return types.length ? new Set([defaultType(types), ...types]) : [];
}

/**
 * About when the selection's last profile in `range` is; 0 if there is none. It looks back ever
 * further, so that recent data is found without reading the old.
 * @param {Range} range
 */
async function findNewest({ start, end }) {
  for (const length of [HOUR, DAY, 30 * DAY, Infinity]) {
    if (start > end) break;
    const part = { start: Math.max(end - length, start), end };
    for (const type of await typesToSearch(part)) {
      const found = await lastStep(type, part);
      if (found) return found;
    }
    end = part.start - 1;
  }
  return 0;
}

/**
 * A profile ahead of the browser's clock counts only if there is no recent one, and one that is far
 * ahead only if there is no other.
 * @param {Range} all what the tenant's profiles span
 */
async function newestTime({ start, end }) {
  if (end <= now && !state.type && selectorOf(state.service, state.labels) === "{}") return end;
  const past = await findNewest({ start, end: Math.min(end, now) });
  if (past > now - RECENT) return past;
  const soon = await findNewest({ start: now, end: Math.min(end, now + RECENT) });
  return soon || past || findNewest({ start: now, end });
}

/** What all profiles span, if there are any. The server tells it of one tenant at a time. */
async function fetchSpan() {
  const answers = await Promise.all(
    state.tenant.split("|").map((tenant) => call("GetProfileStats", {}, undefined, tenant)),
  );
  const times = answers
    .filter(({ dataIngested }) => dataIngested)
    .flatMap((stats) => [stats.oldestProfileTime, stats.newestProfileTime].map(number));
  return times.length ? { start: Math.min(...times), end: Math.max(...times) } : undefined;
}

/** The selection's last hour with data, or less if that holds all. With only files, the newest. */
export async function defaultWindow() {
  const [all] = await Promise.all([fetchSpan(), listUploads()]);
  if (!all && uploads.length && !state.service && !state.fleet)
    return { service: uploads[0].service };
  if (!all)
    throw new Notice(
      "There are no profiles here yet",
      "Drop a file on this page: pprof, JFR, perf script, folded stacks, speedscope and more.\n" +
        `Or run “fornax push FILE”, or point a Pyroscope SDK at ${new URL(".", location.href)}`,
      {
        "Open a file…": () => dispatchEvent(new Event("choosefiles")),
        "Look again": () => refresh(),
      },
    );
  const found = await newestTime(all);
  if (!found) toast("No profile has this service, type and labels, at any time.");
  const newest = found || all.end;
  if (Math.abs(newest - now) > RECENT)
    return { from: `${Math.max(all.start, newest - HOUR) - SECOND}`, until: `${newest + SECOND}` };
  return {
    from: all.start > now - 4 * MINUTE ? "now-5m" : "now-1h",
    until: newest > now ? `now+${Math.ceil((newest - now) / MINUTE)}m` : "",
  };
}

/**
 * Whether it holds only what someone brought to look at: the files that the server was started
 * with, or a few minutes of one service.
 * @param {Catalog} catalog
 */
export async function isOfFiles(catalog) {
  const { files } = await (await request("ui/start.json", {})).json();
  if (catalog.size <= files) return true;
  if (catalog.size > 1 || state.tenant.includes("|")) return false;
  const all = await fetchSpan();
  return !all || all.end - all.start < 5 * MINUTE;
}

/** The service and type to start with, where the URL lacks them. @param {Catalog} catalog */
export function defaultSelection(catalog) {
  const [first] = catalog.keys();
  const service = state.service || first;
  const type = state.type || uploadOf(service)?.types[0] || defaultType(typesOf(catalog, service));
  if (service && type) return { service, type };
  throw new Notice(
    `No profiles${state.service ? ` of ${state.service}` : ""} in this range`,
    "Choose another range.",
    { "Show the newest data": showNewest, "Show all services": () => startOver({ fleet: "true" }) },
  );
}
