// Chooses the view for the URL. A view is given a signal, which ends its requests when the reader moves on.
import { takeTokenFromLink } from "./lib/api.js";
import { watchConnection } from "./lib/connection.js";
import { h } from "./lib/dom.js";
import { listenForKeys, showKeys } from "./lib/keys.js";
import { startRouter } from "./lib/router.js";
import { empty, tickClocks } from "./parts/bits.js";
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
  [/^/, () => empty("There is no such page", h("a", { href: "/" }, "See all sessions"))],
];

const main = document.querySelector("main");
const root = document.documentElement;
let visit = new AbortController();

function show(view, ...parts) {
  visit.abort();
  visit = new AbortController();
  document.title = "squad";
  main.replaceChildren(view(visit.signal, ...parts));
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  for (const link of document.querySelectorAll(".place")) {
    link.ariaCurrent = link.pathname === location.pathname ? "page" : null;
  }
}

function route() {
  const [pattern, view] = ROUTES.find(([pattern]) => pattern.test(location.pathname));
  show(view, ...location.pathname.match(pattern).slice(1));
}

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
}

if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.querySelector("#theme").onclick = switchTheme;
document.querySelector("#keys").onclick = showKeys;
addEventListener("unauthorized", () => main.querySelector(".login") || show(loginView));
addEventListener("hashchange", () => takeTokenFromLink() && location.reload());
takeTokenFromLink();
watchConnection();
listenForKeys();
tickClocks();
startRouter(route);
