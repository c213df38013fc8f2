"""The console in a browser, over days of traffic. These share a store and a tab, so each names its own episodes."""

import asyncio
import re
import shlex
import time

import pytest
import pytest_asyncio
from click.testing import CliRunner
from playwright.async_api import expect

from terret.cli.main import main
from terret.core.edits import Note
from terret.core.findings import Finding, Repair
from terret.core.jsontext import dumps
from terret.offline.evolve.out_folder import write_out
from terret.offline.evolve.proposals import Edit, Evidence, Group, Proposal, RunRecord, TurnRef, episode_places
from terret.server.api.storage import store_of
from terret.store.feedback import Feedback
from terret.store.options import StorageOptions
from terret.store.questions import ExpertAnswer, Option, ReviewQuestion
from terret.store.turn_totals import DAY
from tests.support.browser import signed_in, visit
from tests.support.chat import assistant, call, reply, step, system, user
from tests.support.desk import MANAGER, POLICY, TOO_MUCH, api, desk, turn
from tests.support.records import attempt, draft_from, record
from tests.support.runs import shop

pytestmark = [pytest.mark.asyncio(loop_scope="module")]

REFUND = assistant(None, call("refund", {"order": "A4"}))
DRAFT = draft_from(REFUND)
DENIED = attempt(DRAFT, "retry", [Finding("guards", "guard", "deny", "Too much.", 0, "refund-limit")])
LONG_AGO = time.time() - 40 * DAY
"""Episodes that a test deletes are from then, so that the other periods' counts still have all of theirs."""


def plain(name, text="Hello.", **settings):
    return record(name, [user(text)], assistant("Hi."), **settings)


def traffic():
    old, go = time.time() - 3 * DAY, [user("Go.")]
    yield record("old-denial", go, REFUND, attempts=(DENIED, DENIED), ending="denied", time=old)
    yield record("came-back", go, REFUND, attempts=(DENIED, DENIED), ending="denied", time=old)
    yield plain("came-back")
    yield from (plain(f"quiet-{n}", time=time.time() - 7200) for n in range(55))
    yield record("overcome", go, REFUND, attempts=(DENIED, attempt(DRAFT)), ending="mended")
    yield record("in-shadow", go, REFUND, attempts=(DENIED,), mode="shadow")
    yield record("cut-off", go, REFUND, released=None, ending="cut-off", status=422)
    yield record("failed", go, REFUND, {"model": ""}, attempts=(), released=None, ending="error", status=502)
    other = draft_from(assistant(None, call("ask_manager", {})))
    yield record("checked", go, REFUND, {"model": "large"}, attempts=(attempt(DRAFT, "check"), attempt(other)))
    for rule in ("", "repeat"):  # two rows of the overview, of one kind
        hint = Note(2, "Stop.", "regulation", "loop-hint", rule, 0)
        yield record("looped", [*go, *step("refund", {}, "no")], REFUND, edits=(hint,))
    for n in range(9):
        answer = assistant(None, call(f"tool_{n}", {}))
        yield record("repaired", go, answer, attempts=(attempt(draft_from(answer), repairs=[Repair("type", "", 0)]),))


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def rig(tmp_path_factory):
    async with desk(tmp_path_factory.mktemp("desk"), StorageOptions(days=0), allow_writes=True) as started:
        store = add(started, *traffic())
        for name, reward in (("old-denial", 1), ("overcome", 1), ("cut-off", 0)):
            store.feedback(Feedback(name, reward))
        yield started


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def page(browser, rig):
    async with signed_in(browser, rig) as opened:
        yield opened


def add(rig, *records):
    for each in records:
        rig.proxy.recorder.add(each)
    assert rig.proxy.recorder.flush(60)
    return store_of(rig.proxy)


def run_of(*proposals, **rest):
    counts = {"episodes": 80, "tasks": 5, "successes": 8, "failures": 72}
    return RunRecord(command="evolve", time=time.time(), **counts, proposals=proposals, **rest)


def guard_proposal(name, amount):
    guard = {"name": name, "tool": "refund", "when": f"args.amount == {amount}", "effect": "retry", "say": "Not that."}
    edit = Edit(name=name, layer="guards", kind="order", summary=f"Stop {amount}.", policy={"guards": [guard]})
    places = tuple(TurnRef(f"quiet-{n}", "default", "t", 0) for n in range(3))
    return Proposal(edit, "kept", "It holds.", Evidence(basis="errors", failures=3, tasks=1, fires_at=places))


