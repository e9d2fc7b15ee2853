// The documents that the agents of a conversation saved for each other.
import { conversationPath, get, queryString } from "../lib/api.js";
import { draw, h } from "../lib/dom.js";
import { longText, markdown } from "../lib/markdown.js";
import { parameters } from "../lib/router.js";
import { empty } from "../parts/bits.js";
import { downloadButton } from "../parts/download.js";

export function handoffsTab(signal, id) {
  const element = h(".stack");

  function view({ paths, path, content }) {
    if (!path) return empty("No handoffs", "A handoff is a document that an agent saves for you and for other agents.");
    const href = (each) => `/sessions/${id}/handoffs${queryString({ path: each })}`;
    const link = (each) =>
      h("a.button", { href: href(each), "aria-current": each === path && "page" }, h("code", each));
    const save = downloadButton(".quiet", "Download", path.split("/").at(-1), () => content);
    const isMarkdown = path.endsWith(".md") || !path.includes(".");
    return [
      h("nav.buttons", { "aria-label": "Handoffs" }, paths.map(link), h("span.grow"), save),
      h("article.card.document", isMarkdown ? markdown(content) : longText(content)),
    ];
  }

  async function update(report) {
    const base = `${conversationPath(report)}/handoffs`;
    const paths = await get(base, {}, signal);
    const path = paths.find((each) => each === parameters().path) ?? paths[0];
    const handoff = path && (await get(`${base}/${path.split("/").map(encodeURIComponent).join("/")}`, {}, signal));
    draw(element, { paths, path, content: handoff?.content }, view);
  }

  return { element, update };
}
