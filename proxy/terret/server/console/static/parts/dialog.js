// Things that stand over the page.

import { h } from "terret/dom.js";
import { icon } from "terret/parts/icons.js";

export function dialog(title, ...content) {
  const close = h("button.tool", { "aria-label": "Close", onclick: () => element.close() }, icon("bad"));
  const element = h(
    "dialog",
    { "aria-label": title, onclose: () => element.remove() },
    h("header", h("h2", title), close),
    content,
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** Asks before something is lost. `work` runs if the answer is the button that says `action`. */
export function confirmLoss(title, content, action, work) {
  const onclick = reporting(async () => {
    await work();
    box.close();
  });
  const keep = h("button.button", { onclick: () => box.close(), autofocus: true }, "Keep it");
  const box = dialog(title, h(".stack", content), h("footer", keep, h("button.button.danger", { onclick }, action)));
}

/** With `undo`, it stays longer and has a button for that. */
export function toast(text, tone = "good", undo = null) {
  document.querySelector(".toast")?.remove();
  const onclick = reporting(async () => {
    await undo();
    toast("Undone");
  });
  const element = h(
    ".toast",
    { role: tone === "bad" ? "alert" : "status", "data-tone": tone },
    h("i.dot"),
    text,
    undo && h("button.more", { onclick }, "Undo"),
  );
  (document.querySelector("dialog[open]") ?? document.body).append(element);
  setTimeout(() => element.remove(), undo || tone !== "good" ? 15_000 : 3000);
}

/** A handler that runs one piece of work at a time, and says what went wrong if anything does. */
export function reporting(work) {
  let busy = false;
  return async (...given) => {
    if (busy) return;
    busy = true;
    await work(...given).catch((error) => toast(error.message, "bad"));
    busy = false;
  };
}

/** The first click may have put another button under the pointer, which nobody meant to press. */
export function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button.button")) return;
  event.preventDefault();
  event.stopPropagation();
}