def ask(rig, *names, episode="quiet-0"):
    where = {"runs": 2, "episode": episode, "owner": "default", "turn": 0}
    options = (Option(action="refund(amount=9)", successes=0, **where), Option(action="stop", successes=2, **where))
    asked = {"kind": "gap", "bits": 1, "p_value": 0.1, "context": (), "options": options}
    store_of(rig.proxy).ask([ReviewQuestion(id=name, task=name, **asked) for name in names])


def answer_to(rig, name):
    return next(question.answer for question in store_of(rig.proxy).questions() if question.id == name)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def numbers(text):
    return [int(each) for each in re.findall(r"\d+", text)]


async def run_command(locator):
    """Runs the command that the page shows, in this process."""
    words = shlex.split(await locator.locator("code").inner_text())
    return await asyncio.to_thread(CliRunner().invoke, main, words[1:], input="y\n", catch_exceptions=False)


# Every number opens its episodes.


async def follow(page, link):
    """Clicks, reads the list, and comes back."""
    await link.click()
    read = await read_list(page)
    await page.go_back()
    await page.wait_for_selector(".page:not([data-page=episodes])")
    return read


async def read_list(page):
    """The numbers over the list, to which its rows must add up, and its episodes."""
    await page.wait_for_selector("[data-page=episodes] .tally")
    texts = await page.evaluate(
        """() => [".tally", ".counted", "a.row small span", ".remark"]
            .map((selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent))"""
    )
    (tally,), rows, names, remarks = texts
    assert not remarks, tally
    *counted, episodes = numbers(tally)
    assert len(names) == min(episodes, 50)
    assert not rows or episodes > 50 or sum(sum(numbers(row)) for row in rows) == sum(counted)
    return counted or [episodes], names


async def test_every_figure_opens_a_list_that_adds_up_to_it(page):
    await visit(page, "overview")
    tools = page.locator(".card", has_text="Tools that needed")
    await expect(tools.locator(".footnote")).to_contain_text(re.compile(r"8 of 1\d"))
    await button(tools, "Show all").click()
    listed = {}
    for link in await page.locator("a.figure").all():
        name, value, note = (await link.inner_text()).split("\n")
        counted, listed[name] = await follow(page, link)
        assert counted == numbers(note if "%" in value else value)[:1], name
    for column in await page.locator(".chart").first.locator("a.column").all():
        await column.hover()
        stacked = sum(map(int, await page.locator(".tip:visible p b").all_inner_texts()))
        assert (await follow(page, column))[0] == [stacked]
    links = await page.locator("a.bar, .look a, td a, dd a").evaluate_all(
        "links => links.map((link) => [link.hash, (link.querySelector('.value') ?? link).innerText])"
    )
    assert len(links) > 10 + 4 + 9
    for address, shown in links:  # from list to list, since going back each time would double the test's length
        if (figure := numbers(shown.partition("(")[0])) != [0]:
            await visit(page, address.removeprefix("#/"))
            assert (await read_list(page))[0] == figure, address
    assert "overcome" in listed["Denied"] and {"cut-off", "failed"} <= set(listed["Errors"])
    assert not {"old-denial", "came-back", "in-shadow"} & {*listed["Denied"], *listed["Changed"], *listed["Success"]}


async def test_one_period_runs_through_all_pages(page):
    await visit(page, "overview")
    await page.get_by_role("link", name="7 days").click()
    await expect(page.locator(".segments [aria-current]")).to_have_text("7 days")
    assert {"old-denial", "came-back"} < set((await follow(page, page.locator("a.figure", has_text="Denied")))[1])
    for name in ("Review", "Policies"):
        await page.locator(".sidebar").get_by_role("link", name=name).click()
        await expect(page.locator("h1")).to_have_text(name)
    hits = page.locator("summary", has_text="refund-limit").locator("a.hits")
    counted, names = await follow(page, hits)
    assert counted == numbers(await hits.inner_text()) and "old-denial" in names


