// What the session changed, and the means to apply or undo it.
import { get } from "../lib/api.js";
import { draw, h } from "../lib/dom.js";
import { isSettled } from "../lib/phrases.js";
import { apply, undo } from "../parts/actions.js";
import { callout, empty, withCode } from "../parts/bits.js";
import { patchView } from "../parts/diff.js";
import { downloadButton } from "../parts/download.js";

export function changesTab(signal, id, refresh) {
  const element = h(".stack");
  let readAt;

  function readAgain() {
    readAt = null;
    refresh();
  }

  function view(report, { patch, warnings, problem }) {
    if (problem) return empty("Its changes cannot be shown", withCode(problem));
    if (!patch) return empty("No changes", "Files that this session or its subagents change show here.");
    const buttons = h(
      ".buttons.end.over",
      downloadButton("", "Download", `${id}.patch`, () => patch),
      isSettled(report) && h("button.acts", { onclick: () => undo(report, readAgain) }, "Undo"),
      report.patch !== null && h("button.primary.acts", { onclick: () => apply(id, readAgain) }, "Apply"),
    );
    return [warnings.map((text) => callout("warn", "Look before you undo", text)), buttons, patchView(patch)];
  }

  function refusal(error) {
    if ([400, 403, 409].includes(error.status)) return { problem: error.message };
    throw error;
  }

  async function update(report) {
    // A diff runs git on the server, so a settled session's is read only once.
    if (isSettled(report) && readAt === report.finished_at) return;
    const diff = await get(`/sessions/${id}/diff`, {}, signal).catch(refusal);
    readAt = report.finished_at;
    draw(element, [diff, isSettled(report)], () => view(report, diff));
  }

  return { element, update };
}
