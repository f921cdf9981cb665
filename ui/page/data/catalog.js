// What there is to look at: the services, and their profile types.
import { now } from "../base/state.js";
import { call } from "./api.js";
import { ALL_SERVICES } from "./selectors.js";
import { uploadOf, uploads } from "./uploads.js";

/** @typedef {Map<string, string[]>} Catalog the profile types of each service */

/** @param {import("../base/time.js").Range} range @param {string[]} matchers */
export async function fetchCatalog(range, matchers = []) {
  const labelNames = ["service_name", "__profile_type__"];
  const { labelsSet = [] } = await call("Series", { ...range, matchers, labelNames });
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
  const key = JSON.stringify([range, now]);
  if (last?.key !== key) last = { key, catalog: fetchCatalog(range) };
  return last.catalog;
}

/** @param {Catalog} catalog */
export function serviceChoices(catalog) {
  return [
    [ALL_SERVICES, "All services"],
    ...[...catalog.keys()].map((name) => [name, name]),
    ...uploads.map(({ service, label }) => [service, label, "Files"]),
  ];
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
