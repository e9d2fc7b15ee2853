// What can be done to a session. Whatever cannot be taken back is confirmed first.
import { conversationPath, post, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/phrases.js";
import { go } from "../lib/router.js";
import { toast } from "./bits.js";
import { dialog } from "./dialog.js";
import { checkbox, field } from "./form.js";

const given = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value !== ""));
const repository = () => field("Repository", h("input", { name: "cwd" }), "On the server. By default, its directory.");

export function cancel(report, refresh) {
  const body = [
    h("p", "This stops it and its subagents. A message starts it again."),
    checkbox("all", "Stop the rest of its conversation too"),
  ];
  async function act({ all }) {
    const what = all ? conversationPath(report) : `/sessions/${report.id}`;
    await post(`${what}/cancel`);
    refresh();
  }
  dialog(`Cancel ${report.label}?`, body, { action: "Cancel session", act, isDangerous: true });
}

export function remove(report) {
  const body = h("p", `Every session and handoff of the conversation ${report.conversation} is deleted for good.`);
  async function act() {
    await request("DELETE", conversationPath(report));
    toast("Deleted");
    go("/");
  }
  dialog("Delete the conversation?", body, { action: "Delete conversation", act, isDangerous: true });
}

export function apply(id, refresh) {
  const body = [
    h("p", "This merges the changes into your files. On a conflict, nothing changes."),
    repository(),
    field("Branch", h("input", { name: "branch" }), "To commit there, and leave your files alone."),
    field("Commit message", h("input", { name: "message" })),
  ];
  async function act(values) {
    const { paths } = await post(`/sessions/${id}/apply`, given(values));
    toast(paths.length ? `Applied: ${count(paths.length, "file")} changed` : "Nothing to apply");
    refresh();
  }
  dialog("Apply the changes", body, { action: "Apply changes", act });
}

export function undo(report, refresh) {
  const body = [
    h("p", "This takes the changes back out of your files, and keeps your own edits. There is no redo."),
    report.patch !== null && repository(),
    checkbox("force", "Also those that somebody else may have made"),
  ];
  async function act(values) {
    const { paths } = await post(`/sessions/${report.id}/undo`, given({ ...values, force: "force" in values }));
    toast(paths.length ? `Undone: ${count(paths.length, "file")} changed` : "Nothing to undo");
    refresh();
  }
  dialog("Undo the changes?", body, { action: "Undo changes", act, isDangerous: true });
}
