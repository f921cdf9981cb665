// Requests to the server that sent the page. Paths are relative, so it works beneath a prefix.
import { now, state } from "../base/state.js";
import { ServerError } from "./refusals.js";

/** The token lasts as long as the tab, and is never in the URL. */
export const token = {
  get: () => sessionStorage.getItem("token") ?? "",
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
};

/** Whether any query has been answered under this tenant and token. */
export let wasAnswered = false;

/** @param {string} path @param {RequestInit} options */
export async function request(path, options, tenant = state.tenant) {
  let response;
  try {
    const headers = new Headers(options.headers);
    headers.set("X-Requested-With", "fetch"); // or the browser asks for a password itself
    if (tenant) headers.set("X-Scope-OrgID", tenant);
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
export async function post(path, message, signal, tenant = state.tenant) {
  const options = {
    method: "POST",
    // Without that parameter, label names such as k8s.pod.name are left out, as in Pyroscope.
    headers: { "Content-Type": "application/json", Accept: "*/*; allow-utf8-labelnames=true" },
    body: JSON.stringify(message),
    signal,
  };
  const response = await request(path, options, tenant);
  wasAnswered = true;
  return response.json();
}

/**
 * A method of QuerierService.
 * @template {keyof import("./messages.js").Responses} M
 * @param {M} method @param {object} message @param {AbortSignal} [signal]
 * @returns {Promise<import("./messages.js").Responses[M]>}
 */
export function call(method, message, signal, tenant = state.tenant) {
  return post(`querier.v1.QuerierService/${method}`, message, signal, tenant);
}

/** @type {Map<string, {answer: Promise<any>, signals: AbortSignal[], own: AbortController}>} */
const underWay = new Map();

/**
 * As `call`, but parts that ask the same at once share one request, until all have given it up.
 * @template {keyof import("./messages.js").Responses} M
 * @param {M} method @param {object} message @param {AbortSignal} signal
 * @returns {Promise<import("./messages.js").Responses[M]>}
 */
export async function sharedCall(method, message, signal) {
  const key = JSON.stringify([method, message, now]);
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
  const response = await answer;
  signal.throwIfAborted(); // another part may have kept the request alive
  return response;
}

/** @param {import("./messages.js").Integer} value */
export function number(value) {
  return Number(value ?? 0);
}
