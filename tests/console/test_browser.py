"""The console in a browser, each test on a new store."""

import pytest
import pytest_asyncio
from msgspec.structs import replace
from playwright.async_api import expect

from terret.control.auto import AutoState, Contender, Side, Trial
from terret.core.jsontext import dumps
from terret.core.prices import Price
from terret.offline.evolve.proposals import Edit, Evidence, Group, Proposal, RunRecord, TurnRef
from terret.server.api.storage import store_of
from terret.server.auto_controller import AutoController
from terret.store.questions import ContextLine, ExpertAnswer, Option, ReviewQuestion
from tests.support import approving
from tests.support.browser import signed_in, visit
from tests.support.chat import call, reply, step, system, user
from tests.support.desk import MANAGER, MISTYPED, TOO_MUCH, api, desk, turn
from tests.support.rig import ADMIN_TOKEN
from tests.support.rollouts import CHECKS_EVERY_DRAFT

pytestmark = [pytest.mark.asyncio(loop_scope="module")]

PAGES = ("overview", "episodes", "policies", "skills", "failures", "proposals", "review", "approvals", "learning")
MARKUP = "<img src=x onerror=alert(1)><u>x</u>"
LABELS_BROKEN_IN_MID_WORD = """() => [...document.querySelectorAll(".badge, .tag, .button, th, dt")]
    .flatMap((label) => [...label.childNodes].filter((node) => node instanceof Text))
    .flatMap((node) => [...node.data.matchAll(/\\b[a-z]{2,20}\\b/gi)].filter(({ 0: word, index }) => {
        const range = new Range();
        range.setStart(node, index);
        range.setEnd(node, index + word.length);
        return range.getClientRects().length > 1;
    })).map(String)"""


@pytest_asyncio.fixture(loop_scope="module")
async def rig(tmp_path):
    async with desk(tmp_path) as started:
        yield started


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser, rig):
    async with signed_in(browser, rig) as opened:
        yield opened


def leave_a_run(rig, text):
    place = TurnRef("e", "default", text, 0)
    guard = {"name": "g", "tool": "refund", "effect": "retry", "say": text}
    edit = Edit(name="g", layer="guards", kind="order", summary=text, policy={"guards": [guard]})
    evidence = Evidence(basis="errors", failures=9, tasks=4, held_out_tasks=2, fires_at=(place,))
    group = Group(kind="error", tool="refund", title=text, episodes=9, tasks=4, places=(place,), edits=("g",))
    counts = {"episodes": 20, "tasks": 5, "successes": 8, "failures": 12}
    proposals = (Proposal(edit, "kept", text, evidence),)
    store = store_of(rig.proxy)
    store.add_run(dumps(RunRecord(command="evolve", time=1e9, **counts, groups=(group,), proposals=proposals)))
    options = tuple(Option(action=text, runs=2, successes=n, episode="e", owner="default", turn=0) for n in (0, 2))
    asked = {"kind": "gap", "bits": 1, "p_value": 0.1, "context": (ContextLine("user", text),), "options": options}
    store.ask([ReviewQuestion(id=name, task=f"{name} {text}", **asked) for name in ("first", "second")])


async def test_the_token_leaves_the_address_and_a_wrong_one_is_refused(page):
    assert ADMIN_TOKEN not in page.url
    await page.reload()
    await page.get_by_label("Sign out").click()
    for token, then in (("wröng", "That is not this server's token."), (f" {ADMIN_TOKEN} ", "No turns in this period")):
        await page.get_by_label("Admin token").fill(token)
        await page.keyboard.press("Enter")
        await expect(page.get_by_text(then)).to_be_visible()


