// The services, ranked by what they cost in one profile type.
import { el } from "../base/dom.js";
import { counted, formatCell, formatPercent } from "../base/units.js";
import { defaultType } from "../data/catalog.js";
import { formatAmount } from "./amounts.js";
import { isFault, serviceOf } from "./findings.js";
import { link, serviceState } from "./links.js";

/** @typedef {import("../data/messages.js").Finding} Finding */
/** @typedef {import("../data/messages.js").Examination} Examination */

/** @param {string} name @param {import("../base/state.js").State} target */
function nameCell(name, target) {
  return el("td", { class: "name" }, link(target, { title: name }, name));
}

/**
 * While their costs are not known.
 * @param {[service: string, types: string[]][]} services
 * @param {string} type
 */
export function plainRows(services, type) {
  return services.map(([name, types]) => {
    const opened = types.includes(type) ? type : defaultType(types);
    return el("tr", {}, nameCell(name, serviceState(name, opened)));
  });
}

/** Of all its types. @param {Examination[]} examined @param {Finding[]} findings */
function verdictCell(examined, findings = []) {
  const unsure = examined.filter(({ cannotTell }) => cannotTell).length;
  const look = findings.some(isFault) ? "grown" : !findings.length && "muted";
  if (findings.length) return el("td", { class: look }, counted(findings.length, "finding"));
  if (unsure === examined.length) return el("td", {}, "cannot tell");
  return unsure ? el("td", {}, "partly judged") : el("td", { class: look }, "nothing found");
}

/** @param {Examination | undefined} one @param {number} whole */
function costCells(one, whole) {
  if (!one) return [el("td", { class: "muted" }, "no data"), el("td", { class: "share none" })];
  const { cost = 0 } = one;
  const share = el("td", { class: "share" }, formatPercent(cost, whole));
  share.style.setProperty("--share", `${whole && cost / whole}`);
  return [el("td", {}, formatAmount(one, cost, formatCell)), share];
}

/**
 * Those that lack the type come last.
 * @param {Examination[]} examined
 * @param {Finding[]} findings
 * @param {string} type
 * @param {(name: string) => boolean} isWanted
 */
export function rankedRows(examined, findings, type, isWanted) {
  const found = Map.groupBy(findings, serviceOf);
  const services = [...Map.groupBy(examined, serviceOf)].map(([name, all]) => {
    const own = all.find(({ profileTypeID }) => profileTypeID === type);
    return { name, all, own, cost: own ? (own.cost ?? 0) : -1 };
  });
  const whole = services.reduce((sum, { own }) => sum + (own?.cost ?? 0), 0);
  return services
    .filter(({ name }) => isWanted(name))
    .sort((a, b) => b.cost - a.cost || a.name.localeCompare(b.name))
    .map(({ name, all, own }) => {
      const [{ serviceName = "", tenant }] = all;
      const opened = own ? type : defaultType(all.map(({ profileTypeID }) => profileTypeID));
      return el(
        "tr",
        {},
        nameCell(name, serviceState(serviceName, opened, tenant)),
        ...costCells(own, whole),
        verdictCell(all, found.get(name)),
      );
    });
}
