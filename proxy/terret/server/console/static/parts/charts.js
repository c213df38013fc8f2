// Charts, built from plain elements so that they follow the window's width and the theme.

import { fill, h } from "terret/dom.js";
import { count } from "terret/format.js";

/**
 * Stacked columns. `points` are `{label, tick, values, href}`, with a value for each of `series`, which are `{name, tone}`.
 * The pointer or the arrow keys pick a column, whose figures are then shown. A click or Enter follows its link.
 */
export function columnChart({ title, series, points, format, whole = true }) {
  const top = ceiling(Math.max(...points.map(({ values }) => sum(values))), whole);
  const tip = h(".tip", { hidden: true, role: "status" });
  const piece = (value, at) =>
    value > 0 && h("i", { "data-tone": series[at].tone, style: { height: share(value, top) } });
  const column = ({ values, label, href }, at) =>
    h(
      href ? "a.column" : ".column",
      { href, onpointerenter: () => pick(at), ...(href && { tabindex: -1, "aria-label": label }) },
      values.map(piece),
    );
  const columns = points.map(column);
  let picked = null;

  function pick(at) {
    columns[picked]?.classList.remove("picked");
    picked = at;
    tip.hidden = at === null;
    if (at === null) return;
    columns[at].classList.add("picked");
    const row = ({ name, tone }, index) =>
      h("p", { "data-tone": tone }, h("i.dot"), name, h("b", format(points[at].values[index])));
    fill(tip, h("strong", points[at].label), series.map(row));
    const late = at >= points.length / 2;
    tip.style.left = late ? "" : share(at + 1, points.length);
    tip.style.right = late ? share(points.length - at, points.length) : "";
  }

  function onkeydown(event) {
    if (event.key === "Enter") columns[picked]?.click();
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) pick(Math.max(0, Math.min(points.length - 1, (picked ?? points.length) + move)));
  }

  const rules = [1, 0.5, 0].map((part) => h(".rule", h("span", part ? format(top * part) : "0")));
  const tick = ({ tick }, at) => tick && h("span", { style: { left: share(at + 0.5, points.length) } }, tick);
  const leave = () => pick(null);
  const attributes = {
    tabindex: 0,
    role: "group",
    "aria-label": `${title}. The arrow keys read it.`,
    "data-key": title,
  };
  return h(
    ".chart",
    h(
      ".plot",
      { ...attributes, onkeydown, onpointerleave: leave, onblur: leave },
      h(".grid", rules),
      h(".columns", columns),
      tip,
    ),
    h(".ticks", points.map(tick)),
  );
}

export const legend = (series) =>
  h(
    ".legend",
    series.map(({ name, tone }) => h("span", { "data-tone": tone }, h("i.dot"), name)),
  );

/** Rows are `{label, note, layer, value, faint, href}`. The faint part of a bar is what happened in shadow. */
export function barList(rows) {
  const most = Math.max(...rows.map(({ value, faint }) => value + faint));
  const bar = (selector, value) => value > 0 && h(selector, { style: { width: share(value, most) } });
  const row = ({ label, note, layer, value, faint, href }) =>
    h(
      "a.bar",
      { href, "data-layer": layer, "data-stop": "", "data-key": href },
      h("span.name", label, note && h("small", note)),
      h("span.track", bar("i", value), bar("i.shadow", faint)),
      h("span.value", count(value), faint > 0 && h("small", { title: "In shadow" }, ` + ${count(faint)}`)),
    );
  return h(".bars", rows.map(row));
}

export function meter(part, total, tone) {
  return h("span.track", { "data-tone": tone }, part > 0 && h("i", { style: { width: share(part, total) } }));
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const share = (part, total) => `${(100 * part) / total}%`;

/** A round number at or above the value, whose half is round too. */
function ceiling(value, whole) {
  if (value <= (whole ? 2 : 0)) return whole ? 2 : 0.002;
  const power = 10 ** Math.floor(Math.log10(value));
  return (
    power *
    [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((step) => step * power >= value && (!whole || (step * power) % 2 === 0))
  );
}
