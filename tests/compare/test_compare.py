import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import replace
from math import log
from random import Random

import pytest
from aiohttp import web
from click.testing import CliRunner
from msgspec import structs

from terret.cli.main import main
from terret.core.jsontext import members
from terret.offline.compare.divergence import divergence
from terret.offline.stats import student_t_critical
from terret.policy.loading import load
from tests.support.chat import call, completion, reply, user
from tests.support.rig import serving
from tests.support.runs import episode, stored

HARNESSES = {
    "plain": "",
    "copy": "",
    "reworded": "contract: {system: Be brief.}",
    "wordy": "contract: {system: Mind your manners.}",
    "narrow": "contract: {hide: refund_order}",
}


def solved(tasks, reward=1, prefix="e", **turn):
    steps = [("refund_order", {"amount": 5}, "done")]
    return [episode(f"{prefix}{at}", f"t{at}", steps, reward, request=f"Refund {at}.", **turn) for at in range(tasks)]


class Bench:
    """Both models refund if they can. The target slips now and then, and mostly when told of its manners."""

    def __init__(self, folder):
        self.folder, self.seen, self.keys, self.fails_from, self.url = folder, [], set(), None, ""
        self._random = Random(0)
        for name, text in HARNESSES.items():
            (folder / name / "policies").mkdir(parents=True)
            (folder / name / "policies" / "p.yaml").write_text(f"version: 1\n{text}")

    async def handle(self, request):
        if self.fails_from is not None and len(self.seen) >= self.fails_from:
            return web.json_response({"error": {"message": "Out of credit."}}, status=402)
        self.seen.append(body := await request.json())
        self.keys.add(request.headers.get("authorization"))
        if body["messages"][-1]["role"] == "tool" or "refund_order" not in json.dumps(body["tools"]):
            return web.json_response(completion(reply("That is all that I can do.")))
        slips = body["model"] == "small" and self._random.random() < (0.7 if "manners" in json.dumps(body) else 0.1)
        return web.json_response(
            completion(reply(None, call("refund_order", {"amount": self._random.randrange(6, 999) if slips else 5})))
        )

    async def run(self, *names, flags=(), env=None):
        own = ["--store", f"sqlite:///{self.folder}/runs.db", "--cache", str(self.folder / "samples.db")]
        models = ["--target", "small", "--teacher", "big", "--upstream", self.url, "--parallel", "1", "--samples", "6"]
        words = ["compare", *(str(self.folder / name) for name in names), *own, *models, *flags]
        return await asyncio.to_thread(CliRunner().invoke, main, words, env=env)


@asynccontextmanager
async def bench(folder, episodes):
    made = Bench(folder)
    stored(folder, episodes)
    async with serving(made.handle) as made.url:
        yield made


async def test_it_tells_a_lower_ceiling_from_a_mismatch_and_finds_nothing_in_a_harmless_change(tmp_path):
    async with bench(tmp_path, solved(7)) as made:
        result = await made.run("plain", "reworded", "wordy", "narrow")
    reworded, wordy, narrow = result.stdout.split(" against ")[1:]
    assert "No difference is shown" in reworded
    assert "mismatch is higher" in wordy and "ceiling is lower" not in wordy
    assert "ceiling is lower" in narrow and "mismatch is higher" not in narrow
    assert "noise floor" in result.stdout


async def test_it_states_its_calls_first_and_pays_once_for_copies(tmp_path):
    async with bench(tmp_path, solved(2)) as made:
        refused = await made.run("plain", "copy", flags=["--max-calls", "47"])
        assert refused.exit_code == 1 and "takes 48 model calls" in refused.stderr and not made.seen
        result = await made.run("plain", "copy", flags=["--max-tokens", "9"], env={"TERRET_API_KEY": "s3cret"})
    assert len(made.seen) == 48 and {body["max_tokens"] for body in made.seen} == {9}
    assert "mismatch            +0.000  (0.000 to 0.000)" in result.stdout
    assert made.keys == {"Bearer s3cret"} and b"s3cret" not in (tmp_path / "samples.db").read_bytes()


