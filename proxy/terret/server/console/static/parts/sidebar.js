// The pages, and how the server is doing.

import { query, signOut } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { percent, plural } from "terret/format.js";
import { showKeys } from "terret/keys.js";
import { live } from "terret/live.js";
import { icon } from "terret/parts/icons.js";
import { link } from "terret/route.js";
import { switchTheme } from "terret/theme.js";

const MODES = { on: ["good", "Harness on"], shadow: ["warn", "In shadow"], off: ["idle", "Harness off"] };

export function sidebar(pages, signal) {
  const links = [...pages]
    .filter(([, page]) => !page.under)
    .map(([name, { title, count }], at) =>
      h("a", { href: link(name), "data-shortcut": at + 1, "data-name": name }, icon(name), title, count?.(signal)),
    );
  const status = h(".status", { role: "status" });
  const load = () => query("status", {}, signal).catch(() => null);
  live({ load, draw: (data) => fill(status, describe(data)), seconds: 4, signal, marked: false });
  const tool = (name, label, onclick) => h("button.tool", { title: label, "aria-label": label, onclick }, icon(name));
  const brand = h("a.brand", icon("terret"), "Terret");
  const element = h(
    "aside.sidebar",
    brand,
    h("nav", { "aria-label": "Pages" }, links),
    status,
    h(
      ".tools",
      tool("theme", "Switch between light and dark", switchTheme),
      tool("keyboard", "Keyboard shortcuts", showKeys),
      tool("leave", "Sign out", () => signOut()),
    ),
  );
  /** Marks the page that is shown, and gives its scope to the links. */
  function mark(name) {
    brand.href = link("overview");
    for (const a of status.querySelectorAll("a")) a.href = link("policies");
    for (const a of links) {
      Object.assign(a, { href: link(a.dataset.name), ariaCurrent: a.dataset.name === name ? "page" : null });
    }
  }
  return { element, mark };
}

function describe(status) {
  const line = (tone, text, href) => h(href ? "a.line" : "p.line", { href, "data-tone": tone }, h("i.dot"), text);
  if (!status) return line("bad", "Not answering");
  const { store } = status;
  const details = [
    `Controller: ${status.controller}`,
    status.explore > 0 && `Exploring ${percent(status.explore)}`,
    status.holdout > 0 && `${percent(status.holdout)} held out`,
    `Revision ${status.revision}`,
    `Version ${status.version}`,
  ];
  return [
    status.reload_failing && line("bad", "Reload failed", link("policies")),
    status.needs_restart && line("warn", "Restart needed", link("policies")),
    status.broken_guards > 0 && line("warn", `${plural(status.broken_guards, "guard")} to check`, link("policies")),
    store ? !store.healthy && line("bad", "Store is down") : line("idle", "No store"),
    store?.dropped > 0 && line("warn", `${plural(store.dropped, "turn")} not stored`),
    line(...MODES[status.mode]),
    details.map((text) => text && h("p.detail", text)),
  ];
}
