// The keyboard. A page takes part by marking its elements with `data-stop` (for j and k) or `data-shortcut`.

import { h } from "terret/dom.js";
import { dialog } from "terret/parts/dialog.js";
import { switchTheme } from "terret/theme.js";

const HELP = [
  ["1 – 9", "Go to a page"],
  ["j k", "Next or previous row or turn"],
  ["Enter", "Open it"],
  ["/", "Search"],
  ["n p", "Next or previous turn that Terret changed"],
  ["g b", "Mark the episode good or bad"],
  ["s", "Save this turn as a test"],
  ["t", "Switch between light and dark"],
  ["?", "Show this list"],
];

const ACTIONS = {
  j: () => step("[data-stop]", 1),
  k: () => step("[data-stop]", -1),
  n: () => step("[data-stop=changed]", 1),
  p: () => step("[data-stop=changed]", -1),
  t: switchTheme,
  "?": showKeys,
};

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.closest("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const selector = `[data-shortcut="${CSS.escape(event.key)}"]`;
  const stop = event.target.closest("[data-stop]");
  const target = stop?.querySelector(selector) ?? document.querySelector(`${selector}:not([data-stop] *)`);
  if (target?.matches("input")) target.select();
  else if (target) target.click();
  else if (Object.hasOwn(ACTIONS, event.key)) ACTIONS[event.key]();
  else return;
  event.preventDefault();
}

export function showKeys() {
  const keys = (text) => text.split(" ").map((key) => (key === "–" ? key : h("kbd", key)));
  dialog(
    "Keyboard",
    h(
      "dl.keys",
      HELP.map(([text, meaning]) => [h("dt", keys(text)), h("dd", meaning)]),
    ),
  );
}

function step(selector, direction) {
  const from = document.activeElement.closest("[data-stop]");
  const side = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = [...document.querySelectorAll(selector)].filter((stop) =>
    from ? from.compareDocumentPosition(stop) & side : stop.getBoundingClientRect().bottom > 0,
  );
  const next = direction > 0 || !from ? beyond[0] : beyond.at(-1);
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.matches("a") ? "nearest" : "start" });
}
