// The overview's search and filters. The URL holds them all.
import { get, queryString } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalized } from "../lib/phrases.js";
import { parameters, remember } from "../lib/router.js";

const TYPING_MS = 200;
const STATUSES = ["running", "waiting", "queued", "completed", "failed", "cancelled"];
const HOURS = { 1: "Last hour", 24: "Last day", 168: "Last week" };
// These have no control of their own. They come from links, such as those in a session's details.
const FROM_LINKS = ["conversation", "label", "metadata", "tree", "roots", "since", "until"];
const FILTERS = ["search", "status", "preset", "hours", ...FROM_LINKS];

export const isFiltered = () => FILTERS.some((name) => parameters()[name]);
export const linkWith = (changes) => `/${queryString({ ...parameters(), ...changes })}`;

/** The filters as the server takes them. */
export function chosenFilters() {
  const { status, hours, ...query } = Object.fromEntries(FILTERS.map((name) => [name, parameters()[name]]));
  if (status === "unsettled") query.settled = false;
  else query.status = status;
  if (Object.hasOwn(HOURS, hours)) query.since = new Date(Date.now() - hours * 3_600_000).toISOString();
  return query;
}

export function filterBar(signal, onChange) {
  let typing;
  function change({ target }) {
    remember({ [target.name]: target.value.trim(), cursor: null });
    clearTimeout(typing);
    typing = setTimeout(onChange, target.type === "search" ? TYPING_MS : 0);
  }

  const placeholder = "Search tasks, labels and ids";
  const statuses = [["unsettled", "At work"], ...STATUSES.map((name) => [name, capitalized(name)])];
  return h(
    ".filters",
    { role: "search", oninput: change },
    h("input", { type: "search", name: "search", value: parameters().search, placeholder, "aria-label": "Search" }),
    select("status", "Any status", statuses),
    presetSelect(signal),
    select("hours", "Any time", Object.entries(HOURS)),
    FROM_LINKS.filter((name) => parameters()[name]).map(chip),
  );
}

function select(name, any, choices) {
  const options = choices.map(([value, words]) =>
    h("option", { value, selected: parameters()[name] === value }, words),
  );
  return h("select", { name, "aria-label": any }, h("option", { value: "" }, any), options);
}

function presetSelect(signal) {
  // The chosen one may be another project's, which this server does not list.
  const chosen = parameters().preset;
  const element = select("preset", "Any preset", chosen ? [[chosen, chosen]] : []);
  function addAll(presets) {
    for (const { name } of presets) {
      if (name !== chosen) element.append(h("option", { value: name }, name));
    }
  }
  // The other filters work without the list.
  get("/presets", {}, signal).then(addAll, () => {});
  return element;
}

function chip(name) {
  const href = linkWith({ [name]: null, cursor: null });
  return h("a.button", { href, title: "Remove this filter" }, `${name}: ${parameters()[name]} ×`);
}
