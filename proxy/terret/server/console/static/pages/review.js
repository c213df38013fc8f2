// The review queue: the decisions that mattered most, put to a person one at a time.

import { query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { plural } from "terret/format.js";
import { live, liveMark } from "terret/live.js";
import { commandLine } from "terret/parts/code.js";
import { empty } from "terret/parts/empty.js";
import { icon } from "terret/parts/icons.js";
import { KINDS, questionForm } from "terret/parts/question.js";
import { heading } from "terret/parts/widgets.js";
import { link, remember } from "terret/route.js";

export async function reviewPage({ root, params, signal }) {
  const [body, next] = [h("div"), h(".next-step")];
  const [list, asked] = [h("nav.rows", { "aria-label": "Questions" }), h("div")];
  const queue = h(".review", list, asked);
  let shown;

  function draw({ questions, commands }) {
    const current = questions.find(({ id }) => id === params.question) ?? questions.find(({ answer }) => !answer);
    const step = current && toPropose(questions);
    fill(next, step && [h("p.footnote", step), commandLine(commands.review)]);
    if (!questions.length) return fill(body, noQuestions(commands));
    params.question = current?.id;
    fill(
      list,
      questions.map((question) => item(question, question === current)),
    );
    // The form stays while its question does, since someone may be typing in it.
    if (!current || JSON.stringify(current) !== shown) {
      fill(asked, current ? questionForm(current, show) : allAnswered(questions, commands));
    }
    shown = JSON.stringify(current);
    if (!queue.parentNode) fill(body, queue);
  }

  /** Shows that question, or else the first that is open. */
  async function show(question) {
    if (signal.aborted) return;
    remember(Object.assign(params, { question }));
    draw(await load());
    scrollTo(0, 0);
  }

  const load = () => query("questions", {}, signal);
  await live({ load, draw, seconds: 5, signal });
  const about = "Decisions on which a task's runs turned. Say what the model should have known.";
  fill(root, heading("Review", about, liveMark()), body, next);
}

function noQuestions(commands) {
  const text =
    "Run each task a few times and post its rewards. Then run this, and it finds the decisions worth your time.";
  return empty("review", "No questions yet", text, commandLine(commands.review));
}

function toPropose(questions) {
  const rules = questions.filter(({ answer }) => answer?.rule).length;
  return rules > 0 && `Run this to turn ${plural(rules, "answer")} into proposals.`;
}

function allAnswered(questions, commands) {
  const text = toPropose(questions) || "No answer gave a rule. Run a review again when there are more runs.";
  return empty("good", "Every question has an answer", text, commandLine(commands.review));
}

function item(question, current) {
  const { id, task, answer } = question;
  return h(
    "a.row",
    { href: link("review", { question: id }), "aria-current": current && "true", "data-stop": "", "data-key": id },
    h(".subject.wraps", h("b", `Task ${task}`), h("small", h("span", status(question)))),
    answer && icon("good"),
  );
}

function status({ answer, kind }) {
  if (!answer) return KINDS[kind].name;
  return !answer.rule ? "Dismissed" : answer.by ? `Answered by ${answer.by}` : "Answered";
}
