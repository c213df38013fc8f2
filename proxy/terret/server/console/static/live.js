// Keeping a view up to date.

import { Refusal } from "terret/api.js";
import { h } from "terret/dom.js";

const LONGEST_PAUSE = 30_000;

/** For a page's heading. It follows the page's latest refresh, by way of `data-live` on the body. */
export function liveMark() {
  const state = (tone, text) => h("span.live", { "data-tone": tone }, h("i.dot"), text);
  return h("span", { role: "status" }, state("good", "Live"), state("bad", "Not live: trying again"));
}

/**
 * Draws what `load` gives, then again whenever that changes, until the signal aborts. Gives a way to refresh at once.
 * Only the first failure is thrown: later ones leave the last view standing, and put out the mark if it is `marked`.
 */
export async function live({ load, draw, seconds, signal, marked = true }) {
  let seen;
  let asked = 0;
  async function refresh() {
    const own = ++asked;
    const mark = (state) => marked && !signal.aborted && (document.body.dataset.live = state);
    const data = await load().catch((error) => (mark(false), Promise.reject(error)));
    if (own !== asked || signal.aborted) return;
    mark(true);
    const text = JSON.stringify(data);
    if (text !== seen) draw(data);
    seen = text;
  }
  async function again() {
    try {
      await refresh();
    } catch (error) {
      if (!(error instanceof Refusal || signal.aborted)) throw error;
    }
  }
  async function tick() {
    if (signal.aborted) return;
    const began = performance.now();
    if (!document.hidden) await again();
    // The server has model requests to serve, so a costly view is asked for less often.
    setTimeout(tick, Math.min(Math.max(seconds * 1000, 20 * (performance.now() - began)), LONGEST_PAUSE));
  }
  await refresh();
  setTimeout(tick, seconds * 1000);
  return again;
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
