// One proposal: its evidence, the files that it adds, what it has done since, and the operator's decision.

import { command } from "terret/api.js";
import { h } from "terret/dom.js";
import { count, plural, rounded } from "terret/format.js";
import { folded, yamlCode } from "terret/parts/code.js";
import { reporting, toast } from "terret/parts/dialog.js";
import { prose } from "terret/parts/empty.js";
import { placeList } from "terret/parts/runs.js";
import { badge, facts, hitCount, layerTag, openingRow } from "terret/parts/widgets.js";

const BASES = { errors: "Calls that then failed", rewards: "Episodes that failed", benchmark: "Your benchmark" };
const SOURCES = { miner: "A miner", proposer: "A model", expert: "A review's answer", writer: "A workspace's writer" };
const DONE = { accept: "Accepted", reject: "Rejected", undo: "Undone" };

/** `page` has the `run`, whether it is `writable`, and a way to `refresh` it. */
export function proposalRow(proposal, open, page) {
  const { edit, evidence } = proposal;
  const summary = [
    layerTag(edit.layer),
    h(".subject.wraps", h("b", prose(edit.summary))),
    stateBadge(proposal),
    evidence.failures > 0 && h("span.hits.faint", plural(evidence.failures, "episode")),
  ];
  const details = () =>
    h(".opened", evidenceOf(proposal), laterHits(proposal), diff(proposal), buttons(proposal, page));
  return openingRow(edit.name, summary, details, open);
}

/** The server loads a file a moment after it is written, and lets a guard go only once the folder is still. */
function stateBadge({ state, loaded }) {
  if (state === "accepted") return loaded.length ? badge("In force", "good") : badge("Not loaded yet", "warn");
  if (loaded.length) return badge("Still loaded", "warn");
  return state === "rejected" && badge("Rejected", "bad");
}

function evidenceOf({ edit, reason, evidence }) {
  const replayed = evidence.basis === "errors" || evidence.basis === "rewards";
  const figures = facts([
    ["Judged by", BASES[evidence.basis]],
    [
      replayed ? "Fires rightly in" : "Written for",
      evidence.failures > 0 && `${plural(evidence.failures, "episode")} of ${plural(evidence.tasks, "task")}`,
    ],
    ["Set aside", replayed && plural(evidence.held_out_tasks, "task")],
    ["False alarms", (replayed || evidence.false_alarms > 0) && count(evidence.false_alarms)],
    ["Corrected p", evidence.p_value !== null && (evidence.p_value < 0.001 ? "< 0.001" : rounded(evidence.p_value))],
    ["Benchmark", evidence.gain !== null && `${evidence.gain > 0 ? "+" : ""}${rounded(evidence.gain)}`],
    ["It costs", evidence.costs.join("; ")],
    ["Written by", SOURCES[edit.source]],
  ]);
  return [
    h("p.soft", prose(reason)),
    figures,
    placeList(edit.name, replayed ? "Where it fires" : "Seen in", evidence.fires_at, evidence.failures),
    placeList(edit.name, "False alarms", evidence.false_alarms_at, evidence.false_alarms),
  ];
}

function laterHits({ rules }) {
  const row = ({ layer, name, hits }) =>
    h(
      "p.later",
      layerTag(layer),
      h("span", name || "System prompt"),
      hits ? hitCount(hits, { layer, rule: name }) : h("span.hits.faint", "On every turn"),
    );
  return rules.length > 0 && h("div", h(".label", "Its hits in this period"), rules.map(row));
}

function diff({ edit, files, state, loaded }) {
  const file = (label, text) => h(".new-file", h(".label", label), folded(yamlCode(text), 16));
  const verb = state === "accepted" ? "Added" : "Would add";
  const path = (name) => loaded.find((own) => own.split(".").at(-1) === name.split(".").at(-1)) ?? name;
  return [
    files.map(({ name, text }) => file([`${verb} `, h("code", path(name))], text)),
    Object.entries(edit.plugins).map(([name, code]) => file(["Needs you to install ", h("code", name)], code)),
  ];
}

function buttons({ edit, verdict, state }, { run, writable, refresh }) {
  const decide = reporting(async (decision) => {
    const { kept } = await command("decision", { run: run.time, edit: edit.name, decision }).finally(refresh);
    if (kept.length) toast(`Undone. The file had been edited, so it is kept as ${kept.join(" and ")}`, "warn");
    else toast(DONE[decision]);
  });
  const button = (selector, decision, label) =>
    h(selector, { onclick: () => decide(decision), "data-key": `${decision} ${edit.name}` }, label);
  if (!writable || state === "withdrawn" || (state === "open" && verdict === "rejected")) return null;
  if (state !== "open") return h("footer", button("button.button", "undo", "Undo"));
  return h("footer", button("button.button", "reject", "Reject"), button("button.button.primary", "accept", "Accept"));
}
