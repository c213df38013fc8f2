// Signing in, and showing the page that the address names.

import { hasToken, keepToken } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { onKey } from "terret/keys.js";
import { approvalsPage, waitingCount } from "terret/pages/approvals.js";
import { episodePage } from "terret/pages/episode.js";
import { episodesPage } from "terret/pages/episodes.js";
import { failuresPage } from "terret/pages/failures.js";
import { learningPage } from "terret/pages/learning.js";
import { overviewPage } from "terret/pages/overview.js";
import { policiesPage } from "terret/pages/policies.js";
import { proposalsPage } from "terret/pages/proposals.js";
import { reviewPage } from "terret/pages/review.js";
import { signInPage } from "terret/pages/signin.js";
import { skillsPage } from "terret/pages/skills.js";
import { ignoreSecondClick } from "terret/parts/dialog.js";
import { failure } from "terret/parts/empty.js";
import { sidebar } from "terret/parts/sidebar.js";
import { here } from "terret/route.js";
import { applyTheme } from "terret/theme.js";
import { enter } from "terret/view.js";

const PAGES = new Map([
  ["overview", { title: "Overview", draw: overviewPage }],
  ["episodes", { title: "Episodes", draw: episodesPage }],
  ["episode", { title: "Episode", draw: episodePage, under: "episodes" }],
  ["policies", { title: "Policies", draw: policiesPage }],
  ["skills", { title: "Skills", draw: skillsPage }],
  ["failures", { title: "Failures", draw: failuresPage }],
  ["proposals", { title: "Proposals", draw: proposalsPage }],
  ["review", { title: "Review", draw: reviewPage }],
  ["approvals", { title: "Approvals", draw: approvalsPage, count: waitingCount }],
  ["learning", { title: "Learning", draw: learningPage }],
]);

let session;
let visit;

function takeToken() {
  const [, token] = location.hash.match(/^#token=(.+)$/s) ?? [];
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  keepToken(new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token"));
}

function start({ refused } = {}) {
  session?.running.abort();
  visit?.abort();
  session = undefined;
  if (!hasToken()) return void signInPage(refused, start);
  const running = new AbortController();
  session = { running, main: h("main", { tabindex: -1 }), bar: sidebar(PAGES, running.signal) };
  fill(document.body, h(".frame", session.bar.element, session.main));
  show();
}

async function show() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const { page, params } = here();
  const name = PAGES.has(page) ? page : "overview";
  const { title, draw, under } = PAGES.get(name);
  const { main, bar } = session;
  const root = h(".page", { "data-page": name });
  const arrivals = [];
  const view = enter(name, title);
  document.querySelector("dialog")?.close();
  document.title = `${title} · Terret`;
  bar.mark(under ?? name);
  main.ariaBusy = "true";
  try {
    await draw({ root, params, signal, onArrival: (work) => arrivals.push(work) });
  } catch (error) {
    fill(root, failure(error, show));
  }
  if (signal.aborted) return;
  fill(main, root);
  main.ariaBusy = "false";
  if (!main.contains(document.activeElement)) main.focus({ preventScroll: true });
  scrollTo(0, view.scroll ?? 0);
  if (view.scroll === undefined) arrivals.forEach((work) => work());
  view.shown = true;
}

addEventListener("hashchange", () => {
  takeToken();
  if (session) show();
  else start();
});
addEventListener("signedout", (event) => start(event.detail));
addEventListener("keydown", onKey);
addEventListener("click", ignoreSecondClick, { capture: true });
history.scrollRestoration = "manual"; // the browser would try before the page has been loaded
applyTheme();
takeToken();
start();
