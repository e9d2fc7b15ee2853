// Adds a transcript's messages to an element. A tool's result goes into the fold of its call.
import { fill, fold, h } from "../lib/dom.js";
import { codeBlock, markdown } from "../lib/markdown.js";
import { firstLine } from "../lib/phrases.js";
import { attachment } from "./attachment.js";
import { mark } from "./bits.js";
import { argumentsView, parseArguments, summaryOf } from "./call.js";

export function textOf({ content }) {
  return Array.isArray(content) ? content.map((part) => part.text ?? "").join("\n") : (content ?? "");
}

/** A typed answer is JSON, whose stars and underscores are not Markdown. */
function answerView(text) {
  return isJson(text) ? h(".markdown", codeBlock(text)) : markdown(text);
}

function isJson(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

function reasoningOf(message) {
  return message.reasoning_content || message.thinking_blocks?.map((block) => block.thinking).join("\n\n");
}

function senderOf({ position, message }) {
  if (position === 0) return "Task";
  return textOf(message).startsWith('Sub-agent "') ? "From a subagent" : "Message";
}

export function messageList(sessionId) {
  const element = h(".messages");
  const openCalls = new Map();
  const files = (entry) =>
    entry.files.length > 0 &&
    h(
      ".files",
      entry.files.map((it) => attachment(sessionId, it)),
    );

  function toolCall({ id, function: { name, arguments: text } }) {
    const values = parseArguments(text);
    const state = h("span.state", mark("running"));
    const preview = h("span.preview.clip");
    let result;
    const summary = [state, h("b", name), h("code.clip", summaryOf(values)), preview];
    const body = () => [
      argumentsView(name, values),
      result && h("pre.output", { tabindex: 0 }, textOf(result.message)),
    ];
    const call = fold(".call", summary, body);
    openCalls.set(id, (entry) => {
      openCalls.delete(id);
      result = entry;
      fill(state, mark(entry.ok === false ? "failed" : "completed"));
      if (entry.ok === false) preview.textContent = firstLine(textOf(entry.message));
      if (entry.files.length) call.after(files(entry));
      call.redraw();
    });
    return call;
  }

  function reply({ message, step }) {
    const thoughts = reasoningOf(message);
    const href = `/sessions/${sessionId}/fork?step=${step}`;
    return h(
      "article.step",
      h("a.number", { href, title: `Fork after step ${step}`, tabindex: -1 }, step),
      thoughts ? fold(".call.thoughts", "Reasoning", () => markdown(thoughts)) : null,
      textOf(message) ? answerView(textOf(message)) : null,
      message.tool_calls?.map(toolCall),
    );
  }

  function told(entry) {
    return h("article.told", h("h3.label", senderOf(entry)), markdown(textOf(entry.message)), files(entry));
  }

  element.add = (entries) => {
    for (const entry of entries) {
      const { role, tool_call_id: id } = entry.message;
      if (role === "assistant") element.append(reply(entry));
      else if (role !== "tool") element.append(told(entry));
      // The call of one of the first results may be among the messages that are not shown yet.
      else openCalls.get(id)?.(entry);
    }
  };
  return element;
}
