// The controller's choice: which actions the rules allowed, the chance that each had, and what it saw.

import { h } from "terret/dom.js";
import { rounded } from "terret/format.js";
import { badge, disclosure } from "terret/parts/widgets.js";

const ACTIONS = ["call", "retry", "check", "escalate"];

export function decisionRow(decision, shadow) {
  const { action, allowed, probability, controller, advice, features } = decision;
  const explored = allowed.length > 1 && probability < 1 / allowed.length;
  // Only the chosen action's chance is stored. The others share the rest evenly, unless one of them was preferred.
  const others = explored && allowed.length > 2 ? null : (1 - probability) / (allowed.length - 1);
  const option = (name) => {
    const state = !allowed.includes(name) ? "masked" : name === action ? "chosen" : "allowed";
    const chance = { masked: null, chosen: probability, allowed: others }[state];
    const title = { masked: "The rules forbade this", chosen: "Chosen", allowed: "Allowed, and not chosen" }[state];
    return h(
      "span.action",
      { "data-state": state, title },
      h(state === "masked" ? "s" : "b", name.toUpperCase()),
      chance !== null && h("small", `${rounded(100 * chance)}%`),
    );
  };
  const summary = [
    h("span.actions", ACTIONS.filter((name) => name !== "escalate" || allowed.includes(name)).map(option)),
    h("span", allowed.length ? `by ${controller}` : "No attempts were left"),
    shadow && action !== "call" && badge("In shadow: not applied"),
    explored && badge("Explored", "info"),
    advice && advice !== action && badge(`The shadow controller would ${advice.toUpperCase()}`),
  ];
  const feature = ([name, value]) => h("li", name, h("b", rounded(value)));
  return h(
    ".decision",
    disclosure(summary, () => h("ul.features", { "aria-label": "Features" }, Object.entries(features).map(feature))),
  );
}
