"""Sound input to begin from: the tests' cases, and the shipped policies and skills."""

import json
from pathlib import Path

from tests.support import written
from tests.support.chat import cases

_ROOT = Path(__file__).parents[2]


def _files(*patterns: str) -> list[str]:
    return [path.read_text(encoding="utf-8") for pattern in patterns for path in sorted(_ROOT.glob(pattern))]


CALL_CASES, LOOP_CASES = cases("calls"), cases("loops")
_REPLIES = [reply for case in CALL_CASES for reply in case["replies"]]
_MESSAGES = [reply["message"] for reply in _REPLIES if "message" in reply]
_CALLS = [call["function"] for message in _MESSAGES for call in message.get("tool_calls", ())]

ARGUMENTS = [call["arguments"] for call in _CALLS if isinstance(call["arguments"], str)]
MARKUP = [*written.MARKED.values(), written.ENVELOPE, f"[{written.PYTHON}]", f"Action: save\nAction Input: {written.A}"]
PROSE = [message["content"] for message in _MESSAGES if message.get("content")]
ERRORS = [{"error": reply["error"]} for reply in _REPLIES if "error" in reply]
ERRORS += [
    {"error": {"message": f"litellm.APIError: GroqException - {form(error)}"}}
    for error in ERRORS
    for form in (json.dumps, repr)
]
ERRORS += [
    {"error": {"message": "This model's maximum context length is 4096 tokens. However, you requested 5,200 tokens."}},
    {"error": {"message": "the request exceeds the available context size", "n_prompt_tokens": 5200, "n_ctx": 4096}},
]
PACKS = [text for text in _files("policies/*.yaml") if "\nactions:" in text]
"""Those that declare text actions."""
POLICIES = [
    text for text in _files("policies/*.yaml", "proxy/terret/**/shop.yaml") if "\nguards:" in text or text in PACKS
]
SKILLS = _files("skills/**/SKILL.md", "proxy/terret/**/SKILL.md")
EXPRESSIONS = [
    "args.amount > 10000 && !(args.note in ['a', \"b\"]) || args.items[0].n % 3 == -1",
    "has(args.note) ? size(args.note) + 1 : int('12') / 2 * 3 - 0x1F",
    "args.items.exists(i, i.n >= 2.5e3) && args.items.map(i, i.n).filter(n, n != null).all(n, n < 7u)",
    "args.note.matches(r'^\\w+$') && args.note.lowerAscii().startsWith('\\u00e9\\n') && args.note.split(',')[1] == ''",
    "timestamp('2031-03-04T10:00:00Z') + duration('1h30m') > timestamp(args.when)",
    "{'a': [1, 2.0]}['a'][1] == double(args.amount) && string(args.amount).contains('''0''')",
]
