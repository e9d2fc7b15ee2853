// The events of a session and its descendants, as `squad logs` prints them.
import { h } from "../lib/dom.js";
import { follow } from "../lib/live.js";
import { describe, isSettled } from "../lib/phrases.js";

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

function toneOf(event) {
  if (event.ok === false || event.passed === false || event.status === "failed") return ".bad";
  return ["notice", "ask"].includes(event.type) ? ".warn" : "";
}

export function logTab(signal, id) {
  const element = h(".card.events");
  const labels = new Map();
  let report, readAt, problem;

  function line(event) {
    if (event.type === "created") labels.set(event.session_id, event.label);
    return h(
      ".event",
      h("time.muted", { datetime: event.at }, TIME.format(new Date(event.at))),
      h("a.clip", { href: `/sessions/${event.session_id}` }, labels.get(event.session_id)),
      h(`span${toneOf(event)}`, describe(event)),
    );
  }

  function receive(events) {
    problem = null;
    element.append(h(".batch", events.map(line)));
    readAt = events.findLast((event) => event.session_id === id && event.finish_reason)?.at ?? readAt;
  }

  function update(fresh) {
    report = fresh;
    if (problem) throw problem;
  }

  function noteProblem(error) {
    problem = error;
  }

  const hasReadAll = () => isSettled(report) && Date.parse(readAt) >= Date.parse(report.finished_at);
  follow(signal, id, { descendants: true }, receive, () => report && !hasReadAll(), noteProblem);
  return { element, update };
}
