// Follows links within the page without loading it again.
import { queryString } from "./api.js";

export const parameters = () => Object.fromEntries(new URLSearchParams(location.search));

export function go(url) {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Notes a view's state in its URL, and leaves the view as it is. */
export function remember(changes) {
  history.replaceState(null, "", location.pathname + queryString({ ...parameters(), ...changes }));
}

export function startRouter(route) {
  addEventListener("popstate", route);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='/']");
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href);
  });
  route();
}
