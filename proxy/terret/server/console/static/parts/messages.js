// The rows of a conversation.

import { h } from "terret/dom.js";
import { callCode, callText, folded, pretty } from "terret/parts/code.js";
import { diff } from "terret/parts/diff.js";
import { badge, disclosure } from "terret/parts/widgets.js";

const SPEAKERS = { system: "System", user: "User", tool: "User", assistant: "Model", other: "Other" };

export const event = (speaker, ...content) =>
  h(".event", { "data-speaker": speaker }, h(".speaker", speaker), h(".said", content));

const text = (content, lines) => content && folded(h(".text", content), lines);
const media = (digest) => digest && h("p", badge("Image or file"));

export function messageRows(messages) {
  return messages.map(({ role, text: said, calls, results, media: digest }) => [
    results.map(resultRow),
    (said || digest || calls.length > 0) &&
      event(SPEAKERS[role], text(said, role === "system" ? 4 : 8), media(digest), calls.map(callCode)),
  ]);
}

function resultRow(result) {
  const shown = result.text
    ? folded(h("pre.result", pretty(result.text)), 5)
    : !result.media && h("span.faint", "Empty");
  const call = result.call ? h("code", { title: callText(result.call) }, callText(result.call)) : "An unknown call";
  const origin = h("p.answers", h("span.faint", result.call && "Of ", call), result.flagged && badge("Error", "bad"));
  return event("Result", origin, shown, media(result.media));
}

export function systemChange({ before, after }) {
  return event(
    "System",
    h(
      ".intervention",
      h("header", h("h3", "The agent changed its system prompt")),
      diff(before, after, ["On the turn before", "On this turn"]),
    ),
  );
}

export const notStored = (what) => h("span.faint", `${what} not stored (`, h("code", "--store-content none"), ")");

/** Of a draft that was not `kept`, only the names of its calls are known. */
export function draftContent(draft, kept = true) {
  if (!kept) {
    const calls = draft.calls.map((call) => callCode({ ...call, arguments: "…" }));
    return [calls, notStored(calls.length ? "Arguments and text were" : "The reply was")];
  }
  const parts = [
    draft.reasoning && disclosure("Reasoning", () => h(".text.soft", draft.reasoning)),
    text(draft.text),
    draft.complaint && folded(h("pre.result", draft.complaint)),
    ...draft.calls.map(callCode),
  ];
  return parts.some(Boolean) ? parts : h("span.faint", "No text and no call");
}
