// The review queue: the decisions that mattered most, put to a person one at a time.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { plural } from "terret/format.js";
import { commandLine } from "terret/parts/code.js";
import { empty } from "terret/parts/empty.js";
import { icon } from "terret/parts/icons.js";
import { KINDS, questionForm } from "terret/parts/question.js";
import { heading } from "terret/parts/widgets.js";
import { link } from "terret/route.js";

export async function reviewPage({ root, params, signal }) {
  const questions = await query("questions", {}, signal);
  fill(
    root,
    heading("Review", "Decisions on which a task's runs turned. Say what the model should have known."),
    queue(questions, params),
  );
}

function queue(questions, params) {
  if (!questions.length) {
    const text =
      "Run each task a few times and post its rewards. Then run this with the server's store, and it finds the decisions worth your time.";
    return empty("review", "No questions yet", text, commandLine("terret review"));
  }
  const open = questions.filter(({ answer }) => !answer);
  const current = questions.find(({ id }) => id === params.question) ?? open[0];
  const item = (question) =>
    h(
      "a.row",
      {
        href: link("review", { question: question.id }),
        "aria-current": question === current && "true",
        "data-stop": "",
      },
      h(".subject", h("b", `Task ${question.task}`), h("small", h("span", status(question)))),
      question.answer && icon("good"),
    );
  // The address must change for the page to be drawn again.
  const next = () => (location.hash = link("review", { after: `${current.id}.${Date.now()}` }));
  const rules = questions.filter(({ answer }) => answer?.rule).length;
  const text = rules
    ? `Turn ${plural(rules, "answer")} into proposals, which are tested by replay.`
    : "No answer gave a rule. Run a review again when there are more runs.";
  const done = () =>
    empty(
      "good",
      "Every question has an answer",
      text,
      commandLine(rules ? "terret review --out reviewed" : "terret review"),
    );
  return h(
    ".review",
    h("nav.rows", { "aria-label": "Questions" }, questions.map(item)),
    current ? questionForm(current, next) : done(),
  );
}

function status({ answer, kind }) {
  if (!answer) return KINDS[kind].name;
  return !answer.rule ? "Dismissed" : answer.by ? `Answered by ${answer.by}` : "Answered";
}
