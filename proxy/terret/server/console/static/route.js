// Where the console is: `#/page?name=value`, so that every view has a link.

import { queryString } from "terret/api.js";
import { scope } from "terret/scope.js";
import { readdress } from "terret/view.js";

export const link = (page, params = {}) => `#/${page}${queryString({ ...scope(), ...params })}`;

export function episodeLink(episode, owner, turn) {
  return link("episode", { episode, owner: owner === "default" ? "" : owner, turn });
}

export function here() {
  const [, page = "", search] = location.hash.match(/^#\/([^?]*)(.*)$/s) ?? [];
  return { page: page || "overview", params: Object.fromEntries(new URLSearchParams(search)) };
}

/** Changes the address without drawing the page again. */
export function remember(params) {
  readdress(link(here().page, params));
}
