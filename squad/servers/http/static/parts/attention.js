// How many asks wait for a person: in the header of every view, and in the title of a tab that is out of sight.
import { get } from "../lib/api.js";
import { poll } from "../lib/live.js";

const HIDDEN_MS = 15_000;
let [title, waiting] = ["", 0];

export function setTitle(text) {
  title = text;
  document.title = `${waiting ? `(${waiting}) ` : ""}${title && `${title} · `}squad`;
}

export function setWaiting(number) {
  waiting = number;
  const link = document.querySelector("#waiting");
  link.hidden = !number;
  link.querySelector("b").textContent = number;
  setTitle(title);
}

export function watchAsks() {
  const read = async () => setWaiting((await get("/asks")).length);
  // The overview reads them itself.
  poll(new AbortController().signal, 2000, async () => location.pathname === "/" || read());
  setInterval(() => document.hidden && read().catch(() => {}), HIDDEN_MS);
}
