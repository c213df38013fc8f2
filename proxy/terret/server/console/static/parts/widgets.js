// Small pieces that several pages share.

import { fill, h } from "terret/dom.js";
import { count, rounded } from "terret/format.js";
import { icon } from "terret/parts/icons.js";
import { link } from "terret/route.js";
import { view } from "terret/view.js";
import { LAYERS } from "terret/words.js";

export const SUCCESS = 0.5;
const FIRST_FEW = 8;

export function heading(title, about, ...controls) {
  return h("header.heading", h(".titles", h("h1", title), about && h("p", about)), h(".controls", controls));
}

export function card(title, aside, ...content) {
  return h("section.card", h("header", h("h2", title), aside && h(".aside", aside)), content);
}

export const badge = (text, tone = "idle") => h("span.badge", { "data-tone": tone }, text);
export const layerTag = (layer) => h("span.tag", { "data-layer": layer }, h("i.dot"), LAYERS[layer] ?? layer);

export function rewardBadge(reward) {
  if (reward === null) return h("span.faint", "No reward");
  const [tone, text] = reward >= SUCCESS ? ["good", "Success"] : ["bad", "Failure"];
  return badge([icon(tone), text, reward !== 0 && reward !== 1 && ` · ${rounded(reward)}`], tone);
}

export function searchBox(label, value, oninput) {
  const attributes = { type: "search", placeholder: label, "aria-label": label, "data-shortcut": "/", value, oninput };
  return h("label.search", icon("search"), h("input", attributes), h("kbd", "/"));
}

export function select(label, options, chosen, onchange) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", { "aria-label": label, onchange }, options.map(option));
}

/** Its content is built when it is first opened. */
export function disclosure(summary, build, open = false) {
  const element = h("details", { open }, h("summary", summary), open && build());
  if (!open) element.addEventListener("toggle", () => element.append(build()), { once: true });
  return element;
}

/** A row of a list that opens. By its key it stays open, and keeps the focus, when the list is drawn again. */
export function openingRow(key, summary, build, open = false) {
  const { opened } = view();
  const element = disclosure(summary, build, opened.get(key) ?? open);
  element.addEventListener("toggle", () => element.isConnected && opened.set(key, element.open));
  Object.assign(element.firstChild.dataset, { stop: "", key });
  return element;
}

/** The first few items, drawn by `draw`. If there are more, it says so and has a button for the rest. */
export function shortList(key, items, draw) {
  const [element, { opened }] = [h(".short-list"), view()];
  function show(all) {
    opened.set(key, all);
    const shown = all ? items : items.slice(0, FIRST_FEW);
    const toggle = h("button.more", { onclick: () => show(!all), "data-key": key }, all ? "Show fewer" : "Show all");
    const rest = h("p.footnote", `${count(shown.length)} of ${count(items.length)}. `, toggle);
    return fill(element, draw(shown), items.length > FIRST_FEW && rest);
  }
  return show(opened.get(key) ?? false);
}

/** How often a rule has fired, as a link to those episodes. */
export function hitCount(hits, filter) {
  if (!hits) return h("span.hits");
  const text = [hits.acted > 0 && count(hits.acted), hits.shadowed > 0 && `${count(hits.shadowed)} in shadow`];
  if (!text.some(Boolean)) return h("span.hits.faint", "No hits");
  const unit = hits.shadowed ? "" : hits.acted === 1 ? " hit" : " hits";
  return h(
    "a.hits",
    { href: link("episodes", { ...filter, kind: hits.kind }) },
    text.filter(Boolean).join(" + "),
    unit,
  );
}

/** Under a list that the server gives `size` items at a time. */
export function pager(page, params, { offset, size, total }) {
  const to = (text, offset) => h("a.button", { href: link(page, { ...params, offset }), "data-key": text }, text);
  return (
    total > size &&
    h(
      ".pager",
      h("span.soft", `${count(offset + 1)} to ${count(Math.min(offset + size, total))} of ${count(total)}`),
      offset > 0 && to("Previous", Math.max(0, offset - size)),
      offset + size < total && to("Next", offset + size),
    )
  );
}

export function table(columns, rows) {
  const cells = (tag, row) =>
    h(
      "tr",
      row.map((cell) => h(tag, cell)),
    );
  return h(
    ".scrolls",
    h(
      "table",
      h("thead", cells("th", columns)),
      h(
        "tbody",
        rows.map((row) => cells("td", row)),
      ),
    ),
  );
}

export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => value && h("div", h("dt", name), h("dd", value))),
  );
