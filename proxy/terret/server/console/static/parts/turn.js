// One turn, in order: what came in, what Terret added, each draft with its fate, and what the agent got.

import { h } from "terret/dom.js";
import { compact, duration, moment } from "terret/format.js";
import { consultRows } from "terret/parts/approval.js";
import { draftText, folded } from "terret/parts/code.js";
import { decisionRow } from "terret/parts/decision.js";
import { icon } from "terret/parts/icons.js";
import { changeBox, editBox, findingBox, repairBox, rewriteBoxes, toldRow } from "terret/parts/interventions.js";
import { draftContent, event, messageRows, notStored, systemChange } from "terret/parts/messages.js";
import { testDialog } from "terret/parts/test.js";
import { badge } from "terret/parts/widgets.js";
import { ENDINGS, LAYERS } from "terret/words.js";

const TONES = { mended: "accent", unmended: "warn", denied: "bad", "cut-off": "bad", error: "bad" };
const SEGMENTS = { compacted: "After a compaction", subagent: "Subagent", side: "Side request" };

export function turnSection(turn, episode) {
  const idle = (layer) => turn.mode !== "on" || turn.shadowed.includes(layer);
  const { edits } = turn;
  const changed = episode.outline[turn.number - 1].length > 0;
  return h(
    "section.turn",
    { tabindex: -1, "data-stop": changed ? "changed" : "", "aria-label": `Turn ${turn.number}` },
    header(turn, episode),
    h(
      ".events",
      turn.system && systemChange(turn.system),
      turn.kept ? messageRows(turn.messages) : event("Request", notStored("The messages were")),
      edits.length > 0 &&
        event(
          "Terret",
          edits.map((edit) => editBox(edit, idle(edit.layer), turn.sources)),
        ),
      turn.attempts.map((_, at) => attemptRows(turn, at, idle, turn.sources)),
      consultRows(turn),
      outcomeRow(turn),
    ),
  );
}

function header(turn, episode) {
  const tokens = turn.attempts.reduce((sum, { usage }) => sum + usage.prompt + usage.completion, 0);
  const cost = [
    turn.revision && `revision ${turn.revision}`,
    tokens > 0 && `${compact(tokens)} tokens`,
    turn.seconds > 0 && duration(turn.seconds),
  ].filter(Boolean);
  const testable = turn.position > 0 && (turn.attempts.length > 0 || turn.released);
  return h(
    "header",
    h("h2", `Turn ${turn.number}`),
    turn.ending !== "untouched" && badge(endingName(turn), TONES[turn.ending]),
    turn.mode !== "on" && turn.status > 0 && badge(turn.mode === "off" ? "Harness off" : "In shadow"),
    SEGMENTS[turn.segment_kind] && badge(SEGMENTS[turn.segment_kind], "info"),
    turn.faults.map((layer) => badge(`${LAYERS[layer] ?? layer}: failed, and was passed over`, "bad")),
    h("span.cost", { title: turn.status > 0 && moment(turn.time) }, cost.join(" · ")),
    testable &&
      h(
        "button.button.quiet",
        { onclick: () => testDialog(episode, turn), "data-shortcut": "s" },
        icon("flask"),
        "Save as test",
      ),
  );
}

/** A second look may have mended nothing, so it goes by its own name. */
function endingName({ ending, attempts }) {
  if (ending !== "mended" || attempts.length < 2) return ENDINGS[ending];
  if (attempts.some(({ decision }) => decision.action === "escalate")) return "Escalated";
  return attempts.some(({ decision }) => decision.action === "retry") ? "Retried" : "Checked";
}

function attemptRows({ attempts, told, mode, ending, kept }, at, idle, sources) {
  const attempt = attempts[at];
  const { written, findings, decision, upstream } = attempt;
  const earlier = attempts[at - 1]?.draft;
  const revised =
    kept && earlier?.calls.length > 0 && written.calls.length > 0 && draftText(earlier) !== draftText(written);
  const enforced = ({ effect }) =>
    effect === "approve" || (effect === "deny" && (attempts.length > 1 || ending === "denied"));
  const done = [
    repairBox(attempt, idle("realization")),
    ...rewriteBoxes(attempt, idle("rewrites"), sources),
    ...findings.map((finding) =>
      findingBox(finding, finding.shadow || (mode !== "on" && !enforced(finding)), sources, at === 0),
    ),
  ];
  const decided = decisionRow(decision, mode !== "on" && attempts.length === 1);
  const stepsIn = done.some(Boolean) || decision.action !== "call";
  return [
    event(
      "Model",
      (at > 0 || upstream) && h("p.attempt", `Attempt ${at + 1}`, upstream && badge(`Routed to ${upstream}`, "info")),
      revised ? changeBox(earlier, written) : draftContent(written, kept),
      !stepsIn && decided,
    ),
    stepsIn && event("Terret", done, decided, told[at] && toldRow(told[at])),
  ];
}

/** Left out where the agent got the draft above it. */
function outcomeRow({ attempts, released, ending, status, error, kept }) {
  if (!released) {
    const why = {
      cancelled: "The agent left before the reply was over.",
      "cut-off": "An error, since the call was cut off.",
    };
    const what = why[ending] ?? (status < 400 ? "An error in place of a reply." : `An error, with status ${status}.`);
    return event("Agent got", h("span.soft", what), error && folded(h("pre.result.problem", error)));
  }
  if (!attempts.length) return event("Model", draftContent(released, kept));
  const same = kept ? draftText(attempts[0].written) === draftText(released) : ending === "untouched";
  const plain = attempts.length === 1 && same;
  return !plain && event("Agent got", draftContent({ ...released, reasoning: "" }, kept));
}
