// The skills in force, the most used first.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { count } from "terret/format.js";
import { latest } from "terret/live.js";
import { commandLine } from "terret/parts/code.js";
import { empty, failure } from "terret/parts/empty.js";
import { loadingNotices } from "terret/parts/problems.js";
import { disclosure, facts, heading, hitCount, periodOf, periodPicker, searchBox } from "terret/parts/widgets.js";
import { remember } from "terret/route.js";

export async function skillsPage({ root, params, signal }) {
  const body = h(".stack");
  const filters = h(".filters", searchBox("Search names and descriptions", params.text, oninput));
  const refresh = latest(async (signal) => {
    try {
      const data = await query("skills", { period: periodOf(params), text: params.text }, signal);
      filters.hidden = !data.loaded;
      fill(body, loadingNotices(data), skills(data));
    } catch (error) {
      if (!signal.aborted)
        fill(
          body,
          failure(error, () => refresh()),
        );
    }
  }, signal);
  function oninput({ target }) {
    remember(Object.assign(params, { text: target.value }));
    refresh(200);
  }
  await refresh();
  fill(
    root,
    heading(
      "Skills",
      "Procedures that the model is given when a message calls for one.",
      periodPicker("skills", params),
    ),
    filters,
    body,
  );
}

function skills({ skills, loaded, found, folder }) {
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
    return empty("skills", "No skills are loaded", text, commandLine("terret init"));
  }
  if (!found) return empty("search", "No skill matches", "Try fewer words, or part of a name.");
  const rest =
    found > skills.length &&
    h("p.footnote", `The ${skills.length} most used of ${count(found)}. Search for the others.`);
  return [
    h(
      ".rows.rules",
      skills.map((entry) => row(entry, found === 1)),
    ),
    rest,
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
  const element = disclosure(summary, () => h(".skill", facts(conditions), h(".text", skill.body)), open);
  element.firstChild.dataset.stop = "";
  return element;
}
