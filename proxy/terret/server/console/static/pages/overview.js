// What Terret has served and done in a period, and what that cost.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { clock, compact, day, duration, percent, plural } from "terret/format.js";
import { live } from "terret/live.js";
import { barList, columnChart, legend, meter } from "terret/parts/charts.js";
import { empty, noTraffic } from "terret/parts/empty.js";
import { card, heading, periodOf, periodPicker, table } from "terret/parts/widgets.js";
import { link } from "terret/route.js";
import { interventionName, LAYERS } from "terret/words.js";

const [HOUR, DAY] = [3600, 86400];
const TURNS = [
  { name: "Changed", tone: "accent" },
  { name: "Untouched", tone: "quiet" },
];
const TOKENS = [
  { name: "Extra attempts", tone: "accent" },
  { name: "First attempts", tone: "quiet" },
];
const TIME = [
  { name: "Extra attempts", tone: "accent" },
  { name: "Terret's own", tone: "quiet" },
];

export async function overviewPage({ root, params, signal }) {
  const body = h(".stack");
  const load = () => query("overview", { period: periodOf(params) }, signal);
  await live({ load, draw: (data) => fill(body, sections(data)), seconds: 10, signal });
  fill(
    root,
    heading("Overview", "What Terret served, what it changed, and what that cost.", periodPicker("overview", params)),
    body,
  );
}

function sections(data) {
  const { served, models, episodes } = data.overview;
  if (!served.turns && !episodes) return noTraffic("overview", "No turns in this period");
  if (!served.turns) {
    const text = `The store has ${plural(episodes, "episode")} that Terret did not serve, such as imported ones.`;
    return empty(
      "overview",
      "No turns served in this period",
      text,
      h("a.button", { href: link("episodes") }, "See the episodes"),
    );
  }
  const chart = (title, series, values, format, whole) =>
    card(title, legend(series), columnChart({ title, series, points: points(data, values), format, whole }));
  return [
    figures(data.overview),
    chart("Turns", TURNS, (totals) => [totals.changed, totals.turns - totals.changed], compact),
    h(".pair", byRule(data.rules), byTool(data.tools)),
    h(
      ".pair",
      chart("Tokens", TOKENS, (totals) => [totals.extra_tokens, tokens(totals) - totals.extra_tokens], compact),
      chart(
        "Time added to a turn",
        TIME,
        (totals) => [totals.extra_seconds / totals.turns, totals.own_seconds / totals.turns],
        duration,
        false,
      ),
    ),
    h(".pair", secondLooks(served), byModel(models)),
  ];
}

const tokens = (totals) => totals.prompt_tokens + totals.completion_tokens;

function figures({ served, rewarded, successes }) {
  const figure = (name, value, note, filter) =>
    h(
      filter ? "a.figure" : ".figure",
      { href: filter && link("episodes", filter), "data-key": name },
      h("span", name),
      h("strong", value),
      h("small", note),
    );
  return h(
    ".figures",
    figure("Turns", compact(served.turns), `${duration(served.seconds / served.turns)} on average`, {}),
    figure("Changed", percent(served.changed, served.turns), plural(served.changed, "turn"), { intervened: true }),
    figure("Denied", compact(served.denied), "ended by a guard", { ending: "denied" }),
    figure("Errors", compact(served.errors), "upstream, or cut off", { ending: "error" }),
    figure("Success", percent(successes, rewarded), rewarded ? `of ${plural(rewarded, "episode")}` : "no rewards yet", {
      result: "success",
    }),
    figure(
      "Extra tokens",
      percent(served.extra_tokens, tokens(served)),
      `in ${plural(served.extra_calls, "extra call")}`,
    ),
  );
}

function points({ since, step, steps, series }, values) {
  const found = new Map(series);
  const every = steps > 100 ? 24 : Math.ceil(steps / 6);
  return Array.from({ length: steps }, (_, at) => {
    const start = since + at * step;
    const date = step === DAY ? day(start, "UTC") : day(start);
    const ticked = steps > 100 ? new Date(start * 1000).getHours() === 0 : (start / step) % every === 0;
    return {
      label: step === DAY ? `${date} (UTC)` : `${date}, ${clock(start)}`,
      tick: ticked && (steps * step > 24 * HOUR ? date : clock(start)),
      values: found.has(start) ? values(found.get(start)) : [0, 0],
    };
  });
}

const bar = ({ acted, shadowed }, filter) => ({ value: acted, faint: shadowed, href: link("episodes", filter) });

function byRule(tallies) {
  const row = (tally) => {
    const { layer, kind, rule } = tally;
    return { ...bar(tally, { layer, kind, rule }), label: interventionName(tally), note: LAYERS[layer], layer };
  };
  const nothing = h("p.nothing", "Every turn passed as it was.");
  return card("Commonest interventions", null, tallies.length ? barList(tallies.map(row)) : nothing);
}

function byTool(tallies) {
  const row = (tally) => ({ ...bar(tally, { tool: tally.tool }), label: h("code", tally.tool) });
  const nothing = h("p.nothing", "No call needed Terret's help.");
  return card("Tools that needed them most", null, tallies.length ? barList(tallies.map(row)) : nothing);
}

function secondLooks({ retried, retried_valid, checked, checked_changed }) {
  const row = (name, total, part, outcome) =>
    h(
      ".look",
      h("p", h("b", plural(total, `${name} turn`)), total > 0 && h("span", `${percent(part, total)} ${outcome}`)),
      meter(part, total, "accent"),
    );
  return card(
    "Second looks",
    null,
    row("retried", retried, retried_valid, "ended in a valid call"),
    row("checked", checked, checked_changed, "changed the call"),
    h(
      "p.footnote",
      "A valid call need not be the right one. To measure the real lift, serve with ",
      h("code", "--holdout"),
      " and run ",
      h("code", "terret report"),
      ".",
    ),
  );
}

function byModel(models) {
  const row = ([model, totals]) => [
    h("a", { href: link("episodes", { model }) }, model || "Not named"),
    compact(totals.turns),
    percent(totals.changed, totals.turns),
    percent(totals.retried, totals.turns),
    duration(totals.seconds / totals.turns),
  ];
  const busiest = Object.entries(models)
    .sort(([, a], [, b]) => b.turns - a.turns)
    .slice(0, 8);
  return card("Models", null, table(["Model", "Turns", "Changed", "Retried", "Mean time"], busiest.map(row)));
}
