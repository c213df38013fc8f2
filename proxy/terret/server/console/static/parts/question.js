// One question of a review: what led up to the decision, what the runs did, and the answer.

import { command } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { count, plural, rounded } from "terret/format.js";
import { meter } from "terret/parts/charts.js";
import { folded } from "terret/parts/code.js";
import { confirmLoss, reporting, toast } from "terret/parts/dialog.js";
import { prose } from "terret/parts/empty.js";
import { event } from "terret/parts/messages.js";
import { badge, disclosure } from "terret/parts/widgets.js";
import { episodeLink } from "terret/route.js";

export const KINDS = {
  gap: { name: "Gap in knowledge", tone: "warn" },
  slip: { name: "Slip", tone: "info" },
  shared: { name: "Every run failed", tone: "bad" },
};

const LONGEST_RULE = 600;
const ROLES = { user: "User", assistant: "Model", call: "Model", result: "Result" };

/** What was typed, so that a look at one of the runs does not lose it. */
const unsent = new Map();

/** `show` draws the queue again: at the question with that id, or else at the next. */
export function questionForm(question, show) {
  const { options, context, kind, bits, p_value } = question;
  const answer = unsent.get(question.id) ?? question.answer;
  const rule = h(
    "textarea",
    {
      rows: 3,
      required: true,
      maxlength: LONGEST_RULE,
      placeholder: "Such as: an order that has shipped cannot be cancelled, so offer a return.",
    },
    answer?.rule,
  );
  const when = h("input.expression", {
    value: answer?.when,
    maxlength: LONGEST_RULE,
    placeholder: "args.amount > 10000",
    spellcheck: "false",
  });
  const problem = h("p.problem", { role: "alert" });
  const send = reporting(async (given) => {
    const { id } = question;
    const draft = given.rule ? undefined : unsent.get(id);
    const saved = await command("answer", { question: id, answer: given });
    if (saved.problem) return fill(problem, "Not saved. ", prose(saved.problem));
    unsent.delete(id);
    async function undo() {
      await command("answer", { question: id, answer: saved.replaced });
      if (draft) unsent.set(id, draft);
      await show(id);
    }
    toast(given.rule ? "Answer saved" : "Dismissed", "good", undo);
    await show();
  });
  function dismiss() {
    if (!question.answer?.rule) return send({});
    const loss = [
      h("p", "That withdraws its answer, and any proposal made of it."),
      h("blockquote", question.answer.rule),
    ];
    confirmLoss("Dismiss this question?", loss, "Dismiss", async () => void send({}));
  }
  function typed() {
    const chosen = form.elements.right.value;
    const right = chosen === "none" ? null : chosen ? Number(chosen) : undefined;
    return { right, rule: rule.value.trim(), when: when.value.trim() };
  }
  function onsubmit(event) {
    event.preventDefault();
    if (typed().rule) send(typed());
    else fill(problem, "Say what the model should have known, or dismiss the question.");
  }
  const choice = (value, checked, ...content) =>
    h("label.choice", h("input", { type: "radio", name: "right", value, checked, required: true }), content);
  const weight = kind !== "shared" && `${bits.toFixed(2)} bits about the outcome · p = ${rounded(p_value)}`;
  const form = h(
    "form.turn.question",
    { onsubmit, oninput: () => unsent.set(question.id, typed()) },
    h("header", h("h2", `Task ${question.task}`), badge(KINDS[kind].name, KINDS[kind].tone), h("span.cost", weight)),
    h(".events", context.map(line)),
    h(
      "fieldset",
      h("legend", "What was right here?"),
      options.map((option, at) => choice(at, answer?.right === at, optionText(option))),
      choice("none", answer?.rule && answer.right === null ? true : null, "None of these"),
    ),
    h(
      ".answer",
      h("label.field", h("span", "What should the model have known? Say it so that it holds for other tasks."), rule),
      disclosure(
        "Give the guard's condition yourself",
        () => h("label.field", h("span", "A CEL expression that is true of the wrong call"), when),
        Boolean(answer?.when),
      ),
      problem,
      h(
        "footer",
        h("button.button", { type: "button", onclick: dismiss }, "Dismiss"),
        h("button.button.primary", "Save the answer"),
      ),
    ),
  );
  return form;
}

function line({ role, text }) {
  const shape = { result: "pre.result", call: "pre.call", "…": ".faint" }[role] ?? ".text";
  return event(ROLES[role] ?? role, folded(h(shape, text), 4));
}

function optionText({ action, said, runs, successes, episode, owner, turn }) {
  return [
    h(
      ".option",
      h("code", action),
      said && h("p.soft", said),
      h("p.footnote", h("a", { href: episodeLink(episode, owner, turn + 1) }, "See one such run")),
    ),
    h(
      "span.share",
      h("span", `${count(successes)} of ${plural(runs, "run")} succeeded`),
      meter(successes, runs, "good"),
    ),
  ];
}
