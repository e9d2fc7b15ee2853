// Keeps the end of a growing transcript in sight.

const NEAR_THE_END_PX = 80;

/** A reader who is at the end of `element` stays there as it grows, and one who scrolls up is left alone. */
export function stayAtTheEnd(element, signal) {
  const hiddenBelow = () => element.getBoundingClientRect().bottom - innerHeight;
  let isFollowing = true;
  let lastTop = 0;

  function noteScroll() {
    if (hiddenBelow() < NEAR_THE_END_PX) isFollowing = true;
    else if (scrollY < lastTop) isFollowing = false;
    lastTop = scrollY;
  }

  function keepUp() {
    // A scroll is announced only with the next frame.
    if (scrollY < lastTop) noteScroll();
    if (isFollowing && hiddenBelow() > 0) scrollBy(0, hiddenBelow());
    lastTop = scrollY;
  }

  function leave() {
    isFollowing = false;
  }

  function jump() {
    isFollowing = true;
    keepUp();
  }

  const growth = new ResizeObserver(keepUp);
  growth.observe(element);
  signal.addEventListener("abort", () => growth.disconnect());
  addEventListener("scroll", noteScroll, { signal });
  return { leave, jump };
}
