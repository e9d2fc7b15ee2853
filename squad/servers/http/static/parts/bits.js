// Small pieces that several views share.
import { h } from "../lib/dom.js";
import { ago, duration, isSettled } from "../lib/phrases.js";

/** Each status has a shape as well as a colour. */
export const mark = (status) => h(`span.mark.${status}`, { role: "img", "aria-label": status, title: status });
export const badge = (status) => h(`span.badge.${status}`, h(`span.mark.${status}`), status);
export const empty = (title, ...advice) => h(".empty", h("strong", title), advice.length > 0 && h("p", advice));
export const callout = (tone, title, text) => h(`.callout.${tone}`, h("strong", title), text && h("p", text));
export const heading = (title, ...more) => h(".heading", h("h2", title), more);

export function facts(pairs) {
  return h("dl.facts", Object.entries(pairs).map(([name, value]) => (value ? [h("dt", name), h("dd", value)] : null)));
}

export function table(columns, rows) {
  const head = h("thead", h("tr", columns.map((name) => h("th", name))));
  return h(".card.scrolls", h("table.data", head, h("tbody", rows.map((row) => h("tr", row.map((it) => h("td", it)))))));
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

export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
