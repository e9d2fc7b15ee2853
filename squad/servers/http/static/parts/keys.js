// Keyboard shortcuts. None of them approves, cancels or deletes anything.
import { h } from "../lib/dom.js";
import { go } from "../lib/router.js";
import { dialog } from "./dialog.js";

const KEYS = {
  j: ["Next row or tool call", () => move(1)],
  k: ["Previous row or tool call", () => move(-1)],
  "/": ["Search", () => (document.querySelector("[type=search]") || go("/"), focus("[type=search]"))],
  m: ["Write a message", () => focus(".composer textarea")],
  n: ["New session", () => go("/new")],
  s: ["Sessions", () => go("/")],
  f: ["Fleet", () => go("/fleet")],
  "[": ["Previous tab", () => document.querySelector(".tabs [aria-current]")?.previousElementSibling?.click()],
  "]": ["Next tab", () => document.querySelector(".tabs [aria-current]")?.nextElementSibling?.click()],
  "?": ["This list", showKeys],
};

const focus = (selector) => document.querySelector(selector)?.focus();

function move(by) {
  const stops = [...document.querySelectorAll("main a.row, main summary")];
  const place = stops.indexOf(document.activeElement);
  const firstInSight = () => stops.find((stop) => stop.getBoundingClientRect().top > 48);
  (place < 0 ? firstInSight() : stops[place + by])?.focus();
}

export function showKeys() {
  const listed = Object.entries(KEYS).map(([key, [meaning]]) => [key, meaning]);
  const all = [...listed, ["Ctrl Enter", "Send"], ["Esc", "Leave a field"]];
  dialog("Keys", h("dl.facts", all.map(([key, meaning]) => [h("dt", h("kbd", key)), h("dd", meaning)])));
}

export function listenForKeys() {
  document.addEventListener("keydown", (event) => {
    const field = event.target.closest("input, textarea, select");
    if (field && event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      field.form?.requestSubmit();
    }
    if (document.querySelector("dialog[open]")) return;
    if (field && event.key === "Escape") field.blur();
    if (field || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
    event.preventDefault();
    KEYS[event.key][1]();
  });
}
