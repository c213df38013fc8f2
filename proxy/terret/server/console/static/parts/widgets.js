// Small pieces that several pages share.

import { h } from "terret/dom.js";
import { count, rounded } from "terret/format.js";
import { icon } from "terret/parts/icons.js";
import { link } from "terret/route.js";
import { LAYERS } from "terret/words.js";

export const SUCCESS = 0.5;
export const PERIODS = { hour: "Hour", day: "24 hours", week: "7 days", month: "30 days" };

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

export const periodOf = (params) => (Object.hasOwn(PERIODS, params.period) ? params.period : "day");

export function periodPicker(page, params) {
  const option = ([period, label]) =>
    h("a", { href: link(page, { ...params, period }), "aria-current": period === periodOf(params) && "true" }, label);
  return h("nav.segments", { "aria-label": "Period" }, Object.entries(PERIODS).map(option));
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

/** How often a rule has fired, as a link to those episodes. */
export function hitCount(hits, filter) {
  if (!hits) return h("span.hits");
  const text = [hits.acted > 0 && count(hits.acted), hits.shadowed > 0 && `${count(hits.shadowed)} in shadow`];
  if (!text.some(Boolean)) return h("span.hits.faint", "No hits");
  const unit = hits.shadowed ? "" : hits.acted === 1 ? " hit" : " hits";
  return h("a.hits", { href: link("episodes", filter) }, text.filter(Boolean).join(" + "), unit);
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
