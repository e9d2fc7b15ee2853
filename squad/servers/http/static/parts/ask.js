// An approval or a question, with the means to answer it.
import { post } from "../lib/api.js";
import { drawList, h } from "../lib/dom.js";
import { spelledOut } from "../lib/phrases.js";
import { mark, toast } from "./bits.js";
import { argumentsView } from "./call.js";
import { draftArea, form } from "./form.js";

// When an ask goes, the next moves under the pointer, where a late click would approve it unread.
const SETTLING_MS = 500;

function holdAllAsks() {
  const buttons = document.querySelectorAll(".ask button:enabled");
  for (const button of buttons) button.disabled = true;
  setTimeout(() => {
    for (const button of buttons) button.disabled = false;
  }, SETTLING_MS);
}

/** Each item is an `ask` and the name of its `agent`. */
export function drawAsks(element, items, refresh) {
  const before = [...element.children];
  drawList(element, items, (item) => askCard(item, refresh));
  const hasMoved = before.some((card, place) => element.children[place] !== card);
  if (hasMoved) holdAllAsks();
}

function askCard({ ask, agent }, refresh) {
  const isQuestion = ask.kind === "question";
  const label = isQuestion ? "Your answer" : "Reason to deny (optional)";
  const text = draftArea(`ask ${ask.id}`, { rows: 1, placeholder: label, "aria-label": label });

  async function send(verb, body, done) {
    await post(`/asks/${ask.id}/${verb}`, body);
    text.forget();
    toast(done);
    refresh();
  }

  /** Ctrl Enter presses no button. It sends what was typed, and so never approves. */
  function answer(_, pressed = isQuestion ? "answer" : "deny") {
    if (pressed === "approve") return send("approve", {}, "Approved");
    if (pressed === "always") return send("approve", { always: true }, "Approved for the rest of its tree");
    if (pressed === "deny") return send("deny", { reason: text.value }, "Denied");
    return send("answer", { text: pressed === "answer" ? text.value : ask.options[pressed] }, "Answered");
  }

  const button = (selector, value, words, title) => h(`button${selector}`, { value, title }, words);
  const title = h(
    ".ask-title",
    mark("asking", "needs you"),
    h("a", { href: `/sessions/${ask.session_id}` }, agent),
    isQuestion ? "has a question" : ["wants to call", h("code", ask.tool)],
    !isQuestion && h("span.where", ask.directory ? `in ${spelledOut(ask.directory)}` : "in a checkout of its own"),
  );
  const saysMore = ask.text !== `Call ${ask.tool}.`;
  const options = ask.options.map((option, place) => button(".option", place, spelledOut(option)));
  const body = isQuestion
    ? [h("p.plain", spelledOut(ask.text)), options.length > 0 && h(".buttons.acts", options)]
    : [argumentsView(ask.tool, ask.arguments, spelledOut), saysMore && h("p.plain.muted", spelledOut(ask.text))];
  const buttons = isQuestion
    ? [text, button(".primary", "answer", "Answer"), button("", "deny", "Decline")]
    : [
        button(".primary", "approve", "Approve"),
        button("", "always", "Always", "Also approve the same request for the rest of this tree"),
        text,
        button("", "deny", "Deny"),
      ];
  const locked = h("p.muted.reader-only", "Your token can only read, so somebody else must answer.");
  const card = form(".card.ask.stack", answer, title, body, h(".buttons.acts", buttons), locked);
  card.tabIndex = -1;
  return card;
}
