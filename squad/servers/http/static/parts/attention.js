// How many asks wait for a person: in the header of every view, and in the title of a tab that is out of sight.
import { get } from "../lib/api.js";
import { poll } from "../lib/live.js";

const HIDDEN_MS = 15_000;
let title = "";
let waiting = 0;

export function setTitle(text) {
  title = text;
  const number = waiting ? `(${waiting}) ` : "";
  document.title = title ? `${number}${title} · squad` : `${number}squad`;
}

export function setWaiting(number) {
  waiting = number;
  const link = document.querySelector("#waiting");
  link.hidden = !number;
  link.querySelector("b").textContent = number;
  setTitle(title);
}

export function watchAsks() {
  async function read() {
    const asks = await get("/asks");
    setWaiting(asks.length);
  }
  poll(new AbortController().signal, 2000, async () => {
    // The overview reads them itself.
    if (location.pathname !== "/") await read();
  });
  setInterval(() => {
    // A failure is left to the banner.
    if (document.hidden) read().catch(() => {});
  }, HIDDEN_MS);
}
