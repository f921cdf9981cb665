// A part of the page that shows what it has loaded, or else why it cannot and what to do next.
import { button, el, fill, set } from "./dom.js";
import { now, refresh } from "./state.js";

/** Thrown to have this shown in place of the content. */
export class Notice extends Error {
  /**
   * @param {string} title @param {string} hint
   * @param {Record<string, () => unknown>} actions by the label of their button
   */
  constructor(title, hint, actions = {}) {
    super(title);
    this.hint = hint;
    this.actions = actions;
  }
}

/** @param {unknown} error */
export function toNotice(error) {
  if (error instanceof Notice) return error;
  reportError(error); // a fault of ours
  return new Notice("The page has failed", String(error), { "Try again": () => refresh() });
}

/** @param {Notice} notice */
export function noticeElement({ message, hint, actions }) {
  const buttons = Object.entries(actions).map(([label, action]) => button(label, action));
  return el(
    "div",
    { class: "notice", role: "alert" },
    el("h2", {}, message),
    el("p", {}, hint),
    el("div", { class: "group" }, ...buttons),
  );
}

export class Pane {
  #key = "";
  #request = new AbortController();
  #message = el("div", { class: "message" });

  /** @param {string} name its class @param {Node[]} content */
  constructor(name, ...content) {
    this.content = el("div", { class: `content ${name}`, hidden: true }, ...content);
    this.root = el("div", { class: "pane" }, this.content, this.#message);
  }

  /**
   * Runs `work`, unless that was last done for the same `inputs`. Earlier work is cancelled, and
   * what it showed stays, dimmed, until this is done.
   * @param {unknown} inputs @param {(signal: AbortSignal) => Promise<void>} work
   * @param {() => void} shown called once the content is visible
   */
  async load(inputs, work, shown = () => {}) {
    const key = JSON.stringify([inputs, now]);
    if (key === this.#key) return;
    this.#key = key;
    this.#request.abort();
    const { signal } = (this.#request = new AbortController());
    set(this.root, { "aria-busy": "true" });
    if (this.content.hidden) fill(this.#message, el("p", { class: "notice waiting" }, "Loading…"));
    try {
      await work(signal);
      if (signal.aborted) return;
      this.#show(undefined);
      shown();
    } catch (error) {
      if (!signal.aborted) this.#show(toNotice(error));
    }
  }

  /** @param {Notice | undefined} notice */
  #show(notice) {
    set(this.root, { "aria-busy": false });
    this.content.hidden = Boolean(notice);
    fill(this.#message, notice && noticeElement(notice));
  }
}
