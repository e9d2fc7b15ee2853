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
  const remove = h("button.quiet", { type: "button", hidden: true, onclick: removeFiles }, "Remove files");

  function showNames() {
    names.textContent = [...files.files].map((file) => file.name).join(", ");
    remove.hidden = files.files.length === 0;
  }

  function removeFiles() {
    files.value = "";
    showNames();
  }

  async function send() {
    const body = { text: text.value, files: await uploads(files.files) };
    await showUntilRead(body.text, post(`/sessions/${id}/messages`, body));
    // What was typed while it was on its way is the next message.
    text.keep(text.value.startsWith(body.text) ? text.value.slice(body.text.length) : text.value);
    removeFiles();
  }

  text.onpaste = ({ clipboardData: pasted }) => {
    if (!pasted.files.length) return;
    const all = new DataTransfer();
    for (const file of [...files.files, ...pasted.files]) all.items.add(file);
    files.files = all.files;
    showNames();
  };

  const attach = h("button.quiet", { type: "button", onclick: () => files.click() }, "Attach");
  const sending = [h("kbd.wide-only", "Ctrl Enter"), h("button.primary", "Send")];
  const buttons = h(".buttons", attach, files, remove, names, sending);
  return h(".composer.acts", form(".card", send, text, buttons));
}
