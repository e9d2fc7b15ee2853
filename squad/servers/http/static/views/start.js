// Starting a session, and forking one.
import { get, postingOnce, uploads } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, parameters, remember } from "../lib/router.js";
import { setTitle } from "../parts/attention.js";
import { callout } from "../parts/bits.js";
import { checkbox, draftArea, draftOptions, field, form } from "../parts/form.js";
import { GROUPS, optionFields, readOptions, USUAL } from "../parts/options.js";

export function startView(signal) {
  const placeholder = "What should the agent do?";
  const text = draftArea("task", { name: "task", rows: 5, required: true, "data-first": true, placeholder });
  return sessionForm(signal, { title: "New session", action: "Start", path: "/sessions", text, label: "Task" });
}

export function forkView(signal, id) {
  const placeholder = "With no message, the model goes on from that step.";
  const text = draftArea(`fork ${id}`, { name: "text", rows: 4, "data-first": true, placeholder });
  const step = h("input", { name: "step", type: "number", min: 0, value: parameters().step, placeholder: "The last" });
  step.dataset.inUrl = "";
  step.oninput = () => remember({ step: step.value });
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
  const isFork = Boolean(step);
  const post = postingOnce();
  const files = h("input", { type: "file", name: "files", multiple: true });
  const presetHint = h("p.muted.hint");
  const preset = presetSelect(signal, isFork ? "As it is" : "The default", presetHint, () => options.restore());
  const forkFields = isFork && [field("After step", step), field("May it ask me?", asksSelect())];

  async function start(values) {
    const body = { ...readOptions(values), files: await uploads(files.files) };
    if (text.value) body[text.name] = text.value;
    if (values.preset) body.preset = values.preset;
    if (values.step) body.step = Number(values.step);
    if (values.isolation) body.isolation = "worktree";
    if (values.asks) body.asks = values.asks !== "no";
    if (values.stream) body.stream = true;
    if (values.no_project_files) body.client = { project_files: false };
    const report = await post(path, body);
    text.forget();
    options.forget();
    go(`/sessions/${report.id}`);
  }

  const element = form(
    ".page.narrow.stack.roomy",
    start,
    h("h1", title),
    h(".reader-only", callout("warn", "Your token can only read", "To start a session, log in with one that can act.")),
    about,
    field(label, text),
    h(".fields", field("Preset", preset), forkFields, optionFields(USUAL, isFork)),
    presetHint,
    h(
      ".stack",
      checkbox("isolation", "Isolate it: work on a copy, and apply the changes later"),
      !isFork && checkbox("asks", "Let it ask me questions and approvals", true),
      checkbox("stream", "Show its replies from the first word", true),
    ),
    field("Files to attach", files),
    moreOptions(isFork),
    h(".buttons.end.acts", h("kbd.wide-only", "Ctrl Enter"), h("button.primary", action)),
  );
  const options = draftOptions(`options ${path}`, element);
  return element;
}

/** A checkbox could not leave it as it is in the original. */
function asksSelect() {
  const choices = Object.entries({ "": "As it is", yes: "Yes", no: "No" });
  const options = choices.map(([value, words]) => h("option", { value }, words));
  return h("select", { name: "asks" }, options);
}

/** `hint` is kept saying what the chosen one is for. */
function presetSelect(signal, noneChosen, hint, onListed) {
  const select = h("select", { name: "preset" }, h("option", { value: "" }, noneChosen));
  select.onchange = () => {
    hint.textContent = select.selectedOptions[0].title;
  };
  function addAll(presets) {
    for (const { name, description } of presets) select.append(h("option", { value: name, title: description }, name));
    onListed();
  }
  // Without the list, the default preset can still be started.
  get("/presets", {}, signal).then(addAll, () => {});
  return select;
}

function moreOptions(isFork) {
  function group([title, options]) {
    return h("fieldset", h("legend", title), h(".fields", optionFields(options, isFork)));
  }
  const ignoring = !isFork && checkbox("no_project_files", "Ignore the project's presets, skills and AGENTS.md");
  return h("details.more", h("summary", "More options"), Object.entries(GROUPS).map(group), ignoring);
}
