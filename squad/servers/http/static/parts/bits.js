// Small pieces that several views share.
import { h } from "../lib/dom.js";
import { ago, duration, isSettled } from "../lib/phrases.js";

/** Each status has a shape as well as a colour. */
export const mark = (status, words = status) =>
  h(`span.mark.${status}`, { role: "img", "aria-label": words, title: words });
export const badge = (status, words = status) => h(`span.badge.${status}`, h(`span.mark.${status}`), words);
export const empty = (title, ...advice) => h(".empty", h("strong", title), advice.length > 0 && h("p", advice));
export const callout = (tone, title, text) => h(`.callout.${tone}`, h("strong", title), text && h("p", withCode(text)));
export const heading = (title, ...more) => h(".heading", h("h2", title), more);

/** squad's own messages put commands and names between backticks. */
export function withCode(text) {
  return text.split(/`([^`\n]+)`/).map((piece, place) => (place % 2 ? h("code", piece) : piece));
}

/** Names and their values. One that has no value is left out. */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  const pairs = given.map(([name, value]) => [h("dt", name), h("dd", value)]);
  return h("dl.facts", pairs);
}

export function table(columns, rows) {
  function row(cells, tag) {
    const elements = cells.map((cell) => h(tag, cell));
    return h("tr", elements);
  }
  const body = rows.map((cells) => row(cells, "td"));
  return h(".card.scrolls", h("table.data", h("thead", row(columns, "th")), h("tbody", body)));
}

const CLOCKS = { duration, ago };

function tick(element) {
  const text = CLOCKS[element.dataset.clock](Date.now() - Date.parse(element.dateTime));
  if (element.textContent !== text) element.textContent = text;
  return element;
}

function clock(kind, datetime) {
  return tick(h("time", { datetime, "data-clock": kind, title: new Date(datetime).toLocaleString() }));
}

export const since = (datetime) => clock("ago", datetime);
export const tickClocks = () => setInterval(() => document.querySelectorAll("[data-clock]").forEach(tick), 1000);

/** Of its latest turn. */
export function elapsed(report) {
  if (!report.started_at) return "";
  if (!isSettled(report)) return clock("duration", report.started_at);
  return duration(Date.parse(report.finished_at) - Date.parse(report.started_at));
}

export function toast(text) {
  const [toasts, element] = [document.querySelector("#toasts"), h(".toast", text)];
  [...toasts.children].find((other) => other.textContent === text)?.remove();
  toasts.append(element);
  setTimeout(() => element.remove(), 5000);
}
