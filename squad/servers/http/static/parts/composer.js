// The box for a follow-up message.
import { postingOnce, uploads } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { toast } from "./bits.js";
import { draftArea, form } from "./form.js";

export function composer(id, refresh) {
  const post = postingOnce();
  const attributes = { rows: 1, required: true, placeholder: "Send a message…", "aria-label": "Message" };
  const text = draftArea(`message ${id}`, attributes);
  const showNames = () => (names.textContent = [...files.files].map((file) => file.name).join(", "));
  const files = h("input", { type: "file", multiple: true, hidden: true, onchange: showNames });
  const names = h("span.grow.clip.muted");

  async function send() {
    await post(`/sessions/${id}/messages`, { text: text.value, files: await uploads(files.files) });
    text.forget();
    files.value = "";
    showNames();
    toast("Sent. The agent reads it at its next step.");
    refresh();
  }

  const attach = h("button.quiet", { type: "button", onclick: () => files.click() }, "Attach");
  const buttons = h(".buttons", attach, files, names, h("kbd.wide-only", "Ctrl Enter"), h("button.primary", "Send"));
  return h(".composer.acts", form(".card", send, text, buttons));
}
