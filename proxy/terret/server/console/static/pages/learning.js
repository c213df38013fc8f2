// What the controller has learned and, if it learns while it serves, how sure it is and how it got there.

import { command, query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { count, moment, percent, plural, rounded } from "terret/format.js";
import { live, liveMark } from "terret/live.js";
import { meter } from "terret/parts/charts.js";
import { commandLine } from "terret/parts/code.js";
import { prose } from "terret/parts/empty.js";
import { badge, card, heading, table } from "terret/parts/widgets.js";

const EVENTS = {
  trial: ["Put on trial", "info"],
  promoted: ["Promoted", "good"],
  dropped: ["Dropped", "idle"],
  "stepped-back": ["Stepped back", "bad"],
  forgot: ["Began afresh", "warn"],
  frozen: ["Frozen", "warn"],
  resumed: ["Resumed", "idle"],
};
const FIXED = {
  rules: "It takes a second look only when a finding demands one.",
  "always-check": "It checks once in every turn.",
};

export async function learningPage({ root, signal }) {
  const [body, control, refusal] = [h(".stack.learning"), h("span"), h("span.faint", { role: "alert" })];
  const toggle = (frozen) =>
    command("freeze", { frozen }).then(
      () => (fill(refusal), refresh()),
      (error) => fill(refusal, prose(error.message)),
    );
  function draw(data) {
    const attributes = { "data-key": "freeze", onclick: () => toggle(!data.frozen) };
    fill(control, data.auto && h("button.button", attributes, data.frozen ? "Resume learning" : "Freeze"));
    fill(body, serving(data), data.auto ? [data.trial && trial(data), history(data.history)] : howToLearn());
  }
  const refresh = await live({ load: () => query("controller", {}, signal), draw, seconds: 3, signal });
  fill(
    root,
    heading("Learning", "When the controller takes a second look, and on what evidence.", liveMark(), refusal, control),
    body,
  );
}

const habits = ({ name, notes }) =>
  h(
    "ul.habits",
    (notes.length ? notes : [FIXED[name] ?? "Its file has no notes."]).map((note) => h("li", prose(note))),
  );

function serving({ auto, champion, explore, frozen, status, problem, episodes, history }) {
  const promotion =
    auto && history.findLast((event) => event.kind === "promoted" && event.controller === champion.name);
  const state = frozen ? "Frozen: this controller serves every episode, and nothing is explored." : status;
  return card(
    ["Serving ", h("code", champion.name)],
    [
      frozen && badge("Frozen", "warn"),
      explore > 0 && badge(`Exploring ${percent(explore)}`, "info"),
      episodes > 0 && badge(plural(episodes, "rewarded episode")),
    ],
    habits(champion),
    promotion && h("p", promotion.reason),
    problem && h("p", badge("Not learning", "bad"), " ", prose(problem)),
    auto && h("p.footnote", prose(state)),
  );
}

function trial({ champion, trial: { challenger, sides, evidence, needed } }) {
  const row = ({ episodes, mean_reward }, at) => [
    h("code", [champion, challenger][at].name),
    count(episodes),
    mean_reward === null ? "–" : rounded(mean_reward),
  ];
  return card(
    ["On trial: ", h("code", challenger.name)],
    "Half of the episodes",
    habits(challenger),
    table(["Controller", "Rewarded episodes", "Mean reward"], sides.map(row)),
    h(
      ".look",
      h(
        "p",
        h("b", `Evidence that it is better: ${rounded(evidence)} to 1`),
        h("span", `${count(needed)} promotes it`),
      ),
      meter(Math.log(Math.max(evidence, 1)), Math.log(needed), "accent"),
    ),
    h(
      "p.footnote",
      `One that is no better gets that far in at most 1 of ${count(needed)} trials, however long they run.`,
    ),
  );
}

function history(events) {
  const row = ({ time, kind, controller, reason }) =>
    h("li", h("time.faint", moment(time)), badge(...EVENTS[kind]), h("code", controller), h("span", reason));
  const list = events.length
    ? h("ol.milestones", events.toReversed().map(row))
    : h("p.nothing", "Nothing has changed yet.");
  return card("History", null, list);
}

function howToLearn() {
  const text =
    "Post a reward for each episode. The server then explores a little, and promotes only what wins a trial.";
  return card("Let it learn while it serves", null, h("p", text), commandLine("terret serve --controller auto"));
}
