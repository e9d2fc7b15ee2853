// The banner that says when the server or Redis is lost.
import { get } from "../lib/api.js";
import { draw, h } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { withCode } from "./bits.js";

const PATIENCE_MS = 8000;

export function watchConnection() {
  const banner = document.querySelector("#connection");
  poll(new AbortController().signal, 2000, async () => {
    const trouble = await findTrouble();
    document.body.classList.toggle("stale", Boolean(trouble));
    draw(banner, trouble, () => trouble && h("p", h("strong", trouble.title), " ", withCode(trouble.text)));
  });
}

async function findTrouble() {
  try {
    const server = await get("/server", {}, AbortSignal.timeout(PATIENCE_MS));
    document.body.classList.toggle("read-only", server.read_only);
    if (server.redis) return null;
    return { title: "Lost Redis.", text: `What you see may be out of date. ${server.problem ?? ""}` };
  } catch (error) {
    if (error.status === 401) return null;
    return {
      title: "Lost the server.",
      text: "What you see may be out of date. Agents go on without it. Trying again…",
    };
  }
}
