// Patches, and the changes that a tool call proposes.
import { fold, h } from "../lib/dom.js";
import { count } from "../lib/phrases.js";

const OPEN_LINES = 1500;
const LINES_AT_FIRST = 3000;
const KINDS = { "+": ".added", "-": ".removed", "@": ".hunk" };

const line = (text, ...numbers) =>
  h(`.line${KINDS[text[0]] ?? ""}`, numbers.map((number) => h("i", { "data-number": number })), h("span", text));

/** Nothing is cut, and the lines that both texts begin or end with show as unchanged. */
export function replacement(oldText, newText) {
  const [before, after] = [oldText, newText].map((text) => (text ? text.split("\n") : []));
  const shared = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shared && before[head] === after[head]) head++;
  while (head + tail < shared && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const marked = (sign, lines, from, to) => lines.slice(from, to).map((text) => line(sign + text));
  return h(
    ".diff",
    marked(" ", before, 0, head),
    marked("-", before, head, before.length - tail),
    marked("+", after, head, after.length - tail),
    marked(" ", after, after.length - tail),
  );
}

function parse(part) {
  const lines = part.replace(/\n$/, "").split("\n");
  const start = lines.findIndex((text) => text.startsWith("@@"));
  const [header, body] = start < 0 ? [lines, []] : [lines.slice(0, start), lines.slice(start)];
  const notes = header.filter((text) => /^(new file|deleted file|new mode|rename from|GIT binary|Binary)/.test(text));
  const total = (sign) => body.filter((text) => text[0] === sign).length;
  return { path: lines[0].replace(/^.* "?b\/|"$/g, ""), notes, body, added: total("+"), removed: total("-") };
}

function numbered(body, most = LINES_AT_FIRST) {
  let [before, after] = [0, 0];
  const lines = body.slice(0, most).map((text) => {
    const hunk = text.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || text[0] === "\\") return line(text, "", "");
    return line(text, text[0] === "+" ? "" : before++, text[0] === "-" ? "" : after++);
  });
  const showAll = () => element.replaceWith(numbered(body, Infinity));
  const element = h(".diff", lines, body.length > most && h("button.quiet", { onclick: showAll }, "Show the rest"));
  return element;
}

const amounts = (added, removed) => h("span.amounts", h("span.good", `+${added}`), h("span.bad", `−${removed}`));

export function patchView(patch) {
  const files = patch.split(/^(?=diff --git )/m).filter(Boolean).map(parse);
  const sum = (name) => files.reduce((total, file) => total + file[name], 0);
  let shown = 0;
  const folds = files.map(({ path, notes, body, added, removed }) => {
    const note = notes.map((text) => h("span.tag", text.replace(/ file mode.*/, "")));
    const summary = [h("code.clip", path), note, h("span.grow"), amounts(added, removed)];
    return fold(".card.file", summary, () => numbered(body), (shown += body.length) < OPEN_LINES);
  });
  return h(".stack", h("p.muted", `${count(files.length, "file")} changed `, amounts(sum("added"), sum("removed"))), folds);
}
