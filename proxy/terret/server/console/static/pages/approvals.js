// The calls that wait for a person, and the latest decisions.

import { send } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { ago } from "terret/format.js";
import { live, liveMark } from "terret/live.js";
import { approvalCard, statusBadge, visible } from "terret/parts/approval.js";
import { yamlCode } from "terret/parts/code.js";
import { empty } from "terret/parts/empty.js";
import { badge, heading } from "terret/parts/widgets.js";
import { link, remember } from "terret/route.js";

const EXAMPLE = `guards:
  - name: large-refunds
    tool: refund
    when: args.amount > 100
    effect: approve
    say: A manager decides.`;

const list = async (status, signal) => (await send("GET", `approvals?status=${status}`, { signal })).approvals;

export async function approvalsPage({ root, params, signal }) {
  const rows = h("nav.rows", { "aria-label": "Approvals" });
  const detail = h("div");
  const body = h("div");
  const layout = h(".review.approvals", rows, detail);
  // Once a call is shown, only the person puts another in its place. Otherwise a click could approve one unread.
  let chosen = params.approval;
  let drawn;

  async function load() {
    const [pending, ended] = await Promise.all([list("pending", signal), list("ended", signal)]);
    const all = [...pending.filter(({ id }) => !ended.some((each) => each.id === id)), ...ended];
    if (!chosen || all.some(({ id }) => id === chosen)) return all;
    const older = send("GET", `approvals/${encodeURIComponent(chosen)}`, { signal });
    return all.concat(await older.catch((error) => (error.status === 404 ? [] : Promise.reject(error))));
  }
  function draw(all) {
    if (!chosen && (chosen = all.find(({ status }) => status === "pending")?.id)) remember({ approval: chosen });
    if (!all.length && !chosen) {
      const text = "A call comes here when a guard such as this one asks for approval.";
      return void fill(body, empty("approvals", "Nothing is waiting", text, yamlCode(EXAMPLE)));
    }
    if (!body.contains(layout)) fill(body, layout);
    const current = all.find(({ id }) => id === chosen);
    fill(
      rows,
      all.map((approval) => row(approval, approval === current)),
    );
    // The card is left alone while its call waits, since someone may be typing in it.
    const state = JSON.stringify([current?.id, current?.status, current?.released]);
    if (state !== drawn) fill(detail, current ? approvalCard(current, () => refresh()) : nothing(chosen));
    drawn = state;
  }
  const refresh = await live({ load, draw, seconds: 1, signal });
  fill(root, heading("Approvals", "Calls that a guard holds until a person decides.", liveMark()), body);
}

function nothing(chosen) {
  return chosen
    ? empty("search", "No such approval", "It may have been deleted, or be on a server with another store.")
    : empty("approvals", "Nothing is waiting", "The next call that needs approval appears here.");
}

function row(approval, current) {
  const { id, tool, guard, created } = approval;
  return h(
    "a.row",
    { href: link("approvals", { approval: id }), "aria-current": current && "true", "data-stop": "", "data-key": id },
    h(".subject", h("b", visible(tool)), h("small", h("span", `${guard} · ${ago(created)}`))),
    statusBadge(approval),
  );
}

/** For the sidebar, so that a call that waits is seen from every page. */
export function waitingCount(signal) {
  const element = h("span.waiting");
  const load = () =>
    list("pending", signal).then(
      ({ length }) => length,
      () => 0,
    );
  live({ load, draw: (count) => fill(element, count > 0 && badge(count, "warn")), seconds: 4, signal, marked: false });
  return element;
}
