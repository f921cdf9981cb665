// Requests to the server that sent the page. Paths are relative, so it works beneath a prefix.
import { Notice } from "../base/pane.js";
import { now, refresh, state } from "../base/state.js";

/** A refusal. `code` is Connect's, such as "invalid_argument". */
export class ServerError extends Notice {
  /** @param {string} code @param {string} reason */
  constructor(code, reason) {
    const [title, advice] = EXPLANATIONS.get(code) ?? ["The server could not answer", ""];
    super(title, `${reason}\n${advice}`.trim(), remedyFor(code));
    this.code = code;
    this.reason = reason;
  }
}

const SMALLER = "Choose a shorter range, fewer series or fewer nodes.";
const EXPLANATIONS = new Map([
  ["invalid_argument", ["This is not valid", ""]],
  ["unauthenticated", ["The server needs to know who is asking", ""]],
  ["permission_denied", ["This is not allowed", ""]],
  ["resource_exhausted", ["This is too large", SMALLER]],
  ["deadline_exceeded", ["This took too long", SMALLER]],
  ["unreachable", ["The server cannot be reached", "Check that fornax is still running."]],
]);

/** @param {string} code @returns {Record<string, () => unknown>} */
function remedyFor(code) {
  if (code === "unauthenticated" || code === "permission_denied")
    return { "Set tenant and token…": () => dispatchEvent(new Event("askforaccess")) };
  return code === "invalid_argument"
    ? { "Go back": () => history.back() }
    : { "Try again": () => refresh() };
}

/** The token lasts as long as the tab, and is never in the URL. */
export const token = {
  get: () => sessionStorage.getItem("token") ?? "",
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
};

/** @param {string} path @param {RequestInit} options */
export async function request(path, options) {
  let response;
  try {
    const headers = new Headers(options.headers);
    headers.set("X-Requested-With", "fetch"); // or the browser asks for a password itself
    if (state.tenant) headers.set("X-Scope-OrgID", state.tenant);
    if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
    response = await fetch(path, { ...options, headers });
  } catch (error) {
    throw new ServerError("unreachable", /** @type {Error} */ (error).message);
  }
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({}));
  throw new ServerError(failure.code ?? "unknown", failure.message ?? `HTTP ${response.status}`);
}

/**
 * Any method, over Connect.
 * @param {string} path @param {object} message @param {AbortSignal} [signal]
 */
export async function post(path, message, signal) {
  const response = await request(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(message),
    signal,
  });
  return response.json();
}

/**
 * A method of QuerierService.
 * @template {keyof import("./messages.js").Responses} M
 * @param {M} method @param {object} message @param {AbortSignal} [signal]
 * @returns {Promise<import("./messages.js").Responses[M]>}
 */
export function call(method, message, signal) {
  return post(`querier.v1.QuerierService/${method}`, message, signal);
}

/** @type {Map<string, {answer: Promise<any>, signals: AbortSignal[], own: AbortController}>} */
const underWay = new Map();

/**
 * As `call`, but parts that ask the same at once share one request, until all have given it up.
 * @template {keyof import("./messages.js").Responses} M
 * @param {M} method @param {object} message @param {AbortSignal} signal
 * @returns {Promise<import("./messages.js").Responses[M]>}
 */
export function sharedCall(method, message, signal) {
  const key = JSON.stringify([method, message, now, state.tenant]);
  let shared = underWay.get(key);
  if (!shared || shared.own.signal.aborted) {
    const own = new AbortController();
    const answer = call(method, message, own.signal).finally(() => {
      if (underWay.get(key)?.own === own) underWay.delete(key);
    });
    underWay.set(key, (shared = { answer, signals: [], own }));
  }
  const { answer, signals, own } = shared;
  signals.push(signal);
  signal.addEventListener("abort", () => signals.every(({ aborted }) => aborted) && own.abort());
  return answer;
}

/** @param {import("./messages.js").Integer} value */
export function number(value) {
  return Number(value ?? 0);
}
