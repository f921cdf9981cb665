// The dialog for a server that runs with --multi-tenant or --auth-file.
import { button, el, field, showDialog, textInput } from "../base/dom.js";
import { refresh, state } from "../base/state.js";
import { token } from "../data/api.js";

const PRINTABLE = "\\s*[ -~]*\\s*"; // what a header can hold

export function askForAccess() {
  const tenant = textInput("Tenant", {
    value: state.tenant,
    pattern: PRINTABLE,
    placeholder: "team-a, or team-a|team-b",
  });
  const secret = textInput("Token", { type: "password", value: token.get(), pattern: PRINTABLE });
  function onsubmit() {
    token.set(secret.value.trim());
    const moved = state.tenant && state.tenant !== tenant.value.trim();
    refresh({ tenant: tenant.value.trim(), ...(moved && { service: "", type: "", labels: "" }) });
  }
  showDialog((close) => [
    el(
      "form",
      { method: "dialog", onsubmit },
      el("h2", {}, "Tenant and token"),
      field("Tenant", tenant),
      field("Token", secret),
      el(
        "p",
        { class: "muted" },
        "Leave out what this server does not ask for. “fornax token” makes a token. " +
          "It is kept until this tab closes, and is never in a link.",
      ),
      el("div", { class: "group" }, el("button", {}, "Apply"), button("Cancel", close)),
    ),
  ]);
}
