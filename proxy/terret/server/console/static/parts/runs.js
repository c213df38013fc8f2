// What the pages about a run of `terret evolve` share.

import { h } from "terret/dom.js";
import { count, moment } from "terret/format.js";
import { prose } from "terret/parts/empty.js";
import { facts, select } from "terret/parts/widgets.js";
import { episodeLink, link } from "terret/route.js";

export const EVOLVE = "terret evolve --out evolved";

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

export function placeList(title, places) {
  const place = ({ episode, owner, turn }) =>
    h("a", { href: episodeLink(episode, owner, turn + 1) }, episode, h("span.faint", ` turn ${turn + 1}`));
  return places.length > 0 && h("div", h(".label", title), h(".places", places.slice(0, 8).map(place)));
}
