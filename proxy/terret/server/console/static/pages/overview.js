// What Terret has served and done in a period, and what that cost.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { clock, compact, count, day, duration, percent, plural } from "terret/format.js";
import { live, liveMark } from "terret/live.js";
import { barList, columnChart, legend, meter } from "terret/parts/charts.js";
import { costCard } from "terret/parts/cost.js";
import { byClient } from "terret/parts/clients.js";
import { empty, noTraffic } from "terret/parts/empty.js";
import { scopeControls } from "terret/parts/scope.js";
import { card, heading, shortList, table } from "terret/parts/widgets.js";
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

export async function overviewPage({ root, signal }) {
  const body = h(".stack");
  const load = () => query("overview", {}, signal);
  await live({ load, draw: (data) => fill(body, sections(data)), seconds: 10, signal });
  fill(
    root,
    heading("Overview", "What Terret served, what it changed, and what that cost.", liveMark(), scopeControls()),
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
    h(".pair", byRule(data.rules, data.cut), byTool(data.tools, data.cut)),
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
    byClient(data.overview.clients),
    costCard(data.costs, served),
  ];
}

const tokens = (totals) => totals.prompt_tokens + totals.completion_tokens;

function figures({ served, rewarded, successes }) {
  const successful = `${count(successes)} of ${plural(rewarded, "episode")}`;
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
    figure("Turns", compact(served.turns), `${duration(served.seconds / served.turns)} on average`, {
      figure: "turns",
    }),
    figure("Changed", percent(served.changed, served.turns), plural(served.changed, "turn"), { figure: "changed" }),
    figure("Denied", compact(served.blocked), "turns with a denial", { figure: "blocked" }),
    figure("Errors", compact(served.errors), "upstream, or cut off", { figure: "errors" }),
    figure("Success", percent(successes, rewarded), rewarded ? successful : "no rewards yet", { result: "success" }),
    figure(
      "Extra tokens",
      percent(served.extra_tokens, tokens(served)),
      `in ${plural(served.extra_calls, "extra call")}`,
      { figure: "extra_calls" },
    ),
  );
}

function points({ since, step, steps, series }, values) {
  const found = new Map(series);
  const every = Math.ceil(steps / 6);
  return Array.from({ length: steps }, (_, at) => {
    const start = since + at * step;
    const date = step === DAY ? day(start, "UTC") : day(start);
    const ticked = step === HOUR && steps > 24 ? new Date(start * 1000).getHours() === 0 : (start / step) % every === 0;
    return {
      label: step === DAY ? `${date} (UTC)` : `${date}, ${clock(start)}`,
      tick: ticked && (steps * step > 24 * HOUR ? date : clock(start)),
      values: found.has(start) ? values(found.get(start)) : [0, 0],
      href: found.has(start) && link("episodes", { figure: "turns", since: start, until: start + step }),
    };
  });
}

const bar = ({ acted, shadowed }, filter) => ({ value: acted, faint: shadowed, href: link("episodes", filter) });

function bars(title, tallies, row, cut, nothing) {
  if (!tallies.length) return card(title, null, h("p.nothing", nothing));
  const rest = tallies.length >= cut && h("p.footnote", `Only the ${count(cut)} commonest are counted here.`);
  return card(
    title,
    null,
    shortList(title, tallies.slice(0, cut), (some) => barList(some.map(row))),
    rest,
  );
}

function byRule(tallies, cut) {
  const row = (tally) => {
    const { layer, kind, rule } = tally;
    return { ...bar(tally, { layer, kind, rule }), label: interventionName(tally), note: LAYERS[layer], layer };
  };
  return bars("Commonest interventions", tallies, row, cut, "Every turn passed as it was.");
}

function byTool(tallies, cut) {
  const row = (tally) => ({ ...bar(tally, { tool: tally.tool }), label: h("code", tally.tool) });
  return bars("Tools that needed them most", tallies, row, cut, "No call needed Terret's help.");
}

const opening = (figure, text, filter) => h("a", { href: link("episodes", { figure, ...filter }) }, text);

function secondLooks(served) {
  function row(figure, partial, outcome) {
    const [total, part] = [served[figure], served[partial]];
    const share = total > 0 && h("span", opening(partial, `${count(part)} ${outcome} (${percent(part, total)})`));
    return h(
      ".look",
      h("p", h("b", opening(figure, plural(total, `${figure} turn`))), share),
      meter(part, total, "accent"),
    );
  }
  return card(
    "Second looks",
    null,
    row("retried", "retried_valid", "ended in a valid call"),
    row("checked", "checked_changed", "changed the call"),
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
    model || "Not named",
    ...["turns", "changed", "retried"].map((figure) =>
      opening(figure, compact(totals[figure]), model ? { model } : { unnamed: true }),
    ),
    duration(totals.seconds / totals.turns),
  ];
  const busiest = Object.entries(models)
    .filter(([, totals]) => totals.turns)
    .sort(([, a], [, b]) => b.turns - a.turns);
  const rows = (some) => table(["Model", "Turns", "Changed", "Retried", "Mean time"], some.map(row));
  return card("Models", null, shortList("Models", busiest, rows));
}
