// Follows links within the page without loading it again.
import { queryString } from "./api.js";

const RESTORING_MS = 3000;

export const parameters = () => Object.fromEntries(new URLSearchParams(location.search));

export function go(url) {
  history.replaceState({ top: scrollY }, "");
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Notes a view's state in its URL, and leaves the view as it is. */
export function remember(changes) {
  history.replaceState(null, "", location.pathname + queryString({ ...parameters(), ...changes }));
}

/** Back returns to the same place in a list. The browser would try too soon, before the rows have come. */
export function restoreScroll(signal) {
  const top = history.state?.top;
  scrollTo(0, 0);
  if (!top) return;
  const growth = new ResizeObserver(() => {
    scrollTo(0, top);
    if (scrollY >= top - 1) growth.disconnect();
  });
  growth.observe(document.body);
  signal.addEventListener("abort", () => growth.disconnect());
  setTimeout(() => growth.disconnect(), RESTORING_MS);
}

export function startRouter(route) {
  history.scrollRestoration = "manual";
  addEventListener("popstate", route);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='/']");
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href);
  });
  route();
}
