// One session. Each of its tabs has an `element`, and an `update` that is given each fresh report.
import { get } from "../lib/api.js";
import { draw, drawList, h } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { isAsking } from "../lib/phrases.js";
import { drawAsks } from "../parts/ask.js";
import { setTitle } from "../parts/attention.js";
import { callout, empty } from "../parts/bits.js";
import { composer } from "../parts/composer.js";
import { branchRow, treeRows } from "../parts/rows.js";
import { attemptsTab } from "./attempts.js";
import { changesTab } from "./changes.js";
import { checkTab } from "./check.js";
import { handoffsTab } from "./handoffs.js";
import { logTab } from "./log.js";
import { alertsOf, detailsOf, tabLinks, titleBar } from "./session-frame.js";
import { transcriptTab } from "./transcript.js";

const TABS = {
  transcript: transcriptTab,
  attempts: attemptsTab,
  changes: changesTab,
  check: checkTab,
  handoffs: handoffsTab,
  log: logTab,
};
const REFRESH_MS = 1000;
const MOST_IN_A_TREE = 100;

// The tree that was read last. A move to another of its tabs or sessions draws the frame from it, without a blink.
let known = { reports: [] };
const find = (id) => known.reports.findLast((report) => report.id === id);
const labelOf = (id) => find(id)?.label ?? id;

export function sessionView(signal, id, tabName = "transcript") {
  const title = h(".title");
  const tabs = h("nav.tabs", { "aria-label": "Session" });
  const alerts = h(".stack");
  const asks = h(".stack");
  const tree = h("nav.tree", { "aria-label": "Tree" });
  const wholeTree = h("p");
  const details = h(".stack");
  const refresh = () => wake();
  const tab = TABS[tabName](signal, id, refresh);
  // In the transcript, the reader is at its end.
  const content =
    tabName === "transcript"
      ? [tab.element, alerts, asks, composer(id, tab.showUntilRead)]
      : [alerts, asks, tab.element];
  const side = h("aside.stack", h("h2.label", "Tree"), tree, wholeTree, h("h2.label", "Details"), details);
  const page = h(".page.session", h("header.session-top", title, tabs), h(`.content.stack.${tabName}`, content), side);
  let root = find(id) && known.root;

  async function rootOf(report) {
    return report.parent ? rootOf(await get(`/sessions/${report.parent}`, {}, signal)) : report;
  }

  function drawFrame(report) {
    const { label, status, parent, check } = report;
    setTitle(label);
    page.dataset.status = status;
    draw(title, [label, status, isAsking(report)], () => titleBar(report, parent && labelOf(parent), refresh));
    draw(tabs, [check?.passed, report.attempts.length], () => tabLinks(report, tabName));
    drawList(tree, treeRows(known.reports), (row) => branchRow(row, id));
    draw(wholeTree, known.isCut, (isCut) => isCut && h("a", { href: `/?tree=${root.id}` }, "The whole tree"));
    draw(details, { ...report, patch: null, text: null }, () => detailsOf(report));
  }

  async function update() {
    const report = await get(`/sessions/${id}`, {}, signal);
    root ??= await rootOf(report);
    const family = await get("/sessions", { tree: root.id, limit: MOST_IN_A_TREE }, signal);
    known = { root, reports: [root, ...family.reports, report], isCut: Boolean(family.next_cursor) };
    drawFrame(report);
    await tab.update(report);
    draw(alerts, [report.error, report.note, report.asks.length], () => alertsOf(report, tabName));
    const cards = report.asks.map((ask) => ({ ask, agent: labelOf(ask.session_id) }));
    drawAsks(asks, cards, refresh);
  }

  function showFailure({ status, message }) {
    if (status !== 404) return draw(alerts, message, () => callout("bad", "It could not be read", message));
    const all = h("a", { href: "/" }, "See all sessions");
    page.className = "page";
    draw(page, message, () => empty("There is no such session", "It may have been deleted. ", all));
  }

  // A phone has no room for all the tabs.
  const showCurrentTab = new ResizeObserver(() => {
    const current = tabs.querySelector("[aria-current]");
    if (current) tabs.scrollLeft += current.getBoundingClientRect().right - tabs.getBoundingClientRect().right;
  });
  showCurrentTab.observe(tabs);
  signal.addEventListener("abort", () => showCurrentTab.disconnect());

  if (root) drawFrame(find(id));
  const wake = poll(signal, REFRESH_MS, update, showFailure);
  return page;
}
