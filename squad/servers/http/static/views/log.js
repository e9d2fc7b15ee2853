// The events of a session and its descendants, as `squad logs` prints them.
import { h } from "../lib/dom.js";
import { follow } from "../lib/live.js";
import { describe, isSettled } from "../lib/phrases.js";

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export function logTab(signal, id) {
  const element = h(".card.events");
  const labels = new Map();
  let report, readAt;

  function line(event) {
    if (event.type === "created") labels.set(event.session_id, event.label);
    const isBad = event.ok === false || event.passed === false || event.status === "failed";
    return h(
      ".event",
      h("time.muted", { datetime: event.at }, TIME.format(new Date(event.at))),
      h("a.clip", { href: `/sessions/${event.session_id}` }, labels.get(event.session_id)),
      h(isBad ? "span.bad" : event.type === "notice" ? "span.warn" : "span", describe(event)),
    );
  }

  function receive(events) {
    element.append(h(".batch", events.map(line)));
    readAt = events.findLast((event) => event.session_id === id && event.finish_reason)?.at ?? readAt;
  }

  const isWanted = () => report && !(isSettled(report) && Date.parse(readAt) >= Date.parse(report.finished_at));
  follow(signal, id, { descendants: true }, receive, isWanted);
  return { element, update: (fresh, drawAlerts) => ((report = fresh), drawAlerts()) };
}