async def test_a_list_that_is_cut_says_so_and_leads_to_the_rest(page, rig):
    await visit(page, "episodes?text=hello&until=9999999999")
    total = numbers(await page.locator(".tally").inner_text())[0]
    await expect(page.locator(".pager")).to_contain_text(f"1 to 50 of {total}")
    await page.get_by_role("link", name="Next").click()
    await expect(page.locator("a.row")).to_have_count(total - 50)
    await visit(page, "episodes?text=old-denial")
    await page.get_by_role("link", name="Show all time").click()
    await expect(page.locator("a.row")).to_contain_text(["old-denial"])

    places = episode_places([TurnRef(f"e{n // 2}", "default", f"t{n % 5}", n) for n in range(136)])
    group = Group(kind="error", tool="refund", title="It is locked", episodes=68, tasks=5, places=places)
    store_of(rig.proxy).add_run(dumps(run_of(groups=(group,))))
    await visit(page, "failures")
    await page.get_by_text("68 episodes").click()
    await expect(page.locator(".opened")).to_contain_text("8 of 68")
    await button(page, "Show all").click()
    await expect(page.locator(".places a")).to_have_count(68)


async def test_a_list_says_how_much_of_its_figure_was_deleted(page, rig):
    store = add(rig, *(plain(f"gone-{n}", request={"model": "rare"}, time=LONG_AGO) for n in range(3)))
    store.delete("gone-0")
    await visit(page, "episodes?period=all&figure=turns&model=rare")
    await expect(page.locator(".tally")).to_have_text("2 turns in 2 episodes")
    await expect(page.locator(".remark")).to_contain_text("also counts 1 turn of episodes that were deleted")


# Deciding on proposals.


async def test_a_proposal_is_accepted_shows_its_hits_and_is_undone(page, rig):
    store_of(rig.proxy).add_run(dumps(run_of(guard_proposal("no-sevens", 7), guard_proposal("no-eights", 8))))
    await visit(page, "proposals")
    row, file = page.locator("details", has_text="Stop 7."), rig.folder / "policies/accepted/no-sevens.yaml"
    await expect(row).to_contain_text("3 episodes of 1 task")
    shown = await row.locator(".yaml").text_content()
    await button(row, "Accept").dblclick()  # the second click must not press Undo
    await expect(row.locator("summary")).to_contain_text("Not loaded yet")
    assert [path.read_text() for path in file.parent.iterdir()] == [shown]
    rig.proxy.loaded.reload_policies()
    told = await turn(rig, "seven", "Refund 7.", reply(None, call("refund", {"order": "A", "amount": 7})), MANAGER)
    assert told.calls[0][0] == "ask_manager"
    await expect(row.locator("a.hits")).to_have_text("1 hit")  # without a reload of the page
    assert await follow(page, row.locator("a.hits")) == ([1], ["seven"])

    file.write_text(f"{shown}# Mine.\n")
    await button(row, "Undo").click()
    await expect(page.locator(".toast")).to_contain_text("had been edited")
    assert not file.exists() and next(file.parent.glob(".undone-*/*")).read_text().endswith("# Mine.\n")
    rig.proxy.loaded.reload_policies()
    assert "no-sevens" not in str(rig.proxy.loaded.snapshot.texts)


async def test_a_rejection_holds_in_later_runs_and_for_the_command_that_is_shown(page, rig):
    proposals = [guard_proposal(f"no-{amount}", amount) for amount in (11, 12, 13, 14)]
    out = rig.folder / "my run"
    write_out(run_of(*proposals), out, rig.folder / "policies", rig.folder / "skills")
    store_of(rig.proxy).add_run(dumps(run_of(*proposals)))
    for name, presses in (
        ("no-11", ["Reject"]),
        ("no-12", ["Accept"]),
        ("no-13", ["Reject", "Undo", "Accept", "Undo"]),
    ):
        await visit(page, f"proposals?edit={name}")
        for label in presses:
            await button(page.locator("details[open]"), label).click()
        await expect(button(page.locator("details[open]"), presses[-1])).to_have_count(0)
    store_of(rig.proxy).add_run(dumps(run_of(*proposals, out=str(out))))
    await visit(page, "proposals")
    await expect(page.locator("summary", has_text="Stop 11.")).to_contain_text("Rejected")
    assert (await run_command(page.locator(".next-step .command"))).exit_code == 0
    files = sorted(path.stem for path in (rig.folder / "policies").glob("*/no-1?.yaml"))
    assert files == ["no-12", "no-13", "no-14"]


