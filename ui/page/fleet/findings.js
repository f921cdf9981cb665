// The findings of the window, and what they rest on.
import { button, el } from "../base/dom.js";
import { shortName } from "../base/names.js";
import { formatRange } from "../base/time.js";
import { counted, formatGrowth } from "../base/units.js";
import { number } from "../data/api.js";
import { typeLabel } from "../data/catalog.js";
import { matcher } from "../data/selectors.js";
import { section } from "../views/cells.js";
import { formatAmount, formatPartOfService, formatShare } from "./amounts.js";
import { findingState, link, serviceState } from "./links.js";

/** @typedef {import("../data/messages.js").Finding} Finding */
/** @typedef {import("../data/messages.js").Examination} Examination */

const FIRST_CARDS = 30,
  MOST_CALLERS = 2;

/** @type {Record<string, {title: string, look: string, verb: string}>} */
const KINDS = {
  FINDING_KIND_REGRESSION: { title: "Regression", look: "grown", verb: "costs" },
  FINDING_KIND_OUTLIER: { title: "Outlier", look: "grown", verb: "costs" },
  FINDING_KIND_LEAK: { title: "Leak", look: "grown", verb: "grows by" },
  FINDING_KIND_IMPROVEMENT: { title: "Improvement", look: "shrunk", verb: "saves" },
  FINDING_KIND_MOVED: { title: "Moved", look: "muted", verb: "moves" },
};

/** Whether it costs something. @param {Finding} finding */
export function isFault({ kind, until }) {
  if (until) return false;
  return KINDS[kind].look === "grown";
}

/** With its tenant, if the page shows several. @param {Finding | Examination} item */
export function serviceOf({ serviceName = "", tenant }) {
  return tenant ? `${serviceName} (${tenant})` : serviceName;
}

/** @param {Finding} finding */
function describeCost(finding) {
  const hourly = finding.kind === "FINDING_KIND_LEAK" ? " an hour" : "";
  const amount = formatAmount(finding, finding.cost) + hourly;
  const part = formatPartOfService(finding.share, finding.isLevel ? "level" : "cost");
  return [`${KINDS[finding.kind].verb} `, el("strong", {}, amount), `, ${part}`];
}

