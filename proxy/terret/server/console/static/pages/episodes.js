// Episodes, newest first, as they come.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { ago, count, moment } from "terret/format.js";
import { latest, live } from "terret/live.js";
import { empty, failure, noTraffic } from "terret/parts/empty.js";
import { icon } from "terret/parts/icons.js";
import { badge, heading, rewardBadge, searchBox, select } from "terret/parts/widgets.js";
import { episodeLink, link, remember } from "terret/route.js";
import { ENDINGS, LAYERS } from "terret/words.js";

const RESULTS = { "": "Any result", success: "Success", failure: "Failure", unrewarded: "No reward" };
const CHIPS = ["rule", "kind", "tool", "model", "task", "owner"];

export async function episodesPage({ root, params, signal }) {
  const list = h(".stack");
  const pulse = h("span.live", { "data-tone": "good" }, h("i.dot"), "Live");
  const refresh = latest(async (signal) => {
    pulse.hidden = Boolean(params.before);
    // The times are part of what is compared, so that "just now" moves on.
    const dated = (page) => ({
      ...page,
      episodes: page.episodes.map((episode) => ({ ...episode, ago: ago(episode.updated) })),
    });
    const load = () => query("episodes", params, signal).then(dated);
    await live({
      load,
      draw: (page) => fill(list, listing(page, params)),
      seconds: 2,
      signal,
      wanted: () => !params.before,
    }).catch(
      (error) =>
        signal.aborted ||
        fill(
          list,
          failure(error, () => refresh()),
        ),
    );
  }, signal);
  function change(changes, pause) {
    remember(Object.assign(params, changes, { before: "" }));
    refresh(pause);
  }
  await refresh();
  fill(root, heading("Episodes", "Every conversation, newest first.", pulse), filters(params, change), list);
}

function filters(params, change) {
  const picker = (label, options, name) =>
    select(label, Object.entries(options), params[name] ?? "", ({ target }) => change({ [name]: target.value }));
  const layers = Object.entries({ "": "All episodes", any: "Terret stepped in", ...LAYERS });
  const onLayer = ({ target: { value } }) =>
    change({ layer: value === "any" ? "" : value, intervened: value === "any" });
  const chip = (name) => {
    const onclick = () => (change({ [name]: "" }), button.remove());
    const button = h(
      "button.chip",
      { onclick, title: "Remove this filter" },
      h("span", name),
      params[name],
      icon("bad"),
    );
    return button;
  };
  return h(
    ".filters",
    searchBox("Search words, an episode or a task", params.text, ({ target }) => change({ text: target.value }, 200)),
    picker("Result", RESULTS, "result"),
    select("Intervention", layers, params.layer || (params.intervened ? "any" : ""), onLayer),
    picker("Ending", { "": "Any ending", ...ENDINGS }, "ending"),
    CHIPS.filter((name) => params[name]).map(chip),
  );
}

function listing({ episodes, next }, params) {
  if (!episodes.length && !Object.values(params).some(Boolean)) return noTraffic("episodes", "No episodes yet");
  if (!episodes.length) {
    const clear = h("a.button", { href: link("episodes") }, "Clear the filters");
    return empty(
      "search",
      "No episode matches",
      "A search finds whole words that stand in one turn, or an exact name or task.",
      clear,
    );
  }
  const columns = ["Episode", "Model", "Turns", "Interventions", "Result", "Last turn"];
  const page = (text, before) => h("a.button", { href: link("episodes", { ...params, before }) }, text);
  return [
    h(
      ".rows.episodes",
      h(
        ".row.head",
        { "aria-hidden": "true" },
        columns.map((name) => h("span", name)),
      ),
      episodes.map(row),
    ),
    h(".pager", params.before && page("Newest"), next && page("Older", next)),
  ];
}

function row(episode) {
  const { name, owner, task } = episode;
  const about = [owner !== "default" && owner, name, task && task !== name && `task ${task}`]
    .filter(Boolean)
    .join(" · ");
  return h(
    "a.row",
    { href: episodeLink(name, owner), "data-stop": "", "data-key": episode.id },
    h(
      ".subject",
      h("b", episode.title || name),
      h("small", h("span", about), episode.imported && badge("Imported"), episode.held_out && badge("Held out")),
    ),
    h("span.soft", episode.model),
    h("span", count(episode.turns)),
    h(episode.interventions ? "span" : "span.faint", count(episode.interventions)),
    h("span", rewardBadge(episode.reward)),
    h("span.soft", { title: moment(episode.updated) }, episode.ago),
  );
}