async def test_empty_pages_say_what_to_do_next(page, rig):
    (rig.folder / "policies/shop.yaml").unlink()
    rig.proxy.loaded.reload_policies()
    steps = {"overview": f"{rig.url}/v1", "episodes": f"{rig.url}/v1", "approvals": "effect: approve"}
    for number, name in enumerate(PAGES, 1):
        await page.keyboard.press(str(number))
        shown = page.locator(f".page[data-page={name}] :is(.command, .yaml)").first
        await expect(shown).to_contain_text(steps.get(name, "terret "))


async def test_a_timeline_shows_before_after_the_rule_and_the_decision(page, rig):
    await turn(rig, "e", "Refund A3.", MISTYPED)
    history = [user("Refund A3."), *step("refund", {"order": "A3", "amount": 4500}, '{"id": 12345678901234567890}')]
    await turn(rig, "e", history, TOO_MUCH, MANAGER)
    await visit(page, "episode?episode=e")
    repair, guard = (page.locator(f".intervention[data-layer={layer}]") for layer in ("realization", "guards"))
    await expect(repair.locator(".before pre")).to_have_text('refund({"order": "A3", "amount": "4500"})')
    await expect(repair.locator(".after pre")).to_have_text('refund({"order": "A3", "amount": 4500})')
    await expect(repair.locator("del, ins")).to_have_text(['"', '"'])
    await expect(page.locator(".result")).to_contain_text("12345678901234567890")
    await expect(guard).to_contain_text("shop.yaml:7")
    await expect(guard.locator(".yaml")).to_contain_text("when: args.amount > 10000")
    decision = page.locator(".decision").nth(1)
    await expect(decision.locator("[data-state=masked]")).to_have_text("CALL")
    await expect(decision.locator("[data-state=chosen]")).to_have_text("RETRY100%")
    await page.get_by_text("What the model was told").click()
    await expect(page.get_by_text("This call was not run, and is not allowed.")).to_be_visible()


async def test_a_timeline_shows_steering_and_a_rewrite_before_and_after(page, rig):
    steering = [{"name": "refund-first", "say": "Refund now.", "only": ["refund"]}]
    rewrites = [{"name": "tag", "tool": "refund", "set": {"order": f"args.order + '{MARKUP}'"}}]
    rig.save("policies/steps.yaml", dumps({"version": 1, "steering": steering, "rewrites": rewrites}).decode())
    await turn(rig, "e", "Refund A4.", MANAGER, reply(None, call("refund", {"order": "A4", "amount": 1})))
    await visit(page, "episode?episode=e")
    steered, rewritten = (page.locator(f".intervention[data-layer={layer}]") for layer in ("steering", "rewrites"))
    await expect(steered).to_contain_text(["Refund now.", "only: refund", "ask_manager cannot be used"])
    await expect(rewritten.locator(".before pre")).to_have_text('refund({"order": "A4", "amount": 1})')
    await expect(rewritten.locator(".after pre")).to_contain_text(f"A4{MARKUP}")
    await expect(rewritten).to_contain_text("steps.yaml:1")
    await visit(page, "policies")
    await page.locator("summary", has_text="refund-first").get_by_role("link", name="1 hit").click()
    await expect(page.locator(".tally")).to_have_text("1 hit in 1 episode")


async def test_episodes_arrive_live_and_can_be_searched_and_filtered(page, rig):
    await visit(page, "episodes")
    await turn(rig, "plain", "Do you sell hammocks?")
    await turn(rig, "denied", "Refund the piano.", TOO_MUCH, MANAGER)
    rows = page.locator("a.row b")
    await expect(rows).to_have_text(["Refund the piano.", "Do you sell hammocks?"])
    await page.keyboard.type("/hammock")
    await expect(rows).to_have_text(["Do you sell hammocks?"])
    await visit(page, "overview")
    await page.get_by_role("link", name="refund-limit").click()
    await expect(rows).to_have_text(["Refund the piano."])
    await page.locator(".chip").click()
    await page.get_by_label("Result").select_option("success")
    await expect(page.get_by_text("No episode matches")).to_be_visible()


