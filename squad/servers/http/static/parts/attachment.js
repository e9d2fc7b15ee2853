// A file that went to the model. It is fetched, since an image's own request could not carry the token.
import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { download, toast } from "./bits.js";

export function attachment(sessionId, file) {
  const content = async () => (await request("GET", `/sessions/${sessionId}/files/${file.digest}`)).blob();
  const save = () => content().then((blob) => download(file.name, blob), (error) => toast(error.message));
  const button = h("button.attachment", { type: "button", onclick: save, title: "Download" }, file.name);
  if (!file.media_type.startsWith("image/")) return button;
  const image = h("img", { alt: file.name, onload: () => URL.revokeObjectURL(image.src) });
  content().then((blob) => (image.src = URL.createObjectURL(blob)), () => image.remove());
  return h("figure", image, h("figcaption", button));
}
