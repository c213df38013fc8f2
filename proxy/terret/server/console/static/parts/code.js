// Code and data, laid out to be read.

import { h } from "terret/dom.js";
import { toast } from "terret/parts/dialog.js";
import { icon } from "terret/parts/icons.js";

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;
const ONE_LINE = 72;
const DEEPEST_INDENT = 20;

/** Works on the text, since parsing would round long numbers and hide repeated keys. Other text comes back as it is. */
export function pretty(text) {
  try {
    if (typeof JSON.parse(text) !== "object") return text;
  } catch {
    return text;
  }
  const tokens = text.match(JSON_TOKEN);
  const spaced = tokens.map((token) => (token === "," || token === ":" ? `${token} ` : token)).join("");
  if (spaced.length <= ONE_LINE) return spaced;
  let depth = 0;
  const newline = (change) => `\n${"  ".repeat(Math.min((depth += change), DEEPEST_INDENT))}`;
  const opens = (token) => token === "{" || token === "[";
  const closes = (token) => token === "}" || token === "]";
  const laidOut = (token, at) => {
    if (opens(token)) return closes(tokens[at + 1]) ? token : token + newline(1);
    if (closes(token)) return opens(tokens[at - 1]) ? token : newline(-1) + token;
    return token === "," ? token + newline(0) : token === ":" ? ": " : token;
  };
  return tokens.map(laidOut).join("");
}

export const callText = (call) => `${call.name}(${call.freeform ? call.arguments : pretty(call.arguments)})`;
export const draftText = (draft) =>
  [draft.text || draft.complaint, ...draft.calls.map(callText)].filter(Boolean).join("\n");

export function callCode(call) {
  return folded(h("pre.call", h("b", call.name), callText(call).slice(call.name.length)));
}

/** Long content shows its first lines, and a button for the rest. */
export function folded(element, lines = 8) {
  const width = Math.min(110, innerWidth / 9); // in characters, roughly, since the element is not laid out yet
  const rows = element.textContent
    .split("\n")
    .reduce((sum, line) => sum + Math.max(1, Math.ceil(line.length / width)), 0);
  if (rows <= lines + 3) return element;
  const toggle = () => {
    const open = box.classList.toggle("open");
    button.textContent = open ? "Show less" : "Show all";
    button.ariaExpanded = open;
  };
  const button = h("button.more", { onclick: toggle, "aria-expanded": "false" }, "Show all");
  const box = h(".folded", h(".window", { style: { maxHeight: `${lines * 1.55}em` } }, element), button);
  return box;
}

export function yamlCode(text) {
  let prose = Infinity; // lines deeper than this belong to a `|` or `>` block
  const line = (source) => {
    const inside = !source.trim() || source.search(/\S/) > prose;
    const [, lead, key, rest] = source.match(inside ? /^(\s*)()(.*)$/s : /^(\s*(?:- )?)([\w.-]+:(?=\s|$))?(.*)$/s);
    if (!inside) prose = /^ *[|>][-+\d]*$/.test(rest) ? lead.length - !key : Infinity;
    const hanging = { paddingLeft: `${lead.length + 2}ch`, textIndent: `${-lead.length - 2}ch` };
    return h(
      "div",
      { style: hanging },
      lead,
      key && h("span.key", key),
      !inside && rest.startsWith("#") ? h("span.comment", rest) : rest,
      "\n",
    );
  };
  return h("pre.yaml", { tabindex: 0 }, text.trimEnd().split(/\r?\n/).map(line));
}

export function commandLine(text) {
  return h(
    ".command",
    h("code", text),
    h("button.tool", { "aria-label": "Copy", onclick: () => copy(text) }, icon("copy")),
  );
}

export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied");
  } catch {
    toast("The browser lets a page copy only over HTTPS or on localhost. Select the text instead.", "bad");
  }
}
