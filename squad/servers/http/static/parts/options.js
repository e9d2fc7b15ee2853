// The options of `start`, as fields. One that is left empty is not sent.
import { h } from "../lib/dom.js";
import { field } from "./form.js";

function json(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${text.slice(0, 40)} is not JSON. ${error.message}`);
  }
}

// What is no number goes to the server as it is, to be refused there. As NaN it would silently be no limit.
const number = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);
const list = (text) =>
  text
    .split(",")
    .map((each) => each.trim())
    .filter(Boolean);
const attempts = (text) => (/^\d+$/.test(text) ? Number(text) : list(text));

// By name: the label, an example, and how to read it.
export const USUAL = {
  model: ["Model", "provider/model-id"],
  cwd: ["Directory", "The server's"],
  label: ["Label", "A short name"],
  check: ["Check", "pytest -q"],
  "budget.usd": ["Most dollars", "No cap", number],
};

export const GROUPS = {
  "Checks and approvals": {
    protect: ["Protected files", "tests/**, *.lock", list],
    check_tries: ["Check tries", "3", number],
    approve: ["Tools that need approval", "run_command, modify", list],
    attempts: ["Attempts", "3, or models: haiku, opus", attempts],
    at_once: ["Attempts at once", "All", number],
  },
  "The model": {
    effort: ["Effort", "low, medium or high"],
    fallbacks: ["Fallback models", "sonnet, haiku", list],
    model_options: ["Model options", '{"temperature": 0}', json],
    instructions: ["Instructions", "Added to the preset's prompt"],
    output_schema: ["Schema of the answer", '{"type": "object"}', json],
  },
  Limits: {
    timeout: ["Timeout in seconds", "None", number],
    max_iterations: ["Most model calls in a turn", "The preset's", number],
    "budget.tokens": ["Most tokens", "No cap", number],
    "budget.requests": ["Most requests", "No cap", number],
  },
  "Its files": {
    repo: ["Repository to clone", "URL"],
    ref: ["Its commit, branch or tag", "main"],
    base: ["Files of the session", "An isolated session's id"],
    setup: ["Setup command", "npm ci"],
    compare: ["Ref to compare with", "main"],
  },
  "Where it goes": {
    queue: ["Queue", "default"],
    priority: ["Priority", "low, normal or high"],
    conversation: ["Conversation", "A new one"],
    inbox: ["Inbox", "None"],
    notify_parent: ["Send the result to the inbox", "true or false", json],
    metadata: ["Metadata", '{"ticket": 42}', json],
  },
};

const NOT_FOR_A_FORK = ["attempts", "at_once", "conversation"];
// Their examples are a new session's defaults, which a fork does not go back to.
const SHOWING_A_DEFAULT = ["cwd", "check_tries", "timeout", "max_iterations", "queue", "inbox", "budget"];

export function optionFields(options, isFork) {
  const shown = Object.entries(options).filter(([name]) => !(isFork && NOT_FOR_A_FORK.includes(name)));
  return shown.map(([name, [label, example]]) => {
    const placeholder = isFork && SHOWING_A_DEFAULT.includes(name.split(".")[0]) ? "As it is" : example;
    return field(label, h("input", { name, placeholder, spellcheck: "false" }));
  });
}

export function readOptions(values) {
  const options = {};
  for (const [name, [, , read = String]] of Object.entries(Object.assign({}, USUAL, ...Object.values(GROUPS)))) {
    const [outer, inner] = name.split(".");
    const text = values[name]?.trim();
    if (text) options[outer] = inner ? { ...options[outer], [inner]: read(text) } : read(text);
  }
  return options;
}
