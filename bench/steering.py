"""What steering and rewrites add to a turn, early and late in a conversation in which every step is steered."""

import json
import sys
import time
from statistics import median

from terret.core.record import Episode
from terret.dialects.chat import CHAT
from terret.dialects.parsing import Histories
from terret.engine.commands import Send, TurnConfig
from terret.engine.turn import Turn
from terret.policy.snapshot import Snapshot

TURNS = 10
REPEATS = {10: 30, 1000: 6}
"""How often each conversation is played. A turn's best time counts, since other programs can only slow it."""
LIMIT_SECONDS = 0.3e-3

HEAD = """
version: 1
let:
  table: first_user.capture(r'table is (.+?)\\.')
"""
STEERING = """
steering:
  - {name: finish, when: called('commit'), say: Finish now., only: [commit]}
  - {name: after-an-error, when: size(history) > 0 && !history.last().ok, say: Correct the query.}
  - name: next-page
    when: size(history) > 0
    say: Read the next page of {{ table }}.
    only: [run_sql]
    narrow:
      run_sql:
        query: {pattern: "(?i)^select "}
        page: {values: history.last().result.pages}
"""
REWRITES = """
rewrites:
  - name: quote-the-table
    tool: run_sql
    when: "!args.query.contains('`')"
    set: {query: "args.query.replace(table, '`' + table + '`')"}
"""
POLICIES = {"none": "", "steering": STEERING, "rewrites": REWRITES, "both": STEERING + REWRITES}
PARAMETERS = {"type": "object", "properties": {"query": {"type": "string"}, "page": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in ("run_sql", "commit")]


def calling(page: int) -> dict[str, object]:
    arguments = json.dumps({"query": "SELECT * FROM Old Coins", "page": page})
    call = {"id": f"call_{page}", "type": "function", "function": {"name": "run_sql", "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def request(steps: int) -> bytes:
    messages: list[object] = [{"role": "user", "content": "The table is Old Coins. Read all of it."}]
    for page in range(steps):
        found = {"rows": [[page, f"coin {page * 7919}"]], "pages": list(range(page + 1, page + 11))}
        messages += calling(page), {"role": "tool", "tool_call_id": f"call_{page}", "content": json.dumps(found)}
    return json.dumps({"model": "m", "tools": TOOLS, "messages": messages}).encode()


def seconds_a_turn(rules: str, bodies: dict[int, bytes]) -> list[float]:
    """The engine's whole turn, from the request's bytes to the reply's."""
    snapshot, histories, spent = Snapshot.of({"coins": HEAD + rules}), Histories(), []
    for steps, body in bodies.items():
        answer = json.dumps({"choices": [{"message": calling(steps), "finish_reason": "tool_calls"}]}).encode()
        started = time.process_time()
        parsed = histories.read(CHAT, body)
        turn = Turn(parsed, TurnConfig(Episode("bench"), snapshot, snapshot))
        ask, sent = turn.begin(), turn.answered(200, answer)
        histories.keep(parsed)
        spent.append(time.process_time() - started)
        assert isinstance(sent, Send) and not turn.layers.faults
        assert (ask.body != body, b"`Old Coins`" in sent.body) == (STEERING in rules, REWRITES in rules)
    # The first turn catches up with the history that was there before.
    return spent[1:]


def main() -> int:
    worst = 0.0
    for start, repeats in REPEATS.items():
        bodies = {steps: request(steps) for steps in range(start, start + TURNS + 1)}
        runs = [{name: seconds_a_turn(rules, bodies) for name, rules in POLICIES.items()} for _ in range(repeats)]
        seconds = {name: median(map(min, *(run[name] for run in runs))) for name in POLICIES}
        bare = seconds.pop("none")
        added = ", ".join(f"{name} +{(each - bare) * 1e3:.2f}" for name, each in seconds.items())
        print(f"from step {start:,}: a turn takes {bare * 1e3:.2f} ms of CPU; {added}")
        worst = max(worst, max(seconds.values()) - bare)
    return int(worst >= LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
