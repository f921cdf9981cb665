// Files that are dropped on the page, or opened from it: the server stores them, and they are shown.
import { el } from "../base/dom.js";
import { toast, toastFailure } from "../base/overlay.js";
import { toNotice } from "../base/pane.js";
import { refresh, state } from "../base/state.js";
import { request } from "./api.js";

/** @typedef {{format: string, service: string, profileTypes: string[], start: number, end: number, notes: string[]}} Stored */

/** Its own `upload` label keeps a file apart from others of the same name. @param {File} file */
async function store(file) {
  const service = file.name.split(".")[0].replace(/[^\w-]+/g, "_") || "upload";
  const id = crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
  const parameters = new URLSearchParams({
    format: "auto",
    retime: "true",
    name: `${service}{upload=${id}}`,
  });
  const headers = { "Content-Type": "application/octet-stream" };
  const response = await request(`ingest?${parameters}`, { method: "POST", headers, body: file });
  /** @type {Stored} */
  const stored = await response.json();
  const said = [
    `Stored ${file.name} (${stored.format}) as the service ${stored.service}.`,
    ...stored.notes,
  ];
  return { ...stored, labels: `upload="${id}"`, said };
}

/** Of two files, the older is the baseline. @param {File[]} files */
async function show(files) {
  if (files.length > 2) return toast("Give one file to see it, or two to compare them.");
  const stored = [];
  for (const file of files.sort((a, b) => b.lastModified - a.lastModified)) {
    toast(`Uploading ${file.name}…`, { stays: true });
    try {
      stored.push(await store(file));
    } catch (error) {
      return toastFailure(`${file.name} was not stored`, toNotice(error));
    }
  }
  const [current, baseline] = stored;
  if (!current) return;
  toast(stored.flatMap(({ said }) => said).join("\n"), {
    stays: stored.some(({ notes }) => notes.length),
  });
  refresh({
    ...(state.fleet && { fleet: "", search: "" }),
    service: current.service,
    type: current.profileTypes[0] ?? "",
    labels: current.labels,
    from: `${Math.min(...stored.map(({ start }) => start)) - 1000}`,
    until: `${Math.max(...stored.map(({ end }) => end)) + 1000}`,
    range: "",
    by: "",
    function: "",
    zoom: "",
    focus: "",
    ignore: "",
    hide: "",
    middleOut: "",
    compare: baseline ? "true" : "",
    divisor: baseline ? "none" : "",
    baselineFrom: "",
    baselineUntil: "",
    baselineService: baseline?.service ?? "",
    baselineLabels: baseline?.labels ?? "",
  });
}

const chooser = el("input", { type: "file", multiple: true, hidden: true });

export function chooseFiles() {
  chooser.click();
}

export function acceptFiles() {
  document.body.append(chooser);
  chooser.addEventListener("change", () => {
    show([...(chooser.files ?? [])]);
    chooser.value = "";
  });
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    document.body.classList.remove("dropping");
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    show([...event.dataTransfer.files]);
  });
}
