// The end of a transcript: the reply that is being written, what the agent is doing, and its unread messages.
import { draw, drawList, h } from "../lib/dom.js";
import { markdown } from "../lib/markdown.js";
import { activity, isAsking, isSettled } from "../lib/phrases.js";
import { mark } from "./bits.js";
import { textOf } from "./messages.js";

export class Draft {
  text = "";
  /** The reply has ended, so the next read of the transcript will have it. */
  isWritten = false;
  latestEvent;
  #sent = [];
  #storedReplies = new Set();
  #reply = h("article.step.draft");
  #doing = h("p.doing-now");
  #unread = h("");
  element = h("", this.#reply, this.#doing, this.#unread);

  receive(event) {
    if (event.type === "text") {
      // The server counts characters, and JavaScript counts halves of some.
      this.text = [...this.text].slice(0, event.offset).join("") + event.text;
      this.isWritten = false;
    } else {
      this.latestEvent = event;
      if (event.type === "reply" || event.type === "status") this.isWritten = true;
    }
  }

  /** Shows a message until the agent has read it, which may be sooner than `sending` ends. */
  async addUnread(words, sending) {
    const message = { words, isAccepted: false };
    this.#sent.push(message);
    try {
      await sending;
    } catch (error) {
      this.#sent = this.#sent.filter((other) => other !== message);
      throw error;
    }
    message.isAccepted = true;
  }

  /** What is among these entries of the transcript is no longer shown here. */
  noteRead(entries) {
    const messages = entries.map(({ message }) => message);
    const saidBy = (role) => messages.filter((message) => message.role === role).map(textOf);
    const heard = saidBy("user");
    this.#sent = this.#sent.filter(({ words }) => !heard.some((text) => text.includes(words.trim())));
    for (const reply of saidBy("assistant")) this.#storedReplies.add(reply.trim());
  }

  /** A reply's events can come after it was read from the transcript, as they do after a lost connection. */
  #unstoredText() {
    const start = this.text.trim();
    return [...this.#storedReplies].some((reply) => reply.startsWith(start)) ? "" : this.text;
  }

  draw(report) {
    const accepted = this.#sent.filter((message) => message.isAccepted);
    drawList(this.#unread, accepted, unreadMessage);
    const writing = this.#unstoredText();
    draw(this.#reply, writing, (text) => text !== "" && markdown(text));
    const isAtWork = !isSettled(report) && !isAsking(report);
    const words = writing ? "Writing…" : activity(report, this.latestEvent);
    draw(this.#doing, [isAtWork, words, report.status], () => isAtWork && [mark(report.status), h("span.clip", words)]);
  }
}

function unreadMessage({ words }) {
  return h("article.told.unread", h("h3.label", "Sent, and not read yet"), markdown(words));
}
