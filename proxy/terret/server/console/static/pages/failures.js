// Failures that recur, as `terret evolve` grouped them.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { plural } from "terret/format.js";
import { meter } from "terret/parts/charts.js";
import { commandLine } from "terret/parts/code.js";
import { empty, prose } from "terret/parts/empty.js";
import { EVOLVE, placeList, runFacts, runPicker } from "terret/parts/runs.js";
import { disclosure, heading, layerTag } from "terret/parts/widgets.js";
import { link } from "terret/route.js";

const KINDS = {
  error: "A tool's error",
  rejected: "A draft that was sent back",
  repair: "A repair that recurs",
  silent: "Failed, with no error",
};

export async function failuresPage({ root, params, signal }) {
  const data = await query("runs", { run: params.run, command: "evolve" }, signal);
  const about = "What goes wrong again and again, and the earliest layer that can catch it.";
  fill(
    root,
    heading("Failures", about, runPicker("failures", data)),
    data.run ? [runFacts(data.run), groups(data.run)] : noRun(),
  );
}

function noRun() {
  const text = "Once episodes have rewards or tool errors, run this with the server's store. It groups what recurs.";
  return empty("failures", "Nothing has been grouped yet", text, commandLine(EVOLVE));
}

function groups(run) {
  if (!run.groups.length)
    return empty("failures", "No failure recurs", "Run it again when there are more episodes.", commandLine(EVOLVE));
  const most = Math.max(...run.groups.map((group) => group.episodes));
  const row = (group) => {
    const about = [KINDS[group.kind], plural(group.tasks, "task")].filter(Boolean).join(" · ");
    const summary = [
      h(".subject", h("b", { title: group.title }, prose(group.title)), h("small", h("span", about))),
      group.layer ? layerTag(group.layer) : h("span.tag.faint", "No edit"),
      h("span.share", h("span", plural(group.episodes, "episode")), meter(group.episodes, most, "accent")),
    ];
    const element = disclosure(summary, () => h(".opened", placeList("Seen in", group.places), edits(group, run)));
    element.firstChild.dataset.stop = "";
    return element;
  };
  return h(".rows.rules", run.groups.map(row));
}

function edits(group, run) {
  const own = run.proposals.filter(({ edit }) => group.edits.includes(edit.name));
  const item = ({ edit }) =>
    h("p", h("a", { href: link("proposals", { run: run.time, edit: edit.name }) }, prose(edit.summary)));
  return own.length > 0 && h("div", h(".label", "Proposed for it"), own.map(item));
}
