// Edits that were proposed, each with its files and its evidence.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { count, plural, rounded } from "terret/format.js";
import { commandLine, folded, yamlCode } from "terret/parts/code.js";
import { empty, prose } from "terret/parts/empty.js";
import { EVOLVE, placeList, runFacts, runPicker } from "terret/parts/runs.js";
import { badge, disclosure, facts, heading, layerTag } from "terret/parts/widgets.js";

const VERDICTS = {
  kept: ["Kept", "These passed their test."],
  untested: [
    "Untested",
    "These only change the prompt, which replay cannot judge. `--evaluate COMMAND` lets your benchmark decide.",
  ],
  rejected: ["Rejected", "These were tried and left out."],
};
const BASES = { errors: "Calls that then failed", rewards: "Episodes that failed", benchmark: "Your benchmark" };
const SOURCES = { miner: "A miner", proposer: "A model", expert: "A review's answer", writer: "A workspace's writer" };

export async function proposalsPage({ root, params, signal, onArrival }) {
  const data = await query("runs", { run: params.run }, signal);
  const about = "Edits mined from your episodes. None goes live until you apply it.";
  fill(
    root,
    heading("Proposals", about, runPicker("proposals", data)),
    data.run && runFacts(data.run),
    proposals(data.run, params.edit),
  );
  onArrival(() => params.edit && root.querySelector("details[open]")?.scrollIntoView());
}

function proposals(run, wanted) {
  if (!run?.proposals.length) {
    const text = run
      ? "Post rewards, or let more episodes gather, and run it again."
      : "Run this with the server's store. It proposes small edits, and tests each on your episodes.";
    return empty("proposals", run ? "This run proposed nothing" : "No proposals yet", text, commandLine(EVOLVE));
  }
  const opened = wanted ?? run.proposals.find(({ verdict }) => verdict === "kept")?.edit.name;
  const section = ([verdict, [title, meaning]]) => {
    const own = run.proposals.filter((proposal) => proposal.verdict === verdict);
    const header = h(
      "header",
      h("h2", title),
      badge(count(own.length), verdict === "kept" ? "good" : "idle"),
      h("span.footnote", prose(meaning)),
    );
    return (
      own.length > 0 &&
      h(
        "section.rows.rules",
        header,
        own.map((proposal) => row(proposal, proposal.edit.name === opened)),
      )
    );
  };
  const waiting = run.proposals.some(({ verdict, in_force }) => verdict !== "rejected" && !in_force);
  const next =
    "The files are in the run's `--out` folder. `terret evolve --out DIR --apply` puts them in force, and `--undo` takes them back.";
  return [Object.entries(VERDICTS).map(section), waiting && h("p.footnote", prose(next))];
}

function row(proposal, open) {
  const { edit, evidence, in_force } = proposal;
  const summary = [
    layerTag(edit.layer),
    h(".subject.wraps", h("b", prose(edit.summary))),
    in_force && badge("In force", "good"),
    evidence.failures > 0 && h("span.hits.faint", plural(evidence.failures, "episode")),
  ];
  const element = disclosure(summary, () => details(proposal), open);
  element.firstChild.dataset.stop = "";
  return element;
}

function details({ edit, reason, evidence, files }) {
  const replayed = evidence.basis === "errors" || evidence.basis === "rewards";
  const figures = facts([
    ["Judged by", BASES[evidence.basis]],
    [
      replayed ? "Fires rightly in" : "Answers",
      evidence.failures > 0 && `${plural(evidence.failures, "episode")} of ${plural(evidence.tasks, "task")}`,
    ],
    ["Held out", replayed && plural(evidence.held_out_tasks, "task")],
    ["False alarms", replayed && count(evidence.false_alarms)],
    ["Corrected p", evidence.p_value !== null && (evidence.p_value < 0.001 ? "< 0.001" : rounded(evidence.p_value))],
    ["Benchmark", evidence.gain !== null && `${evidence.gain > 0 ? "+" : ""}${rounded(evidence.gain)}`],
    ["Written by", SOURCES[edit.source]],
  ]);
  return h(
    ".opened",
    h("p.soft", prose(reason)),
    figures,
    placeList(replayed ? "Where it fires" : "Seen in", evidence.fires_at),
    placeList("False alarms", evidence.false_alarms_at),
    files.map(({ name, text }) => h("div", h(".label", name), folded(yamlCode(text), 16))),
  );
}
