// Starting a session, and forking one.
import { get, postingOnce, uploads } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, parameters } from "../lib/router.js";
import { setTitle } from "../parts/attention.js";
import { callout } from "../parts/bits.js";
import { checkbox, draftArea, field, form } from "../parts/form.js";
import { optionFields, OTHERS, readOptions, USUAL } from "../parts/options.js";

export function startView(signal) {
  const placeholder = "What should the agent do?";
  const text = draftArea("task", { name: "task", rows: 5, required: true, autofocus: true, placeholder });
  return sessionForm(signal, { title: "New session", action: "Start", path: "/sessions", text, label: "Task" });
}

export function forkView(signal, id) {
  const placeholder = "With no message, the model goes on from that step.";
  const text = draftArea(`fork ${id}`, { name: "text", rows: 4, autofocus: true, placeholder });
  const step = h("input", { name: "step", type: "number", min: 0, value: parameters().step, placeholder: "The last" });
  const original = h("a", { href: `/sessions/${id}` }, id);
  const about = h(
    "p.muted",
    "A new session with the transcript of ",
    original,
    ". Empty options stay as they are there.",
  );
  const path = `/sessions/${id}/fork`;
  return sessionForm(signal, { title: "Fork", action: "Fork", path, text, label: "Message", about, step });
}

function sessionForm(signal, { title, action, path, text, label, about, step }) {
  setTitle(title);
  const post = postingOnce();
  const files = h("input", { type: "file", name: "files", multiple: true });
  const preset = h("select", { name: "preset" }, h("option", { value: "" }, step ? "As it is" : "The default"));
  const option = ({ name, description }) => h("option", { value: name, title: description }, name);
  // Without the list, the default preset can still be started.
  get("/presets", {}, signal).then(
    (presets) => preset.append(...presets.map(option)),
    () => {},
  );

  async function start(values) {
    const body = { ...readOptions(values), files: await uploads(files.files) };
    if (text.value) body[text.name] = text.value;
    if (values.preset) body.preset = values.preset;
    if (values.step) body.step = Number(values.step);
    if (values.isolation) body.isolation = "worktree";
    if (values.asks) body.asks = true;
    if (values.stream) body.stream = true;
    if (values.no_project_files) body.client = { project_files: false };
    const report = await post(path, body);
    text.forget();
    go(`/sessions/${report.id}`);
  }

  const others = optionFields(OTHERS, step ? ["attempts", "at_once", "conversation"] : []);
  const ignoring = checkbox("no_project_files", "Ignore the project's presets, skills and AGENTS.md");
  return form(
    ".page.narrow.stack.roomy",
    start,
    h("h1", title),
    h(
      ".reader-only",
      callout("warn", "Your token can only read", "To start a session, open the link of one that can act."),
    ),
    about,
    field(label, text),
    h(".fields", step && field("After step", step), field("Preset", preset), optionFields(USUAL)),
    h(
      ".stack",
      checkbox("isolation", "Isolate it: work on a copy, and apply the changes later"),
      checkbox("asks", "Let it ask me questions and approvals", !step),
      checkbox("stream", "Show its replies from the first word", true),
    ),
    field("Files to attach", files),
    h("details.more", h("summary", "More options"), h(".fields", others), !step && ignoring),
    h(".buttons.end.acts", h("kbd.wide-only", "Ctrl Enter"), h("button.primary", action)),
  );
}
