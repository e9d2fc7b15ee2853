// Patches, and the changes that a tool call proposes.
import { fold, h } from "../lib/dom.js";
import { count } from "../lib/phrases.js";

const OPEN_LINES = 1500;
const LINES_AT_FIRST = 3000;
const KINDS = { "+": ".added", "-": ".removed", "@": ".hunk" };

function line(text, ...numbers) {
  const margin = numbers.map((number) => h("i", { "data-number": number }));
  const hasSign = /^[-+ ]/.test(text);
  const content = hasSign ? [h("span.sign", text[0]), h("span", text.slice(1))] : h("span", text);
  return h(`.line${KINDS[text[0]] ?? ""}`, margin, content);
}

/** Nothing is cut, and the lines that both texts begin or end with show as unchanged. */
export function replacement(oldText, newText) {
  const before = oldText ? oldText.split("\n") : [];
  const after = newText ? newText.split("\n") : [];
  const shared = Math.min(before.length, after.length);
  let head = 0;
  let tail = 0;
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

/** Git quotes a name that has unusual characters, and writes the bytes of those beyond ASCII in octal. */
function pathOf(header) {
  const named = header.findLast((text) => /^(---|\+\+\+) "?[ab]\//.test(text)) ?? header[0];
  const written = named.trimEnd().replace(/^(?:(?:---|\+\+\+) "?[ab]|.* "?b)\//, "");
  if (!written.endsWith('"')) return written;
  const byteOf = (octal) => parseInt(octal, 8);
  const decode = (run) => new TextDecoder().decode(Uint8Array.from(run.split("\\").slice(1), byteOf));
  return written
    .slice(0, -1)
    .replace(/(\\[0-7]{3})+/g, decode)
    .replace(/\\(["\\])/g, "$1");
}

function parse(part) {
  const lines = part.replace(/\n$/, "").split("\n");
  const start = lines.findIndex((text) => text.startsWith("@@"));
  const header = start < 0 ? lines : lines.slice(0, start);
  const body = lines.slice(header.length);
  const notes = header.filter((text) => /^(new file|deleted file|new mode|rename from|GIT binary|Binary)/.test(text));
  const total = (sign) => body.filter((text) => text[0] === sign).length;
  return { path: pathOf(header), notes, body, added: total("+"), removed: total("-") };
}

function numbered(body, most = LINES_AT_FIRST) {
  let before = 0;
  let after = 0;
  const lines = body.slice(0, most).map((text) => {
    const hunk = text.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || text[0] === "\\") return line(text, "", "");
    if (text[0] === "+") return line(text, "", after++);
    if (text[0] === "-") return line(text, before++, "");
    return line(text, before++, after++);
  });
  const showAll = () => element.replaceWith(numbered(body, Infinity));
  const element = h(".diff", lines, body.length > most && h("button.quiet", { onclick: showAll }, "Show the rest"));
  return element;
}

const amounts = (added, removed) => h("span.amounts", h("span.good", `+${added}`), h("span.bad", `−${removed}`));

export function patchView(patch) {
  const files = patch
    .split(/(?<=\n)(?=diff --git )/)
    .filter(Boolean)
    .map(parse);
  const sum = (name) => files.reduce((total, file) => total + file[name], 0);
  let shown = 0;
  const folds = files.map(({ path, notes, body, added, removed }) => {
    const note = notes.map((text) => h("span.tag", text.replace(/ file mode.*/, "")));
    const summary = [h("code.clip", { title: path }, path), note, h("span.grow"), amounts(added, removed)];
    shown += body.length;
    return fold(".card.file", summary, () => numbered(body), shown < OPEN_LINES);
  });
  return h(
    ".stack",
    h("p.muted", `${count(files.length, "file")} changed `, amounts(sum("added"), sum("removed"))),
    folds,
  );
}
