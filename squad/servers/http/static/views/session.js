// One session: its title, tabs and details. A tab has an `element`, and an `update` that is given each fresh report.
import { get, queryString } from "../lib/api.js";
import { draw, drawList, h } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { cost, firstLine, isSettled, tokens, verdict } from "../lib/phrases.js";
import { cancel, remove } from "../parts/actions.js";
import { askCard } from "../parts/ask.js";
import { setTitle } from "../parts/attention.js";
import { badge, callout, elapsed, empty, facts, mark, since } from "../parts/bits.js";
import { composer } from "../parts/composer.js";
import { branchRow, treeRows } from "../parts/rows.js";
import { attemptsTab } from "./attempts.js";
import { changesTab } from "./changes.js";
import { checkTab } from "./check.js";
import { handoffsTab } from "./handoffs.js";
import { logTab } from "./log.js";
import { transcriptTab } from "./transcript.js";

const TABS = {
  transcript: transcriptTab,
  attempts: attemptsTab,
  changes: changesTab,
  check: checkTab,
  handoffs: handoffsTab,
  log: logTab,
};
const MOST_IN_A_TREE = 100;

// The tree that was read last. A move to another of its tabs or sessions draws the frame from it, without a blink.
let known = { reports: [] };

export function sessionView(signal, id, tabName = "transcript") {
  const [title, tabs, alerts, asks] = [h(".title"), h("nav.tabs", { "aria-label": "Session" }), h(".stack"), h(".stack")];
  const [tree, details, whole] = [h("nav.tree", { "aria-label": "Tree" }), h(".stack"), h("p")];
  const refresh = () => wake();
  const tab = TABS[tabName](signal, id, refresh);
  // In the transcript, the reader is at its end.
  const content = tabName === "transcript" ? [tab.element, alerts, asks, composer(id, tab.showUntilRead)] : [alerts, asks, tab.element];
  const side = h("aside.stack", h("h2.label", "Tree"), tree, whole, h("h2.label", "Details"), details);
  const page = h(".page.session", h("header.session-top", title, tabs), h(`.content.stack.${tabName}`, content), side);
  const find = (other) => known.reports.findLast((each) => each.id === other);
  const labelOf = (other) => find(other)?.label ?? other;
  let root = find(id) && known.root;

  async function rootOf(report) {
    return report.parent ? rootOf(await get(`/sessions/${report.parent}`, {}, signal)) : report;
  }

  function drawFrame(report) {
    const { label, status, parent, check } = report;
    setTitle(label);
    page.dataset.status = status;
    draw(title, [label, status], () => titleBar(report, parent && labelOf(parent), refresh));
    draw(tabs, [check?.passed, report.attempts.length], () => tabLinks(report, tabName));
    drawList(tree, treeRows(known.reports), (row) => branchRow(row, id));
    draw(whole, known.isCut, (isCut) => isCut && h("a", { href: `/?tree=${root.id}` }, "The whole tree"));
    draw(details, { ...report, patch: null, text: null }, () => detailsOf(report));
  }

  async function update() {
    const report = await get(`/sessions/${id}`, {}, signal);
    root ??= await rootOf(report);
    const family = await get("/sessions", { tree: root.id, limit: MOST_IN_A_TREE }, signal);
    const { status, error, note } = report;
    known = { root, reports: [root, ...family.reports, report], isCut: Boolean(family.next_cursor) };
    drawFrame(report);
    await tab.update(report, () => {
      draw(alerts, [error, note], () => [
        error && callout(status === "failed" ? "bad" : "plain", failure(report), error),
        note && callout("warn", "It is not moving", note),
      ]);
      drawList(asks, report.asks, (ask) => askCard(ask, labelOf(ask.session_id), refresh));
    });
  }

  if (root) drawFrame(find(id));
  const wake = poll(signal, 1500, update, (error) => {
    if (error.status !== 404) return draw(alerts, error.message, () => callout("bad", "It could not be read", error.message));
    page.className = "page";
    draw(page, error.message, () => empty("There is no such session", "It may have been deleted. ", h("a", { href: "/" }, "See all sessions")));
  });
  return page;
}

function failure({ status, finish_reason: reason }) {
  if (status !== "failed") return status === "cancelled" ? "Cancelled" : "Error";
  return reason === "error" ? "Failed" : `Failed: ${reason.replace("_", " ")}`;
}

function titleBar(report, parentLabel, refresh) {
  const last = isSettled(report)
    ? h("button", { onclick: () => remove(report) }, "Delete")
    : h("button", { onclick: () => cancel(report, refresh) }, "Cancel");
  return [
    parentLabel && [h("a.crumb.clip", { href: `/sessions/${report.parent}` }, parentLabel), h("span.muted", "/")],
    h("h1.clip", report.label),
    badge(report.status),
    h("span.grow.clip.muted.subtitle", firstLine(report.task)),
    h(".buttons.acts", h("a.button", { href: `/sessions/${report.id}/fork` }, "Fork"), last),
  ];
}

function tabLinks({ id, check, attempts }, current) {
  const extras = {
    attempts: attempts.length > 0 && h("span.tag", attempts.length),
    check: check ? mark(check.passed ? "completed" : "failed") : false,
  };
  const names = Object.keys(TABS).filter((name) => name === current || extras[name] !== false);
  return names.map((name) => {
    const href = name === "transcript" ? `/sessions/${id}` : `/sessions/${id}/${name}`;
    return h("a", { href, "aria-current": name === current && "page" }, name[0].toUpperCase() + name.slice(1), extras[name]);
  });
}

function detailsOf(report) {
  const { usage, total_usage: total, check, conversation } = report;
  const filter = (query, words) => h("a", { href: `/${queryString(query)}` }, words);
  const entry = ([name, value]) => h("p", filter({ metadata: JSON.stringify({ [name]: value }) }, `${name}: ${JSON.stringify(value)}`));
  const metadata = Object.entries(report.metadata).map(entry);
  return facts({
    Preset: filter({ preset: report.preset }, report.preset),
    Model: report.model,
    Began: since(report.created_at),
    Time: elapsed(report),
    Calls: usage.requests.toLocaleString("en"),
    Tokens: tokens(usage) + (usage.cached_tokens ? ` (${tokens({ tokens: usage.cached_tokens })} cached)` : ""),
    Cost: cost(usage),
    "Whole tree": total.requests > usage.requests && `${tokens(total)} tokens, cost ${cost(total)}`,
    Check: check && h(check.passed ? "span.good" : "span.bad", verdict(check)),
    Session: h("code", report.id),
    Conversation: filter({ conversation }, h("code", conversation)),
    Metadata: metadata.length > 0 && metadata,
  });
}
