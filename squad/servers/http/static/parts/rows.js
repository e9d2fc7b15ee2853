// Sessions as rows, each below its parent.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { activity, cost, firstLine, isAsking, tokens } from "../lib/phrases.js";
import { elapsed, mark, since } from "./bits.js";

const ACTIVITIES_IN_A_REQUEST = 200;

export async function latestEvents(reports, signal) {
  const running = reports.filter((report) => report.status === "running").slice(0, ACTIVITIES_IN_A_REQUEST);
  return running.length ? get("/activity", { session: running.map((report) => report.id) }, signal) : {};
}

/** Only what a row shows, so that it is drawn again only when that changes. */
export function rowOf(report, event, depth = 0) {
  const { id, label, status, created_at, started_at, finished_at, total_usage } = report;
  const needsYou = isAsking(report);
  const words = { task: firstLine(report.task), doing: activity(report, event) };
  return { id, label, status, created_at, started_at, finished_at, total_usage, depth, needsYou, ...words };
}

/** Trees stay in the order given. Subagents are in the order in which they began. */
export function treeRows(reports, events = {}) {
  const byId = new Map(reports.map((report) => [report.id, report]));
  const children = Map.groupBy(byId.values(), (report) => (byId.has(report.parent) ? report.parent : null));
  const byAge = (one, other) => Date.parse(one.created_at) - Date.parse(other.created_at);
  const oldestFirst = (id) => (children.get(id) ?? []).sort(byAge);
  const rows = (report, depth) => [
    rowOf(report, events[report.id], depth),
    ...oldestFirst(report.id).flatMap((child) => rows(child, depth + 1)),
  ];
  return (children.get(null) ?? []).flatMap((root) => rows(root, 0));
}

function link(selector, row, ...cells) {
  const state = row.needsYou ? mark("asking", "needs you") : mark(row.status);
  const name = h("span.name", state, h("span.clip", { title: row.label }, row.label));
  const element = h(`a${selector}`, { href: `/sessions/${row.id}`, "data-depth": row.depth }, name, cells);
  element.style.setProperty("--depth", row.depth);
  return element;
}

function toneOf(row) {
  if (row.needsYou) return ".warn";
  if (row.status === "failed") return ".bad";
  return row.status === "running" ? ".now" : "";
}

export function sessionRow(row) {
  return link(
    ".row",
    row,
    h("span.task.clip", row.task),
    h(`span.doing.clip${toneOf(row)}`, { title: row.doing }, row.doing),
    h("span.figure.time", elapsed(row)),
    h("span.figure.wide-only", tokens(row.total_usage)),
    h("span.figure.cost", cost(row.total_usage)),
    h("span.figure.wide-only", since(row.created_at)),
  );
}

export function columnNames() {
  const texts = ["Agent", "Task", "Latest"].map((name) => h("span", name));
  const figures = ["Time", "Tokens", "Cost", "Began"].map((name) => h("span.figure", name));
  return h(".row.columns", { "aria-hidden": "true" }, texts, figures);
}

export function branchRow(row, currentId) {
  const element = link(".branch", row, h("span.figure", elapsed(row)));
  element.ariaCurrent = row.id === currentId ? "page" : null;
  return element;
}
