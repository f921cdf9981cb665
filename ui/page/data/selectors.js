// Selectors, from a service and the labels that the user writes.
import { literal } from "../base/names.js";
import { uploadId } from "./uploads.js";

export const ALL_SERVICES = "*";

const STRING = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`/.source;
const MATCHER = new RegExp(`(?:${STRING}|[^,])+`, "g");
const UNQUOTED_NAME = /^[^\s"'`=!{}]+(?=\s*[=!])/;

/** As a matcher has it: in quotes, unless it is an identifier. @param {string} name */
function labelName(name) {
  return /^[a-zA-Z_]\w*$/.test(name) ? name : JSON.stringify(name);
}

/** @param {string} name @param {string} value */
export function matcher(name, value, operator = "=") {
  return labelName(name) + operator + JSON.stringify(value);
}

/**
 * Each as it is written, but that a name such as k8s.pod.name gets its quotes.
 * @param {string} labels matchers, with or without their braces
 */
export function matchersOf(labels) {
  const bare = labels.trim().replace(/^\{(.*)\}$/s, "$1");
  return (bare.match(MATCHER) ?? [])
    .map((text) => text.trim().replace(UNQUOTED_NAME, labelName))
    .filter(Boolean);
}

/**
 * `labels` with `name="value"` in place of any matcher of that name.
 * @param {string} labels @param {string} name @param {string} value
 */
export function withLabel(labels, name, value) {
  const ofName = new RegExp(`^${literal(labelName(name))}\\s*[=!]`);
  const kept = matchersOf(labels).filter((text) => !ofName.test(text));
  return [...kept, matcher(name, value)].join(", ");
}

/** @param {string} service @param {string} labels */
export function selectorOf(service, labels) {
  const id = uploadId(service);
  const named = id ? matcher("__upload__", id) : matcher("service_name", service);
  const own = service && service !== ALL_SERVICES ? [named] : [];
  return `{${[...own, ...matchersOf(labels)].join(",")}}`;
}
