// Keeping a view up to date.

import { Refusal } from "terret/api.js";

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
    try {
      if (!document.hidden && wanted()) await refresh();
    } catch (error) {
      if (!(error instanceof Refusal || signal.aborted)) throw error;
    }
    setTimeout(tick, seconds * 1000);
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
