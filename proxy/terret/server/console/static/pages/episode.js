// One episode: its facts, a verdict on it, and its turns.

import { command, forget, query } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { compact, count, duration, moment, plural, rounded } from "terret/format.js";
import { live, liveMark } from "terret/live.js";
import { confirmLoss, reporting, toast } from "terret/parts/dialog.js";
import { empty, failure } from "terret/parts/empty.js";
import { icon } from "terret/parts/icons.js";
import { messageRows } from "terret/parts/messages.js";
import { turnSection } from "terret/parts/turn.js";
import { facts, heading, SUCCESS } from "terret/parts/widgets.js";
import { episodeLink, link, remember } from "terret/route.js";
import { returnTo, view } from "terret/view.js";
import { LAYERS } from "terret/words.js";

export async function episodePage({ root, params, signal, onArrival }) {
  const [top, timeline] = [h(".stack"), h(".timeline")];
  const drawn = new Map();
  let episode;

  function jump(number) {
    timeline.children[number - episode.turns[0]?.number]?.focus({ preventScroll: true });
    timeline.children[number - episode.turns[0]?.number]?.scrollIntoView();
  }

  /** An episode is costly to read, so the server sends it only if it has changed. */
  async function load() {
    try {
      return (await query("timeline", { ...params, unless: episode?.stamp }, signal)) ?? episode;
    } catch (error) {
      if (error.code === "unknown_episode" && root.hasChildNodes()) return { code: error.code };
      throw error;
    }
  }

  function draw(data) {
    episode = data.id === undefined ? undefined : data;
    if (!episode) return (drawn.clear(), fill(top, failure(data)), fill(timeline), fill(foot));
    document.title = `${episode.id} · Terret`;
    fill(
      top,
      header(episode, () => refresh()),
      outline(episode, (number) => (remember({ ...params, turn: number }), jump(number))),
    );
    // A turn is drawn once, so what the reader has opened stays open. A slow one may arrive before later ones.
    episode.turns.forEach((turn, at) => {
      if (drawn.get(at) === turn.time) return;
      drawn.set(at, turn.time);
      if (timeline.children[at]) timeline.children[at].replaceWith(turnSection(turn, episode));
      else timeline.append(turnSection(turn, episode));
    });
    while (timeline.children.length > episode.turns.length) {
      timeline.lastChild.remove();
      drawn.delete(timeline.children.length);
    }
    const waiting =
      !drawn.size &&
      empty("episodes", "No turns yet", "This episode has a reward, and no request has named it so far.");
    const closing =
      episode.closing.length > 0 &&
      h("section.turn", h("header", h("h2", "After the last turn")), h(".events", messageRows(episode.closing)));
    fill(foot, waiting, closing, pager(episode));
  }

  const foot = h(".timeline");
  const refresh = await live({ load, draw, seconds: 3, signal });
  fill(root, crumb(), top, timeline, foot);
  onArrival(() => jump(Number(params.turn)));
}

/** Leads back to the page that the reader came from, as it was left. */
function crumb() {
  const { from } = view();
  const onclick = (event) => event.ctrlKey || event.metaKey || event.shiftKey || returnTo(from);
  return h("a.crumb", { href: from?.address ?? link("episodes"), onclick }, from?.title ?? "Episodes");
}

function header(episode, redraw) {
  const { turns, outline, owner } = episode;
  const other = (name) => h("a", { href: episodeLink(name, owner) }, name);
  const served = turns.some((turn) => turn.status);
  return [
    heading(
      episode.id,
      null,
      liveMark(),
      verdict(episode, redraw),
      h(
        "button.button",
        { onclick: reporting(() => confirmDeletion(episode)), title: "Delete", "aria-label": "Delete" },
        icon("trash"),
      ),
    ),
    facts([
      ["Task", episode.task && h("a", { href: link("episodes", { task: episode.task, period: "all" }) }, episode.task)],
      ["Client", owner !== "default" && owner],
      ["Model", [...new Set(turns.map((turn) => turn.model))].filter(Boolean).join(", ")],
      ["Policies", [...new Set(turns.flatMap((turn) => turn.policies))].join(", ")],
      ["Turns", count(outline.length)],
      ["Extra calls", served && count(episode.extra_calls)],
      ["Tokens", episode.tokens > 0 && compact(episode.tokens)],
      ["Reward", episode.reward !== null && rounded(episode.reward)],
      ["Started", served && moment(episode.started)],
      ["Lasted", served && episode.ended > episode.started && duration(episode.ended - episode.started)],
      ["Source", episode.imported && "Imported"],
      ["Trial", episode.held_out && "Held out"],
      ["Parent", episode.parent && other(episode.parent)],
      ["Subagents", episode.subagents.length > 0 && episode.subagents.map((name, at) => [at > 0 && ", ", other(name)])],
    ]),
  ];
}

