import asyncio
import json

import pytest
from click.testing import CliRunner

from terret.cli.main import main
from terret.control.routing import load_routing
from terret.core.errors import UserError
from terret.offline.evolve.out_folder import read_run
from terret.offline.opening import open_store
from terret.offline.replay.step_ins import replay
from terret.policy.loading import load
from terret.store.questions import read_answer
from tests.support.chat import reply
from tests.support.rig import serving
from tests.support.runs import episode, shop, stored
from tests.support.upstream import Upstream

RULE = "A final sale is {{ never }} refunded."
WHEN = "facts.get_order.final_sale"


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return stored(tmp_path, shop(tasks=18))


def review(url, *flags, typed=None):
    return CliRunner().invoke(
        main, ["review", "--store", url, "--top", "1", *flags], input=typed, catch_exceptions=False
    )


async def consulted(url, *replies, flags=()):
    upstream = Upstream([reply(text if isinstance(text, str) else json.dumps(text)) for text in replies])
    async with serving(upstream.handle) as address:
        result = await asyncio.to_thread(review, url, "--expert", "big", "--upstream", address, *flags)
    return result, upstream.seen


def stops(out, final):
    """What the written files say to a refund on a task that the review never saw."""
    steps = [("get_order", {"id": "Z"}, {"id": "Z", "final_sale": final}), ("refund_order", {"id": "Z"}, {})]
    found = replay(episode("new", "new", steps, None), load(out / "policies", out / "skills"))
    return [each.text for each in found if each.layer == "guards"]


def questions(url):
    with open_store(url) as store:
        return store.questions()


def test_an_answer_from_the_console_becomes_a_guard_that_holds_on_other_tasks(url, tmp_path):
    assert "Open questions: 1" in review(url).stdout
    (question,) = questions(url)
    assert (question.task, [option.action for option in question.options]) == (
        "t0",
        ['refund_order(id="A0")', "no further call"],
    )
    with open_store(url) as store:
        assert store.answer(question.id, read_answer({"right": 1, "rule": RULE, "when": WHEN}))
    review(url, "--out", "out")
    assert [(each.verdict, each.edit.source) for each in read_run(tmp_path / "out").proposals] == [("kept", "expert")]
    assert RULE in stops(tmp_path / "out", True)[0] and not stops(tmp_path / "out", False)
    tested = CliRunner().invoke(main, ["test", "--policies", "out/policies"])
    assert tested.exit_code == 0 and "2 passed" in tested.output, tested.output
    assert load_routing(tmp_path / "out" / "routing.json").moments
    assert [each.answer is None for each in questions(url)] == [True, False]
    assert "Proposals" not in review(url, "--policies", "out/policies").stdout


def test_a_rule_with_no_condition_becomes_a_note(url, tmp_path):
    review(url, "--ask", "--out", "out", typed=f"2\n{RULE}\n\n")
    assert [(each.verdict, each.edit.layer) for each in read_run(tmp_path / "out").proposals] == [
        ("untested", "contract")
    ]


def test_a_routing_file_that_was_edited_is_kept(url, tmp_path):
    assert "moved" not in review(url, "--out", "out").stdout + review(url, "--out", "out").stdout
    (tmp_path / "out/routing.json").write_text("mine")
    review(url, "--out", "out")
    assert [path.read_text() for path in tmp_path.glob("out/edited-*/routing.json")] == ["mine"]


def test_a_person_in_the_terminal_is_told_of_a_bad_condition_and_tries_again(url, tmp_path):
    result = review(url, "--ask", "--out", "out", typed=f"2\n{RULE}\n!{WHEN}\n\n{WHEN}\n")
    assert "It must be true of a wrong call" in result.stdout
    assert questions(url)[0].answer.when == WHEN
    assert len(stops(tmp_path / "out", True)) == 1 and not stops(tmp_path / "out", False)


def test_a_correction_that_fires_on_successes_is_rejected_and_left_as_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refund = [("refund_order", {}, "done")]
    url = stored(tmp_path, [episode(f"e{at}", f"t{at // 2}", refund, float(at >= 6)) for at in range(12)])
    review(url, "--ask", "--out", "out", typed="none\nNever refund.\ntool == 'refund_order'\n")
    verdicts = {each.edit.layer: each.verdict for each in read_run(tmp_path / "out").proposals}
    assert verdicts == {"guards": "rejected", "contract": "untested"}
    assert not stops(tmp_path / "out", True)


def test_a_mistake_with_no_tool_becomes_a_skill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    asked = "My parcel {} arrived damaged, and the glass is broken."
    url = stored(tmp_path, [episode(f"e{at}", f"t{at // 2}", [], 0, request=asked.format(at // 2)) for at in range(8)])
    review(url, "--ask", "--out", "out", typed="none\nSend a voucher for a damaged parcel.\n\n")
    assert [(each.edit.layer, each.verdict) for each in read_run(tmp_path / "out").proposals] == [
        ("skills", "untested")
    ]


async def test_a_model_gets_the_checkers_errors_back(url):
    good = {"right": 2, "rule": RULE, "when": WHEN}
    result, seen = await consulted(url, "Hm.", good | {"when": "facts.("}, f"```json\n{json.dumps(good)}\n```")
    assert "final_sale" in seen[0]["messages"][1]["content"] and "In `when`" in seen[2]["messages"][-1]["content"]
    assert "kept: expert-refund-order" in result.stdout and questions(url)[0].answer.by == "big"


async def test_nonsense_and_the_cap_leave_the_questions_open(url):
    result, seen = await consulted(url, "Bananas.")
    assert (result.exit_code, len(seen)) == (1, 3) and "no JSON object" in result.stdout
    result, seen = await consulted(url, {"right": 7, "rule": "x"}, flags=["--max-calls", "2"])
    assert len(seen) == 2 and "cap of 2" in result.stdout
    assert [each.answer for each in questions(url)] == [None]


def test_the_queue_checks_answers_and_forgets_a_deleted_episode(url):
    review(url)
    with open_store(url) as store:
        (question,) = store.questions()
        assert not store.answer("other", read_answer({}))
        for bad in {"right": 2}, {"right": -1}, {"rule": "x" * 601}, {"rules": "x"}:
            with pytest.raises(UserError):
                store.answer(question.id, read_answer(bad))
        store.delete(question.options[1].episode)
        assert not store.questions()


@pytest.mark.parametrize(
    ("reward", "flags", "said"),
    [
        (None, [], "no episode with a reward"),
        (1, [], "single run"),
        (1, ["--expert", "big"], "--upstream"),
        (1, ["--budget", "15"], "at most 1"),
        (1, ["--out", "."], "may be live"),
    ],
)
def test_bad_input_says_what_is_missing(tmp_path, monkeypatch, reward, flags, said):
    monkeypatch.chdir(tmp_path)
    result = review(stored(tmp_path, [episode(f"e{at}", f"t{at}", [], reward) for at in range(3)]), *flags)
    assert result.exit_code == 1 and said in result.stderr
