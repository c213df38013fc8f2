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

export function toast(text, tone = "good") {
  document.querySelector(".toast")?.remove();
  const element = h(".toast", { role: tone === "bad" ? "alert" : "status", "data-tone": tone }, h("i.dot"), text);
  (document.querySelector("dialog[open]") ?? document.body).append(element);
  setTimeout(() => element.remove(), tone === "bad" ? 8000 : 3000);
}

/** A handler that says what went wrong, if anything does. */
export const reporting = (work) => (event) => work(event).catch((error) => toast(error.message, "bad"));
