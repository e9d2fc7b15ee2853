// The latest run of the session's check.
import { draw, h } from "../lib/dom.js";
import { verdict } from "../lib/phrases.js";
import { empty, mark } from "../parts/bits.js";

export function checkView(check) {
  return h(
    ".stack",
    h("p.verdict", mark(check.passed ? "completed" : "failed"), `The check ${verdict(check)}`),
    h("pre.command", check.command),
    check.output && h(".output.from-the-end", { tabindex: 0 }, h("pre", check.output)),
  );
}

export function checkTab() {
  const element = h("");
  const none = () => empty("No check has run", "A check is a command that must pass before a session completes.");
  function update({ check }) {
    draw(element, check, () => (check ? checkView(check) : none()));
  }
  return { element, update };
}
