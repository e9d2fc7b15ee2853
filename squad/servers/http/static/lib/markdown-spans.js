// Markdown within a line. Only a web address becomes a link, and an image is only a link, so nothing loads.
import { h } from "./dom.js";

const DEEPEST = 4;
// Each span has a greatest length, or a text of unclosed marks would take quadratic time.
const KINDS = [
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /(?<ticks>`{1,3})(?<code>[^`].{0,500}?)\k<ticks>/,
  /!?\[(?<label>[^[\]\n]{0,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,100}\)){1,1000})\)/,
  /(?<url>https?:\/\/[^\s<>]{0,1000}[^\s<>.,;:!?)'"*`])/,
  /\*\*(?<strong>\S.{0,500}?)\*\*(?!\*)/,
  /~~(?<del>\S.{0,500}?)~~/,
  /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_][^*\n]{0,300}?)(?<!\s)\k<mark>(?![\w*])/,
];
const SPAN = new RegExp(KINDS.map((kind) => kind.source).join("|"), "g");

export function spans(text, depth = 0) {
  if (depth > DEEPEST) return text;
  const made = [];
  let at = 0;
  for (const found of text.matchAll(SPAN)) {
    made.push(text.slice(at, found.index), span(found[0], found.groups, depth + 1));
    at = found.index + found[0].length;
  }
  made.push(text.slice(at));
  return made.filter((piece) => piece !== "");
}

function span(whole, { escaped, code, url, label, target, strong, del, em }, depth) {
  if (escaped) return escaped;
  if (code) return h("code", code);
  if (url) return link(url, url);
  if (target) return /^https?:\/\//i.test(target) ? link(target, label ? spans(label, depth) : target) : whole;
  if (strong) return h("strong", spans(strong, depth));
  if (del) return h("del", spans(del, depth));
  return h("em", spans(em, depth));
}

function link(href, label) {
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
}
