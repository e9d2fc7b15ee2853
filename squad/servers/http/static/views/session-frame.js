// What surrounds a session's tabs: its title, the links to them, and its details.
import { get, queryString } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalized, cost, firstLine, isAsking, isSettled, tokens, verdict } from "../lib/phrases.js";
import { cancel, remove } from "../parts/actions.js";
import { badge, callout, elapsed, facts, mark, since } from "../parts/bits.js";
import { downloadButton } from "../parts/download.js";
import { readTranscript } from "./transcript.js";

export function titleBar(report, parentLabel, refresh) {
  const last = isSettled(report)
    ? h("button", { onclick: () => remove(report) }, "Delete")
    : h("button", { onclick: () => cancel(report, refresh) }, "Cancel");
  return [
    parentLabel && [h("a.crumb.clip", { href: `/sessions/${report.parent}` }, parentLabel), h("span.muted", "/")],
    h("h1.clip", { title: report.label }, report.label),
    isAsking(report) ? badge("asking", "needs you") : badge(report.status),
    h("span.grow.clip.muted.subtitle", firstLine(report.task)),
    h(".buttons.acts", h("a.button", { href: `/sessions/${report.id}/fork` }, "Fork"), last),
  ];
}

export function tabLinks({ id, check, attempts }, current) {
  function link(name, extra) {
    const href = name === "transcript" ? `/sessions/${id}` : `/sessions/${id}/${name}`;
    return h("a", { href, "aria-current": name === current && "page" }, capitalized(name), extra);
  }
  return [
    link("transcript"),
    (attempts.length > 0 || current === "attempts") && link("attempts", h("span.tag", attempts.length)),
    link("changes"),
    (check || current === "check") && link("check", check && mark(check.passed ? "completed" : "failed")),
    link("handoffs"),
    link("log"),
  ];
}

/** Why it has stopped, or is not moving. An ask's card and the check's tab speak for themselves. */
export function alertsOf({ status, finish_reason: reason, error, note, asks }, tabName) {
  if (reason === "check" && tabName === "check") return null;
  const title = reason && reason !== "error" ? `Failed: ${reason.replace("_", " ")}` : "Failed";
  const stopped = status === "cancelled" ? callout("muted", "Cancelled", error) : callout("bad", title, error);
  return [error && stopped, note && asks.length === 0 && callout("warn", "It is not moving", note)];
}

const filterLink = (query, words) => h("a", { href: `/${queryString(query)}` }, words);
const asJson = (value) => JSON.stringify(value, null, 2);

function metadataLink([name, value]) {
  return h("p", filterLink({ metadata: JSON.stringify({ [name]: value }) }, `${name}: ${JSON.stringify(value)}`));
}

export function detailsOf(report) {
  const { id, usage, total_usage: total, check, conversation } = report;
  const metadata = Object.entries(report.metadata).map(metadataLink);
  const cached = total.cached_tokens ? ` (${tokens({ tokens: total.cached_tokens })} cached)` : "";
  const isShared = usage.requests > 0 && total.requests > usage.requests;
  const wholeReport = async () => asJson(await get(`/sessions/${id}`));
  async function wholeTranscript() {
    const entries = await readTranscript(id, 0);
    return asJson(entries.map((entry) => entry.message));
  }
  return facts({
    Preset: filterLink({ preset: report.preset }, report.preset),
    Model: report.model,
    Began: since(report.created_at),
    Time: elapsed(report),
    Calls: total.requests.toLocaleString("en"),
    Tokens: tokens(total) + cached,
    Cost: [cost(total), isShared && h("span.muted", ` (${cost(usage)} its own)`)],
    Check: check && h(check.passed ? "span.good" : "span.bad", verdict(check)),
    Session: h("code.id", id),
    Conversation: filterLink({ conversation }, h("code", conversation)),
    Metadata: metadata.length > 0 && metadata,
    "As JSON": [
      downloadButton(".link", "Report", `${id}.json`, wholeReport),
      " · ",
      downloadButton(".link", "Transcript", `${id}-transcript.json`, wholeTranscript),
    ],
  });
}
