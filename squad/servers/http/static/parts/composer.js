// The box for a follow-up message.
import { postingOnce, uploads } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { draftArea, form } from "./form.js";

export function composer(id, showUntilRead) {
  const post = postingOnce();
  const attributes = { rows: 1, required: true, placeholder: "Send a message…", "aria-label": "Message" };
  const text = draftArea(`message ${id}`, attributes);
  const files = h("input", { type: "file", multiple: true, hidden: true, onchange: showNames });
  const names = h("span.grow.clip.muted");

  function showNames() {
    names.textContent = [...files.files].map((file) => file.name).join(", ");
  }

  async function send() {
    const body = { text: text.value, files: await uploads(files.files) };
    await showUntilRead(body.text, post(`/sessions/${id}/messages`, body));
    text.forget();
    files.value = "";
    showNames();
  }

  text.onpaste = ({ clipboardData: pasted }) => {
    if (!pasted.files.length) return;
    const all = new DataTransfer();
    for (const file of [...files.files, ...pasted.files]) all.items.add(file);
    files.files = all.files;
    showNames();
  };

  const attach = h("button.quiet", { type: "button", onclick: () => files.click() }, "Attach");
  const buttons = h(".buttons", attach, files, names, h("kbd.wide-only", "Ctrl Enter"), h("button.primary", "Send"));
  return h(".composer.acts", form(".card", send, text, buttons));
}
