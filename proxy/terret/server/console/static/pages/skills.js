// The skills in force, the most used first.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { liveMark } from "terret/live.js";
import { commandLine } from "terret/parts/code.js";
import { empty } from "terret/parts/empty.js";
import { loadingNotices } from "terret/parts/problems.js";
import { liveResults } from "terret/parts/results.js";
import { scopeControls } from "terret/parts/scope.js";
import { facts, heading, hitCount, openingRow, pager, searchBox } from "terret/parts/widgets.js";

export async function skillsPage({ root, params, signal }) {
  const body = h(".stack");
  const oninput = ({ target }) => change({ text: target.value }, 200);
  const filters = h(".filters", searchBox("Search names and descriptions", params.text, oninput));
  function draw(data) {
    filters.hidden = !data.loaded;
    return [loadingNotices(data), skills(data, params)];
  }
  const load = (signal) => query("skills", params, signal);
  const change = await liveResults(body, { load, draw, seconds: 4, params, signal });
  fill(
    root,
    heading("Skills", "Procedures that the model is given when a message calls for one.", liveMark(), scopeControls()),
    filters,
    body,
  );
}

function skills(page, params) {
  const { skills, loaded, total, folder, commands } = page;
  if (!loaded) {
    const text = [
      "Save a ",
      h("code", "NAME.md"),
      " or a ",
      h("code", "NAME/SKILL.md"),
      " in ",
      h("code", folder),
      ". It is loaded at once.",
    ];
    return empty("skills", "No skills are loaded", text, commandLine(commands.init));
  }
  if (!total) return empty("search", "No skill matches", "Try fewer words, or part of a name.");
  return [
    h(
      ".rows.rules",
      skills.map((entry) => row(entry, total === 1)),
    ),
    pager("skills", params, page),
  ];
}

function row({ skill, hits }, open) {
  const summary = [
    h(".subject", h("b", skill.name), h("small", h("span", skill.description))),
    hitCount(hits, { layer: "skills", rule: skill.name }),
  ];
  const conditions = [
    ["File", skill.file],
    ...["Requires", "Vetoes", "Tools", "Errors"].map((name) => [name, skill[name.toLowerCase()]?.join(", ")]),
  ];
  return openingRow(skill.name, summary, () => h(".skill", facts(conditions), h(".text", skill.body)), open);
}
