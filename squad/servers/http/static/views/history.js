// The overview's search and filters, and the page of sessions that they give. The URL holds them all.
import { get, queryString } from "../lib/api.js";
import { draw, drawList, h } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { parameters, remember } from "../lib/router.js";
import { callout, empty, heading } from "../parts/bits.js";
import { columnNames, latestEvents, rowOf, sessionRow } from "../parts/rows.js";

const PAGE = 50;
const TYPING_MS = 200;
const STATUSES = ["unsettled", "running", "waiting", "queued", "completed", "failed", "cancelled"];
const HOURS = { 1: "Last hour", 24: "Last day", 168: "Last week" };
const FROM_LINKS = ["conversation", "label", "metadata", "tree"];
const FILTERS = ["search", "status", "preset", "hours", ...FROM_LINKS];

const isFiltered = () => FILTERS.some((name) => parameters()[name]);

function query() {
  const { status, hours, cursor, ...given } = parameters();
  if (!isFiltered()) return { roots: true, settled: true, limit: PAGE, cursor };
  const named = Object.fromEntries(Object.entries(given).filter(([name]) => FILTERS.includes(name)));
  const since = hours in HOURS ? new Date(Date.now() - hours * 3_600_000).toISOString() : null;
  return { ...named, ...(status === "unsettled" ? { settled: false } : { status }), since, limit: PAGE, cursor };
}

export function history(signal, onFiltered) {
  const [title, rows, foot] = [h("span"), h(".rows"), h(".stack")];
  const card = h(".card", { hidden: true }, columnNames(), rows);
  const results = h("section.stack.history", heading(title), card, foot);
  let reading = new AbortController();
  let typing;

  function read() {
    if (signal.aborted) return;
    reading.abort();
    reading = new AbortController();
    const either = AbortSignal.any([signal, reading.signal]);
    onFiltered(isFiltered());
    title.textContent = isFiltered() ? "Matches" : "Finished";
    results.ariaBusy = "true";
    // A search may read every session, so it is repeated less often.
    poll(either, parameters().search ? 15_000 : 2000, async () => {
      const page = await get("/sessions", query(), either);
      const events = await latestEvents(page.reports, either);
      drawList(rows, page.reports.map((report) => rowOf(report, events[report.id])), sessionRow);
      show(page.reports.length > 0, [page.next_cursor, location.search], () => ending(page));
    }, (error) => show(false, error.message, () => callout("bad", "These filters will not do", error.message)));
  }

  function show(hasRows, state, render) {
    [card.hidden, results.ariaBusy] = [!hasRows, null];
    draw(foot, [hasRows, state], render);
  }

  function change({ target }) {
    remember({ [target.name]: target.value.trim(), cursor: null });
    clearTimeout(typing);
    typing = setTimeout(read, target.type === "search" ? TYPING_MS : 0);
  }

  const option = (name, value, words = value) => h("option", { value, selected: parameters()[name] === value }, words);
  const select = (name, any, options) => h("select", { name, "aria-label": any }, option(name, "", any), options);
  const chosen = parameters().preset;
  const presets = select("preset", "Any preset", chosen && option("preset", chosen));
  get("/presets", {}, signal).then(
    (all) => presets.append(...all.filter(({ name }) => name !== chosen).map(({ name }) => option("preset", name))),
    () => {}, // The other filters work without the list.
  );
  const placeholder = "Search tasks, labels and ids";
  const filters = h(
    ".filters",
    { role: "search", oninput: change },
    h("input", { type: "search", name: "search", value: parameters().search, placeholder, "aria-label": "Search" }),
    select("status", "Any status", STATUSES.map((name) => option("status", name, name.replace("unsettled", "at work")))),
    presets,
    select("hours", "Any time", Object.entries(HOURS).map(([hours, words]) => option("hours", hours, words))),
    FROM_LINKS.filter((name) => parameters()[name]).map((name) =>
      h("a.button", { href: linkWith({ [name]: null, cursor: null }), title: "Remove" }, `${name}: ${parameters()[name]} ×`),
    ),
  );
  read();
  return { filters, results };
}

const linkWith = (changes) => `/${queryString({ ...parameters(), ...changes })}`;

function ending({ reports, next_cursor: cursor }) {
  if (!reports.length && isFiltered()) return empty("No session matches", h("a", { href: "/" }, "Clear the filters"));
  if (!reports.length) {
    const start = h("a", { href: "/new" }, "Start a session");
    return empty("Nothing has finished yet", start, " here, or with ", h("code", 'squad start "TASK"'), ".");
  }
  return h(
    ".buttons.end",
    parameters().cursor && h("a.button", { href: linkWith({ cursor: null }) }, "Newest"),
    cursor && h("a.button", { href: linkWith({ cursor }) }, "Older"),
  );
}
