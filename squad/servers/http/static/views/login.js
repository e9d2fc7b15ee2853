import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form } from "../parts/form.js";

export function loginView() {
  async function logIn({ token }) {
    if (!/^[ -~]+$/.test(token)) throw new Error("That is not a token. Copy it again.");
    localStorage.token = token.trim();
    await get("/server");
    location.reload();
  }
  return form(
    ".login.card.stack.roomy",
    logIn,
    h("h1", "Log in"),
    h("p.muted", "Open the link that ", h("code", "squad serve"), " printed, or paste the server's token."),
    field("Token", h("input", { name: "token", type: "password", required: true, "data-first": true })),
    h("button.primary", "Log in"),
  );
}
