// Keeps views fresh. A hidden tab asks for nothing, because a browser has only six connections to a host.
import { Problem } from "./api.js";
import { events } from "./events.js";

const LEAST_PAUSE_MS = 80;
const LONGEST_PAUSE_MS = 30_000;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function whileVisible(signal, work) {
  while (!signal.aborted) {
    if (document.hidden) await pause(250);
    else await work();
  }
}

/** Lost connections are left to the banner, and tried again. The banner does not know of the archive. */
const isPassing = (error) => [0, 401, 502, 503, 504].includes(error.status) && error.code !== "archive";

/** Runs `refresh` now and then every `ms`, never two at once. Returns a function that brings the next one forward. */
export function poll(signal, ms, refresh, onError = reportError) {
  let wake;
  whileVisible(signal, async () => {
    const woken = new Promise((resolve) => {
      wake = resolve;
    });
    const began = performance.now();
    try {
      await refresh();
    } catch (error) {
      if (!signal.aborted && !isPassing(error)) onError(error);
    }
    // What is slow to read, such as a huge diff, is read less often.
    const took = performance.now() - began;
    await pause(LEAST_PAUSE_MS);
    await Promise.race([woken, pause(Math.min(Math.max(ms, 2 * took), LONGEST_PAUSE_MS))]);
  });
  return () => wake?.();
}

/** Hands batches of events to `receive`, resuming after any break. It connects only while `isWanted()`. */
export function follow(signal, id, query, receive, isWanted, onProblem = () => {}) {
  let after = query.after;
  whileVisible(signal, async () => {
    if (!isWanted()) return pause(100);
    const hidden = new AbortController();
    const either = AbortSignal.any([signal, hidden.signal]);
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: either });
    try {
      for await (const batch of events(id, { ...query, after }, either)) {
        after = batch.at(-1)?.id ?? after;
        if (batch.length) receive(batch);
      }
    } catch (error) {
      // A stream that is cut raises a TypeError.
      if (!(error instanceof Problem || error instanceof TypeError || either.aborted)) throw error;
      if (error instanceof Problem && !isPassing(error)) onProblem(error);
    } finally {
      hidden.abort();
    }
    await pause(1000);
  });
}
