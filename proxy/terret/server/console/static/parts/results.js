// A live list that a search box and filters drive.

import { fill } from "terret/dom.js";
import { latest, live } from "terret/live.js";
import { failure } from "terret/parts/empty.js";
import { remember } from "terret/route.js";

/** Keeps `draw(await load(signal))` in the element. Gives the function that changes `params`, after an optional pause. */
export async function liveResults(element, { load, draw, seconds, params, signal: outer }) {
  const restart = latest(async (signal) => {
    try {
      await live({ load: () => load(signal), draw: (data) => fill(element, draw(data)), seconds, signal });
    } catch (error) {
      if (signal.aborted) return;
      fill(
        element,
        failure(error, () => restart()),
      );
      setTimeout(() => signal.aborted || restart(), seconds * 1000);
    }
  }, outer);
  await restart();
  return (changes, pause) => {
    remember(Object.assign(params, { offset: "" }, changes));
    restart(pause);
  };
}
