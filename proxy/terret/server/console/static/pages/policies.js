// The policies in force, rule by rule.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { moment } from "terret/format.js";
import { live, liveMark } from "terret/live.js";
import { commandLine, yamlCode } from "terret/parts/code.js";
import { empty } from "terret/parts/empty.js";
import { loadingNotices } from "terret/parts/problems.js";
import { scopeControls } from "terret/parts/scope.js";
import { badge, heading, hitCount, layerTag, openingRow } from "terret/parts/widgets.js";

const TONES = { deny: "bad", block: "bad", approve: "warn", retry: "warn", check: "info" };

export async function policiesPage({ root, signal }) {
  const body = h(".stack");
  const load = () => query("policies", {}, signal);
  await live({ load, draw: (data) => fill(body, loadingNotices(data), policies(data)), seconds: 4, signal });
  fill(
    root,
    heading("Policies", "The rules in force, and how often each has fired.", liveMark(), scopeControls()),
    body,
  );
}

function policies({ policies, folder, digest, loaded_at, commands }) {
  if (!policies.length) {
    const text = [
      "Terret still repairs calls and notices loops. To add your own rules, save a policy in ",
      h("code", folder),
      ". It is loaded at once.",
    ];
    return empty("policies", "No policies are loaded", text, commandLine(commands.init));
  }
  const footnote = h("p.footnote", "Revision ", h("code", digest.slice(0, 12)), `, loaded ${moment(loaded_at)}.`);
  return [policies.map(policyRows), footnote];
}

function policyRows({ name, file, text, general, clients, rules }) {
  const row = (id, summary, source) => openingRow(`${name} ${id}`, summary, () => yamlCode(source));
  const ruleRow = ({ layer, name, about, tools, text, hits }) =>
    row(
      `${layer} ${name}`,
      [
        layerTag(layer),
        h("b", name || "System prompt"),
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
    clients && badge(clients.length ? `Only for ${clients.join(", ")}` : "For no client", "info"),
    h("code.faint", file),
  );
  return h("section.rows.rules", title, rules.map(ruleRow), row("", h("span.soft", "The whole file"), text));
}
