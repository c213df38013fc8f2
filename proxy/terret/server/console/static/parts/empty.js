// What stands where there is nothing to show: why, and what to do next.

import { h } from "terret/dom.js";
import { commandLine } from "terret/parts/code.js";
import { icon } from "terret/parts/icons.js";
import { link } from "terret/route.js";

export function empty(symbol, title, text, ...next) {
  return h(".empty", h(".emblem", icon(symbol)), h("h2", title), h("p", text), next);
}

export function noTraffic(symbol, title) {
  const base = new URL("../v1", location.href).href;
  return empty(
    symbol,
    title,
    "Point your agent at Terret, and its turns appear here as they are served.",
    commandLine(`export OPENAI_BASE_URL=${base}`),
    commandLine(`export ANTHROPIC_BASE_URL=${base.slice(0, -3)}`),
    h("p", "Or bring in transcripts that you already have, with ", h("code", "terret import FILE"), "."),
  );
}

export function failure(error, retry) {
  if (error.code === "no_store") return empty("episodes", "There is no store", prose(error.message));
  if (error.code === "unknown_episode") {
    const list = h("a.button", { href: link("episodes") }, "See all episodes");
    return empty("search", "No such episode", "It may have been deleted, or have passed the store's time limit.", list);
  }
  const again = h("button.button", { onclick: retry }, "Try again");
  return empty("warning", "This could not be loaded", prose(error.message), again);
}

/** The server's messages put code in backticks. */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));
