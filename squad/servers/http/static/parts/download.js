import { h } from "../lib/dom.js";
import { toast } from "./bits.js";

/** `content` gives text or a blob, at once or later. It is saved under `name`, and never opened as a page. */
export function downloadButton(selector, words, name, content) {
  async function save() {
    const href = URL.createObjectURL(new Blob([await content()], { type: "application/octet-stream" }));
    h("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  }
  const onclick = () => save().catch((error) => toast(error.message));
  return h(`button${selector}`, { type: "button", title: `Download ${name}`, onclick }, words);
}
