// The stored messages, and after them the reply that is being written.
import { get } from "../lib/api.js";
import { draw, drawList, fill, h } from "../lib/dom.js";
import { follow } from "../lib/live.js";
import { markdown } from "../lib/markdown.js";
import { activity, count, isSettled } from "../lib/phrases.js";
import { mark } from "../parts/bits.js";
import { messageList, textOf, unreadMessage } from "../parts/messages.js";

const AT_FIRST = 200;
const PAGE = 1000;
const NEAR_THE_END_PX = 120;

/** A reader who is at the end stays there, and one who has scrolled up is left alone. */
function stayingAtTheEnd(change, always = false) {
  const content = document.querySelector(".content");
  const distance = () => content.getBoundingClientRect().bottom - innerHeight;
  const wasThere = always || distance() < NEAR_THE_END_PX;
  change();
  if (wasThere && distance() > 0) scrollBy(0, distance());
}

export function transcriptTab(signal, id, refresh) {
  const [earlier, stored, draft, doing] = [h(".earlier"), h(""), h("article.step.draft"), h("p.doing-now")];
  const unread = h("");
  let sent = [];
  let list, winner, latest, report;
  let [next, text, isWritten, wantsAll] = [0, "", false, false];
  const read = (offset, limit) => get(`/sessions/${id}/transcript`, { offset, limit }, signal);

  async function readFrom(offset) {
    const entries = [];
    for (let page; !page || (page.entries.length && offset < page.total); ) {
      page = await read(offset, PAGE);
      entries.push(...page.entries);
      offset = entries.at(-1)?.position + 1;
    }
    return entries;
  }

  function receive(events) {
    for (const event of events) {
      // The server counts characters, and JavaScript counts halves of some.
      if (event.type === "text") [text, isWritten] = [[...text].slice(0, event.offset).join("") + event.text, false];
      else latest = event;
      if (event.type === "reply" || event.type === "status") isWritten = true;
    }
    stayingAtTheEnd(drawEnd);
    if (events.some((event) => event.type !== "text")) refresh();
  }

  /** Shows a message until the agent has read it, which may be sooner than `sending` ends. */
  async function showUntilRead(words, sending) {
    const message = { words, isAccepted: false };
    sent.push(message);
    try {
      await sending;
    } catch (error) {
      sent = sent.filter((other) => other !== message);
      throw error;
    }
    message.isAccepted = true;
    stayingAtTheEnd(drawEnd, true);
    refresh();
  }

  function drawEnd() {
    drawList(unread, sent.filter((message) => message.isAccepted), ({ words }) => unreadMessage(words));
    draw(draft, text, () => text !== "" && markdown(text));
    const words = !isSettled(report) && (text ? "Writing…" : activity(report, latest));
    draw(doing, [words, report.status], () => words && [mark(report.status), h("span.clip", words)]);
  }

  function startAfresh(first) {
    list = messageList(id);
    fill(stored, list);
    const showAll = ({ target }) => ((wantsAll = target.disabled = true), refresh());
    fill(earlier, first > 0 && h("button", { onclick: showAll }, `Show ${count(first, "earlier message")}`));
  }

  async function update(fresh, drawAlerts) {
    if (!report) {
      latest = (await get("/activity", { session: id }, signal))[id];
      report = fresh;
      follow(signal, id, { after: latest?.id, text: true }, receive, () => !isSettled(report));
    }
    report = fresh;
    // Once an attempt has won, the transcript is that one's.
    const won = report.attempts.find((attempt) => attempt.won)?.id;
    const [isNew, isWhole, written] = [!list || won !== winner, wantsAll, isWritten && text];
    const entries = await readFrom(isWhole ? 0 : isNew ? -AT_FIRST : next);
    const fromTheEnd = document.body.scrollHeight - scrollY;
    stayingAtTheEnd(() => {
      if (isNew || isWhole) startAfresh(entries[0]?.position);
      list.add(entries);
      const heard = entries.filter(({ message }) => message.role === "user").map(({ message }) => textOf(message));
      sent = sent.filter(({ words }) => !heard.some((each) => each.includes(words.trim())));
      // The draft goes only when the stored reply is there to take its place.
      if (written === text || isSettled(report)) text = "";
      drawEnd();
      drawAlerts();
    }, isNew);
    if (isWhole) scrollTo(0, document.body.scrollHeight - fromTheEnd), (wantsAll = false);
    if (entries.length) next = entries.at(-1).position + 1;
    winner = won;
  }

  return { element: h("", earlier, stored, draft, doing, unread), update, showUntilRead };
}
