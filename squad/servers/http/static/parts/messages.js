// Adds a transcript's messages to an element. A tool's result goes into the fold of its call.
import { fill, fold, h } from "../lib/dom.js";
import { codeBlock, longText, markdown } from "../lib/markdown.js";
import { firstLine } from "../lib/phrases.js";
import { attachment } from "./attachment.js";
import { mark } from "./bits.js";
import { argumentsView, parseArguments, summaryOf } from "./call.js";

const FROM_SQUAD = "[From squad] ";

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

/** A message that the agent was given: its task, a follow-up, a subagent's result, or a word from squad itself. */
function toldView({ position, message }, files) {
  const text = textOf(message);
  const card = (selector, label, body) => h(`article.told${selector}`, h("h3.label", label), body, files);
  if (position === 0) return card("", "Task", markdown(text));
  if (text.startsWith(FROM_SQUAD)) return card(".relayed", "From squad", longText(text.slice(FROM_SQUAD.length)));
  const ending = text.startsWith('Sub-agent "') && text.match(/\n\nSession ID: (\w+)$/);
  if (!ending) return card("", "Message", markdown(text));
  const link = h("a", { href: `/sessions/${ending[1]}` }, "Open it");
  return card(".relayed", ["From a subagent · ", link], markdown(text.slice(0, ending.index)));
}

/** To the subagent that a call has started. */
function subagentLink({ message, ok }) {
  const id = ok !== false && parseArguments(textOf(message)).sessionId;
  return /^[0-9a-f]{16}$/.test(id) && h("a.started", { href: `/sessions/${id}` }, "Open");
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
    const link = h("span.link-to");
    let result;
    const summary = [state, h("b", name), h("code.clip", summaryOf(values)), preview, link];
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
      if (name === "start_subagent") fill(link, subagentLink(entry));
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

  element.add = (entries) => {
    for (const entry of entries) {
      const { role, tool_call_id: id } = entry.message;
      if (role === "assistant") element.append(reply(entry));
      else if (role !== "tool") element.append(toldView(entry, files(entry)));
      // The call of one of the first results may be among the messages that are not shown yet.
      else openCalls.get(id)?.(entry);
    }
  };
  return element;
}