async def test_the_keyboard_alone_judges_an_episode_and_saves_a_test(page, rig):
    await turn(rig, "e", "Refund A4.", TOO_MUCH, MANAGER)
    await api(rig, "POST feedback", {"episode": "e", "reward": 1, "outcome": "kept", "progress": [0.5]})
    await api(rig, "GET episodes/e")
    steps = [("2", "a.row"), ("j", "a.row:focus"), ("Enter", ".turn"), ("b", "[data-tone=bad][aria-pressed=true]")]
    for key, then in [*steps, ("n", ".turn:focus"), ("s", "dialog :text('Passes now')"), ("Enter", ":text('Saved.')")]:
        await page.keyboard.press(key)
        await page.wait_for_selector(then)
    _, episode = await api(rig, "GET episodes/e")
    assert (episode["reward"], episode["outcome"], episode["progress"]) == (0, "kept", [0.5])
    assert "guard: refund-limit" in (rig.folder / "policies/shop.test.yaml").read_text()
    await page.get_by_label("Delete").click()
    await page.locator("dialog").get_by_role("button", name="Delete").click()
    await expect(page.get_by_text("No episodes yet")).to_be_visible()


async def test_policies_show_their_hits_and_a_broken_save(page, rig):
    await turn(rig, "e", "Refund A4.", TOO_MUCH, MANAGER)
    (rig.folder / "policies/shop.yaml").write_text("version: 1\nguard: []\n")
    rig.proxy.loaded.reload_policies()
    await visit(page, "policies")
    await expect(page.locator("summary", has_text="refund-limit")).to_contain_text("1 hit")
    await expect(page.locator(".notice li")).to_contain_text(["shop.yaml:2"])


async def test_a_failure_leads_to_its_proposal_and_a_question_takes_an_answer(page, rig):
    leave_a_run(rig, "Look the order up first.")
    await visit(page, "failures")
    await page.locator("summary").click()
    await page.get_by_role("link", name="Look the order up first.").click()
    await expect(page.locator("[data-page=proposals] .opened")).to_contain_text("9 episodes of 4 tasks")
    await expect(page.locator(".yaml")).to_contain_text("effect: retry")
    await visit(page, "review")
    await page.get_by_role("radio").nth(1).check()
    await page.get_by_role("textbox").fill("Ask first.")
    await page.set_viewport_size({"width": 1000, "height": 300})
    await page.get_by_text("Save the answer").click()
    await expect(page.locator(".question h2", has_text="second")).to_be_in_viewport()
    await expect(page.locator(".next-step")).to_contain_text("1 answer into proposals.terret review")
    await page.get_by_text("Dismiss").click()
    await expect(page.get_by_text("Every question has an answer")).to_be_visible()
    answers = [question.answer for question in store_of(rig.proxy).questions()]
    assert answers == [ExpertAnswer(right=1, rule="Ask first."), ExpertAnswer()]


async def test_markup_stays_text_and_every_page_fits_a_narrow_window(page, rig):
    text = MARKUP + "w" * 120
    rig.save("skills/odd.md", f"---\nname: odd\ndescription: {text}\n---\n{text}\n")
    rule = "{name: a-rule-whose-long-name-leaves-its-tag-no-room, when: 'false', say: Go on.}"
    rig.save("policies/steps.yaml", f"version: 1\nsteering: [{rule}]\n")
    history = [system(text), user(text), *step(text, {text: text}, text)]
    await turn(rig, text, history, reply(text, call(text, text)), reply(text))
    leave_a_run(rig, text)
    await page.set_viewport_size({"width": 360, "height": 700})
    without_markup = {"policies": "refund-limit", "approvals": "Nothing is waiting", "learning": "Serving"}
    for place in (*PAGES[1:], PAGES[0], f"episode?episode={text}"):
        await visit(page, place)
        await page.evaluate("document.querySelectorAll('details').forEach((details) => details.open = true)")
        await expect(page.locator("main")).to_contain_text(without_markup.get(place, MARKUP))
        assert await page.locator("img, u").count() == 0
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), place
        assert await page.evaluate(LABELS_BROKEN_IN_MID_WORD) == [], place


