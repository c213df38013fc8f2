// The clients side by side. Each name narrows the console to that client, and each figure opens its episodes.

import { h } from "terret/dom.js";
import { compact } from "terret/format.js";
import { card, shortList, table } from "terret/parts/widgets.js";
import { link } from "terret/route.js";

const FIGURES = { turns: "Turns", changed: "Changed", blocked: "Denied", errors: "Errors", extra_calls: "Extra calls" };

export function byClient(clients) {
  if (Object.keys(clients).every((name) => ["", "default"].includes(name))) return null;
  // Counts from an earlier release have no client, and so no list of their own.
  const linked = (client, text, page, filter) =>
    client ? h("a", { href: link(page, { client, ...filter }) }, text) : text;
  const row = ([client, totals]) => [
    linked(client, client || "Not recorded", "overview"),
    ...Object.keys(FIGURES).map((figure) => linked(client, compact(totals[figure]), "episodes", { figure })),
  ];
  const busiest = Object.entries(clients).sort(([, a], [, b]) => b.turns - a.turns);
  const rows = (some) => table(["Client", ...Object.values(FIGURES)], some.map(row));
  return card("Clients", null, shortList("Clients", busiest, rows));
}
