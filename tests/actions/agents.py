"""Text agents for the tests: each one's prompt, and a parser that finds what its real client would run."""

import re
from pathlib import Path

from tests.support.chat import assistant, reply, system, user
from tests.support.engine import play

FOLDER = Path(__file__).parents[2] / "policies"

MINI = "Reply with:\n```mswea_bash_command\nyour_command_here\n```"
SMOL = "The code sequence must be opened with '<code>', and closed with '</code>'."
REACT = "Action: a tool\nAction Input: its input\nObservation: its result\nFinal Answer: the answer"
CLINE = "You are Cline. Tool use is formatted using XML-style tags."

DATABASE = """
version: 1
actions:
  name: database
  forms:
    - tool: execute_sql
      pattern: (?s)Action:\\sOperation\\n.*?```sql\\n(?P<query>.*?)\\n```
      write: "Action: Operation\\n```sql\\n{query}\\n```"
    - tool: commit
      pattern: \\nFinal Answer:(?P<answers>.*)
      write: "Action: Answer\\nFinal Answer: {answers}"
  near_misses: {fence: sql, tool: execute_sql, parameter: query}
  tools:
    commit: {properties: {answers: {type: array, items: {type: string}}}, required: [answers]}
"""
GAME = """
version: 1
actions: {name: game, forms: {line: "ACTION:", tool: act, parameter: command}, several: first}
"""
BARE = "version: 1\nactions: {name: bare, forms: {line: '', tool: act, parameter: command}}\n"


def pack(name):
    return (FOLDER / f"{name}.yaml").read_text()


def forbidding(tool, when="true", effect="block", say="Not that."):
    return f"\nguards:\n  - {{name: never, tool: {tool}, when: {when!r}, effect: {effect}, say: {say!r}}}\n"


def fenced(command, thought="THOUGHT: Next."):
    return f"{thought}\n\n```mswea_bash_command\n{command}\n```"


def turn(policy, prompt, *replies, past=(), **options):
    """`past` is pairs of an earlier reply and the message that answered it."""
    history = [message for said, heard in past for message in (assistant(said), user(heard))]
    scripted = [reply(each) if isinstance(each, str) else each for each in replies]
    played = play({"messages": [system(prompt), user("Do the task."), *history]}, *scripted, policy=policy, **options)
    assert all("tools" not in body for body in played.asked)
    assert not any(
        message.get("tool_calls") or message["role"] == "tool" for body in played.asked for message in body["messages"]
    )
    return played


def mini_runs(text):
    found = re.findall(r"```mswea_bash_command\s*\n(.*?)\n```", text, re.DOTALL)
    return found[0].strip() if len(found) == 1 else None


def last_told(played):
    return played.asked[-1]["messages"][-1]["content"]
