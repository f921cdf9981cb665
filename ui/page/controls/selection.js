// The first row: which profiles are shown.
import { button, fill, select, set, setChoices } from "../base/dom.js";
import { NO_TIMES, refresh, state, update } from "../base/state.js";
import { defaultType, serviceChoices, typeChoices, typesOf } from "../data/catalog.js";
import { isOfFile } from "../data/query.js";
import { ALL_SERVICES } from "../data/selectors.js";
import { uploadOf } from "../data/uploads.js";
import { showFleet } from "../fleet/links.js";
import { moveSelection } from "./baseline.js";
import { offerToDelete } from "./files.js";
import { labelPicker } from "./labels.js";
import { rangePicker } from "./range.js";

/** @typedef {import("../data/catalog.js").Catalog} Catalog */

const LAST = {
  "5m": "5 minutes",
  "15m": "15 minutes",
  "1h": "hour",
  "3h": "3 hours",
  "12h": "12 hours",
  "1d": "day",
  "7d": "7 days",
  "30d": "30 days",
};

/** @param {HTMLElement} root */
export function selectionControls(root) {
  /** @type {Catalog} */
  let known = new Map();
  const fleet = button("Fleet", showFleet, {
    id: "to-fleet",
    title: "All services, and their findings (f)",
  });
  const service = select(
    "Service",
    (name) => {
      const types = typesOf(known, name);
      const type = types.includes(state.type)
        ? state.type
        : (uploadOf(name)?.types[0] ?? defaultType(types));
      const leaving = state.fleet ? { fleet: "", search: "" } : { labels: "" };
      const times = (isOfFile() || uploadOf(name)) && NO_TIMES;
      update({ service: name, type, baselineLabels: "", zoom: "", ...leaving, ...times });
    },
    { id: "service" },
  );
  const type = select("Profile type", (id) => update({ type: id }), { id: "type" });
  const labels = labelPicker("labels", "Label matchers", 'pod="a", region=~"eu-.*"');
  const range = rangePicker(
    "range",
    () => Object.entries(LAST).map(([length, words]) => [`Last ${words}`, `now-${length}`, "now"]),
    () => [state.from, state.until],
    (from, until) => moveSelection({ from, until, range: "" }, refresh),
  );
  const remove = button("Delete…", offerToDelete, { id: "delete", title: "Delete this file" });
  fill(
    root,
    fleet,
    service,
    type,
    labels.root,
    range.root,
    remove,
    button("↻", () => refresh(), { title: "Refresh (r)", "aria-label": "Refresh" }),
  );

  /** @param {Catalog} catalog */
  return (catalog) => {
    known = catalog;
    set(fleet, { "aria-pressed": String(Boolean(state.fleet)) });
    if (state.fleet) setChoices(service, [["", "Service…"], ...serviceChoices(catalog)], "");
    else setChoices(service, serviceChoices(catalog), state.service || ALL_SERVICES);
    setChoices(type, typeChoices(typesOf(catalog, state.service)), state.type);
    type.hidden = !state.type || Boolean(state.fleet);
    range.root.hidden = isOfFile();
    remove.hidden = !uploadOf(state.service);
    labels.update();
    range.update();
  };
}
