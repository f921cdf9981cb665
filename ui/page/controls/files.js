// Files that are dropped on the page, or opened from it: the server keeps them, and they are shown.
import { button, el, showDialog } from "../base/dom.js";
import { toast, toastFailure } from "../base/overlay.js";
import { toNotice } from "../base/pane.js";
import { startOver, state } from "../base/state.js";
import { formatTime } from "../base/time.js";
import { ServerError } from "../data/refusals.js";
import { deleteUpload, sendUpload, uploadOf } from "../data/uploads.js";

/** @typedef {import("../data/uploads.js").Upload} Upload */

/** @param {Upload} current @param {Upload} [baseline] */
function open(current, baseline) {
  const type = current.types.find((id) => baseline?.types.includes(id));
  startOver({
    service: current.service,
    type: type ?? current.types[0],
    ...(type && { compare: "true", baselineService: baseline?.service, divisor: "none" }),
  });
  if (!baseline) return [];
  if (type) return [`${baseline.name} is the older file, and so the baseline.`];
  return ["They have no profile type in common, so they cannot be compared."];
}

/** Of two files, the older is the baseline. @param {File[]} files */
async function show(files) {
  if (files.length > 2) return toast("Give one file to see it, or two to compare them.");
  const stored = [],
    said = [];
  for (const file of files.sort((a, b) => b.lastModified - a.lastModified)) {
    toast(`Uploading ${file.name}…`, { stays: true });
    try {
      const upload = await sendUpload(file);
      stored.push(upload);
      said.push(`Stored ${upload.name} (${upload.format}).`, ...upload.notes);
    } catch (error) {
      const { message, hint } = toNotice(error);
      if (error instanceof ServerError && error.code === "resource_exhausted")
        said.push(`${file.name} was not stored.`, error.reason); // the hint is about queries
      else said.push(`${file.name} was not stored. ${message}.`, hint);
    }
  }
  if (stored.length) said.push(...open(stored[0], stored[1]));
  if (said.length) toast(said.join("\n"), { stays: said.length > 1 });
}

/** @param {Upload} upload */
async function remove(upload) {
  try {
    await deleteUpload(upload);
    toast(`Deleted ${upload.name}.`);
    startOver();
  } catch (error) {
    toastFailure(`${upload.name} was not deleted`, toNotice(error));
  }
}

export function offerToDelete() {
  const upload = uploadOf(state.service);
  if (!upload) return;
  const fate = upload.expires ? `expires on ${formatTime(upload.expires).slice(0, 10)}` : "stays";
  showDialog((close) => [
    el(
      "form",
      { method: "dialog", onsubmit: () => remove(upload) },
      el("h2", {}, `Delete ${upload.name}?`),
      el("p", {}, `It will be gone for everyone. If you keep it, it ${fate}.`),
      el("div", { class: "group" }, button("Keep", close), el("button", {}, "Delete")),
    ),
  ]);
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
