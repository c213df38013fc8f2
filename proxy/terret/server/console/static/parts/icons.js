// Line icons, on a grid of 16.

import { svg } from "terret/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5";
const PATHS = {
  terret: "M8 1.5a4.75 4.75 0 1 0 0 9.5 4.75 4.75 0 0 0 0-9.5M8 11v3.5M4.75 14.5h6.5",
  overview: "M3 13.5v-5M8 13.5v-11M13 13.5v-8",
  episodes: "M2.5 4h.01M5.5 4h8M2.5 8h.01M5.5 8h8M2.5 12h.01M5.5 12h8",
  policies: "M8 1.75 2.75 3.75v4c0 3 2.1 5.3 5.25 6.5 3.15-1.2 5.25-3.5 5.25-6.5v-4z",
  skills:
    "M8 4C6.5 2.75 4.5 2.5 2 2.75v9.5c2.5-.25 4.5 0 6 1.25 1.5-1.25 3.5-1.5 6-1.25v-9.5C11.5 2.5 9.5 2.75 8 4v9.5",
  failures: "M8 2.25 1.75 13.25h12.5zM8 6.5v3M8 11.4h.01",
  proposals: "M4 1.75h5l3.5 3.5v9H4zM8.25 6v3.5M6.5 7.75H10M6.5 11.75H10",
  learning: "M2.25 2.25v11.5h11.5M4.75 10.5l2.75-3 2 1.75 3.75-4.75",
  review: "M2.25 3h11.5v8H8l-3 2.75V11H2.25zM6 7l1.5 1.5L10.25 5.75",
  approvals: `${RING}M5.25 8.25l2 2 3.5-4`,
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5l3 3",
  good: "m3.25 8.5 3 3 6.5-7",
  bad: "m4 4 8 8M12 4l-8 8",
  trash: "M2.75 4.25h10.5M6 4.25v-2h4v2M4 4.25l.6 9.5h6.8l.6-9.5",
  theme: "M13.5 9.5A6 6 0 0 1 6.5 2.5a5.75 5.75 0 1 0 7 7",
  keyboard: "M1.75 4h12.5v8H1.75zM4.5 6.75h.01M8 6.75h.01M11.5 6.75h.01M5.5 9.5h5",
  leave: "M6.5 2.5H3v11h3.5M10.5 5l3 3-3 3M13.5 8h-7",
  warning: `${RING}M8 4.75v3.75M8 11h.01`,
  flask: "M5.75 2h4.5M6.5 2v4.25L2.75 13.75h10.5L9.5 6.25V2M4.5 10.25h7",
  copy: "M5.5 5.5h8v8h-8zM10.5 3v-.5h-8v8H3",
};

export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
