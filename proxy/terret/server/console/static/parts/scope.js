// The controls of the scope, for the heading of each page that it bears on.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { select } from "terret/parts/widgets.js";
import { here, link } from "terret/route.js";
import { period, PERIODS, scope } from "terret/scope.js";

export const scopeControls = () => [clientPicker(), periodPicker()];

/** This page with its own filters, which may have changed since it was drawn, in another scope. */
export function rescoped(changes) {
  const { page, params } = here();
  return link(page, { ...params, since: "", until: "", offset: "", ...changes });
}

/** Empty where there are no clients. One that has left the config is listed while it is chosen. */
function clientPicker() {
  const [place, { client }] = [h("span"), scope()];
  function draw(known) {
    const names = [...new Set([...known, client])].filter(Boolean).sort();
    const options = [["", "All clients"], ...names.map((name) => [name, name])];
    const choose = ({ target }) => (location.hash = rescoped({ client: target.value }));
    place.hidden = !names.length;
    fill(place, !place.hidden && select("Client", options, client, choose));
  }
  draw([]);
  query("status").then(({ clients }) => draw(clients), Boolean); // the sidebar says when the server does not answer
  return place;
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
