// Keeping a view up to date.

import { Refusal } from "terret/api.js";

const LONGEST_PAUSE = 30_000;

/**
 * Draws what `load` gives, then again whenever that changes, until the signal aborts.
 * Only the first failure is thrown: later ones leave the last view standing, and the sidebar tells of them.
 */
export async function live({ load, draw, seconds, signal, wanted = () => true }) {
  let seen;
  async function refresh() {
    const data = await load();
    const text = JSON.stringify(data);
    if (text !== seen && !signal.aborted) draw(data);
    seen = text;
  }
  async function tick() {
    if (signal.aborted) return;
    const began = performance.now();
    try {
      if (!document.hidden && wanted()) await refresh();
    } catch (error) {
      if (!(error instanceof Refusal || signal.aborted)) throw error;
    }
    // The server has model requests to serve, so a costly view is asked for less often.
    setTimeout(tick, Math.min(Math.max(seconds * 1000, 20 * (performance.now() - began)), LONGEST_PAUSE));
  }
  await refresh();
  setTimeout(tick, seconds * 1000);
}

/** Runs `work` once typing has paused, and aborts the run before it. */
export function latest(work, outer) {
  let running;
  return (pause = 0) => {
    running?.abort();
    const signal = AbortSignal.any([outer, (running = new AbortController()).signal]);
    return new Promise((resolve) => setTimeout(resolve, pause)).then(() => signal.aborted || work(signal));
  };
}
