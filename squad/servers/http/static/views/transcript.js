// The stored messages, and after them the reply that is being written.
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { follow } from "../lib/live.js";
import { count, isSettled } from "../lib/phrases.js";
import { stayAtTheEnd } from "../lib/scrolling.js";
import { Draft } from "../parts/draft.js";
import { messageList } from "../parts/messages.js";

const AT_FIRST = 200;
const PAGE = 1000;

/** The entries from `offset` on. A negative one counts from the end. */
export async function readTranscript(id, offset, signal) {
  const entries = [];
  while (true) {
    const page = await get(`/sessions/${id}/transcript`, { offset, limit: PAGE }, signal);
    if (page.entries.length === 0) return entries;
    entries.push(...page.entries);
    offset = entries.at(-1).position + 1;
    if (offset >= page.total) return entries;
  }
}

export function transcriptTab(signal, id, refresh) {
  const earlier = h(".earlier");
  const stored = h("");
  const draft = new Draft();
  const element = h("", earlier, stored, draft.element);
  let report, list, scrolling, winner;
  // Where the next read begins. With `isAfresh`, what it brings replaces what is shown.
  let next = { offset: -AT_FIRST, isAfresh: true };

  async function begin(first) {
    const latest = await get("/activity", { session: id }, signal);
    draft.latestEvent = latest[id];
    report = first;
    scrolling = stayAtTheEnd(element.parentElement, signal);
    // A reader who opens a fold wants to see that, and not the end.
    stored.onclick = scrolling.leave;
    follow(signal, id, { after: latest[id]?.id, text: true }, receive, () => !isSettled(report));
  }

  function receive(events) {
    for (const event of events) draft.receive(event);
    draft.draw(report);
    if (events.some((event) => event.type !== "text")) refresh();
  }

  async function showUntilRead(words, sending) {
    await draft.addUnread(words, sending);
    scrolling?.jump();
    refresh();
  }

  function showAll({ target }) {
    target.disabled = true;
    next = { offset: 0, isAfresh: true };
    scrolling.leave();
    refresh();
  }

  function replaceWith(entries) {
    const hidden = entries[0]?.position ?? 0;
    const wasShown = Boolean(list);
    const fromTheEnd = document.body.scrollHeight - scrollY;
    list = messageList(id);
    list.add(entries);
    fill(stored, list);
    fill(earlier, hidden > 0 && h("button", { onclick: showAll }, `Show ${count(hidden, "earlier message")}`));
    if (wasShown) scrollTo(0, document.body.scrollHeight - fromTheEnd);
  }

  async function update(fresh) {
    if (!report) await begin(fresh);
    report = fresh;
    // Once an attempt has won, the transcript is that one's.
    const won = report.attempts.find((attempt) => attempt.won)?.id;
    if (won !== winner) next = { offset: -AT_FIRST, isAfresh: true };
    winner = won;

    const asked = next;
    const written = draft.isWritten && draft.text;
    const entries = await readTranscript(id, asked.offset, signal);
    if (asked !== next) return;
    if (asked.isAfresh) replaceWith(entries);
    else list.add(entries);
    if (entries.length) next = { offset: entries.at(-1).position + 1, isAfresh: false };

    // The draft goes only when the stored reply is there to take its place.
    if (written === draft.text || isSettled(report)) draft.text = "";
    draft.noteRead(entries);
    draft.draw(report);
  }

  return { element, update, showUntilRead };
}
