// Chooses the view for the URL. A view is given a signal, which ends its requests when the reader moves on.
import { takeTokenFromLink } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { restoreScroll, startRouter } from "./lib/router.js";
import { setTitle, watchAsks } from "./parts/attention.js";
import { empty, tickClocks, toast } from "./parts/bits.js";
import { watchConnection } from "./parts/connection.js";
import { listenForKeys, showKeys } from "./parts/keys.js";
import { fleetView } from "./views/fleet.js";
import { loginView } from "./views/login.js";
import { overview } from "./views/overview.js";
import { sessionView } from "./views/session.js";
import { forkView, startView } from "./views/start.js";

const ROUTES = [
  [/^\/$/, overview],
  [/^\/fleet$/, fleetView],
  [/^\/new$/, startView],
  [/^\/sessions\/([\w-]+)\/fork$/, forkView],
  [/^\/sessions\/([\w-]+)(?:\/(changes|check|attempts|handoffs|log))?\/?$/, sessionView],
  [/^/, () => h(".page", empty("There is no such page", h("a", { href: "/" }, "See all sessions")))],
];

const main = document.querySelector("main");
const root = document.documentElement;
let visit = new AbortController();

function show(view, ...parts) {
  visit.abort();
  visit = new AbortController();
  setTitle("");
  main.replaceChildren(view(visit.signal, ...parts));
  restoreScroll(visit.signal);
  (main.querySelector("[data-first]") ?? main).focus({ preventScroll: true });
  for (const link of document.querySelectorAll(".place")) {
    link.ariaCurrent = link.pathname === location.pathname ? "page" : null;
  }
}

function route() {
  const [pattern, view] = ROUTES.find(([pattern]) => pattern.test(location.pathname));
  show(view, ...location.pathname.match(pattern).slice(1));
}

function switchTheme() {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = isDark ? "light" : "dark";
  root.dataset.theme = localStorage.theme;
}

if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.querySelector("#theme").onclick = switchTheme;
document.querySelector("#keys").onclick = showKeys;
addEventListener("unauthorized", () => {
  if (!main.querySelector(".login")) show(loginView);
});
addEventListener("error", ({ error }) => {
  if (error) toast(error.message);
});
addEventListener("hashchange", () => {
  if (takeTokenFromLink()) location.reload();
});
takeTokenFromLink();
watchConnection();
watchAsks();
listenForKeys();
tickClocks();
startRouter(route);