/** @param {Finding} finding */
function describeOrigin({ since, until, labels = [], instances = 0, movedFrom }) {
  const times = formatRange({ start: number(since), end: number(until ?? since) });
  const matchers = labels.map(({ name, value = "" }) => matcher(name, value));
  return [
    `${until ? "Over:" : "Since"} ${times.replace(/:\d\d\.\d+$/, "")}`,
    `in ${counted(instances, "instance")}${matchers.length ? ` with ${matchers.join(", ")}` : ""}`,
    movedFrom && `from ${movedFrom}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** @param {Finding} finding */
function describeValues(finding) {
  const { before = 0, after = 0, afterLow, afterHigh } = finding;
  const [was, is, low, high] = [before, after, afterLow, afterHigh].map((value = 0) =>
    formatAmount(finding, Math.max(value, 0)),
  );
  const other = finding.kind === "FINDING_KIND_OUTLIER" ? "in its siblings" : "before";
  return el(
    "p",
    { title: `The 95% interval is ${low} to ${high}` },
    `${finding.withCallees ? "Total" : "Self"} ${is} an instance, against ${was} ${other}`,
    ` (${formatGrowth(after, before)})`,
  );
}

/** @param {Finding} finding */
function describeCallers({ callers = [] }) {
  const parts = callers
    .slice(0, MOST_CALLERS)
    .flatMap(({ name = "", share }, i) => [
      i ? " and " : "Through ",
      el("bdi", {}, shortName(name)),
      ` (${formatShare(share)})`,
    ]);
  return parts.length > 0 && el("p", {}, ...parts);
}

/** @param {Finding} finding */
function card(finding) {
  const { title, look } = KINDS[finding.kind];
  return link(
    findingState(finding),
    { class: "finding" },
    el(
      "div",
      { class: "headline" },
      el("span", { class: `kind ${look}` }, title),
      el("strong", { class: "service" }, serviceOf(finding)),
      el("span", { class: "muted" }, typeLabel(finding.profileTypeID)),
      el("span", {}, ...describeCost(finding)),
    ),
    el("div", { class: "name" }, finding.function ?? ""),
    el("p", {}, describeOrigin(finding)),
    describeValues(finding),
    describeCallers(finding),
  );
}

/** Only the first are made until the rest are asked for. @param {Finding[]} findings */
function cards(findings) {
  const list = el("div", { class: "cards" }, ...findings.slice(0, FIRST_CARDS).map(card));
  function showAll() {
    const rest = findings.slice(FIRST_CARDS).map(card);
    more.replaceWith(...rest);
    rest[0].focus();
  }
  const more = button(`Show all ${findings.length}`, showAll, { class: "link more" });
  if (findings.length > FIRST_CARDS) list.append(more);
  return list;
}

/** @param {Finding[]} findings @param {Examination[]} examined */
function verdict(findings, examined) {
  const unsure = examined.filter(({ cannotTell }) => cannotTell);
  const services = counted(new Set(unsure.map(serviceOf)).size, "service");
  if (unsure.length === examined.length && !findings.length) return "Cannot tell";
  const found = findings.length ? counted(findings.length, "finding") : "Nothing found";
  return unsure.length ? `${found}; ${services} with too little data` : found;
}

/** @param {Examination[]} ofType */
function reachRow(ofType) {
  const [{ profileTypeID, isLevel }] = ofType;
  const profiles = ofType.reduce((sum, one) => sum + number(one.profiles), 0);
  const shares = ofType.flatMap((one) => (!one.cannotTell && one.smallestShare) || []);
  const least = Math.min(...shares),
    most = Math.max(...shares);
  const ends = most > 1.1 * least ? [least, most] : [least];
  const smallest = `about ${ends.map(formatShare).join(" to ")} of a service`;
  const seen = isLevel ? `Growth of ${smallest} an hour` : `A step of ${smallest}`;
  return el(
    "tr",
    {},
    el("td", {}, typeLabel(profileTypeID)),
    el(
      "td",
      {},
      `${counted(profiles, "profile")} of ${counted(ofType.length, "service")}. `,
      shares.length > 0 && `${seen} would show.`,
    ),
  );
}

/** @param {Examination[]} alike of one service, and for one reason */
function unsureRow(alike) {
  const [one] = alike;
  const types = alike.map(({ profileTypeID }) => typeLabel(profileTypeID));
  const target = serviceState(one.serviceName ?? "", one.profileTypeID, one.tenant);
  return el(
    "tr",
    {},
    el("td", {}, link(target, {}, serviceOf(one))),
    el("td", {}, `${one.cannotTell} `, el("span", { class: "muted" }, `(${types.join(", ")})`)),
  );
}

/** @param {Examination[]} examined @param {(one: Examination) => string} keyOf */
function groups(examined, keyOf) {
  return [...Map.groupBy(examined, keyOf).values()];
}

/** @param {Finding[]} findings @param {Examination[]} examined */
export function findingsParts(findings, examined) {
  const harmless = findings.filter((finding) => !isFault(finding));
  const unsure = groups(
    examined.filter(({ cannotTell }) => cannotTell),
    (one) => JSON.stringify([serviceOf(one), one.cannotTell]),
  );
  const byType = groups(examined, ({ profileTypeID }) => profileTypeID);
  return [
    el("h2", {}, verdict(findings, examined)),
    findings.length > 0 && cards([...findings.filter(isFault), ...harmless]),
    unsure.length > 0 && section("Cannot tell", unsure, (alike) => [unsureRow(alike)]),
    section("Looked at", byType, (ofType) => [reachRow(ofType)], 12),
  ];
}
