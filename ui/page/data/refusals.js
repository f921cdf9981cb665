// What the page says when the server refuses a request, and what it offers to do then.
import { Notice } from "../base/pane.js";
import { canGoBack, refresh, startOver, update } from "../base/state.js";

const SMALLER = "Choose a shorter range, fewer series or fewer nodes.";
const EXPLANATIONS = new Map([
  ["invalid_argument", ["This is not valid", ""]],
  ["unauthenticated", ["The server needs to know who is asking", ""]],
  ["permission_denied", ["This is not allowed", ""]],
  ["resource_exhausted", ["This is too large", SMALLER]],
  ["deadline_exceeded", ["This took too long", SMALLER]],
  ["unreachable", ["The server cannot be reached", "Check that fornax is still running."]],
]);

/** The server quotes the whole selector and counts its bytes, but the user wrote only the labels. */
const BAD_SELECTOR = /^(?:[\w.[\]]+: )*selector '.*?': (.*)$/s;
const PLACE = / at (?:byte \d+|the end),?/;

/** @param {string} code @returns {Notice["actions"]} */
function remediesFor(code) {
  if (code === "unauthenticated" || code === "permission_denied")
    return { "Set tenant and token…": () => dispatchEvent(new Event("askforaccess")) };
  if (code !== "invalid_argument") return { "Try again": () => refresh() };
  return canGoBack() ? { "Go back": () => history.back() } : { "Start over": () => startOver() };
}

/** @param {string} code @param {string} reason @returns {ConstructorParameters<typeof Notice>} */
function explain(code, reason) {
  const cause = BAD_SELECTOR.exec(reason)?.[1].replace(PLACE, "");
  if (cause)
    return [
      "The labels are not valid",
      `${cause}\nWrite them like this: pod="a", region=~"eu-.*"`,
      {
        "Clear the labels": () => update({ labels: "", baselineLabels: "" }),
        ...remediesFor(code),
      },
    ];
  const [title, advice] = EXPLANATIONS.get(code) ?? ["The server could not answer", ""];
  return [title, `${reason}\n${advice}`.trim(), remediesFor(code)];
}

export class ServerError extends Notice {
  /** @param {string} code Connect's, such as "invalid_argument" @param {string} reason */
  constructor(code, reason) {
    super(...explain(code, reason));
    this.code = code;
    this.reason = reason;
  }
}
