// A link that shows the same profiles whenever it is opened.
import { button, el, menu, textInput } from "../base/dom.js";
import { toast } from "../base/overlay.js";
import { linkTo, state } from "../base/state.js";
import { currentQuery, currentWindow, isOfFile } from "../data/query.js";
import { uploadOf } from "../data/uploads.js";

/** The state, with each time that is relative to now replaced by what it is now. */
function fixedState() {
  const { start, end } = currentWindow(),
    { selection, baseline } = currentQuery();
  const hasOwnTimes =
    baseline &&
    !uploadOf(state.baselineService) &&
    (baseline.start !== selection.start || baseline.end !== selection.end);
  return {
    ...state,
    ...(!isOfFile() && { from: `${start}`, until: `${end}` }),
    ...(hasOwnTimes && { baselineFrom: `${baseline.start}`, baselineUntil: `${baseline.end}` }),
  };
}

/** @param {() => void} close */
function content(close) {
  const value = new URL(linkTo(fixedState()), location.href).href;
  const input = textInput("Link", { class: "code", readonly: true, value });
  function copy() {
    input.select();
    // navigator.clipboard is missing on plain HTTP, which is how most reach this page.
    if (!document.execCommand("copy")) return;
    close();
    toast("The link is copied.");
  }
  return [
    el("p", { class: "muted" }, "This link has fixed times, so it shows the same profiles later."),
    el("div", { class: "group" }, input, button("Copy", copy, { autofocus: true })),
  ];
}

export function linkMenu() {
  return menu("Link", content, { id: "link", title: "Copy a link with fixed times (y)" }).root;
}
