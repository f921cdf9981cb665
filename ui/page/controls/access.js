// Signing in and out, for a server that runs with --multi-tenant or --auth-file.
import { button, el, field, showDialog, textInput } from "../base/dom.js";
import { BLANK, refresh, reloadAt, state } from "../base/state.js";
import { token, wasAnswered } from "../data/api.js";

const PRINTABLE = "\\s*[ -~]*\\s*"; // what a header can hold

/** @param {string} tenant @param {string} secret */
function signIn(tenant, secret) {
  if (tenant === state.tenant && secret === token.get()) return refresh();
  // A link that has only met refusals is still what the user came to see.
  const keepsLink = !wasAnswered && (!state.tenant || state.tenant === tenant);
  token.set(secret);
  reloadAt({ ...(keepsLink ? state : BLANK), tenant });
}

function signOut() {
  token.set("");
  reloadAt(BLANK);
}

export function askForAccess() {
  const tenant = textInput("Tenant", {
    value: state.tenant,
    pattern: PRINTABLE,
    placeholder: "team-a, or team-a|team-b",
  });
  const secret = textInput("Token", { type: "password", value: token.get(), pattern: PRINTABLE });
  showDialog((close) => [
    el(
      "form",
      { method: "dialog", onsubmit: () => signIn(tenant.value.trim(), secret.value.trim()) },
      el("h2", {}, "Tenant and token"),
      field("Tenant", tenant),
      field("Token", secret),
      el(
        "p",
        { class: "muted" },
        "Leave out what this server does not ask for. “fornax token” makes a token. " +
          "It is kept until you sign out or close this tab, and is never in a link.",
      ),
      el(
        "div",
        { class: "group" },
        el("button", {}, "Apply"),
        button("Cancel", close),
        el("span", { class: "grow" }),
        Boolean(state.tenant || token.get()) && button("Sign out", signOut),
      ),
    ),
  ]);
}
