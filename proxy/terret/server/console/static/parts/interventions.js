// One thing that Terret did: what it changed, and the rule behind it.

import { h } from "terret/dom.js";
import { draftText, folded, pretty, yamlCode } from "terret/parts/code.js";
import { diff } from "terret/parts/diff.js";
import { badge, disclosure, layerTag } from "terret/parts/widgets.js";
import { link } from "terret/route.js";
import { interventionName, kindName, repairDetail } from "terret/words.js";

const EFFECTS = {
  deny: ["Denied", "bad"],
  retry: ["Rejected", "warn"],
  check: ["To be checked", "info"],
  approve: ["Needs approval", "warn"],
};
const PASSED_OVER = ["steering-error", "rewrite-error"];

function box(layer, title, { shadow, mark }, ...content) {
  const marks = [mark, shadow && badge("In shadow: not applied")];
  return h(
    ".intervention",
    { "data-layer": layer, "data-shadow": shadow },
    h("header", layerTag(layer), h("h3", title), marks),
    content,
  );
}

const sourceOf = (sources, layer, name) => sources.find((source) => source.layer === layer && source.name === name);

function ruleBehind(source, open) {
  if (!source) return null;
  if (source.layer === "skills") {
    return h(
      "p.origin",
      "From ",
      h("a", { href: link("skills", { text: source.name }) }, source.file),
      `: ${source.text}`,
    );
  }
  if (source.text === null) return h("p.origin", "The version of the rule that fired was not stored.");
  const place = `${source.file.split(/[\\/]/).at(-1)}:${source.line}`;
  const summary = [
    "The rule, at ",
    h("code", place),
    source.changed &&
      `, as it was ${source.certain ? "on this turn" : "when the episode began"}. It has changed since.`,
  ];
  return h(
    ".origin",
    disclosure(summary, () => yamlCode(source.text), open),
  );
}

function origin({ layer, kind, rule }, sources, open) {
  if (!kind.startsWith("loop")) return ruleBehind(sourceOf(sources, layer, rule), open);
  return h("p.origin", "A built-in detector. A policy's ", h("code", "regulation.thresholds"), " say when it fires.");
}

export function editBox(edit, shadow, sources) {
  if (edit.kind === "tools") return toolsBox(edit, shadow, sources);
  if (edit.layer === "healing") {
    const why = ["The upstream's ", h("code", "profile"), " says that its server would refuse the request as it came."];
    return box(edit.layer, interventionName(edit), { shadow }, h("p.origin", why));
  }
  const place = edit.kind === "system" ? "the system prompt" : edit.result === null ? "the message" : "the result";
  const label = edit.kind === "narrow" ? "Allowed on this turn" : `Added to the end of ${place}`;
  const added = h(".added", h(".label", label), folded(h(".text", edit.text), 6));
  return box(edit.layer, interventionName(edit), { shadow }, edit.text && added, origin(edit, sources));
}

function toolsBox({ tools = [], ...edit }, shadow, sources) {
  const tool = ({ name, before, after }) => {
    const text = (side) =>
      side
        ? [`${name}: ${side.description}`, after && before.schema !== after.schema && pretty(side.schema)]
            .filter(Boolean)
            .join("\n")
        : "";
    const labels = ["The agent offered", after ? "The model saw" : "Hidden from the model"];
    return [diff(text(before), text(after), labels), ruleBehind(sourceOf(sources, "contract", name))];
  };
  const summary = `${tools.map(({ name }) => name).join(", ")}, on every turn`;
  return box(
    edit.layer,
    kindName("tools"),
    { shadow },
    tools.length > 0 &&
      h(
        ".origin",
        disclosure(summary, () => h(".tools-told", tools.map(tool))),
      ),
  );
}

export function repairBox({ written, draft, repairs: changes }, shadow) {
  const repairs = changes.filter(({ rule }) => !rule);
  if (!repairs.length) return null;
  const rewritten = repairs.length < changes.length ? ", with the rewrite below" : "";
  const reasoning = !written.text && !written.calls.length && written.reasoning;
  const [before, after] = [reasoning || draftText(written), draftText(draft)];
  const title = [...new Set(repairs.map(({ kind }) => kindName(kind)))].join(", ");
  const why = repairs.map(
    ({ kind, detail }) => detail && h("li", h("b", `${kindName(kind)}: `), repairDetail(kind, detail)),
  );
  const labels = [
    reasoning ? "The model wrote, in its reasoning" : "The model wrote",
    (shadow ? "Terret would have made it" : "Terret made it") + rewritten,
  ];
  return box(
    "realization",
    title,
    { shadow },
    before !== after && diff(before, after, labels),
    why.some(Boolean) && h("ul.origin.repairs", why),
  );
}

/** One for each rewrite. The whole draft is compared only where nothing else changed it. */
export function rewriteBoxes({ written, draft, repairs }, shadow, sources) {
  const labels = ["The model wrote", shadow ? "The policy would have made it" : "The policy made it"];
  const rewriteBox = ({ kind, rule, detail }) =>
    box(
      "rewrites",
      interventionName({ layer: "rewrites", kind, rule }),
      { shadow },
      repairs.length === 1 ? diff(draftText(written), draftText(draft), labels) : h(".added.plain", h(".text", detail)),
      ruleBehind(sourceOf(sources, "rewrites", rule)),
    );
  return repairs.filter(({ rule }) => rule).map(rewriteBox);
}

export function findingBox(finding, shadow, sources, open) {
  const said = finding.say && h(".added.plain", folded(h(".text", finding.say)));
  return box(
    finding.layer,
    interventionName(finding),
    PASSED_OVER.includes(finding.kind) ? {} : { shadow, mark: badge(...EFFECTS[finding.effect]) },
    said,
    origin(finding, sources, open),
  );
}

export function toldRow(words) {
  return h(
    ".origin",
    disclosure("What the model was told", () => h(".added.plain", h(".text", words))),
  );
}

export function changeBox(earlier, later) {
  const [before, after] = [earlier, later].map(draftText);
  return h(
    ".intervention",
    { "data-layer": "control" },
    diff(before, after, ["The draft that was withheld", "The model's next draft"]),
  );
}
