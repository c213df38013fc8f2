// Edits that were proposed, to be decided on one at a time.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { count } from "terret/format.js";
import { live, liveMark } from "terret/live.js";
import { commandLine } from "terret/parts/code.js";
import { empty, prose } from "terret/parts/empty.js";
import { proposalRow } from "terret/parts/proposal.js";
import { runFacts, runPicker } from "terret/parts/runs.js";
import { scopeControls } from "terret/parts/scope.js";
import { badge, heading } from "terret/parts/widgets.js";

const SECTIONS = {
  kept: ["Kept", "These passed their test."],
  untested: ["Untested", "Replay cannot show that these help. `--evaluate COMMAND` lets your benchmark decide."],
  rejected: ["Left out", "These failed their test."],
  withdrawn: ["Withdrawn", "The answer that each was made of has been changed, dismissed or deleted."],
};

export async function proposalsPage({ root, params, signal, onArrival }) {
  const about = "Edits mined from your episodes. None goes live until you accept it.";
  function draw(data) {
    const inForce = data.run?.proposals.some(({ rules }) => rules.length);
    fill(
      root,
      heading("Proposals", about, liveMark(), runPicker("proposals", data), inForce && scopeControls()),
      data.run && runFacts(data.run),
      proposals({ ...data, refresh: () => refresh() }, params.edit),
    );
  }
  const refresh = await live({ load: () => query("proposals", params, signal), draw, seconds: 3, signal });
  onArrival(() => params.edit && root.querySelector("details[open]")?.scrollIntoView());
}

function proposals(page, wanted) {
  const { run, commands } = page;
  if (!run?.proposals.length) {
    const text = run
      ? "Post rewards, or let more episodes gather, and run it again."
      : "Run this. It proposes small edits, and tests each on your episodes.";
    const title = run ? "This run proposed nothing" : "No proposals yet";
    return empty("proposals", title, text, commandLine(commands.evolve));
  }
  const opened = wanted ?? run.proposals.find(({ verdict }) => verdict === "kept")?.edit.name;
  const section = ([name, [title, meaning]]) => {
    const own = run.proposals.filter(({ verdict, state }) => name === (state === "withdrawn" ? state : verdict));
    const header = h(
      "header",
      h("h2", title),
      badge(count(own.length), name === "kept" ? "good" : "idle"),
      h("span.footnote", prose(meaning)),
    );
    const rows = own.map((proposal) => proposalRow(proposal, proposal.edit.name === opened, page));
    return own.length > 0 && h("section.rows.rules", header, rows);
  };
  return [Object.entries(SECTIONS).map(section), nextStep(page)];
}

function nextStep({ run, writable, apply }) {
  if (!run.proposals.some(({ verdict, state }) => verdict !== "rejected" && state === "open")) return null;
  const here = !writable && "To accept or reject each of them here, serve with `--allow-writes`. ";
  const all = apply && "This adds all that are still open, once you have read their diff:";
  const text = [here, all].filter(Boolean).join("");
  return text && h(".next-step", h("p.footnote", prose(text)), apply && commandLine(apply));
}