function verdict(episode, redraw) {
  const button = (tone, label, value) => {
    const onclick = reporting(async () => {
      const rate = (reward) => command("reward", { episode: episode.id, owner: episode.owner, reward }).finally(redraw);
      const { replaced } = await rate(value);
      const was = replaced === null || replaced === value ? "" : ` in place of ${replaced}`;
      toast(`Marked ${tone}, with a reward of ${value}${was}`, "good", () => rate(replaced));
    });
    const pressed = episode.reward !== null && episode.reward >= SUCCESS === value >= SUCCESS;
    const attributes = {
      onclick,
      "aria-pressed": String(pressed),
      "data-tone": tone,
      "data-shortcut": tone[0],
      "data-key": tone,
    };
    return h("button", attributes, icon(tone), label);
  };
  return h(
    ".segments",
    { role: "group", "aria-label": "How did it go?" },
    button("good", "Good", 1),
    button("bad", "Bad", 0),
  );
}

async function confirmDeletion(episode) {
  const { subagents, questions, answers, runs } = await query("deletion", {
    episode: episode.id,
    owner: episode.owner,
  });
  const others = [
    subagents > 0 && plural(subagents, "subagent"),
    runs > 0 && `${plural(runs, "run")} of evolve or review on the Failures and Proposals pages, which may quote it`,
    questions > 0 && `${plural(questions, "review question")} quoting it`,
    ...answers.map((rule) => ["This saved answer:", h("blockquote", rule)]),
  ].filter(Boolean);
  const loss = [
    h("p", "Its turns and its reward leave the store for good. The overview's counts stay."),
    others.length > 0 &&
      h(
        "div",
        h("b", "These are deleted with it"),
        h(
          "ul.losses",
          others.map((each) => h("li", each)),
        ),
      ),
  ];
  confirmLoss("Delete this episode?", loss, "Delete", async () => {
    await forget(episode);
    const { from } = view();
    returnTo(from);
    location.replace(from?.address ?? link("episodes"));
    document.querySelector("dialog")?.close();
    toast("Deleted");
  });
}

/** A cell for each turn, in the colours of the layers that stepped in. */
function outline({ outline, turns, id, owner }, jump) {
  if (outline.length < 2 || !outline.some((layers) => layers.length)) return null;
  const cell = (layers, at) => {
    const title = `Turn ${at + 1}${layers.length ? ": " : ""}${layers.map((layer) => LAYERS[layer]).join(", ")}`;
    const onclick = (event) => turns.some(({ number }) => number === at + 1) && (event.preventDefault(), jump(at + 1));
    const attributes = { href: episodeLink(id, owner, at + 1), title, "aria-label": title, tabindex: -1, onclick };
    return h(
      "a",
      attributes,
      layers.map((layer) => h("i", { "data-layer": layer })),
    );
  };
  const key = [...new Set(outline.flat())].map((layer) =>
    h("span", { "data-layer": layer }, h("i.dot"), LAYERS[layer]),
  );
  return h(".outline", h("nav", { "aria-label": "Turns" }, outline.map(cell)), h(".legend", key));
}

function pager({ turns, outline, id, owner }) {
  if (turns.length === outline.length) return null;
  const [first, last] = [turns[0].number, turns.at(-1).number];
  const page = (text, turn) => h("a.button", { href: episodeLink(id, owner, turn) }, text);
  return h(
    ".pager",
    h("span.soft", `Turns ${first} to ${last} of ${count(outline.length)}`),
    first > 1 && page("Earlier", first - 1),
    last < outline.length && page("Later", last + 1),
  );
}
