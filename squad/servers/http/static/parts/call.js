// A tool call's arguments, in the transcript and in an approval. Every argument is shown, whole.
import { h } from "../lib/dom.js";
import { replacement } from "./diff.js";

const TELLING = ["command", "pattern", "path", "url", "label", "preset", "name", "sessionId", "question"];

/** A model may write anything in place of a JSON object. */
export function parseArguments(text) {
  try {
    const parsed = JSON.parse(text || "{}");
    if (parsed && Object.getPrototypeOf(parsed) === Object.prototype) return parsed;
  } catch {
    // It is shown as the text that it is.
  }
  return { arguments: text };
}

export function summaryOf(values) {
  const name = TELLING.find((each) => values[each]);
  return name ? asText(values[name]).slice(0, 200) : "";
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

export function argumentsView(tool, values, clean = (text) => text) {
  const rest = { ...values };
  const has = (...names) => names.every((name) => typeof rest[name] === "string");
  function take(name) {
    delete rest[name];
    return clean(values[name]);
  }
  let main;
  if (tool === "run_command" && has("command")) main = h("pre.command", take("command"));
  if (tool === "edit_file" && has("old_text", "new_text")) main = replacement(take("old_text"), take("new_text"));
  if (tool === "write_file" && has("content")) main = replacement("", take("content"));
  const others = Object.entries(rest).map(([name, value]) => [h("dt", clean(name)), h("dd", clean(asText(value)))]);
  return [others.length > 0 && h("dl.facts.arguments", others), main];
}
