// What there is to look at, and where to start when the URL does not say.
import { Notice } from "../base/pane.js";
import { now, refresh, state } from "../base/state.js";
import { HOUR, MINUTE, SECOND } from "../base/time.js";
import { call, number, request } from "./api.js";
import { listUploads, uploadOf, uploads } from "./uploads.js";

/** @typedef {Map<string, string[]>} Catalog the profile types of each service */

export const ALL_SERVICES = "*";

export function showNewest() {
  refresh({ from: "", until: "", range: "", service: "", type: "", labels: "", compare: "" });
}

/** The last hour that has data, or less if that holds all of it. With only files, the newest. */
export async function defaultWindow() {
  const [stats] = await Promise.all([call("GetProfileStats", {}), listUploads()]);
  if (!stats.dataIngested && uploads.length && !state.service && !state.fleet)
    return { service: uploads[0].service };
  if (!stats.dataIngested)
    throw new Notice(
      "There are no profiles here yet",
      "Drop a file on this page: pprof, JFR, perf script, folded stacks, speedscope and more.\n" +
        `Or run “fornax push FILE”, or point a Pyroscope SDK at ${new URL(".", location.href)}`,
      {
        "Open a file…": () => dispatchEvent(new Event("choosefiles")),
        "Look again": () => refresh(),
      },
    );
  const oldest = number(stats.oldestProfileTime),
    newest = number(stats.newestProfileTime);
  if (newest <= now && newest > now - 30 * MINUTE)
    return { from: oldest > now - 4 * MINUTE ? "now-5m" : "now-1h", until: "" };
  return { from: `${Math.max(oldest, newest - HOUR) - SECOND}`, until: `${newest + SECOND}` };
}

/** @param {import("../base/time.js").Range} range */
async function fetchCatalog(range) {
  const labelNames = ["service_name", "__profile_type__"];
  const { labelsSet = [] } = await call("Series", { ...range, labelNames });
  /** @type {Catalog} */
  const catalog = new Map();
  for (const { labels = [] } of labelsSet) {
    const [service, type] = labelNames.map((name) => labels.find((l) => l.name === name)?.value);
    if (service && type) catalog.set(service, [...(catalog.get(service) ?? []), type]);
  }
  return new Map([...catalog].sort(([a], [b]) => a.localeCompare(b)));
}

/** @type {{key: string, catalog: Promise<Catalog>} | undefined} */
let last;

/** @param {import("../base/time.js").Range} range */
export function catalogOf(range) {
  const key = JSON.stringify([range, now, state.tenant]);
  if (last?.key !== key) last = { key, catalog: fetchCatalog(range) };
  return last.catalog;
}

/** @param {Catalog} catalog @param {string} service */
export function typesOf(catalog, service) {
  const types = service === ALL_SERVICES ? [...catalog.values()].flat() : catalog.get(service);
  return [...new Set(uploadOf(service)?.types ?? types)].sort();
}

/** "memory · inuse_space". @param {string} type */
export function typeLabel(type) {
  return type.split(":").slice(0, 2).join(" · ");
}

/** Each with its label, or its whole ID where that is ambiguous. @param {string[]} types */
export function typeChoices(types) {
  const labels = types.map(typeLabel);
  return types.map((type, i) => [
    type,
    labels.indexOf(labels[i]) === labels.lastIndexOf(labels[i]) ? labels[i] : type,
  ]);
}

/** CPU time, or else any time or size, before a count. @param {string[]} types */
export function defaultType(types) {
  const preferred = [
    "process_cpu:cpu:nanoseconds:",
    ":cpu:nanoseconds:", // as OTLP names it
    ":inuse_space:",
    ":nanoseconds:",
    ":bytes:",
    "",
  ];
  return preferred.flatMap((part) => types.filter((type) => type.includes(part)))[0] ?? "";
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
  const stats = await call("GetProfileStats", {});
  return number(stats.newestProfileTime) - number(stats.oldestProfileTime) < 5 * MINUTE;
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
    { "Show the newest data": showNewest },
  );
}
