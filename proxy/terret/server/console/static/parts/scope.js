// The controls of the scope, for the heading of each page that it bears on.

import { h } from "terret/dom.js";
import { here, link } from "terret/route.js";
import { period, PERIODS } from "terret/scope.js";

export const scopeControls = () => [periodPicker()];

/** This page with its own filters, which may have changed since it was drawn, in another scope. */
export function rescoped(changes) {
  const { page, params } = here();
  return link(page, { ...params, since: "", until: "", offset: "", ...changes });
}

function periodPicker() {
  function option([name, label]) {
    const aim = () => (anchor.href = rescoped({ period: name }));
    const anchor = h("a", { onpointerdown: aim, onclick: aim, "aria-current": name === period() && "true" }, label);
    aim();
    return anchor;
  }
  return h("nav.segments", { "aria-label": "Period" }, Object.entries(PERIODS).map(option));
}
