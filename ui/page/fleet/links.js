// Where a finding or a service leads, and the way back. cmd/findings/showing.c makes the same links.
import { el } from "../base/dom.js";
import { BLANK, linkTo, state, update } from "../base/state.js";
import { number } from "../data/api.js";
import { isOfFile } from "../data/query.js";
import { ALL_SERVICES, matcher, matchersOf } from "../data/selectors.js";

/** @typedef {import("../base/state.js").State} State */
/** @typedef {import("../data/messages.js").Finding} Finding */

/** Nothing but whose profiles they are, and of which window. @param {Partial<State>} more */
function afresh(more, tenant = "") {
  const { from, until } = isOfFile() ? BLANK : state;
  return { ...BLANK, tenant: tenant || state.tenant, from, until, ...more };
}

export function showFleet() {
  if (!state.fleet) update(afresh({ fleet: "true" }));
}

/** The matchers that are left once `service` is chosen. @param {string} service @param {string} selector */
function labelsBeside(service, selector) {
  const own = matcher("service_name", service);
  const others = matchersOf(selector).filter((text) => text !== own);
  return (service === ALL_SERVICES ? [own, ...others] : others).join(",");
}

/** @param {string} service @param {string} type */
export function serviceState(service, type, tenant = "") {
  return afresh({ service, type, labels: labelsBeside(service, state.labels) }, tenant);
}

/** A range of the page cannot be one instant. @param {import("../data/messages.js").FindingSide} side */
function endsOf({ start, end }) {
  return [number(start), Math.max(number(end), number(start) + 1)];
}

/** @param {Finding} finding */
export function findingState(finding) {
  const { serviceName: service = "", selection, baseline } = finding;
  const labels = labelsBeside(service, selection.labelSelector);
  const baselineLabels = labelsBeside(service, baseline.labelSelector);
  const [baselineFrom, baselineUntil] = endsOf(baseline).map(String);
  const comparison = {
    service,
    type: finding.profileTypeID,
    labels,
    range: endsOf(selection).join("-"),
    compare: "true",
    baselineLabels: baselineLabels === labels ? "" : baselineLabels || "{}",
    baselineFrom,
    baselineUntil,
    function: finding.function ?? "",
  };
  return afresh(comparison, finding.tenant);
}

/**
 * A true link, so that it can be copied or opened in a new tab. A plain click stays on the page.
 * @param {State} target
 * @param {import("../base/dom.js").Attributes} attributes
 * @param {import("../base/dom.js").Child[]} children
 */
export function link(target, attributes, ...children) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    update(target);
    scrollTo(0, 0);
  }
  return el("a", { href: linkTo(target), onclick, ...attributes }, ...children);
}
