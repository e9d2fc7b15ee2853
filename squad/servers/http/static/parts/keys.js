// Keyboard shortcuts. None of them approves, cancels or deletes anything.
import { h } from "../lib/dom.js";
import { go } from "../lib/router.js";
import { dialog } from "./dialog.js";

const HEADER_PX = 48;
const KEYS = {
  j: ["Next row or tool call", () => move(1)],
  k: ["Previous row or tool call", () => move(-1)],
  "/": ["Search", search],
  a: ["The next ask that waits for you", nextAsk],
  m: ["Write a message", () => focus(".composer textarea")],
  n: ["New session", () => go("/new")],
  s: ["Sessions", () => go("/")],
  f: ["Fleet", () => go("/fleet")],
  "[": ["Previous tab", () => currentTab()?.previousElementSibling?.click()],
  "]": ["Next tab", () => currentTab()?.nextElementSibling?.click()],
  "?": ["This list", showKeys],
};

const focus = (selector) => document.querySelector(selector)?.focus();

const currentTab = () => document.querySelector(".tabs [aria-current]");

function search() {
  if (!document.querySelector("[type=search]")) go("/");
  focus("[type=search]");
}

/** The card gets the focus and not its button, so that a stray Enter approves nothing. */
function nextAsk() {
  const asks = [...document.querySelectorAll(".ask")];
  const place = asks.findIndex((ask) => ask.contains(document.activeElement));
  asks[(place + 1) % asks.length]?.focus();
}

function move(by) {
  const stops = [...document.querySelectorAll("main a.row, main summary")].filter((stop) => stop.offsetParent);
  const place = stops.indexOf(document.activeElement);
  const next = place < 0 ? stops.find((stop) => stop.getBoundingClientRect().top > HEADER_PX) : stops[place + by];
  next?.focus();
}

export function showKeys() {
  const listed = Object.entries(KEYS).map(([key, [meaning]]) => [key, meaning]);
  const all = [...listed, ["Ctrl Enter", "Send"], ["Esc", "Leave a field"]];
  const pairs = all.map(([key, meaning]) => [h("dt", h("kbd", key)), h("dd", meaning)]);
  dialog("Keys", h("dl.facts", pairs));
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
    const [, act] = KEYS[event.key];
    act();
  });
}
