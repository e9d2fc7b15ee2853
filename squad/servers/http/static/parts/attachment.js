// A file that went to the model. It is fetched, since an image's own request could not carry the token.
import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { downloadButton } from "./download.js";

export function attachment(sessionId, file) {
  async function content() {
    const reply = await request("GET", `/sessions/${sessionId}/files/${file.digest}`);
    return reply.blob();
  }

  async function showIn(image) {
    image.src = URL.createObjectURL(await content());
  }

  const name = file.name.split("/").at(-1);
  const button = downloadButton(".attachment", name, name, content);
  if (!file.media_type.startsWith("image/")) return button;
  const image = h("img", { alt: name, onload: () => URL.revokeObjectURL(image.src) });
  showIn(image).catch(() => image.remove());
  return h("figure", image, h("figcaption", button));
}