async def test_it_resumes_where_it_stopped(tmp_path):
    async with bench(tmp_path, solved(2)) as made:
        made.fails_from = 30
        stopped = await made.run("plain", "wordy")
        assert stopped.exit_code == 1 and "Out of credit" in stopped.stderr and "resumes" in stopped.stderr
        made.fails_from = None
        resumed, again = await made.run("plain", "wordy"), await made.run("plain", "wordy")
    assert "takes 66 model calls" in resumed.stderr and len(made.seen) == 96
    assert "Too few tasks" in resumed.stdout
    assert again.stdout == resumed.stdout.replace("made: 66", "made: 0")


async def test_the_teachers_own_runs_under_each_harness_give_its_success(tmp_path):
    async with bench(tmp_path, []) as made:
        for name, reward in ("plain", 0), ("reworded", 1):
            digest = load(tmp_path / name / "policies", tmp_path / name / "skills").digest
            stored(tmp_path, solved(5, reward, name, model="big", snapshot=digest))
        result = await made.run("plain", "reworded", flags=["--samples", "2"])
    assert "recorded reward" in result.stdout and "ceiling is higher" in result.stdout


@pytest.mark.parametrize(
    ("reward", "names", "said"),
    [
        (None, ["plain", "copy"], "no episode with a reward"),
        (0, ["plain", "copy"], "0 of the 3 tasks in the store have a successful run"),
        (1, ["plain"], "two or more"),
        (1, ["plain", "copy/policies"], "has no `policies` or `skills`"),
    ],
)
async def test_bad_input_says_what_is_missing_and_costs_nothing(tmp_path, reward, names, said):
    async with bench(tmp_path, solved(3, reward)) as made:
        result = await made.run(*names)
    assert result.exit_code == 1 and said in result.stderr and not made.seen


@pytest.mark.parametrize(
    ("dialect", "history", "limit", "key"),
    [("messages", "messages", "max_tokens", "x-api-key"), ("responses", "input", "max_output_tokens", "authorization")],
)
async def test_a_request_is_sent_again_in_its_own_dialect(tmp_path, dialect, history, limit, key):
    seen = []

    async def handle(request):
        seen.append((request.path, key in request.headers, await request.json()))
        words = [{"type": "text" if dialect == "messages" else "output_text", "text": "42"}]
        said = {"type": "message", "role": "assistant", "content": words, "stop_reason": "end_turn"}
        return web.json_response(said if dialect == "messages" else {"status": "completed", "output": [said]})

    fields = members(json.dumps({"model": "m", "stream": True, "temperature": 0, history: None}).encode())
    episodes = [episode(f"e{at}", f"t{at}", [], 1, request=f"Sum {at}.", answer="42") for at in range(2)]
    turns = (structs.replace(each.turns[0], dialect=dialect, history_key=history, fields=fields) for each in episodes)
    made = Bench(tmp_path)
    stored(tmp_path, [replace(each, turns=(turn,)) for each, turn in zip(episodes, turns, strict=True)])
    async with serving(handle) as made.url:
        result = await made.run(
            "plain", "copy", flags=["--samples", "2", "--max-tokens", "9"], env={"TERRET_API_KEY": "k"}
        )
    assert "teacher's success    1.000" in result.stdout
    unstored = {"store": False} if dialect == "responses" else {}
    assert (f"/v1/{dialect}", True, {"model": "big", history: [user("Sum 0.")], limit: 9, **unstored}) in seen


def test_the_mismatch_follows_its_formula_and_the_floor_matches_two_copies_of_a_model():
    found = divergence("a" * 12 + "b" * 4, "a" * 16)
    assert found.mismatch + found.floor == pytest.approx(0.1 / 4 * (log(4.5 / 0.5) - log(12.5 / 16.5)) ** 2 / 2)
    random = Random(1)
    copies = [divergence(*(random.choices("abc", (6, 3, 1), k=16) for _ in range(2))) for _ in range(100)]
    assert abs(sum(each.mismatch for each in copies)) < 0.25 * sum(each.floor for each in copies)


@pytest.mark.parametrize(("freedom", "tabled"), [(1, 12.706), (2, 4.303), (5, 2.571), (20, 2.086)])
def test_students_t_agrees_with_the_tables(freedom, tabled):
    assert student_t_critical(0.95, freedom) == pytest.approx(tabled, abs=0.001)