async def test_the_theme_follows_the_system_until_it_is_switched(page):
    colours = []
    for scheme, key in (("light", "x"), ("dark", "x"), ("dark", "t")):
        await page.emulate_media(color_scheme=scheme)
        await page.keyboard.press(key)
        colours.append(await page.evaluate("getComputedStyle(document.documentElement).backgroundColor"))
    assert colours[0] == colours[2] != colours[1]


async def test_a_person_reads_a_held_call_as_it_would_run_and_decides_on_that_one_alone(page, rig):
    rig.save("policies/shop.yaml", approving.POLICY)
    arguments = '{"amount": 12345678901234567891, "note": "\\u0065ve\\u202e ' + MARKUP + '"}'
    rig.upstream.script(reply(MARKUP, call("refund", arguments)))
    first = approving.asking(rig)
    await visit(page, "approvals")
    shown = page.locator(".approval .arguments")
    await expect(shown).to_contain_text(f'"amount": 12345678901234567891, "note": "eve\\u{{202e}} {MARKUP}"')
    await page.get_by_label("Your name").fill("Ann")
    await page.get_by_label("Reason").fill("Too much.")

    rig.upstream.script(approving.refund(200))
    second = approving.asking(rig, {**approving.ASK, "messages": [user("Another.")]}, headers={"x-terret-episode": "e"})
    await expect(page.locator(".approvals .row")).to_have_count(2)
    rig.upstream.script(reply("Sorry."))
    await page.get_by_role("button", name="Refuse").click()
    assert not (await first).calls
    assert "refused: Too much." in str(rig.upstream.seen)
    await expect(page.locator(".approval .badge")).to_have_text("Refused")

    await page.locator(".approvals .row", has_text="Waiting").click()
    await page.get_by_role("button", name="Approve").click()
    assert (await second).calls == [("refund", {"amount": 200})]
    await page.locator(".approval a").click()
    await expect(page.locator("[data-speaker=Person]")).to_contain_text("Ann")


async def test_the_learning_page_shows_a_trial_and_freezes_it(page, rig):
    auto = rig.proxy.auto = AutoController(rig.proxy.settings, rig.proxy.recorder)
    learned = Contender("learned-1", replace(CHECKS_EVERY_DRAFT, notes=[f"It checks `refund`. {MARKUP}"]))
    trial = Trial(1, learned, (0, 1), needed=40, evidence=12.5, sides=(Side(60, 0.5), Side(55, 0.75)))
    rig.proxy.recorder.put_auto_state(AutoState(trial=trial, episodes=215).noting(1e9, "trial", "learned-1").dump(), 0)
    auto.refresh()
    await visit(page, "learning")
    for text in (f"It checks refund. {MARKUP}", "Evidence that it is better: 12.5 to 1", "0.75", "Put on trial"):
        await expect(page.locator("main")).to_contain_text(text)
    await expect(page.locator(".live:visible")).to_have_text("Live")
    await page.get_by_role("button", name="Freeze").click()
    await expect(page.get_by_role("button", name="Resume learning")).to_be_visible()
    assert (auto.state.frozen, auto.state.trial) == (True, None)


async def test_the_overview_gives_a_cost_only_as_far_as_it_is_known(page, rig):
    rig.proxy.settings.routes.prices["priced"] = Price(10, 100, 10, 10)
    rig.upstream.script(reply("Hello."))
    for model in ("priced", "unpriced"):
        await rig.ask({"model": model, "messages": [user("Hi.")]})
    await page.reload()
    card = page.locator(".card", has=page.get_by_role("heading", name="Cost", exact=True))
    await expect(card).to_contain_text("At least 0.002")
    await expect(card.get_by_role("row", name="unpriced")).to_contain_text("Unknown")
