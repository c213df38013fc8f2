// The rows of a conversation.

import { h } from "terret/dom.js";
import { callCode, folded, pretty } from "terret/parts/code.js";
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
  return event("Result", result.flagged && h("p", badge("Error", "bad")), shown, media(result.media));
}

export function draftContent(draft) {
  const parts = [
    draft.reasoning && disclosure("Reasoning", () => h(".text.soft", draft.reasoning)),
    text(draft.text),
    draft.complaint && folded(h("pre.result", draft.complaint)),
    ...draft.calls.map(callCode),
  ];
  return parts.some(Boolean) ? parts : h("span.faint", "No text and no call");
}