async def test_without_the_operators_leave_nothing_is_written_and_without_content_the_page_says_so(browser, tmp_path):
    async with desk(tmp_path, StorageOptions(content="none")) as rig, signed_in(browser, rig) as page:
        await turn(rig, "e", "Hello.", reply("A real answer."))
        await visit(page, "episode?episode=e")
        await expect(page.locator("[data-speaker=Model]")).to_contain_text("The reply was not stored")
        await expect(page.get_by_text("No text and no call")).to_have_count(0)

        store_of(rig.proxy).add_run(dumps(run := run_of(guard_proposal("g", 7))))
        await visit(page, "proposals")
        await expect(page.locator(".next-step")).to_contain_text("--allow-writes")
        await expect(button(page, "Accept")).to_have_count(0)
        status, _ = await api(rig, "POST console/decision", {"run": run.time, "edit": "g", "decision": "accept"})
        assert status == 403 and not (tmp_path / "policies/accepted").exists()


# Evidence is true.


async def test_a_note_claims_only_its_questions_runs_and_is_not_offered_once_withdrawn(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with desk(tmp_path, allow_writes=True) as rig, signed_in(browser, rig) as page:
        store_of(rig.proxy).save(shop(tasks=9))
        await visit(page, "review")
        command = await page.locator(".command code").inner_text()
        assert (await run_command(page.locator(".command"))).exit_code == 0
        question = store_of(rig.proxy).questions()[0]
        store_of(rig.proxy).answer(question.id, ExpertAnswer(right=1, rule="Bananas are yellow."))
        ran = await asyncio.to_thread(CliRunner().invoke, main, shlex.split(command)[1:], catch_exceptions=False)
        applying = re.search(r"terret evolve .*", ran.output)[0]
        assert f"--policies {tmp_path}" in applying and f"--store sqlite:///{tmp_path}" in applying
        await visit(page, "proposals")
        await page.get_by_text("Bananas are yellow.").click()
        wrong = question.options[0].runs
        await expect(page.locator(".opened")).to_contain_text(re.compile(rf"Written for{wrong} episodes? of 1 task"))
        await expect(button(page, "Accept")).to_be_visible()

        store_of(rig.proxy).answer(question.id, ExpertAnswer())
        await expect(page.locator(".rules > header h2")).to_have_text(["Withdrawn"])
        await expect(button(page, "Accept").or_(page.locator(".next-step"))).to_have_count(0)


async def test_each_turn_shows_the_rule_that_fired_on_it(page, rig):
    history = [user("Refund A4.")]
    for limit in ("10000", "777"):
        rig.save("policies/shop.yaml", POLICY.replace("10000", limit))
        await turn(rig, "edited", history, TOO_MUCH, MANAGER)
        history += [{**MANAGER["message"], "role": "assistant"}, user("Again.")]
    rig.save("policies/shop.yaml", POLICY)
    await visit(page, "episode?episode=edited")
    rules = page.locator("[data-layer=guards] .origin")
    await expect(rules).to_contain_text(["args.amount > 10000", "args.amount > 777"])
    await expect(rules.filter(has_text="has changed since")).to_contain_text(["> 777"])


async def test_an_episode_tells_how_long_it_lasted_whose_each_result_is_and_a_new_system_prompt(page, rig):
    calls = assistant(None, call("find", {"id": 1}, "same"), call("weigh", {"id": 2}, "same"))
    results = [{"role": "tool", "tool_call_id": "same", "content": text} for text in ("Found.", "Heavy.")]
    add(
        rig,
        record("told", [system("Be brief."), user("Go.")], calls, time=time.time() - 100, seconds=1),
        record("told", [system("Be kind."), user("Go."), calls, *results], REFUND, time=time.time() - 90, seconds=30),
    )
    await visit(page, "episode?episode=told")
    await expect(page.locator(".facts div", has_text="Lasted").locator("dd")).to_have_text("40 s")
    await expect(page.locator("[data-speaker=Result]")).to_contain_text(['find({"id": 1})Found.', "2})Heavy."])
    await expect(page.locator("[data-speaker=System] :is(del, ins)")).to_have_text(["brief", "kind"])


async def test_an_upstreams_error_shows_its_message_and_not_the_key(page, rig):
    error = {"error": {"message": "The key just-some-words has no credit."}, "status": 402}
    await turn(rig, "refused", "Go.", error, headers={"authorization": "Bearer just-some-words"})
    await visit(page, "episode?episode=refused")
    await expect(page.locator("[data-speaker='Agent got']")).to_contain_text("402.The key [redacted] has no credit.")


# Nothing is lost unasked.


async def test_dismissing_asks_before_it_erases_can_be_undone_and_takes_one_question(page, rig):
    ask(rig, "one", "two", "three")
    await visit(page, "review")
    dismiss, heading = button(page.locator(".question"), "Dismiss"), page.locator(".question h2")
    await dismiss.click()
    await expect(heading).to_have_text("Task two")
    await page.mouse.down(click_count=2)  # a double click's second half, once the next question is under it
    await page.mouse.up(click_count=2)
    await button(page.locator(".toast"), "Undo").click()
    await expect(heading).to_have_text("Task one")
    assert [answer_to(rig, name) for name in ("one", "two")] == [None, None]

    store_of(rig.proxy).answer("three", saved := ExpertAnswer(right=1, rule="Ask first."))
    await visit(page, "review?question=three")
    await dismiss.click()
    await expect(page.locator("dialog")).to_contain_text("Ask first.")
    assert answer_to(rig, "three") == saved
    await button(page.locator("dialog"), "Dismiss").click()
    await expect(page.locator("nav .row", has_text="three")).to_contain_text("Dismissed")
    await button(page.locator(".toast"), "Undo").click()
    await expect(page.locator("textarea")).to_have_value("Ask first.")
    assert answer_to(rig, "three") == saved


async def test_a_condition_that_does_not_parse_is_not_saved(page, rig):
    ask(rig, "parsed")
    await visit(page, "review?question=parsed")
    await page.get_by_role("radio").nth(1).check()
    await page.locator("textarea").fill("Ask first.")
    await page.get_by_text("Give the guard's condition").click()
    await page.locator(".expression").fill("args.amount >")
    await button(page, "Save the answer").click()
    await expect(page.locator(".answer .problem")).to_contain_text("Not saved.")
    assert answer_to(rig, "parsed") is None
    await page.locator(".expression").fill("args.amount > 5")
    await button(page, "Save the answer").click()
    await expect(page.locator(".toast")).to_contain_text("Answer saved")
    assert answer_to(rig, "parsed") == ExpertAnswer(right=1, rule="Ask first.", when="args.amount > 5")


async def test_deleting_names_the_answer_that_goes_too_and_a_late_verdict_makes_no_episode(page, rig):
    store = add(rig, plain("quoted", time=LONG_AGO))
    ask(rig, "quoting", episode="quoted")
    store.answer("quoting", ExpertAnswer(rule="Greet them back."))
    store.feedback(Feedback("quoted", 0.25))
    await visit(page, "episode?episode=quoted")
    await button(page, "Good").click()
    await button(page.locator(".toast"), "Undo").click()
    await expect(page.locator(".toast")).to_have_text("Undone")
    assert store.episode("quoted").reward == 0.25
    await button(page, "Delete").click()
    await expect(page.locator("dialog .losses")).to_contain_text("Greet them back.")
    await button(page, "Keep it").click()

    await page.route("**/timeline?*", lambda route: route.abort())  # so that the page has not yet heard of it
    store.delete("quoted")
    await button(page, "Good").click()
    await expect(page.locator(".toast")).to_contain_text("has no episode")
    assert store.episode("quoted") is None
    await page.unroute("**/timeline?*")
    await expect(page.get_by_text("No such episode")).to_be_visible()


async def test_a_download_has_the_name_that_was_just_typed(page):
    await visit(page, "episode?episode=quiet-1")
    await button(page, "Save as test").click()
    await page.get_by_label("Name").fill("a new name")
    async with page.expect_download() as download:
        await button(page, "Download").click()
    assert "name: a new name" in (await (await download.value).path()).read_text()


async def test_back_returns_to_the_same_filters_and_place(page):
    await visit(page, "episodes")
    await page.get_by_label("Search").fill("hello")
    await page.get_by_label("Result").select_option("unrewarded")
    await expect(page.locator("a.row", has_text="repaired")).to_have_count(0)
    for back in (page.go_back, page.locator(".crumb").click):
        await (row := page.locator("a.row").nth(40)).scroll_into_view_if_needed()
        place = await page.evaluate("scrollY")
        await row.click()
        await page.wait_for_selector(".turn")
        await back()
        await expect(page.get_by_label("Search")).to_have_value("hello")
        await expect(page.get_by_label("Result")).to_have_value("unrewarded")
        assert await page.evaluate("scrollY") == place > 1000


# Live means live.


async def test_skills_a_quiet_episode_and_the_order_of_the_list_follow_the_server(page, rig):
    await visit(page, "skills")
    rig.save("skills/late.md", "---\nname: late\ndescription: Came after the page.\n---\nWait.\n")
    await expect(page.get_by_text("Came after the page.")).to_be_visible()

    add(rig, plain("sleeper", "Wake me.", time=time.time() - 3 * 3600), plain("newer", "Newer."))
    await visit(page, "episode?episode=sleeper")
    add(rig, plain("sleeper", "Awake."))
    await expect(page.locator(".turn h2")).to_have_text(["Turn 1", "Turn 2"])

    await visit(page, "episodes")
    await expect(page.locator("a.row b").first).to_have_text("Wake me.")


async def test_the_mark_goes_out_while_the_server_is_down(page):
    await visit(page, "episodes")
    await expect(mark := page.locator(".live:visible")).to_have_text("Live")
    await page.route("**/api/**", lambda route: route.abort("connectionrefused"))
    await expect(mark).to_contain_text("Not live")
    await page.unroute("**/api/**")
    await expect(mark).to_have_text("Live")


# Search, and reading.


async def test_search_finds_what_the_user_typed(page, rig):
    reminder = f"<system-reminder>{'Mind the marmalade. ' * 200}</system-reminder>\nPaint the gazebo."
    midway = [user("Tune the harpsichord."), *(entry for n in range(9) for entry in step("find", {"n": n}, "none"))]
    add(
        rig,
        plain("far", "Far in: " + "filler " * 400 + "zeppelin"),
        plain("reminded", reminder),
        record("midway", [*midway, assistant("Done."), user("Now the oboe.")], REFUND),
        plain("chinese", "请帮我把这个订单退款"),
        plain("turkish", "Bir İstanbul bileti"),
    )
    titles = {"zeppelin": "Far in:", "gazebo": "Paint the gazebo.", "harpsichord": "Tune", "退款": "请帮我"}
    await visit(page, "episodes")
    for typed, title in (titles | {"İstanbul": "Bir İstanbul"}).items():
        await page.get_by_label("Search").fill(typed)
        await expect(page.locator("a.row b")).to_have_text([re.compile(f"^{title}")])


async def test_titles_are_words_and_nothing_is_broken_or_cut_for_good(page, rig):
    group = Group(kind="repair", tool="get_order", title="get_order: json, arguments", episodes=2, tasks=2, places=())
    unexplained = Group(kind="silent", tool="", title="Long " * 60, episodes=2, tasks=2, places=(), layer="regulation")
    store_of(rig.proxy).add_run(dumps(run_of(groups=(group, unexplained))))
    for name in ("wordy", "verbose"):  # a skill that stands alone is shown open
        rig.save(f"skills/{name}.md", f"---\nname: {name}\ndescription: {'Many words. ' * 60}\n---\nWait.\n")
    cut = "each => each.scrollWidth > each.clientWidth"

    await visit(page, "failures")
    await expect(page.locator("summary b").first).to_have_text("Broken JSON, for get_order (arguments)")
    tag = page.locator(".tag[data-layer=regulation]")
    await tag.evaluate("each => { each.style.fontSize = '20px' }")  # as in a wider font
    assert await tag.evaluate("each => each.offsetHeight") == 30
    await (title := page.locator("summary b").last).click()
    assert not await title.evaluate(cut)

    await visit(page, "skills")
    description = page.locator("summary", has_text="wordy").locator("small span")
    assert await description.evaluate(cut)
    await description.click()
    assert not await description.evaluate(cut)

    await visit(page, "episodes?layer=healing&kind=missing-result")
    await expect(page.locator(".chip")).to_contain_text("Call with no result")
