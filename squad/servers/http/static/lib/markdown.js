// The Markdown that models write, as elements. HTML in it stays text, and an image is only a link, so nothing loads.
import { h } from "./dom.js";

const DEEPEST = 8;
const FENCE = /^ {0,3}(`{3,}|~{3,})[^`]*$/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})([-*+]|\d{1,9}[.)]) +/;
// Each span has a greatest length, or a text of unclosed marks would take quadratic time.
const SPAN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,500}?)\k<ticks>/,
    /!?\[(?<label>[^[\]\n]{0,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,100}\)){1,1000})\)/,
    /(?<url>https?:\/\/[^\s<>]{0,1000}[^\s<>.,;:!?)'"*`])/,
    /\*\*(?<strong>\S.{0,500}?)\*\*(?!\*)/,
    /~~(?<del>\S.{0,500}?)~~/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_][^*\n]{0,300}?)(?<!\s)\k<mark>(?![\w*])/,
  ].map((part) => part.source).join("|"),
  "g",
);

export const markdown = (text) => h(".markdown", blocks(text.split(/\r?\n/), 0));

export function codeBlock(text) {
  const copy = ({ target }) => navigator.clipboard.writeText(text).then(() => target.classList.add("done"));
  // Browsers offer the clipboard only on loopback and over HTTPS.
  const button = navigator.clipboard && h("button.copy", { type: "button", "aria-label": "Copy", onclick: copy });
  return h(".code", h("pre", h("code", text)), button);
}

function blocks(lines, depth) {
  if (depth > DEEPEST) return h("p", lines.join("\n"));
  const made = [];
  let at = 0;
  const take = (belongs) => {
    const start = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(start, at);
  };
  const isTable = () => lines[at].includes("|") && /^(?=.*\|)(?=.*-)[ |:-]+$/.test(lines[at + 1]?.slice(0, 2000) ?? "");
  const beginsBlock = (line) => [FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(line)) || isTable();

  function item() {
    const [marker, indent] = lines[at].match(ITEM);
    const first = lines[at++].slice(marker.length).replace(/^\[ \] /, "☐ ").replace(/^\[x\] /i, "☑ ");
    const rest = take((line) => !line.trim() || line.search(/\S/) > indent.length + 1);
    const unindented = rest.map((line) => line.slice(Math.min(marker.length, Math.max(line.search(/\S/), 0))));
    return h("li", blocks([first, ...unindented], depth + 1));
  }

  function list() {
    const number = () => parseInt(lines[at].match(ITEM)[2]);
    const start = number();
    const element = isNaN(start) ? h("ul") : h("ol", { start });
    while (ITEM.test(lines[at] ?? "") && isNaN(number()) === isNaN(start)) element.append(item());
    return element;
  }

  function block(line) {
    let found;
    if ((found = line.match(FENCE))) {
      at++;
      const code = take((each) => !each.trim().startsWith(found[1]));
      at++;
      return codeBlock(code.join("\n"));
    }
    if ((found = line.match(HEADING))) return at++, h(`h${Math.min(found[1].length + 2, 6)}`, spans(found[2]));
    if (RULE.test(line)) return at++, h("hr");
    if (ITEM.test(line)) return list();
    if (QUOTE.test(line)) {
      return h("blockquote", blocks(take((each) => QUOTE.test(each)).map((each) => each.replace(QUOTE, "")), depth + 1));
    }
    if (isTable()) return table(take((each) => each.includes("|")));
    return h("p", spans([lines[at++], ...take((each) => each.trim() && !beginsBlock(each))].join("\n")));
  }

  while (take((line) => !line.trim()) && at < lines.length) made.push(block(lines[at]));
  return made;
}

function table([head, , ...rows]) {
  const cells = (line) => line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
  const row = (line, tag) => h("tr", cells(line).map((cell) => h(tag, spans(cell.trim()))));
  return h(".scrolls", h("table", h("thead", row(head, "th")), h("tbody", rows.map((line) => row(line, "td")))));
}

function spans(text, depth = 0) {
  if (depth > DEEPEST) return text;
  const made = [];
  let at = 0;
  for (const found of text.matchAll(SPAN)) {
    made.push(text.slice(at, found.index), span(found, depth + 1));
    at = found.index + found[0].length;
  }
  return [...made, text.slice(at)];
}

function span({ 0: whole, groups }, depth) {
  if (groups.escaped) return groups.escaped;
  if (groups.code) return h("code", groups.code);
  const href = groups.url ?? groups.target;
  if (href && !/^https?:\/\//i.test(href)) return whole;
  if (href) {
    const label = groups.label ? spans(groups.label, depth) : href;
    return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
  }
  const tag = ["strong", "del", "em"].find((name) => groups[name]);
  return h(tag, spans(groups[tag], depth));
}
