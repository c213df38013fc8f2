// One call that waits for a person, and what a turn's guards asked outside the conversation.

import { send } from "terret/api.js";
import { h } from "terret/dom.js";
import { compact, moment } from "terret/format.js";
import { folded, pretty } from "terret/parts/code.js";
import { reporting } from "terret/parts/dialog.js";
import { event } from "terret/parts/messages.js";
import { badge, facts } from "terret/parts/widgets.js";
import { episodeLink } from "terret/route.js";

const NAME_KEY = "terret-approver";
const STATUSES = {
  pending: ["Waiting", "warn"],
  approved: ["Approved", "good"],
  refused: ["Refused", "bad"],
  expired: ["Timed out", "idle"],
  withdrawn: ["Withdrawn", "idle"],
};
const ROLES = { user: "User", assistant: "Model", call: "Model", result: "Result", held: "Held" };
const UNSEEN = /[^\P{C}\n]|[^\P{Z} ]|\p{Default_Ignorable_Code_Point}/gu;
const JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g;

export const statusBadge = ({ status }) => badge(...STATUSES[status]);

/** Characters that hide or reorder text are spelled out, so that what is read is what would run. */
export const visible = (text) => text.replace(UNSEEN, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);

/** Escapes are undone, since they too can hide a value. Numbers stay text, since parsing would round long ones. */
const readable = (json) => visible(pretty(json.replace(JSON_STRING, (string) => JSON.stringify(JSON.parse(string)))));

export function approvalCard(approval, onDecided) {
  const { tool, guards, say, context, episode, owner, status, created, expires } = approval;
  const pending = status === "pending";
  return h(
    "section.turn.approval",
    h("header", h("h2", visible(tool)), statusBadge(approval), h("span.cost", `Asked ${moment(created)}`)),
    h(
      ".answer",
      say && h("p.remark", visible(say)),
      // It is never folded, since its end may be what matters.
      approval.arguments && h("pre.arguments", readable(approval.arguments)),
      facts([
        ["Guard", guards.join(", ")],
        ["Client", owner !== "default" && owner],
        ["Episode", pending ? episode : h("a", { href: episodeLink(episode, owner) }, episode)],
        ["Refused if nobody decides by", pending && moment(expires)],
        ...decisionFacts(approval),
        ["Given to the agent", status === "approved" && (approval.released ? "Yes" : "No")],
      ]),
    ),
    pending && decisionForm(approval, onDecided),
    context?.length > 0 && h(".events", h("h3", "The conversation so far"), context.map(contextRow)),
  );
}

function decisionFacts({ by, decided, reason }) {
  return [
    ["Decided by", by],
    ["At", decided && moment(decided)],
    ["Reason", reason],
  ];
}

function contextRow({ role, text }) {
  const shape = { result: "pre.result", call: "pre.call", held: "pre.call" }[role] ?? ".text";
  return event(ROLES[role], folded(h(shape, text), 4));
}

function decisionForm({ id }, onDecided) {
  const by = h("input", {
    required: true,
    maxlength: 200,
    autocomplete: "name",
    value: localStorage.getItem(NAME_KEY),
  });
  const reason = h("input", { maxlength: 2000 });
  const decide = reporting(async (approved) => {
    if (!by.reportValidity()) return;
    localStorage.setItem(NAME_KEY, by.value);
    const body = { approved, by: by.value, reason: reason.value };
    await send("POST", `approvals/${encodeURIComponent(id)}`, { body }).finally(onDecided);
  });
  // It is not a form, so that Enter in a field decides nothing.
  return h(
    ".answer.deciding",
    h(
      ".fields",
      h("label.field", h("span", "Your name"), by),
      h("label.field.reason", h("span", "Reason (if you refuse, the agent and its user may read it)"), reason),
    ),
    h(
      "footer",
      h("button.button", { onclick: () => decide(false) }, "Refuse"),
      h("button.button.primary", { onclick: () => decide(true) }, "Approve"),
    ),
  );
}

/** For an episode's page: who decided on a turn's calls, and what a model answered its guards. */
export function consultRows({ answers }) {
  return answers.map((answer) => {
    if (answer.question.function === "verdict") return verdictRow(answer);
    if (answer.question.function !== "person.approval") return null;
    const calls = parsed(answer.question.arguments);
    const decisions = parsed(answer.value)?.map((decision, at) => [
      h("p", statusBadge(decision), " ", calls?.[at]?.tool),
      decision.by && facts(decisionFacts(decision)),
    ]);
    return event("Person", decisions ?? h("span.soft", answer.error ? `No approval: ${answer.error}.` : "Not stored."));
  });
}

function verdictRow({ question, value, error, model, reason, usage }) {
  const said = error ? badge("No verdict", "bad") : value && badge(value === "true" ? "Yes" : "No", "info");
  const cost = [model, usage && `${compact(usage.prompt + usage.completion)} tokens`, error].filter(Boolean);
  return event(
    "Verdict",
    h("p", said, " ", parsed(question.arguments)?.[0]),
    reason && folded(h(".text.soft", reason), 3),
    h("p.footnote", cost.join(" · ")),
  );
}

/** A store that keeps no content, or redaction, may have left something that is not JSON. */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
