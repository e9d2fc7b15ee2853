// A session's attempts, side by side.
import { get } from "../lib/api.js";
import { draw, drawList, h } from "../lib/dom.js";
import { markdown } from "../lib/markdown.js";
import { cost, isSettled, tokens } from "../lib/phrases.js";
import { apply } from "../parts/actions.js";
import { badge, callout, elapsed, empty } from "../parts/bits.js";
import { patchView } from "../parts/diff.js";
import { checkView } from "./check.js";

export function attemptsTab(signal, id, refresh) {
  const columns = h(".side-by-side");
  const none = h("");
  const reports = new Map();

  function column({ report, won }) {
    const { total_usage: usage } = report;
    const name = h("h2", h("a", { href: `/sessions/${report.id}` }, report.label));
    const canApply = Boolean(report.patch) && isSettled(report);
    // Always as many rows, so that those of all the columns line up.
    const rows = [
      h(".heading", name, won && h("span.tag.good", "Winner"), h("span.grow"), badge(report.status)),
      h("p.muted", `${report.model} · `, elapsed(report) || "0s", ` · ${tokens(usage)} tokens · cost ${cost(usage)}`),
      [report.error && !report.check && callout("bad", "Error", report.error), markdown(report.text)],
      report.check && checkView(report.check),
      report.patch ? patchView(report.patch) : h("p.muted", "No changes"),
      canApply && h(".buttons.acts", h("button", { onclick: () => apply(report.id, refresh) }, "Apply this one")),
    ];
    const cells = rows.map((row) => h("", row));
    return h(`article.card.attempt${won ? ".won" : ""}`, cells);
  }

  async function whole({ id, status, won }) {
    // A report holds a patch, so one that cannot have changed is not read again.
    const kept = reports.get(id);
    const isFinal = kept && isSettled(kept) && kept.status === status && !won;
    if (!isFinal) reports.set(id, await get(`/sessions/${id}`, {}, signal));
    return { won, report: reports.get(id) };
  }

  async function update({ attempts }) {
    drawList(columns, await Promise.all(attempts.map(whole)), column);
    draw(
      none,
      attempts.length,
      () => !attempts.length && empty("No attempts", "This session works on its task alone."),
    );
  }

  return { element: h("", columns, none), update };
}
