// Failures that recur, as `terret evolve` grouped them.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { plural } from "terret/format.js";
import { live, liveMark } from "terret/live.js";
import { meter } from "terret/parts/charts.js";
import { commandLine } from "terret/parts/code.js";
import { empty, prose } from "terret/parts/empty.js";
import { placeList, runFacts, runPicker } from "terret/parts/runs.js";
import { heading, layerTag, openingRow } from "terret/parts/widgets.js";
import { link } from "terret/route.js";
import { kindName, repairDetail } from "terret/words.js";

const KINDS = {
  error: "A tool's error",
  rejected: "A draft that was sent back",
  repair: "A repair that recurs",
  silent: "Failed, with no error",
};

export async function failuresPage({ root, params, signal }) {
  const about = "What goes wrong again and again, and the earliest layer that can catch it.";
  const draw = (data) =>
    fill(
      root,
      heading("Failures", about, liveMark(), runPicker("failures", data)),
      data.run ? [runFacts(data.run), groups(data)] : noRun(data),
    );
  await live({ load: () => query("failures", params, signal), draw, seconds: 5, signal });
}

function noRun({ commands }) {
  const text = "Once episodes have rewards or tool errors, run this. It groups what recurs.";
  return empty("failures", "Nothing has been grouped yet", text, commandLine(commands.evolve));
}

function groups({ run, commands }) {
  if (!run.groups.length) {
    const text = "Run it again when there are more episodes.";
    return empty("failures", "No failure recurs", text, commandLine(commands.evolve));
  }
  const most = Math.max(...run.groups.map((group) => group.episodes));
  const row = (group) => {
    const about = [KINDS[group.kind], plural(group.tasks, "task")].filter(Boolean).join(" · ");
    const summary = [
      h(".subject.wraps", h("b", titleOf(group)), h("small", h("span", about))),
      group.layer ? layerTag(group.layer) : h("span.tag.faint", "No edit"),
      h("span.share", h("span", plural(group.episodes, "episode")), meter(group.episodes, most, "accent")),
    ];
    const places = () => placeList(group.title, "Seen in", group.places, group.episodes);
    return openingRow(group.title, summary, () => h(".opened", places(), edits(group, run)));
  };
  return h(".rows.rules", run.groups.map(row));
}

/** A run knows a group of interventions as `TOOL: KIND, DETAIL`. */
function titleOf({ kind, tool, title }) {
  const [, code, detail] = title.slice(tool.length).match(/^: ([\w-]+), (.*)$/s) ?? [];
  if (!code || (kind !== "repair" && kind !== "rejected")) return prose(title);
  return [kindName(code), ", for ", h("code", tool), detail && [" (", prose(repairDetail(code, detail)), ")"]];
}

function edits(group, run) {
  const item = (edit) =>
    h("p", h("a", { href: link("proposals", { run: run.time, edit }) }, prose(run.proposals[edit])));
  return group.edits.length > 0 && h("div", h(".label", "Proposed for it"), group.edits.map(item));
}
