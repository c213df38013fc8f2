// The policies in force, rule by rule.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { moment } from "terret/format.js";
import { live } from "terret/live.js";
import { commandLine, yamlCode } from "terret/parts/code.js";
import { empty } from "terret/parts/empty.js";
import { loadingNotices } from "terret/parts/problems.js";
import { badge, disclosure, heading, hitCount, layerTag, periodOf, periodPicker } from "terret/parts/widgets.js";

const TONES = { deny: "bad", block: "bad", approve: "warn", retry: "warn", check: "info" };

export async function policiesPage({ root, params, signal }) {
  const [body, opened] = [h(".stack"), new Set()];
  const load = () => query("policies", { period: periodOf(params) }, signal);
  await live({ load, draw: (data) => fill(body, loadingNotices(data), policies(data, opened)), seconds: 4, signal });
  fill(
    root,
    heading("Policies", "The rules in force, and how often each has fired.", periodPicker("policies", params)),
    body,
  );
}

function policies({ policies, folder, digest, loaded_at }, opened) {
  if (!policies.length) {
    const text = [
      "Terret still repairs calls and notices loops. To add your own rules, save a policy in ",
      h("code", folder),
      ". It is loaded at once.",
    ];
    return empty("policies", "No policies are loaded", text, commandLine("terret init"));
  }
  const footnote = h("p.footnote", "Version ", h("code", digest.slice(0, 12)), `, loaded ${moment(loaded_at)}.`);
  return [policies.map((policy) => policyRows(policy, opened)), footnote];
}

function policyRows({ name, file, text, general, rules }, opened) {
  const row = (id, summary, source) => {
    const key = `${name} ${id}`;
    const element = disclosure(summary, () => yamlCode(source), opened.has(key));
    element.addEventListener("toggle", () => (element.open ? opened.add(key) : opened.delete(key)));
    Object.assign(element.firstChild.dataset, { stop: "", key });
    return element;
  };
  const ruleRow = ({ layer, name, about, tools, text, hits }) =>
    row(
      `${layer} ${name}`,
      [
        layerTag(layer),
        h("b", name || "system"),
        h("code.faint", tools),
        h("span.about", badge(about, TONES[about])),
        hitCount(hits, { layer, rule: name }),
      ],
      text,
    );
  const title = h(
    "header",
    h("h2", name),
    badge(general ? "Every request" : "Where it matches"),
    h("code.faint", file),
  );
  return h("section.rows.rules", title, rules.map(ruleRow), row("", h("span.soft", "The whole file"), text));
}
