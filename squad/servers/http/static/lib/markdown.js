// The Markdown that models write, as elements. HTML in it stays text.
import { h } from "./dom.js";
import { spans } from "./markdown-spans.js";

// Past these limits text is shown as it is, so that none can freeze the tab.
const MOST_CHARACTERS = 100_000;
const MOST_LINES = 5000;
const MOST_COLUMNS = 40;
const DEEPEST = 8;

const FENCE = /^ {0,3}(`{3,}|~{3,}(?!~))[^`]*$/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})([-*+]|\d{1,9}[.)]) +/;
const TABLE_RULE = /^[ |:-]+$/;

export function markdown(text) {
  if (text.length > MOST_CHARACTERS) return longText(text);
  const lines = text.split(/\r?\n/);
  return lines.length > MOST_LINES ? longText(text) : h(".markdown", blocks(lines, 0));
}

/** Plain text of any length, a piece at a time. */
export function longText(text) {
  const shown = h("pre");
  const more = h("button", { type: "button", onclick: showMore }, "Show more");
  let end = 0;
  function showMore() {
    shown.append(text.slice(end, end + MOST_CHARACTERS));
    end += MOST_CHARACTERS;
    more.hidden = end >= text.length;
  }
  showMore();
  return h(".long-text", shown, more);
}

export function codeBlock(text) {
  async function copy() {
    await navigator.clipboard.writeText(text);
    button.classList.add("done");
  }
  const button = h("button.copy", { type: "button", "aria-label": "Copy", onclick: copy });
  // Browsers offer the clipboard only on loopback and over HTTPS.
  return h(".code", h("pre", h("code", text)), navigator.clipboard && button);
}

/** The lines of a text, and how far they have been read. */
class Lines {
  constructor(lines) {
    this.lines = lines;
    this.at = 0;
  }

  get current() {
    return this.lines[this.at];
  }

  get following() {
    return this.lines[this.at + 1];
  }

  take() {
    return this.lines[this.at++];
  }

  takeWhile(belongs) {
    const start = this.at;
    while (this.current !== undefined && belongs(this.current)) this.at++;
    return this.lines.slice(start, this.at);
  }
}

const isBlank = (line) => line.trim() === "";

function blocks(texts, depth) {
  if (depth > DEEPEST) return h("p", texts.join("\n"));
  const lines = new Lines(texts);
  const made = [];
  while (lines.current !== undefined) {
    if (isBlank(lines.current)) lines.take();
    else made.push((blockAt(lines) ?? paragraph)(lines, depth));
  }
  return made;
}

/** The function that reads the block which begins at this line, unless that is a paragraph. */
function blockAt({ current, following }) {
  if (FENCE.test(current)) return fence;
  if (HEADING.test(current)) return heading;
  if (RULE.test(current)) return rule;
  if (ITEM.test(current)) return list;
  if (QUOTE.test(current)) return quote;
  if (current.includes("|") && isTableRule(following ?? "")) return table;
  return null;
}

function paragraph(lines) {
  const first = lines.take();
  const rest = lines.takeWhile((line) => !isBlank(line) && !blockAt(lines));
  return h("p", spans([first, ...rest].join("\n")));
}

function fence(lines) {
  const [, marks] = lines.take().match(FENCE);
  const code = lines.takeWhile((line) => !line.trim().startsWith(marks));
  lines.take();
  return codeBlock(code.join("\n"));
}

function heading(lines) {
  const [, hashes, text] = lines.take().match(HEADING);
  // The page's own headings come first.
  const level = Math.min(hashes.length + 2, 6);
  return h(`h${level}`, spans(text));
}

function rule(lines) {
  lines.take();
  return h("hr");
}

function quote(lines, depth) {
  const quoted = lines.takeWhile((line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, ""));
  return h("blockquote", blocks(quoted, depth + 1));
}

function list(lines, depth) {
  const isNumbered = (line) => /^ *\d/.test(line);
  const first = lines.current;
  const element = isNumbered(first) ? h("ol", { start: parseInt(first) }) : h("ul");
  while (ITEM.test(lines.current ?? "") && isNumbered(lines.current) === isNumbered(first)) {
    element.append(item(lines, depth));
  }
  return element;
}

function item(lines, depth) {
  const indentOf = (line) => Math.max(line.search(/\S/), 0);
  const [marker, indent] = lines.current.match(ITEM);
  const first = lines.take().slice(marker.length);
  const ticked = first.replace(/^\[ \] /, "☐ ").replace(/^\[x\] /i, "☑ ");
  const rest = lines.takeWhile((line) => isBlank(line) || indentOf(line) > indent.length + 1);
  const unindented = rest.map((line) => line.slice(Math.min(marker.length, indentOf(line))));
  return h("li", blocks([ticked, ...unindented], depth + 1));
}

function isTableRule(line) {
  return line.includes("|") && line.includes("-") && TABLE_RULE.test(line);
}

function cellsOf(line) {
  const inside = line.trim().replace(/^\||\|$/g, "");
  return inside.split(/(?<!\\)\|/).map((cell) => cell.trim());
}

function table(lines) {
  const texts = lines.takeWhile((line) => line.includes("|"));
  const [head, , ...body] = texts.map(cellsOf);
  if ([head, ...body].some((cells) => cells.length > MOST_COLUMNS)) return h("p", texts.join("\n"));
  function row(cells, tag) {
    const elements = cells.map((cell) => h(tag, spans(cell)));
    return h("tr", elements);
  }
  const rows = body.map((cells) => row(cells, "td"));
  return h(".scrolls", h("table", h("thead", row(head, "th")), h("tbody", rows)));
}
