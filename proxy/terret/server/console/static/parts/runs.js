// What the pages about a run of `terret evolve` share.

import { h } from "terret/dom.js";
import { count, moment } from "terret/format.js";
import { prose } from "terret/parts/empty.js";
import { facts, select, shortList } from "terret/parts/widgets.js";
import { episodeLink, link } from "terret/route.js";

export function runPicker(page, { runs, run }) {
  const options = runs.map(({ time, command }) => [String(time), `${command}, ${moment(time)}`]);
  return (
    runs.length > 1 &&
    select("Run", options, String(run.time), ({ target }) => (location.hash = link(page, { run: target.value })))
  );
}

export function runFacts(run) {
  const counts = ["Episodes", "Tasks", "Successes", "Failures"].map((name) => [name, count(run[name.toLowerCase()])]);
  return [
    facts([["From", h("code", `terret ${run.command}`)], ["Run at", moment(run.time)], ...counts]),
    run.remarks.map((remark) => h("p.remark", prose(remark))),
  ];
}

/** A turn in each of `total` episodes. `key` tells the list from others of the same title. */
export function placeList(key, title, places, total) {
  const place = ({ episode, owner, turn }) =>
    h("a", { href: episodeLink(episode, owner, turn + 1) }, episode, h("span.faint", ` turn ${turn + 1}`));
  const list = shortList(`${key} ${title}`, places, (some) => h(".places", some.map(place)));
  const rest = total > places.length && h("p.footnote", `The run recorded ${count(places.length)} of ${count(total)}.`);
  return places.length > 0 && h("div", h(".label", title), list, rest);
}
