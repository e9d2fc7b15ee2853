// A page of the sessions that pass the filters, or without filters of those that have finished.
import { get } from "../lib/api.js";
import { draw, drawList, h } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { parameters } from "../lib/router.js";
import { callout, empty, heading } from "../parts/bits.js";
import { columnNames, latestEvents, rowOf, sessionRow } from "../parts/rows.js";
import { chosenFilters, isFiltered, linkWith } from "./filters.js";

const PAGE = 50;

/** Call `read` to begin, and again whenever the filters have changed. */
export function historyList(signal) {
  const title = h("span");
  const rows = h(".rows");
  const foot = h(".stack");
  const card = h(".card", { hidden: true }, columnNames(), rows);
  const element = h("section.stack.history", heading(title), card, foot);
  let reading = new AbortController();

  function read() {
    reading.abort();
    reading = new AbortController();
    const either = AbortSignal.any([signal, reading.signal]);
    title.textContent = isFiltered() ? "Matches" : "Finished";
    element.ariaBusy = "true";
    // A search may read every session, so it is repeated less often.
    poll(either, parameters().search ? 15_000 : 2000, () => update(either), refuse);
  }

  async function update(either) {
    const filters = isFiltered() ? chosenFilters() : { roots: true, settled: true };
    const page = await get("/sessions", { ...filters, limit: PAGE, cursor: parameters().cursor }, either);
    const events = await latestEvents(page.reports, either);
    const found = page.reports.map((report) => rowOf(report, events[report.id]));
    show(found);
    draw(foot, [found.length > 0, page.next_cursor, location.search], () => ending(page));
  }

  function refuse(error) {
    show([]);
    draw(foot, error.message, () => callout("bad", "These filters will not do", error.message));
  }

  function show(found) {
    drawList(rows, found, sessionRow);
    card.hidden = found.length === 0;
    element.ariaBusy = null;
  }

  return { element, read };
}

function ending({ reports, next_cursor: cursor }) {
  if (reports.length || cursor) {
    return h(
      ".buttons.end",
      parameters().cursor && h("a.button", { href: linkWith({ cursor: null }) }, "Newest"),
      cursor && h("a.button", { href: linkWith({ cursor }) }, "Older"),
    );
  }
  if (isFiltered()) return empty("No session matches", h("a", { href: "/" }, "Clear the filters"));
  const start = h("a", { href: "/new" }, "Start a session");
  return empty(
    "Nothing has finished yet",
    h("span.acts", start, " here, or with ", h("code", 'squad start "TASK"'), "."),
  );
}
