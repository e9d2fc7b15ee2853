// What waits for a person, what is at work, and all other sessions.
import { get, queryString } from "../lib/api.js";
import { draw, drawList, h } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { count } from "../lib/phrases.js";
import { askCard } from "../parts/ask.js";
import { setWaiting } from "../parts/attention.js";
import { callout, heading } from "../parts/bits.js";
import { columnNames, latestEvents, sessionRow, treeRows } from "../parts/rows.js";
import { history } from "./history.js";

const MOST = { asks: 20, active: 100, queued: 20, wholeTrees: 8, inATree: 30 };

export function overview(signal) {
  const [fleet, asks, stalls, rows] = [h("a.muted", { href: "/fleet" }), h(".stack"), h(".stack"), h(".rows")];
  const [asked, more] = [h("span.tag.warn"), h("p.muted.more-rows")];
  const waiting = h("section.stack", { hidden: true }, heading("Waiting for you", asked), stalls, asks);
  const live = h("section.stack.live", { hidden: true }, heading("At work"), h(".card", columnNames(), rows), more);
  const labels = new Map();
  const sessions = (query) => get("/sessions", query, signal);

  async function withAgent(ask) {
    if (!labels.has(ask.session_id)) labels.set(ask.session_id, (await get(`/sessions/${ask.session_id}`, {}, signal)).label);
    return { ask, agent: labels.get(ask.session_id) };
  }

  /** With the subagents that have settled, for the latest few leads. */
  async function wholeTrees(reports) {
    const parents = new Set(reports.map((report) => report.parent));
    const leads = reports.filter((report) => !report.parent && parents.has(report.id)).slice(0, MOST.wholeTrees);
    const pages = await Promise.all(leads.map((lead) => sessions({ tree: lead.id, limit: MOST.inATree })));
    return [...reports, ...pages.flatMap((page) => page.reports)];
  }

  const refresh = poll(signal, 1500, async () => {
    const [open, active, queued, workers, queues] = await Promise.all([
      get("/asks", {}, signal),
      sessions({ status: ["running", "waiting"], limit: MOST.active }),
      sessions({ status: "queued", limit: MOST.queued }),
      get("/workers", {}, signal),
      get("/queues", {}, signal),
    ]);
    const reports = await wholeTrees([...active.reports, ...queued.reports]);
    for (const report of reports) labels.set(report.id, report.label);
    const [events, cards] = await Promise.all([
      latestEvents(active.reports, signal),
      Promise.all(open.slice(0, MOST.asks).map(withAgent)),
    ]);
    const notes = [...new Set(queued.reports.map((report) => report.note).filter(Boolean))];
    const total = (name) => queues.reduce((sum, queue) => sum + queue[name], 0);

    setWaiting(open.length);
    fleet.textContent = `${count(workers.length, "worker")} · ${total("unsettled")} at work · ${total("depth")} queued`;
    asked.textContent = open.length + notes.length;
    waiting.hidden = !open.length && !notes.length;
    live.hidden = !reports.length;
    draw(stalls, notes, () => notes.map((note) => callout("warn", "Work is not moving", note)));
    drawList(asks, cards, ({ ask, agent }) => askCard(ask, agent, refresh));
    drawList(rows, treeRows(reports, events), sessionRow);
    const all = h("a", { href: `/${queryString({ status: "unsettled" })}` }, "See all that are at work");
    draw(more, Boolean(active.next_cursor || queued.next_cursor), (isCut) => isCut && ["These are the latest. ", all]);
  });

  const { filters, results } = history(signal, (isFiltered) => live.classList.toggle("set-aside", isFiltered));
  return h(".page.stack.sections", h(".stack", h(".heading", h("h1", "Sessions"), h("span.grow"), fleet), filters), waiting, live, results);
}
