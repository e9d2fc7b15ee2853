// How amounts and events read, as on the command line.

export const isSettled = (report) => ["completed", "failed", "cancelled"].includes(report.status);
export const isAsking = (report) => report.asks.some((ask) => ask.session_id === report.id);
export const capitalized = (word) => word[0].toUpperCase() + word.slice(1);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const firstLine = (text) => (text ?? "").trimStart().slice(0, 240).split("\n")[0];

/** The first line of some Markdown, without its marks. */
const gist = (text) => firstLine(text).replace(/^#+ |\*\*|`/g, "");

export function duration(ms) {
  const seconds = Math.max(Math.floor(ms / 1000), 0);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const two = (number) => String(number).padStart(2, "0");
  if (hours >= 48) return `${Math.floor(hours / 24)}d`;
  if (hours) return `${hours}h ${two(minutes % 60)}m`;
  if (minutes) return `${minutes}m ${two(seconds % 60)}s`;
  return `${seconds}s`;
}

export function ago(ms) {
  return ms < 60_000 ? "just now" : `${duration(ms).split(" ")[0]} ago`;
}

export function tokens({ tokens: number }) {
  if (number < 1000) return String(number);
  return number < 999_950 ? `${(number / 1e3).toFixed(1)}k` : `${(number / 1e6).toFixed(1)}M`;
}

export function cost({ cost: dollars }) {
  if (dollars === null) return "unknown";
  const isSmall = dollars > 0 && dollars < 0.01;
  return `$${dollars.toFixed(isSmall ? 4 : 2)}`;
}

export function verdict(check) {
  const status = check.exit_status ? ` with exit status ${check.exit_status}` : "";
  return `${check.passed ? "passed" : "failed"}${status} on try ${check.tries}`;
}

const EVENTS = {
  created: (event) => (event.forked_from ? `forked from ${event.forked_from}` : `started as ${event.preset}`),
  status: (event) => (event.error ? `${event.status}: ${event.error}` : event.status),
  message: (event) => `was told: ${event.text}`,
  reply: (event) => (event.text ? `said: ${event.text}` : `replied (${tokens(event.usage)} tokens)`),
  tool_call: (event) => `${event.name} ${event.summary}`,
  tool_result: (event) => `${event.name} ${event.ok ? "returned" : "failed"}: ${event.text}`,
  ask: (event) => `waits for a person: ${event.text}`,
  answer: (event) => `its ask was ${event.outcome}`,
  check: (event) => `check ${verdict(event)}: ${event.text}`,
  notice: (event) => event.text,
};

export const describe = (event) => EVENTS[event.type]?.(event) ?? event.type;

/** What a session is doing, given its latest event; or else how it ended. */
export function activity(report, event) {
  if (isSettled(report)) return gist(report.error ?? report.text);
  if (isAsking(report)) return "Waiting for you";
  if (report.asks.length) return "A subagent waits for you";
  if (report.note) return gist(report.note);
  if (report.status === "queued") return "Waiting for a worker";
  if (report.status === "waiting") return `Waiting for its ${report.attempts.length ? "attempts" : "subagents"}`;
  if (event?.type === "tool_result") return `Thinking, after ${event.name}${event.ok ? "" : " failed"}`;
  return ["tool_call", "notice"].includes(event?.type) ? firstLine(describe(event)) : "Thinking…";
}

/** With an escape for each character that would not show or would reorder others, so that what is approved is seen. */
export function spelledOut(text) {
  const unseen = /[^\P{C}\n\t]|[^\P{Z} ]|[\p{Default_Ignorable_Code_Point}\u2800]/gu;
  return text.replace(unseen, (each) => `\\u{${each.codePointAt(0).toString(16)}}`);
}
