// One episode: its facts, a verdict on it, and its turns.

import { forget, query, reward } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { compact, count, duration, moment, rounded } from "terret/format.js";
import { live } from "terret/live.js";
import { dialog, reporting, toast } from "terret/parts/dialog.js";
import { empty } from "terret/parts/empty.js";
import { icon } from "terret/parts/icons.js";
import { messageRows } from "terret/parts/messages.js";
import { turnSection } from "terret/parts/turn.js";
import { facts, heading, SUCCESS } from "terret/parts/widgets.js";
import { episodeLink, link, remember } from "terret/route.js";
import { LAYERS } from "terret/words.js";

const ACTIVE_SECONDS = 600;

export async function episodePage({ root, params, signal, onArrival }) {
  const [top, timeline] = [h(".stack"), h(".timeline")];
  const drawn = new Map();
  let episode;

  function jump(number) {
    drawn.get(number)?.focus({ preventScroll: true });
    drawn.get(number)?.scrollIntoView();
  }

  function draw(data) {
    episode = data;
    document.title = `${episode.id} · Terret`;
    fill(
      top,
      header(episode, draw),
      outline(episode, (number) => (remember({ ...params, turn: number }), jump(number))),
    );
    // Turns are only ever added, so what the reader has opened stays open.
    for (const turn of episode.turns.filter(({ number }) => !drawn.has(number))) {
      timeline.append(drawn.set(turn.number, turnSection(turn, episode)).get(turn.number));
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
  const wanted = () => episode.updated === null || Date.now() / 1000 - episode.updated < ACTIVE_SECONDS;
  await live({ load: () => query("timeline", params, signal), draw, seconds: 3, signal, wanted });
  fill(root, h("a.crumb", { href: link("episodes") }, "Episodes"), top, timeline, foot);
  onArrival(() => jump(Number(params.turn)));
}

function header(episode, redraw) {
  const { turns, outline, owner } = episode;
  const other = (name) => h("a", { href: episodeLink(name, owner) }, name);
  const served = turns.some((turn) => turn.status);
  return [
    heading(
      episode.id,
      null,
      verdict(episode, redraw),
      h(
        "button.button",
        { onclick: () => confirmDeletion(episode), title: "Delete", "aria-label": "Delete" },
        icon("trash"),
      ),
    ),
    facts([
      ["Task", episode.task && h("a", { href: link("episodes", { task: episode.task }) }, episode.task)],
      ["Owner", owner !== "default" && owner],
      ["Model", [...new Set(turns.map((turn) => turn.model))].filter(Boolean).join(", ")],
      ["Policies", [...new Set(turns.flatMap((turn) => turn.policies))].join(", ")],
      ["Turns", count(outline.length)],
      ["Extra calls", served && count(episode.extra_calls)],
      ["Tokens", episode.tokens > 0 && compact(episode.tokens)],
      ["Reward", episode.reward !== null && rounded(episode.reward)],
      ["Started", served && moment(episode.started)],
      ["Lasted", served && outline.length > 1 && duration(episode.updated - episode.started)],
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
      await reward(episode, value);
      redraw({ ...episode, reward: value });
      const was = episode.reward === null || episode.reward === value ? "" : ` in place of ${episode.reward}`;
      toast(`Marked ${tone}, with a reward of ${value}${was}`);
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

function confirmDeletion(episode) {
  const onclick = reporting(async () => {
    await forget(episode);
    box.close();
    location.replace(link("episodes"));
    toast("Deleted");
  });
  const box = dialog(
    "Delete this episode?",
    h("p", "Its turns, its reward and its subagents leave the store for good. The overview's counts stay."),
    h(
      "footer",
      h("button.button", { onclick: () => box.close(), autofocus: true }, "Keep it"),
      h("button.button.danger", { onclick }, "Delete"),
    ),
  );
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
