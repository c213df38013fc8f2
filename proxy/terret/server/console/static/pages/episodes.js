// Episodes, the most recently active first, and what in them the filters count.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { ago, clock, count, day, moment, plural } from "terret/format.js";
import { liveMark } from "terret/live.js";
import { empty, noTraffic } from "terret/parts/empty.js";
import { icon } from "terret/parts/icons.js";
import { liveResults } from "terret/parts/results.js";
import { rescoped, scopeControls } from "terret/parts/scope.js";
import { badge, heading, pager, rewardBadge, searchBox, select } from "terret/parts/widgets.js";
import { episodeLink, link } from "terret/route.js";
import { scope } from "terret/scope.js";
import { ENDINGS, FIGURES, interventionName, LAYERS } from "terret/words.js";

const RESULTS = { success: "Success", failure: "Failure", rewarded: "Any reward", unrewarded: "No reward" };
const UNITS = { turns: "turn", extra_calls: "extra call", hits: "hit" };

export async function episodesPage({ root, params, signal }) {
  const list = h(".stack");
  // The times are part of what is compared, so that "just now" moves on.
  const dated = (page) => ({ ...page, episodes: page.episodes.map((each) => ({ ...each, ago: ago(each.updated) })) });
  const load = (signal) => query("episodes", params, signal).then(dated);
  const change = await liveResults(list, { load, draw: (page) => listing(page, params), seconds: 2, params, signal });
  const about = "Conversations, the most recently active first.";
  fill(root, heading("Episodes", about, liveMark(), scopeControls()), filters(params, change), list);
}

function filters(params, change) {
  const picker = (label, name, any, options) =>
    select(label, Object.entries({ "": any, ...options }), params[name] ?? "", ({ target }) =>
      change({ [name]: target.value }),
    );
  function chip(label, text, ...names) {
    const onclick = () => (change(Object.fromEntries(names.map((name) => [name, ""]))), button.remove());
    const button = h("button.chip", { onclick, title: "Remove this filter" }, h("span", label), text, icon("bad"));
    return text && button;
  }
  const { kind, rule, since, until } = params;
  const time = (at) => `${day(at)}, ${clock(at)}`;
  return h(
    ".filters",
    searchBox("Search words, an episode or a task", params.text, ({ target }) => change({ text: target.value }, 200)),
    picker("Result", "result", "Any result", RESULTS),
    picker("Turns", "figure", "Any turn", FIGURES),
    picker("Layer", "layer", "Any layer", LAYERS),
    picker("Ending", "ending", "Any ending", ENDINGS),
    chip("Intervention", kind ? interventionName(params) : rule, "kind", "rule"),
    chip("Model", params.unnamed ? "Not named" : params.model, "model", "unnamed"),
    chip("Tool", params.tool, "tool"),
    chip("Task", params.task, "task"),
    chip("Time", since && until && `${time(since)} to ${time(until)}`, "since", "until"),
  );
}

function listing(page, params) {
  const { episodes, total, unit } = page;
  if (!total) return [nothing(page, params), remarks(page)];
  const columns = ["Episode", "Model", "Turns", unit ? "Counted" : "Interventions", "Result", "Last turn"];
  return [
    h("p.tally", unit && [h("b", counted(page, UNITS[unit])), " in "], h("b", plural(total, "episode"))),
    remarks(page),
    h(
      ".rows.episodes",
      h(
        ".row.head",
        { "aria-hidden": "true" },
        columns.map((name) => h("span", name)),
      ),
      episodes.map((episode) => row(episode, unit)),
    ),
    pager("episodes", params, page),
  ];
}

function counted({ counted, shadowed }, unit) {
  return (unit ? plural(counted, unit) : count(counted)) + (shadowed ? ` + ${count(shadowed)} in shadow` : "");
}

/** Why the list may hold less than the reader expects. */
function remarks({ gone, unit, elsewhere, searched }) {
  const further = h("a", { href: rescoped({ period: "all" }) }, "Show all time");
  return [
    gone > 0 && `The overview also counts ${plural(gone, UNITS[unit])} of episodes that were deleted or have expired.`,
    elsewhere > 0 && [`${plural(elsewhere, "episode matches", "episodes match")} at other times. `, further],
    searched && `Only the newest ${count(searched)} turns with these words were searched. Add a word to reach further.`,
  ].map((text) => text && h("p.remark", text));
}

function nothing({ elsewhere, gone }, params) {
  const filtered = Object.entries(params).some(([name, value]) => value && !(name in scope()));
  if (!filtered && !elsewhere && !gone) return noTraffic("episodes", "No episodes yet");
  if (!filtered) return empty("episodes", "No episodes in this period", "Choose a longer one.");
  const clear = h("a.button", { href: link("episodes") }, "Clear the filters");
  const text = params.text ? "A search finds words that stand in one turn, or an exact name or task." : "";
  return empty("search", "No episode matches", text, clear);
}

function row(episode, unit) {
  const { name, owner, task, title, model, interventions } = episode;
  const about = [owner !== "default" && owner, name, task && task !== name && `task ${task}`]
    .filter(Boolean)
    .join(" · ");
  return h(
    "a.row",
    { href: episodeLink(name, owner), "data-stop": "", "data-key": episode.id },
    h(
      ".subject",
      { title: `${title}\n${about}`.trim() },
      h("b", title || name),
      h("small", h("span", about), episode.imported && badge("Imported"), episode.held_out && badge("Held out")),
    ),
    h("span.soft", { title: model }, model),
    h("span", count(episode.turns)),
    unit ? h("span.counted", counted(episode)) : h(interventions ? "span" : "span.faint", count(interventions)),
    h("span", rewardBadge(episode.reward)),
    h("span.soft", { title: moment(episode.updated) }, episode.ago),
  );
}
