// Workers, queues, spending, and what the doctor finds.
import { get, logOut } from "../lib/api.js";
import { draw, h } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { capitalized, cost, duration, tokens } from "../lib/phrases.js";
import { parameters } from "../lib/router.js";
import { setTitle } from "../parts/attention.js";
import { empty, heading, mark, table, withCode } from "../parts/bits.js";

const GROUPINGS = ["day", "model", "preset"];
const MARKS = { ok: "completed", warning: "asking", problem: "failed" };

export function fleetView(signal) {
  setTitle("Fleet");
  const by = GROUPINGS.find((name) => name === parameters().by) ?? "day";
  const workers = h("");
  const queues = h("");
  const spending = h("");
  const health = h("");
  poll(signal, 2000, async () => {
    draw(workers, await get("/workers", {}, signal), workerTable);
    draw(queues, await get("/queues", {}, signal), queueTable);
    const groups = await get("/usage", { by }, signal);
    draw(spending, groups, () => spendingTable(by, by === "day" ? groups.toReversed() : groups));
  });
  // The doctor does more work, so it is asked less often.
  poll(signal, 30_000, async () => draw(health, await get("/diagnostics", {}, signal), findingList));
  const choice = (name) => h("a", { href: `/fleet?by=${name}`, "aria-current": name === by && "page" }, `By ${name}`);
  return h(
    ".page.stack.sections",
    h(".heading", h("h1", "Fleet"), h("span.grow"), h("button", { onclick: logOut }, "Log out")),
    h("section.stack", heading("Workers"), workers),
    h("section.stack", heading("Queues"), queues),
    h("section.stack", heading("Spending", h("span.grow"), h("nav.tabs", GROUPINGS.map(choice))), spending),
    h("section.stack", heading("Health"), health),
  );
}

function findingList({ findings }) {
  function row({ check, status, text, remedy }) {
    const words = h("", h("p", withCode(text)), remedy && h("p.muted", withCode(remedy)));
    return h(".finding", mark(MARKS[status], status), h("b", check), words);
  }
  return h(".card", findings.map(row));
}

function workerTable(workers) {
  if (!workers.length) {
    return empty(
      "No worker is running",
      "In local mode, one starts with a session. On a fleet, run ",
      h("code", "squad worker"),
      ".",
    );
  }
  const row = (worker) => [
    [h("code", worker.id), worker.problem && h("p.bad", worker.problem)],
    worker.queues.join(", "),
    worker.concurrency,
    worker.routes.join(", ") || h("span.bad", "none"),
    worker.sandbox ? (worker.sandbox_backend ?? "bubblewrap") : h("span.warn", "none"),
    worker.version,
  ];
  return table(["Worker", "Queues", "Slots", "Providers", "Sandbox", "Version"], workers.map(row));
}

function queueTable(queues) {
  if (!queues.length) return empty("No queue has a worker or work");
  const row = (queue) => [
    h("code", queue.name),
    queue.workers || h("span.bad", "none"),
    queue.unsettled,
    queue.depth,
    queue.depth ? duration(queue.age_seconds * 1000) : "–",
  ];
  return table(["Queue", "Workers", "At work", "Queued", "Longest wait"], queues.map(row));
}

function spendingTable(by, groups) {
  if (!groups.length) return empty("No model has been called yet");
  const row = ({ group, usage, known_cost, unpriced_calls }) => [
    group,
    usage.requests.toLocaleString("en"),
    tokens(usage),
    cost({ cost: known_cost }),
    unpriced_calls || "–",
  ];
  return table([capitalized(by), "Calls", "Tokens", "Cost", "Calls with no price"], groups.map(row));
}
