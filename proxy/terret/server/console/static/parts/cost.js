// What was spent: by model, for each success, and on Terret's extra calls beside what they gained.

import { h } from "terret/dom.js";
import { count, plural } from "terret/format.js";
import { card, facts, table } from "terret/parts/widgets.js";
import { link } from "terret/route.js";

const amount = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 2,
  roundingPriority: "morePrecision",
});

function money({ cost, at_least }) {
  if (cost !== null) return amount.format(cost);
  return at_least ? `At least ${amount.format(at_least)}` : "Unknown";
}

export function costCard({ total, extra, models, per_success, harnessed, held_out }, served) {
  const row = ([model, spend]) => [model || "Not named", count(spend.calls), money(spend)];
  const gain = (figure, unit) => h("a", { href: link("episodes", { figure }) }, plural(served[figure], unit));
  const gained = [gain("retried_valid", "valid call"), " and ", gain("checked_changed", "changed draft")];
  const unpriced = `${plural(total.unpriced_calls, "call")} had no price, or no usage from the server. Prices go in the config file.`;
  if (total.cost === null && !total.at_least) return card("Cost", null, h("p.footnote", unpriced));
  return card(
    "Cost",
    null,
    facts([
      ["In all", money(total)],
      ["For each success", money(per_success)],
      [
        "For each success, with Terret and held out",
        held_out.cost !== null && `${money(harnessed)} and ${money(held_out)}`,
      ],
      ["Terret's extra calls", extra.calls > 0 && [money(extra), ", for ", gained]],
    ]),
    table(["Model", "Calls", "Cost"], Object.entries(models).map(row)),
    total.unpriced_calls > 0 && h("p.footnote", unpriced),
  );
}
