// What waits for a person, what is at work, and all other sessions.
import { get } from "../lib/api.js";
import { drawList, h } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { count } from "../lib/phrases.js";
import { drawAsks } from "../parts/ask.js";
import { setWaiting } from "../parts/attention.js";
import { callout, heading } from "../parts/bits.js";
import { columnNames, latestEvents, sessionRow, treeRows } from "../parts/rows.js";
import { filterBar, isFiltered } from "./filters.js";
import { historyList } from "./history.js";

const REFRESH_MS = 1000;
const MOST = { asks: 20, active: 100, queued: 20, wholeTrees: 8, inATree: 30 };

export function overview(signal) {
  const waiting = waitingSection(signal);
  const live = liveSection(signal, waiting.showStalls);
  const history = historyList(signal);

  function applyFilters() {
    for (const section of [waiting.element, live]) section.classList.toggle("set-aside", isFiltered());
    history.read();
  }

  applyFilters();
  const title = h(".heading", h("h1", "Sessions"), h("span.grow"), fleetSummary(signal));
  const top = h(".stack", title, filterBar(signal, applyFilters));
  return h(".page.stack.sections", top, waiting.element, live, history.element);
}

function fleetSummary(signal) {
  const link = h("a.muted", { href: "/fleet" });
  poll(signal, 2000, async () => {
    const [workers, queues] = await Promise.all([get("/workers", {}, signal), get("/queues", {}, signal)]);
    const total = (name) => queues.reduce((sum, queue) => sum + queue[name], 0).toLocaleString("en");
    link.textContent = `${count(workers.length, "worker")} · ${total("unsettled")} at work · ${total("depth")} queued`;
  });
  return link;
}

/** Asks, and the reasons why queued work is not moving. */
function waitingSection(signal) {
  const number = h("span.tag.warn");
  const stalls = h(".stack");
  const asks = h(".ask-grid");
  const more = h("p.muted");
  const element = h("section.stack.asks", { hidden: true }, heading("Waiting for you", number), stalls, asks, more);
  const names = new Map();
  let open = [];

  /** With its ancestors', since many subagents have the same label. */
  async function nameOf(id) {
    const { label, parent } = await get(`/sessions/${id}`, {}, signal);
    return parent ? `${await nameOf(parent)} / ${label}` : label;
  }

  async function withAgent(ask) {
    if (!names.has(ask.session_id)) names.set(ask.session_id, await nameOf(ask.session_id));
    return { ask, agent: names.get(ask.session_id) };
  }

  function showTotal() {
    const total = open.length + stalls.children.length;
    number.textContent = total;
    element.hidden = total === 0;
  }

  function showStalls(notes) {
    drawList(stalls, notes, (note) => callout("warn", "Work is not moving", note));
    showTotal();
  }

  const refresh = poll(signal, REFRESH_MS, async () => {
    open = await get("/asks", {}, signal);
    const cards = await Promise.all(open.slice(0, MOST.asks).map(withAgent));
    drawAsks(asks, cards, refresh);
    more.textContent = open.length > cards.length ? `${open.length - cards.length} more come after these.` : "";
    setWaiting(open.length);
    showTotal();
  });
  return { element, showStalls };
}

function liveSection(signal, showStalls) {
  const rows = h(".rows");
  const all = h("a", { href: "/?status=unsettled" }, "See all that are at work");
  const more = h("p.muted", "These are the latest. ", all);
  const element = h("section.stack.live", { hidden: true }, heading("At work"), h(".card", columnNames(), rows), more);
  const sessions = (query) => get("/sessions", query, signal);

  /** With the subagents that have settled, for the latest few leads. */
  async function wholeTrees(reports) {
    const leads = reports.filter((report) => !report.parent && mayHaveSubagents(report)).slice(0, MOST.wholeTrees);
    const pages = await Promise.all(leads.map((lead) => sessions({ tree: lead.id, limit: MOST.inATree })));
    return [...reports, ...pages.flatMap((page) => page.reports)];
  }

  poll(signal, REFRESH_MS, async () => {
    if (isFiltered()) return;
    const [active, queued] = await Promise.all([
      sessions({ status: ["running", "waiting"], limit: MOST.active }),
      sessions({ status: "queued", limit: MOST.queued }),
    ]);
    const [reports, events] = await Promise.all([
      wholeTrees([...active.reports, ...queued.reports].sort(newestFirst)),
      latestEvents(active.reports, signal),
    ]);
    drawList(rows, treeRows(reports, events), sessionRow);
    element.hidden = reports.length === 0;
    more.hidden = !active.next_cursor && !queued.next_cursor;
    const notes = queued.reports.map((report) => report.note).filter(isStall);
    showStalls([...new Set(notes)]);
  });
  return element;
}

// A backlog is no fault, and each row says where it stands in one.
const isStall = (note) => note && !note.startsWith("It waits for a free slot");
const mayHaveSubagents = (report) => report.status === "waiting" || report.total_usage.requests > report.usage.requests;
const newestFirst = (one, other) => Date.parse(other.created_at) - Date.parse(one.created_at);
